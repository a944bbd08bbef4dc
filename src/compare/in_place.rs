//! What upstream really applies to started work without new pods.

use serde_json::Value;

use crate::admission::{Admission, ELASTIC_ANNOTATION, PRIORITY_LABEL, QUEUE_LABEL};
use crate::json::items;
use crate::quota::{self, Measure};
use crate::ray::RayKind;

/// Whether a webhook freezes this label or annotation once work has started, or KubeRay reads it
/// only to build pods.
fn is_fixed(key: &str) -> bool {
    matches!(
        key,
        QUEUE_LABEL
            | ELASTIC_ANNOTATION
            | "kueue.x-k8s.io/max-exec-time-seconds"
            | "kueue.x-k8s.io/prebuilt-workload-name"
    ) || (key.starts_with("ray.io/") && key != "ray.io/initializing-timeout")
}

/// The fixed labels and annotations of an object, each with the name of its map.
fn fixed_metadata(object: &Value) -> impl Iterator<Item = (&'static str, &str, &Value)> {
    ["labels", "annotations"].into_iter().flat_map(|map| {
        let entries = object["metadata"][map].as_object().into_iter().flatten();
        entries.filter(|(key, _)| is_fixed(key)).map(move |(key, value)| (map, key.as_str(), value))
    })
}

const CLUSTER_FIELDS: &[&str] = &[
    "/spec/suspend",
    "/spec/upgradeStrategy",
    "/spec/autoscalerOptions/idleTimeoutSeconds",
    "/spec/autoscalerOptions/upscalingMode",
];

const JOB_FIELDS: &[&str] = &[
    "/spec/suspend",
    "/spec/activeDeadlineSeconds",
    "/spec/preRunningDeadlineSeconds",
    "/spec/backoffLimit",
    "/spec/ttlSecondsAfterFinished",
    "/spec/shutdownAfterJobFinishes",
    "/spec/deletionStrategy",
];

const SERVICE_FIELDS: &[&str] = &[
    "/spec/suspend",
    "/spec/serveConfigV2",
    "/spec/serveService",
    "/spec/upgradeStrategy",
    "/spec/rayClusterDeletionDelaySeconds",
    "/spec/excludeHeadPodFromServeSvc",
    "/spec/rayClusterConfig/suspend",
];

/// What KubeRay leaves out of its hash of a cluster's spec.
pub(super) const UNHASHED_GROUP_FIELDS: [&str; 4] =
    ["replicas", "minReplicas", "maxReplicas", "scaleStrategy"];

const GROUP_FIELDS: &[&str] = &[
    "replicas",
    "suspend",
    "minReplicas",
    "maxReplicas",
    "idleTimeoutSeconds",
    "priority",
    "scaleStrategy",
];

/// The parts of a flattened Ray object that can change under running work. Everything else is
/// fixed: an edit there is ignored, refused, or costs every pod.
#[derive(Clone, PartialEq)]
pub(super) struct InPlace {
    fields: &'static [&'static str],
    groups_pointer: String,
    group_fields: Vec<&'static str>,
    pub takes_new_groups: bool,
}

impl InPlace {
    pub fn of(kind: RayKind, admission: Admission, object: &Value) -> Self {
        let is_elastic = object["metadata"]["annotations"][ELASTIC_ANNOTATION] == "true";
        let has_free_groups = kind != RayKind::Job && !admission.wraps();
        Self {
            fields: match kind {
                _ if admission.wraps() => &[super::MCAD_PRIORITY],
                RayKind::Cluster => CLUSTER_FIELDS,
                RayKind::Job => JOB_FIELDS,
                RayKind::Service => SERVICE_FIELDS,
                RayKind::CronJob => &["/spec"],
            },
            groups_pointer: format!("{}/workerGroupSpecs", kind.cluster_pointer()),
            group_fields: match admission {
                _ if !has_free_groups => Vec::new(),
                // Kueue requeues a workload whose pod counts change.
                Admission::Kueue if !is_elastic => GROUP_FIELDS[2..].into(),
                _ => GROUP_FIELDS.into(),
            },
            takes_new_groups: has_free_groups && admission == Admission::None,
        }
    }

