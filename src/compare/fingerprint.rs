//! Digests that tell whose edit a change is, long after the object has gone.
//!
//! Only an edit to a workload's own document that changes what is rendered may disturb it, so
//! each aspect is digested twice: as written, and as rendered. It was edited if both moved.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::in_place::{InPlace, put};
use super::meaning::{Place, digest};
use crate::desired::Workload;
use crate::json::Digest;
use crate::ray::{self, RayKind};

/// Fingerprints of another version are not compared: they are replaced, and nothing reruns.
pub const VERSION: u8 = 1;

/// What a run computes from, in a short definition or in a manifest.
const INPUT_KEYS: [&str; 7] =
    ["image", "entrypoint", "runtimeEnv", "runtimeEnvYAML", "env", "envFrom", "files"];

/// Keys of a document that never need new pods.
const STEERING_KEYS: [&str; 11] = [
    "apiVersion",
    "name",
    "namespace",
    "dependsOn",
    "onChange",
    "prune",
    "suspend",
    "run",
    "schedule",
    "timeZone",
    "maxParallel",
];

/// Keys of a document that need new pods only under a queue.
const TUNING_KEYS: [&str; 11] = [
    "replicas",
    "minReplicas",
    "maxReplicas",
    "deadline",
    "activeDeadlineSeconds",
    "retries",
    "backoffLimit",
    "ttl",
    "ttlSecondsAfterFinished",
    "serve",
    "serveConfigV2",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub version: u8,
    /// [`Workload::content`]. While that stands, so does the rest.
    pub content: Digest,
    own: Own,
    pub rendered: Rendered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Own {
    spec: Digest,
    /// The spec without [`TUNING_KEYS`].
    structure: Digest,
    inputs: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rendered {
    pub spec: Digest,
    pub inputs: Digest,
    /// What cannot change in place, in parts. A part may be added, but not changed or removed.
    fixed: Vec<Digest>,
}

/// Which aspects a workload's own document has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub spec: bool,
    pub inputs: bool,
    /// Something that needs new pods.
    pub fixed: bool,
}

impl Rendered {
    pub fn needs_new_pods_since(&self, earlier: &Self) -> bool {
        !earlier.fixed.iter().all(|part| self.fixed.contains(part))
    }

    fn of(workload: &Workload, kind: RayKind) -> Self {
        let mut object = super::flatten(workload.manifest.parse());
        put(&mut object, "/spec/suspend", None);
        forget_scaled_counts(&mut object, kind);
        let mode = Digest::of(workload.admission.as_str());
        let of = |value: &Value, at| mode.and(digest(value, at).0.to_le_bytes());
        let root = Place::default();

        let spec = of(&object["spec"], root.field("spec"));
        let files = workload.lifecycle.files.iter();
        let inputs = files.fold(inputs(&object["spec"]), |sum, id| sum.and(&id.name));
        let in_place = InPlace::of(kind, workload.admission, &object);
        let (rest, groups) = in_place.split_fixed(object);
        let spec = spec.and(rest["metadata"].to_string());
        let mut fixed = vec![of(&rest, root)];
        let groups_place = root.field("workerGroupSpecs");
        if in_place.takes_new_groups {
            fixed.extend(groups.iter().map(|group| of(group, groups_place.item(""))));
        } else {
            fixed[0] = fixed[0].and(of(&groups.into(), groups_place).0.to_le_bytes());
        }
        Self { spec, inputs, fixed }
    }
}

impl Fingerprint {
    pub fn of(workload: &Workload, kind: RayKind) -> Self {
        Self {
            version: VERSION,
            content: workload.content(),
            own: Own::of(workload.own.parse()),
            rendered: Rendered::of(workload, kind),
        }
    }

    pub fn is_of_same_document(&self, workload: &Workload) -> bool {
        let document = workload.own.parse();
        let names_namespace =
            !document["namespace"].is_null() || !document["metadata"]["namespace"].is_null();
        !names_namespace && self.own == Own::of(document)
    }

    /// What the workload's own document changed since `seen`, and is not yet `applied`.
    /// Under a queue, a count or a bound can need new pods too.
    pub fn edit_since(&self, seen: &Self, applied: Option<&Rendered>, is_queued: bool) -> Edit {
        let (own, now) = (&self.own, &self.rendered);
        let moved = |has_moved: &dyn Fn(&Rendered) -> bool| {
            has_moved(&seen.rendered) && applied.is_none_or(has_moved)
        };
        let own_spec = own.spec != seen.own.spec;
        let own_fixed = if is_queued { own_spec } else { own.structure != seen.own.structure };
        Edit {
            spec: own_spec && moved(&|then| then.spec != now.spec),
            inputs: own.inputs != seen.own.inputs && moved(&|then| then.inputs != now.inputs),
            fixed: own_fixed && moved(&|then| now.needs_new_pods_since(then)),
        }
    }
}

impl Own {
    fn of(mut document: Value) -> Self {
        // Where no image is named, the version picks one.
        let inputs = inputs(&document).and(document["rayVersion"].to_string());
        if let Value::Object(fields) = &mut document {
            let metadata = fields.remove("metadata").unwrap_or_default();
            let mut queueing = Vec::new();
            for map in ["labels", "annotations"] {
                let entries = fields.remove(map).unwrap_or_else(|| metadata[map].clone());
                let entries = entries.as_object().into_iter().flatten();
                queueing.extend(
                    entries
                        .filter(|(key, _)| steers_queueing(key))
                        .map(|(key, value)| format!("{key}={value}")),
                );
            }
            fields.retain(|key, _| !STEERING_KEYS.contains(&key.as_str()));
            fields.insert("queueing".into(), queueing.into());
        }
        let spec = Digest::of(document.to_string());
        drop_tuning(&mut document);
        Self { spec, structure: Digest::of(document.to_string()), inputs }
    }
}

fn steers_queueing(key: &str) -> bool {
    key.starts_with("kueue.x-k8s.io/")
        || key.starts_with("ray.io/")
        || matches!(key.strip_prefix("rayform.dev/"), Some("admission" | "queue" | "priority"))
}

fn drop_tuning(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            drop_tuning(value);
            !TUNING_KEYS.contains(&key.as_str())
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_tuning),
        _ => {}
    }
}

