//! Where a Workload stands among those that wait.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::Value;
use tokio::sync::Mutex;

use super::{Evidence, Place, admission, created, name};
use crate::cluster::{Cluster, Resource};
use crate::json::{items, text};

/// The place of each waiting Workload, by its name.
type Line = HashMap<String, Place>;

/// The LocalQueues that have been read, by namespace and name. One may hold thousands.
#[derive(Default)]
pub struct Lines(Mutex<HashMap<(String, String), Line>>);

impl Lines {
    pub async fn place(&self, cluster: &Cluster, evidence: &Evidence) -> Option<Place> {
        let workload = evidence.kueue_workload().filter(|it| admission::is_pending(it))?;
        let (namespace, queue) =
            (&evidence.step.id.namespace, text(&workload["spec"]["queueName"]));
        let (key, version) = ((namespace.clone(), queue.to_owned()), text(&workload["apiVersion"]));
        let mut lines = self.0.lock().await;
        if !lines.contains_key(&key) {
            let mut line = ask(cluster, version, namespace, queue).await;
            if line.is_empty() {
                line = count(cluster, version, namespace, queue).await;
            }
            lines.insert(key.clone(), line);
        }
        lines[&key].get(name(workload)).cloned()
    }
}

/// Kueue's own answer covers every namespace, but its visibility API is optional.
async fn ask(cluster: &Cluster, version: &str, namespace: &str, queue: &str) -> Line {
    let path = format!(
        "/apis/visibility.{version}/namespaces/{namespace}/localqueues/{queue}/pendingworkloads?limit=100000"
    );
    let pending = cluster.get_path(&path).await.ok().flatten().unwrap_or_default();
    let entry = |it: &Value| {
        let number = it["positionInClusterQueue"].as_u64().unwrap_or(0) + 1;
        (name(it).to_owned(), Place { number, among: format!("the ClusterQueue behind {queue}") })
    };
    items(&pending["items"]).iter().map(entry).collect()
}

/// Kueue serves the highest priority first, and then the oldest.
async fn count(cluster: &Cluster, version: &str, namespace: &str, queue: &str) -> Line {
    let turn = |workload: Value| {
        let priority = workload["spec"]["priority"].as_i64().unwrap_or(0);
        (workload["spec"]["queueName"] == queue && admission::is_pending(&workload))
            .then(|| (Reverse(priority), created(&workload), name(&workload).to_owned()))
    };
    let listed =
        cluster.list_as(&Resource::regular(version, "Workload"), namespace, &[], turn).await;
    let mut turns: Vec<_> = listed.into_iter().flatten().flatten().collect();
    turns.sort();
    let place = |number| Place { number, among: format!("queue {queue}") };
    turns.into_iter().zip(1..).map(|((.., name), number)| (name, place(number))).collect()
}
