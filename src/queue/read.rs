//! Reads the queues from a cluster.

use futures::future::join_all;

use super::{CLUSTER_QUEUE, COHORT, FLAVOR, GROUP, LOCAL_QUEUE, PRIORITY_CLASS, Queues};
use crate::cluster::Cluster;

/// The queues of these namespaces and all that stands behind them. Whatever cannot be read, for
/// want of rights or of Kueue, is left unknown.
pub async fn read<'a>(cluster: &Cluster, namespaces: impl IntoIterator<Item = &'a str>) -> Queues {
    let mut queues = Queues::default();
    // Asked alone first, so that a cluster without Kueue costs one request and discovery is shared.
    let Ok(Some(local)) = cluster.resource_in_group(GROUP, LOCAL_QUEUE).await else {
        return queues;
    };
    let shared = [CLUSTER_QUEUE, FLAVOR, COHORT, PRIORITY_CLASS].map(|kind| (kind, ""));
    let wanted: Vec<_> =
        namespaces.into_iter().map(|namespace| (LOCAL_QUEUE, namespace)).chain(shared).collect();
    let version = &local.api_version;
    let lists = join_all(wanted.iter().map(|(kind, namespace)| async move {
        let resource = match cluster.resource(version, kind).await.ok()? {
            // Older releases keep cohorts in an alpha version, or have none.
            None => cluster.resource_in_group(GROUP, kind).await.ok()?,
            found => found,
        };
        let Some(resource) = resource else { return Some(Vec::new()) };
        cluster.list(&resource, namespace, &[]).await.ok()
    }));
    for (list, (kind, namespace)) in lists.await.into_iter().zip(&wanted) {
        if let Some(objects) = list {
            queues.add_all(kind, namespace, objects);
        }
    }
    queues
}