/// With autoscaling, `replicas` is only where a group starts.
fn forget_scaled_counts(object: &mut Value, kind: RayKind) {
    let Some(cluster) = object.pointer_mut(kind.cluster_pointer()) else { return };
    if ray::autoscales(cluster) {
        let groups = cluster.get_mut("workerGroupSpecs").and_then(Value::as_array_mut);
        groups.into_iter().flatten().for_each(|group| put(group, "/replicas", None));
    }
}

/// The values under [`INPUT_KEYS`], wherever they sit. They are taken as a set for the workers and one
/// for the rest, so that another group like the first is no new input.
fn inputs(value: &Value) -> Digest {
    fn collect(value: &Value, in_worker: bool, found: &mut BTreeSet<(bool, Digest)>) {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    let at = Place::default().field(key);
                    if !INPUT_KEYS.contains(&key.as_str()) {
                        let in_worker =
                            in_worker || matches!(key.as_str(), "workers" | "workerGroupSpecs");
                        collect(value, in_worker, found);
                    } else if !super::meaning::is_default(value, at) {
                        found.insert((in_worker, digest(value, at).and(key)));
                    }
                }
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, in_worker, found)),
            _ => {}
        }
    }
    let mut found = BTreeSet::new();
    collect(value, false, &mut found);
    found.into_iter().fold(Digest::default(), |sum, (in_worker, input)| {
        sum.and([u8::from(in_worker)]).and(input.0.to_le_bytes())
    })
}