    /// Less what KubeRay hashes, where a new hash makes it replace the pods: in a service, and in
    /// a cluster that is `wanted` with `upgradeStrategy: Recreate`.
    pub fn keeping_hash(mut self, kind: RayKind, wanted: &Value) -> Self {
        match kind {
            RayKind::Service => {}
            RayKind::Cluster if self.fields == CLUSTER_FIELDS && super::recreates_pods(wanted) => {
                (self.fields, self.takes_new_groups) = (&CLUSTER_FIELDS[..2], false);
            }
            _ => return self,
        }
        self.group_fields.retain(|key| UNHASHED_GROUP_FIELDS.contains(key));
        self
    }

    /// `live` with as much of `merged` as can be applied in place.
    pub fn apply(&self, merged: &Value, live: &Value) -> Value {
        let mut result = live.clone();
        result["metadata"] = merged["metadata"].clone();
        for (map, key, _) in fixed_metadata(merged).chain(fixed_metadata(live)) {
            set(&mut result["metadata"], map, key, live["metadata"][map].get(key));
        }
        // Kueue lets the priority change, but not come or go.
        let priority = |object: &Value| object["metadata"]["labels"].get(PRIORITY_LABEL).cloned();
        if priority(merged).is_some() != priority(live).is_some() {
            set(&mut result["metadata"], "labels", PRIORITY_LABEL, priority(live).as_ref());
        }
        for pointer in self.fields {
            put(&mut result, pointer, merged.pointer(pointer));
        }
        let merged_groups = items(merged.pointer(&self.groups_pointer).unwrap_or_default());
        for group in self.groups_mut(&mut result) {
            if let Some(merged) =
                merged_groups.iter().find(|other| other["groupName"] == group["groupName"])
            {
                // Bounds that move the count are a resize by another name.
                let size = |group: &Value| {
                    (
                        group["replicas"].clone(),
                        quota::replicas(&Value::Null, group, Measure::Initial),
                    )
                };
                if !self.group_fields.contains(&"replicas") && size(merged) != size(group) {
                    continue;
                }
                for key in &self.group_fields {
                    put(group, &format!("/{key}"), merged.get(key));
                }
            }
        }
        // New groups wait for a pending restart, or they would join a cluster of another version.
        if self.takes_new_groups {
            let live_groups = items(live.pointer(&self.groups_pointer).unwrap_or_default());
            let mut grown = result.clone();
            let mut groups = self.groups_mut(&mut grown).to_vec();
            groups.extend(merged_groups.iter().skip(live_groups.len()).cloned());
            put(&mut grown, &self.groups_pointer, Some(&groups.into()));
            if grown == *merged {
                return grown;
            }
        }
        result
    }

    /// Removes all but the fixed parts, and returns the worker groups apart from the rest.
    pub fn split_fixed(&self, mut object: Value) -> (Value, Vec<Value>) {
        object["metadata"] = placement(&object);
        for pointer in self.fields {
            put(&mut object, pointer, None);
        }
        let mut groups: Vec<Value> =
            self.groups_mut(&mut object).iter_mut().map(Value::take).collect();
        put(&mut object, &self.groups_pointer, None);
        for group in groups.iter_mut().filter_map(Value::as_object_mut) {
            group.retain(|key, _| !self.group_fields.contains(&key.as_str()));
        }
        (object, groups)
    }

    fn groups_mut<'a>(&self, object: &'a mut Value) -> &'a mut [Value] {
        let groups = object.pointer_mut(&self.groups_pointer).and_then(Value::as_array_mut);
        groups.map_or(&mut [], Vec::as_mut_slice)
    }
}

/// How an object is queued, as far as that cannot be changed on the object itself.
pub(super) fn placement(object: &Value) -> Value {
    let fixed = fixed_metadata(object).map(|(_, key, value)| format!("{key}={value}").into());
    let has_priority = object["metadata"]["labels"].get(PRIORITY_LABEL).is_some();
    fixed.chain([has_priority.into(), object["spec"]["managedBy"].clone()]).collect()
}

/// Sets or removes the value at a pointer whose keys need no escaping.
pub(super) fn put(root: &mut Value, pointer: &str, value: Option<&Value>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    if value.is_some() && root.pointer(parent).is_none() {
        put(root, parent, Some(&Value::Object(Default::default())));
    }
    if let Some(Value::Object(fields)) = root.pointer_mut(parent) {
        match value {
            Some(value) => fields.insert(key.into(), value.clone()),
            None => fields.remove(key),
        };
    }
}

fn set(metadata: &mut Value, map: &str, key: &str, value: Option<&Value>) {
    match value {
        Some(value) => metadata[map][key] = value.clone(),
        None => {
            drop(metadata.get_mut(map).and_then(Value::as_object_mut).map(|map| map.remove(key)))
        }
    }
}
