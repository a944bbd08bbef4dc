//! Workloads that go through every kind of change, and what must be true of them afterwards.
//!
//! What was submitted and deleted is read from the proxy's record of what the server carried out,
//! never from rayform's own account.

use std::collections::BTreeMap;

use rayform::admission::unwrap;
use serde_json::Value;

use crate::strike::expire_leases;
use crate::support::{Lab, wait_until};

pub const MODES: [&str; 4] = ["none", "kueue", "appwrapper", "mcad"];
pub const JOB: &str = "kind: RayJob\nentrypoint: python one.py\nhead: {cpu: 1, memory: 1Gi}\n";
pub const CLUSTER: &str = "kind: RayCluster\nhead: {cpu: 1, memory: 1Gi}\n";
pub const NEW_IMAGE: &str = "rayproject/ray:2.53.0";

pub fn file(name: &str) -> String {
    format!("workloads/{name}.yaml")
}

/// How often the server has carried out `verb` on the workload of that name.
pub fn count(lab: &Lab, verb: &str, name: &str) -> usize {
    let requests = lab.proxy.requests().into_iter();
    requests.filter(|r| r.verb == verb && r.name == name && r.is_write() && r.succeeded()).count()
}

/// The outermost live object of a workload.
pub fn live(lab: &Lab, kind: &str, name: &str) -> Option<Value> {
    lab.ns.find("AppWrapper", name).or_else(|| lab.ns.find(kind, name))
}

pub fn assert_has(lab: &Lab, kind: &str, name: &str, text: &str) {
    let object = live(lab, kind, name).unwrap_or_else(|| panic!("{name} is not there"));
    assert!(unwrap(&object).to_string().contains(text), "{name} lacks {text}");
}

pub struct Fleet {
    pub lab: Lab,
    /// How many times each workload should have been created by now.
    due: BTreeMap<&'static str, usize>,
}

impl Fleet {
    /// Commits the first revision.
    pub fn new(lab: Lab) -> Self {
        lab.repo.append("environments/test.yaml", "safety: {maxDisruptions: 20}");
        let jobs = ["rerun", "busy", "leaving", "retired", "expired"].map(|name| (name, JOB));
        let clusters = ["steady", "rebuilt", "dropped"].map(|name| (name, CLUSTER));
        let mut due = BTreeMap::new();
        for (name, definition) in jobs.into_iter().chain(clusters) {
            lab.repo.write(&file(name), definition);
            due.insert(name, 1);
        }
        lab.repo.commit("First");
        Self { lab, due }
    }

    /// One job runs and is removed by its TTL, perhaps before rayform has seen it at all.
    pub fn expire_job(&self) {
        let Some(object) = live(&self.lab, "RayJob", "expired") else { return };
        self.lab.start("RayJob", "expired");
        self.lab.kuberay().succeed("expired");
        self.lab.ns.discard(object["kind"].as_str().unwrap(), "expired");
    }

    /// Starts everything, and lets two jobs finish.
    pub fn run(&self) {
        for job in ["rerun", "busy", "leaving", "retired"] {
            self.lab.start("RayJob", job);
        }
        for cluster in ["steady", "rebuilt", "dropped"] {
            self.lab.start("RayCluster", cluster);
        }
        self.lab.kuberay().succeed("rerun");
        self.lab.kuberay().succeed("retired");
    }

    /// Commits the second revision.
    pub fn change(&mut self) {
        let repo = &self.lab.repo;
        repo.edit(&file("rerun"), "one.py", "two.py").edit(&file("busy"), "one.py", "two.py");
        repo.remove(&file("leaving")).remove(&file("retired")).remove(&file("dropped"));
        repo.append(&file("rebuilt"), &format!("image: {NEW_IMAGE}"));
        repo.write(&file("added"), JOB).commit("Second");
        ["rerun", "rebuilt", "added"].into_iter().for_each(|name| self.expect_creation(name));
    }

    pub fn expect_creation(&mut self, name: &'static str) {
        *self.due.entry(name).or_default() += 1;
    }

    pub fn assert_changed(&self) {
        assert_has(&self.lab, "RayJob", "rerun", "two.py");
        assert_has(&self.lab, "RayJob", "busy", "one.py");
        assert_has(&self.lab, "RayCluster", "rebuilt", NEW_IMAGE);
        self.lab.ns.wait_gone("RayJob", "retired");
        self.lab.ns.wait_gone("RayCluster", "dropped");
        for running in ["busy", "leaving", "steady"] {
            assert_eq!(count(&self.lab, "delete", running), 0, "{running} was deleted as it ran");
        }
    }

    /// Ends the runs that changes have waited for.
    pub fn finish(&mut self) {
        self.lab.kuberay().succeed("busy");
        self.lab.kuberay().fail("leaving", "out of memory");
        self.expect_creation("busy");
    }

    pub fn assert_finished(&self) {
        assert_has(&self.lab, "RayJob", "busy", "two.py");
        self.lab.ns.wait_gone("RayJob", "leaving");
        assert_eq!(count(&self.lab, "delete", "steady"), 0);
    }

    /// The workloads that have not been created as often as they should. None may be past that.
    pub fn owed(&self) -> Vec<&'static str> {
        let is_owed = |(name, due): (&&'static str, &usize)| {
            let created = count(&self.lab, "create", name);
            assert!(created <= *due, "{name} was submitted {created} times, not {due}");
            (created < *due).then_some(*name)
        };
        self.due.iter().filter_map(is_owed).collect()
    }

    /// Waits for a daemon to create all that is due.
    pub fn await_creations(&self) {
        wait_until("every creation", || self.owed().is_empty());
    }

    /// Syncs until nothing is left to do, and gives the number of jobs that needed approval.
    ///
    /// A submission that a fault left in doubt may be held, but must be reported, and approval
    /// must release it.
    pub fn converge(&self) -> usize {
        expire_leases(&self.lab);
        let report = self.lab.rayform("sync");
        assert!(matches!(report.code, Some(0 | 1)), "{report}");
        let owed = self.owed();
        for name in &owed {
            report.clone().exits(1).says(name);
            let is_job = self.lab.repo.read(&file(name)).contains("RayJob");
            assert!(is_job, "only a job may be held, not {name}\n{report}");
        }
        if !owed.is_empty() {
            let approval = self.lab.rayform(&format!("sync --approve {}", owed.join(" ")));
            assert!(self.owed().is_empty(), "approval did not release {owed:?}\n{approval}");
        }
        self.lab.rayform("sync").wrote(&[]);
        self.lab.rayform("sync").wrote_nothing();
        owed.len()
    }
}
