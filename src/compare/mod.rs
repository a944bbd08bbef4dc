//! Compares what git asks for with what lives, by meaning. Pure.

mod fingerprint;
mod flat;
mod in_place;
pub(crate) mod meaning;
mod merge;
#[cfg(test)]
mod tests;
mod unified;
mod upgrade;

use serde_json::{Value, json};

pub use fingerprint::{Edit, Fingerprint, Rendered, VERSION as FINGERPRINT_VERSION};
use flat::MCAD_PRIORITY;
pub use flat::{flatten, unflatten};
use in_place::{InPlace, placement, put};
pub use merge::Ownership;
pub use unified::unified;
pub use upgrade::{ServiceEffect, recreates_pods, service_effect};

use crate::admission::Admission;
use crate::id::Id;
use crate::ray::{self, RayKind};
use crate::stamp;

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
