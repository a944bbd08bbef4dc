//! Compares what git asks for with what lives, by meaning. Pure.

mod fingerprint;
mod in_place;
pub(crate) mod meaning;
mod merge;
#[cfg(test)]
mod tests;
mod unified;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Map, Value, json};

pub use fingerprint::{Edit, Fingerprint, Rendered, VERSION as FINGERPRINT_VERSION};
use in_place::{InPlace, UNHASHED_GROUP_FIELDS, placement, put};
pub use merge::Ownership;
pub use unified::unified;

use crate::admission::Admission;
use crate::id::Id;
use crate::json::text;
use crate::ray::{self, RayKind};
use crate::stamp;

/// Where a flattened object keeps its MCAD wrapper's priority.
const MCAD_PRIORITY: &str = "/priority";

/// The part of a manifest that can be compared: the object inside the wrapper if there is one,
/// under the outermost labels and annotations, without what the server keeps for itself.
pub fn flatten(mut manifest: Value) -> Value {
    let admission = Admission::of(&manifest);
    let mut metadata = manifest["metadata"].take();
    if let Value::Object(fields) = &mut metadata {
        fields.retain(|key, _| {
            matches!(key.as_str(), "name" | "namespace" | "labels" | "annotations")
        });
    }
    let priority =
        manifest.pointer("/spec/priority").filter(|_| admission == Admission::Mcad).cloned();
    let inner = manifest.pointer_mut(admission.inner_pointer()).filter(|inner| inner.is_object());
    let mut object = inner.map(Value::take).unwrap_or(manifest);
    object["metadata"] = metadata;
    put(&mut object, "/status", None);
    if priority.is_some() {
        put(&mut object, MCAD_PRIORITY, priority.as_ref());
    }
    if Id::of(&object).is_core("Secret") {
        fold_string_data(&mut object);
    }
    object
}

/// The manifest to send so that `live` becomes `flattened`. Only the outside of a wrapper changes.
pub fn unflatten(flattened: &Value, mut live: Value) -> Value {
    let mut metadata = live["metadata"].take();
    for map in ["/labels", "/annotations"] {
        put(&mut metadata, map, flattened["metadata"].pointer(map));
    }
    live["metadata"] = metadata;
    match Admission::of(&live) {
        Admission::AppWrapper => live,
        Admission::Mcad => {
            put(&mut live, "/spec/priority", flattened.pointer(MCAD_PRIORITY));
            live
        }
        Admission::None | Admission::Kueue => {
            let mut manifest = flattened.clone();
            manifest["metadata"] = live["metadata"].take();
            // A kind with no status subresource would lose its status.
            put(&mut manifest, "/status", live.get("status"));
            manifest
        }
    }
}

/// The server does the same, and never answers with `stringData`.
fn fold_string_data(secret: &mut Value) {
    let Some(Value::Object(strings)) =
        secret.as_object_mut().and_then(|it| it.remove("stringData"))
    else {
        return;
    };
    let mut data = secret["data"].as_object().cloned().unwrap_or_else(Map::new);
    data.extend(strings.into_iter().map(|(key, value)| (key, BASE64.encode(text(&value)).into())));
    secret["data"] = data.into();
}

/// A live object and the two things that an update could make of it, all flattened.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub live: Value,
    /// With everything that git asks for, and everything that others wrote.
    pub merged: Value,
    /// With only those changes that upstream applies to started work without new pods.
    pub in_place: Value,
    /// Whether the admission mode or the queue differs, which no update can change.
    pub is_misplaced: bool,
}

