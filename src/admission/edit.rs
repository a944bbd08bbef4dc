//! Edits that several admission modes make. They expect an object that passed validation.

use serde_json::{Map, Value};

use super::{Admission, WRAPPER_KIND};
use crate::quota::{self, Measure};
use crate::ray::{self, RayKind};

pub type Entries = Map<String, Value>;

/// Like `json!`, but moves its values where that would copy them.
pub fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().collect()
}

/// Removes and returns the `labels` or `annotations` whose keys are `wanted`.
pub fn take_metadata(object: &mut Value, field: &str, wanted: impl Fn(&str) -> bool) -> Entries {
    let mut taken = Entries::new();
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return taken;
    };
    if let Some(entries) = metadata.get_mut(field).and_then(Value::as_object_mut) {
        entries
            .retain(|key, value| !wanted(key) || taken.insert(key.clone(), value.take()).is_some());
        if entries.is_empty() && !taken.is_empty() {
            metadata.remove(field);
        }
    }
    taken
}

/// Calls `edit` on the head and on each worker group.
pub fn ray_groups(kind: RayKind, object: &mut Value, mut edit: impl FnMut(&mut Value)) {
    let Some(cluster) = object.pointer_mut(kind.cluster_pointer()) else { return };
    edit(&mut cluster["headGroupSpec"]);
    worker_groups(cluster).iter_mut().for_each(edit);
}

/// Leaves starting and stopping to the queue. Kueue's webhook suspends what it manages as it is
/// created, and a `suspend` of ours would contradict it either before admission or after.
pub fn remove_suspend(kind: RayKind, object: &mut Value) {
    for pointer in ["/spec", kind.cluster_pointer()] {
        if let Some(Value::Object(spec)) = object.pointer_mut(pointer) {
            spec.remove("suspend");
        }
    }
}

/// Spells out what Kueue would get wrong if it were left unsaid.
pub fn prepare_for_kueue(kind: RayKind, object: &mut Value) {
    remove_suspend(kind, object);
    // Its webhook writes null for missing start parameters, which the API server then refuses.
    ray_groups(kind, object, |group| {
        if group["rayStartParams"].is_null() {
            group["rayStartParams"] = Entries::new().into();
        }
    });
    // It reserves quota for `replicas` as written, where KubeRay keeps them within their bounds.
    let Some(cluster) = object.pointer_mut(kind.cluster_pointer()) else { return };
    for index in 0..ray::worker_groups(cluster).len() {
        let count = quota::replicas(cluster, &ray::worker_groups(cluster)[index], Measure::Initial);
        worker_groups(cluster)[index]["replicas"] = count.into();
    }
}

fn worker_groups(cluster: &mut Value) -> &mut [Value] {
    cluster
        .get_mut("workerGroupSpecs")
        .and_then(Value::as_array_mut)
        .map_or(&mut [], Vec::as_mut_slice)
}

/// An empty wrapper with the object's name, labels and annotations. Those that are
/// `wrapper_only` leave the object.
pub fn wrapper_for(
    object: &mut Value,
    mode: Admission,
    wrapper_only: impl Fn(&str) -> bool,
) -> Value {
    let mut metadata = Entries::new();
    for field in ["name", "namespace", "labels", "annotations"] {
        if let Some(value) = object["metadata"].get(field).filter(|value| !value.is_null()) {
            metadata.insert(field.into(), value.clone());
        }
    }
    take_metadata(object, "labels", &wrapper_only);
    take_metadata(object, "annotations", &wrapper_only);
    map([
        ("apiVersion", mode.wrapper_api_version().into()),
        ("kind", WRAPPER_KIND.into()),
        ("metadata", metadata.into()),
    ])
}
