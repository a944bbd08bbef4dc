//! Kueue's queues, flavors and cohorts, and whether a workload will get through them.

mod assign;
mod capacity;
mod flavor;
mod planned;
mod read;
mod repository;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::capacity::Pool;
pub use self::capacity::Use;
pub use self::planned::{judge_plan, judge_sync};
pub use self::read::read;
pub use self::repository::judge_repository;
pub use self::verdict::{Fit, Verdict};
use crate::json::{items, text};

pub const GROUP: &str = "kueue.x-k8s.io";
/// On a Workload: the UID of the object that it was made for.
pub const JOB_UID_LABEL: &str = "kueue.x-k8s.io/job-uid";
pub const LOCAL_QUEUE: &str = "LocalQueue";
pub const CLUSTER_QUEUE: &str = "ClusterQueue";
pub const FLAVOR: &str = "ResourceFlavor";
pub const COHORT: &str = "Cohort";
pub const PRIORITY_CLASS: &str = "WorkloadPriorityClass";

/// What is known of Kueue's objects, in v1beta2 or v1beta1. An object that is not here counts as
/// missing only if its kind was listed in full, so partial rights give fewer verdicts, not wrong ones.
#[derive(Clone, Debug, Default)]
pub struct Queues {
    /// By namespace and name.
    local_queues: BTreeMap<(String, String), Value>,
    cluster_queues: BTreeMap<String, Pool>,
    cohorts: BTreeMap<String, Pool>,
    flavors: BTreeMap<String, Value>,
    priority_classes: BTreeSet<String>,
    /// Each kind that was listed in full, with the namespace if it has one.
    listed: BTreeSet<(&'static str, String)>,
}

impl Queues {
    /// Takes in every object of a kind that exists in `namespace`, which is empty for all kinds
    /// but [`LOCAL_QUEUE`].
    pub fn add_all(
        &mut self,
        kind: &'static str,
        namespace: &str,
        objects: impl IntoIterator<Item = Value>,
    ) {
        self.listed.insert((kind, namespace.into()));
        objects.into_iter().for_each(|object| self.add(kind, object));
    }

    /// Takes in one object, of a kind that may have others.
    pub fn add(&mut self, kind: &str, object: Value) {
        let name = text(&object["metadata"]["name"]).to_owned();
        match kind {
            LOCAL_QUEUE => {
                let namespace = text(&object["metadata"]["namespace"]).to_owned();
                self.local_queues.insert((namespace, name), object);
            }
            CLUSTER_QUEUE => drop(self.cluster_queues.insert(name, Pool::read(object))),
            COHORT => drop(self.cohorts.insert(name, Pool::read(object))),
            FLAVOR => drop(self.flavors.insert(name, object)),
            PRIORITY_CLASS => drop(self.priority_classes.insert(name)),
            _ => {}
        }
    }

    /// Takes in an object that is about to be written. What a ClusterQueue has given out stays so.
    fn expect(&mut self, kind: &str, mut object: Value) {
        let live = self.cluster_queues.get(text(&object["metadata"]["name"]));
        if let Some(live) = live.filter(|_| kind == CLUSTER_QUEUE) {
            for key in ["flavorsReservation", "pendingWorkloads"] {
                object["status"][key] = live.object["status"][key].clone();
            }
        }
        self.add(kind, object);
    }

    fn is_listed(&self, kind: &'static str, namespace: &str) -> bool {
        self.listed.contains(&(kind, namespace.into()))
    }

    fn local_queue(&self, namespace: &str, name: &str) -> Option<&Value> {
        self.local_queues.get(&(namespace.into(), name.into()))
    }

    /// The names of a namespace's LocalQueues.
    pub fn names<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        self.local_queues
            .keys()
            .filter(move |(of, _)| of == namespace)
            .map(|(_, name)| name.as_str())
    }
}

/// Why a LocalQueue or a ClusterQueue admits nothing, if that is so.
fn stoppage(queue: &Value) -> Option<String> {
    let is_inactive =
        |condition: &&Value| condition["type"] == "Active" && condition["status"] == "False";
    match text(&queue["spec"]["stopPolicy"]) {
        "" | "None" => {
            let condition = items(&queue["status"]["conditions"]).iter().find(is_inactive)?;
            Some(format!("is inactive: {}", text(&condition["message"])))
        }
        policy => Some(format!("is stopped (`stopPolicy: {policy}`)")),
    }
}