impl Comparison {
    pub fn new(mut desired: Value, live: Value, ownership: &Ownership) -> Self {
        let (wanted, admission) = (Admission::of(&desired), Admission::of(&live));
        // The run keeps its ID through an update, in new worker groups too.
        if let Some(nonce) = live["metadata"]["annotations"][stamp::NONCE_ANNOTATION].as_str() {
            let id = Id::of(crate::admission::unwrap(&desired));
            stamp::nonce(&mut desired, &id, nonce);
        }
        let (mut desired, live) = (flatten(desired), flatten(live));
        let Some(kind) = Id::of(&desired).ray_kind() else {
            let merged = ownership.merge(&desired, &live);
            return Self { live, in_place: merged.clone(), merged, is_misplaced: false };
        };
        yield_to_controllers(&mut desired, &live, kind, admission);
        let mut merged = ownership.merge(&desired, &live);
        // KubeRay resumes only on an explicit `false`.
        if live["spec"]["suspend"] == true
            && merged["spec"].is_object()
            && merged["spec"]["suspend"].is_null()
        {
            merged["spec"]["suspend"] = json!(false);
        }
        let mut in_place =
            InPlace::of(kind, admission, &live).keeping_hash(kind, &merged).apply(&merged, &live);
        let is_rewrapped = wanted.wrapper_api_version() != admission.wrapper_api_version();
        if is_rewrapped {
            // These steer the wrapper to come, and mean nothing on what is there.
            for pointer in ["/metadata/annotations", MCAD_PRIORITY] {
                put(&mut in_place, pointer, live.pointer(pointer));
            }
        }
        let is_misplaced = is_rewrapped || placement(&merged) != placement(&live);
        Self { live, merged, in_place, is_misplaced }
    }

    /// Whether something is left that an update in place cannot do.
    pub fn needs_new_pods(&self) -> bool {
        self.is_misplaced || self.merged != self.in_place
    }

    /// Leaves out of `in_place` any deadline that would come sooner, and so could end a run.
    pub fn spare_from_deadlines(&mut self) {
        for pointer in ["/spec/activeDeadlineSeconds", "/spec/preRunningDeadlineSeconds"] {
            let seconds = |object: &Value| {
                object.pointer(pointer).and_then(Value::as_i64).unwrap_or(i64::MAX)
            };
            if seconds(&self.in_place) < seconds(&self.live) {
                put(&mut self.in_place, pointer, self.live.pointer(pointer));
            }
        }
    }

    /// The live object under the merged labels and annotations, and no other change.
    pub fn relabelled(&self) -> Value {
        let mut relabelled = self.live.clone();
        relabelled["metadata"] = self.in_place["metadata"].clone();
        relabelled
    }
}

/// Takes over the live value of each field that is a controller's to set.
fn yield_to_controllers(desired: &mut Value, live: &Value, kind: RayKind, admission: Admission) {
    if admission != Admission::None {
        for pointer in ["/spec/suspend".into(), format!("{}/suspend", kind.cluster_pointer())] {
            put(desired, &pointer, live.pointer(&pointer));
        }
    }
    let live_cluster = kind.cluster_spec(live).unwrap_or_default();
    let Some(cluster) = desired.pointer_mut(kind.cluster_pointer()) else { return };
    if !ray::autoscales(cluster) {
        return;
    }
    let groups = cluster.get_mut("workerGroupSpecs").and_then(Value::as_array_mut);
    for group in groups.into_iter().flatten() {
        let is_same = |other: &&Value| other["groupName"] == group["groupName"];
        let Some(scaled) = ray::worker_groups(live_cluster).iter().find(is_same) else { continue };
        let mut count = scaled["replicas"].as_i64();
        // Kueue charges for the count as written, so new bounds take it along.
        if ["minReplicas", "maxReplicas"].iter().any(|bound| group[bound] != scaled[bound]) {
            let (least, most) = (group["minReplicas"].as_i64(), group["maxReplicas"].as_i64());
            count = count.map(|count| {
                count.max(least.unwrap_or(0)).min(most.unwrap_or(count.max(least.unwrap_or(0))))
            });
        }
        put(group, "/replicas", count.map(Value::from).as_ref());
        put(group, "/scaleStrategy", scaled.get("scaleStrategy"));
    }
}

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
