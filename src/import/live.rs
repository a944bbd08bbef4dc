//! Reads what there is to import from a namespace.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::Value;

use super::{Manifest, candidate};
use crate::admission::{WRAPPER_GROUP, WRAPPER_KIND};
use crate::cluster::{Cluster, Failure};
use crate::error::Result;
use crate::json::text;
use crate::queue;
use crate::ray::{self, RayKind};

/// The Ray objects and wrappers, the ConfigMaps that they use, and Kueue's Workloads if those
/// may be read. Never a Secret, as what is read is bound for git.
pub async fn read_namespace(cluster: &Cluster, namespace: &str) -> Result<Vec<Manifest>> {
    let list = async |(group, kind): (&str, &str)| -> Result<_, Failure> {
        match cluster.resource_in_group(group, kind).await? {
            Some(resource) => cluster.list(&resource, namespace, &[]).await,
            None => Ok(Vec::new()),
        }
    };
    let kinds = RayKind::ALL
        .map(|kind| (ray::GROUP, kind.as_str()))
        .into_iter()
        .chain([(WRAPPER_GROUP, WRAPPER_KIND)]);
    let is_wanted = |object: &Value| {
        object["metadata"]["deletionTimestamp"].is_null() && candidate::owner(object).is_none()
    };
    let lists = try_join_all(kinds.map(&list)).await?;
    let mut objects: Vec<_> = lists.into_iter().flatten().filter(is_wanted).collect();

    let mut used = BTreeSet::new();
    objects.iter().for_each(|object| config_maps(object, &mut used));
    // Kubernetes puts this one into every namespace.
    used.remove("kube-root-ca.crt");
    if !used.is_empty() {
        let all = list(("", "ConfigMap")).await?;
        objects.extend(all.into_iter().filter(|it| used.contains(text(&it["metadata"]["name"]))));
    }
    objects.extend(list((queue::GROUP, "Workload")).await.unwrap_or_default());
    Ok(objects.into_iter().map(Manifest::from).collect())
}

fn config_maps(value: &Value, names: &mut BTreeSet<String>) {
    for key in ["configMap", "configMapRef", "configMapKeyRef"] {
        names.extend(value[key]["name"].as_str().map(Into::into));
    }
    match value {
        Value::Object(fields) => fields.values().for_each(|field| config_maps(field, names)),
        Value::Array(items) => items.iter().for_each(|item| config_maps(item, names)),
        _ => {}
    }
}
