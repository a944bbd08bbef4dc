//! How soon a daemon applies a push or repairs drift, as a watch on the API server sees it.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fleet::Member;
use crate::resident::Residents;
use crate::site::Site;
use crate::support::PATIENCE;
use crate::wire::Wire;

/// What keeps a fleet in step with git.
pub trait Deployer {
    /// Commits a new value of the label `edit`.
    fn relabel(&self, cluster: &Member, value: &str);
    /// Tells it that there is a new commit.
    fn cue(&self);
    /// Waits until it has nothing left to do.
    fn settle(&self);
    fn residents(&self) -> Residents;
}

pub struct Witness<'a> {
    site: &'a Site<'a>,
    deployer: &'a dyn Deployer,
    clusters: Receiver<(Instant, Value)>,
    jobs: Receiver<(Instant, Value)>,
    _wire: Wire,
}

impl<'a> Witness<'a> {
    pub fn of(deployer: &'a dyn Deployer, site: &'a Site) -> Self {
        let _wire = Wire::to(site.ns.api.kubeconfig());
        let [clusters, jobs] = ["RayCluster", "RayJob"].map(|it| _wire.watch(&site.collection(it)));
        Self { site, deployer, clusters, jobs, _wire }
    }

    pub fn edit(&self, trial: usize) -> Duration {
        let value = format!("edit-{trial}");
        self.deployer.relabel(&self.cluster(trial), &value);
        self.push(&self.clusters, |object| object["metadata"]["labels"]["edit"] == value)
    }

    /// For a job that has been committed.
    pub fn new_job(&self, name: &str) -> Duration {
        self.push(&self.jobs, |object| object["metadata"]["name"] == name)
    }

    pub fn drift(&self, trial: usize) -> Duration {
        let Member { name, team, .. } = self.cluster(trial);
        self.deployer.settle();
        let drift = json!({"metadata": {"labels": {"team": "drifted"}}});
        self.site.ns.by("kubectl-edit").patch("RayCluster", &name, drift);
        let has_team = |team| move |object: &Value| object["metadata"]["labels"]["team"] == team;
        let drifted = heard(&self.clusters, has_team("drifted"));
        heard(&self.clusters, has_team(team)) - drifted
    }

    /// How many changes there have been since the last one that was waited for.
    pub fn other_changes(&self) -> usize {
        self.clusters.try_iter().chain(self.jobs.try_iter()).count()
    }

    fn cluster(&self, trial: usize) -> Member {
        self.site.fleet.clusters().nth(trial).unwrap()
    }

    fn push(&self, watch: &Receiver<(Instant, Value)>, is_it: impl Fn(&Value) -> bool) -> Duration {
        self.deployer.settle();
        let sent = Instant::now();
        self.deployer.cue();
        heard(watch, is_it) - sent
    }
}

/// When a watch next shows such an object.
fn heard(watch: &Receiver<(Instant, Value)>, is_it: impl Fn(&Value) -> bool) -> Instant {
    let mut events = std::iter::repeat_with(|| watch.recv_timeout(PATIENCE).expect("no change"));
    events.find(|(_, object)| is_it(object)).unwrap().0
}
