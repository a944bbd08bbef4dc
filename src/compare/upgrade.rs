//! When KubeRay makes new pods by itself.

use serde_json::Value;

use super::in_place::{UNHASHED_GROUP_FIELDS, put};
use crate::ray::{self, RayKind};

/// Whether KubeRay replaces a cluster's pods when their template changes.
pub fn recreates_pods(cluster: &Value) -> bool {
    cluster["spec"]["upgradeStrategy"]["type"] == "Recreate"
}

/// What KubeRay does about a change to a service's cluster config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceEffect {
    Nothing,
    NewGroups,
    NewCluster,
}

pub fn service_effect(before: &Value, after: &Value) -> ServiceEffect {
    // What KubeRay's hash of the config covers.
    let hashed = |service: &Value| {
        let mut config = RayKind::Service.cluster_spec(service).cloned().unwrap_or_default();
        let mut groups = ray::worker_groups(&config).to_vec();
        put(&mut config, "/workerGroupSpecs", None);
        for group in groups.iter_mut().chain(config.get_mut("headGroupSpec")) {
            let of_pods = ["template/spec/tolerations", "template/spec/schedulingGates"];
            for unhashed in UNHASHED_GROUP_FIELDS.iter().chain(&of_pods) {
                put(group, &format!("/{unhashed}"), None);
            }
        }
        (config, groups)
    };
    let ((old, old_groups), (new, new_groups)) = (hashed(before), hashed(after));
    match old == new && new_groups.starts_with(&old_groups) {
        true if new_groups.len() > old_groups.len() => ServiceEffect::NewGroups,
        false if after["spec"]["upgradeStrategy"]["type"] != "None" => ServiceEffect::NewCluster,
        _ => ServiceEffect::Nothing,
    }
}
