//! One daemon and 100 workloads under steady churn: pushes, runs, deletions, drift and outages.
//!
//! `RAYFORM_TEST_SOAK_MINUTES` makes it last, at a step a second.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::daemon::ANY_PORT;
use crate::fleet::{CLUSTER, JOB, file, live};
use crate::git_server::Server;
use crate::setting;
use crate::support::{Answer, Lab, Running, Verdict, wait_until};

const POLICY: &str = "  rules: [{match: {kind: RayCluster}, admission: kueue}]
  allow: {admission: [none]}";
/// Jobs that run from the start to the end.
const LONG_JOBS: usize = 4;

struct Churn {
    lab: Lab,
    jobs: Vec<String>,
    clusters: Vec<String>,
    /// How many times each workload should have been created by now.
    due: BTreeMap<String, usize>,
    /// The jobs that have been submitted and have not run yet.
    waiting: Vec<String>,
}

impl Churn {
    fn new() -> Self {
        let lab = Lab::new("appwrapper");
        lab.repo.append("environments/test.yaml", POLICY);
        let mut churn =
            Self { lab, jobs: vec![], clusters: vec![], due: BTreeMap::new(), waiting: vec![] };
        for _ in 0..50 {
            churn.add_job();
            churn.add_cluster();
        }
        churn.lab.repo.commit("Start");
        churn
    }

    fn add(&mut self, prefix: &str, definition: &str) -> String {
        let name = format!("{prefix}-{}", self.due.len());
        self.lab.repo.write(&file(&name), definition);
        self.due.insert(name.clone(), 1);
        name
    }

    fn add_job(&mut self) -> String {
        let plain = if self.due.len().is_multiple_of(3) { "admission: none\n" } else { "" };
        let name = self.add("job", &format!("{JOB}{plain}run: 1\n"));
        self.jobs.push(name.clone());
        self.waiting.push(name.clone());
        name
    }

    fn add_cluster(&mut self) -> String {
        let name = self.add("cluster", &format!("{CLUSTER}labels: {{team: nlp}}\n"));
        self.clusters.push(name.clone());
        name
    }

    fn await_live(&self, kind: &str, name: &str) {
        wait_until(name, || live(&self.lab, kind, name).is_some());
    }

    /// Runs a job, for which it may first push a new `run`. It ends with its object gone.
    fn run_job(&mut self, name: &str, fails: bool) {
        if self.waiting.extract_if(.., |job| job == name).count() == 0 {
            let run = self.due.get_mut(name).unwrap();
            self.lab.repo.edit(&file(name), &format!("run: {run}"), &format!("run: {}", *run + 1));
            *run += 1;
            self.lab.repo.commit("Run again");
        }
        self.await_live("RayJob", name);
        let is_wrapped = self.lab.ns.exists("AppWrapper", name);
        self.lab.start("RayJob", name);
        if fails {
            self.lab.kuberay().fail(name, "out of memory");
        } else {
            self.lab.kuberay().succeed(name);
        }
        if is_wrapped {
            self.lab.ns.wait_gone("AppWrapper", name);
        } else {
            self.lab.ns.delete("RayJob", name);
        }
    }

    fn step(&mut self, rng: &mut fastrand::Rng) {
        let (job, cluster) = (rng.usize(..self.jobs.len()), rng.usize(..self.clusters.len()));
        match rng.u8(..10) {
            0..4 => self.run_job(&self.jobs[job].clone(), rng.bool()),
            4 => {
                let old = self.jobs.swap_remove(job);
                self.run_job(&old, false);
                let new = self.add_job();
                self.lab.repo.remove(&file(&old)).commit("Replace a job");
                self.await_live("RayJob", &new);
            }
            5 => {
                let (old, new) = (self.clusters.swap_remove(cluster), self.add_cluster());
                self.lab.repo.remove(&file(&old)).commit("Replace a cluster");
                self.lab.ns.wait_gone("RayCluster", &old);
                self.await_live("RayCluster", &new);
                self.lab.start("RayCluster", &new);
            }
            6..9 => {
                let (ns, name) = (&self.lab.ns, &self.clusters[cluster]);
                ns.patch("RayCluster", name, json!({"metadata": {"labels": {"team": "other"}}}));
                ns.wait_for("RayCluster", name, |it| it["metadata"]["labels"]["team"] == "nlp");
            }
            _ => self.outage(rng.usize(1..6)),
        }
    }

    /// Drops the watches and spoils the next requests, in ways that leave no write in doubt.
    fn outage(&self, length: usize) {
        let seen = AtomicUsize::new(0);
        self.lab.proxy.intercept(move |request| match request.verb {
            _ if seen.fetch_add(1, SeqCst) >= length => Verdict::Pass,
            "watch" => Verdict::Instead(Answer::Expired),
            "get" | "list" => Verdict::Instead(Answer::Cut),
            _ => Verdict::Instead(Answer::Status(429, "too many requests".into())),
        });
        self.lab.proxy.end_watches();
    }

    /// Each workload was created exactly as often as it was due, and none of `running` deleted.
    fn audit(&self, running: &[String]) {
        self.lab.proxy.heal();
        let mut created = BTreeMap::new();
        for request in self.lab.proxy.requests() {
            if request.is_write() && request.succeeded() && !request.is_bookkeeping() {
                assert!(request.verb != "delete" || !running.contains(&request.name), "{request}");
                *created.entry(request.name).or_default() += usize::from(request.verb == "create");
            }
        }
        assert_eq!(created, self.due);
        self.lab.proxy.forget_bodies();
    }

    fn state_kib(&self) -> usize {
        let maps = self.lab.ns.list("ConfigMap");
        maps.iter().map(|map| map["data"].to_string().len()).sum::<usize>() / 1024
    }
}

#[test]
fn churn_repeats_nothing_and_leaves_memory_flat() {
    let minutes = setting("RAYFORM_TEST_SOAK_MINUTES", 0);
    let mut churn = Churn::new();
    let remote = Server::of(&churn.lab.repo);
    let line = format!("daemon --repo {} {ANY_PORT} --interval 1s", remote.url());
    let daemon = Running::spawn(&mut churn.lab.command(&line));
    churn.jobs.iter().for_each(|name| churn.await_live("RayJob", name));
    churn.clusters.iter().for_each(|name| churn.await_live("RayCluster", name));
    let running: Vec<_> = churn.jobs.drain(..LONG_JOBS).collect();
    running.iter().for_each(|name| churn.lab.start("RayJob", name));

    let mut rng = fastrand::Rng::with_seed(setting("RAYFORM_TEST_SEED", 0));
    let (start, mut steps, mut resident) = (Instant::now(), 0, Vec::new());
    for minute in 1..=minutes.max(1) {
        while steps < 20 || start.elapsed().as_secs() < 60 * minute.min(minutes) {
            churn.step(&mut rng);
            steps += 1;
            std::thread::sleep(Duration::from_secs(minutes.min(1)));
        }
        churn.audit(&running);
        let (created, kib) = (churn.due.values().sum::<usize>(), resident_kib(daemon.process.id()));
        let state = churn.state_kib();
        println!(
            "minute {minute}: {steps} steps, {created} created, {kib} KiB resident, {state} KiB of state"
        );
        resident.push(kib);
    }
    daemon.stop().success().never_says("panicked");
    churn.lab.rayform("sync").success().wrote(&[]);

    // Memory has settled after the first third.
    let (settled, last) = (resident[resident.len() / 3], resident[resident.len() - 1]);
    assert!(last < settled + settled / 4, "memory grew from {settled} to {last} KiB");
}

fn resident_kib(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}
