//! What rayform adds to an object as it sends it. Rendering leaves these out, so that equal
//! input renders equal bytes.

use serde_json::{Value, json};

use crate::admission::Admission;
use crate::id::Id;
use crate::json::{Digest, items};
use crate::ray::RayKind;

/// The claim that an object was created under.
pub const NONCE_ANNOTATION: &str = "rayform.dev/nonce";
/// The digest of the manifest that a Ray object was last made to match in full.
pub const DEFINITION_ANNOTATION: &str = "rayform.dev/definition";
pub const RUN_ID_VARIABLE: &str = "RAYFORM_RUN_ID";

/// For one creation. It names the object, so that a copy under another name can be told.
pub fn new_nonce(id: &Id) -> String {
    format!("{}@{}", uuid::Uuid::new_v4().simple(), id.name)
}

/// Whether an object with this nonce and this name was copied from one that rayform created.
pub fn is_copy(nonce: &str, name: &str) -> bool {
    nonce.split_once('@').is_some_and(|(_, original)| original != name)
}

/// Names a run, for its pods and for `history`.
pub fn run_id(job: &Id, nonce: &str) -> String {
    format!("{}-{}", job.name, nonce.get(..8).unwrap_or(nonce))
}

pub fn nonce(manifest: &mut Value, id: &Id, nonce: &str) {
    manifest["metadata"]["annotations"][NONCE_ANNOTATION] = nonce.into();
    if !id.is_job() {
        return;
    }
    let inner = Admission::of(manifest).inner_pointer();
    let variable = json!({"name": RUN_ID_VARIABLE, "value": run_id(id, nonce)});
    for container in manifest.pointer_mut(inner).into_iter().flat_map(ray_containers) {
        if !items(&container["env"]).iter().any(|set| set["name"] == RUN_ID_VARIABLE) {
            // It goes first, so that other variables can refer to it.
            container["env"] =
                [variable.clone()].iter().chain(items(&container["env"])).cloned().collect();
        }
    }
}

pub fn definition(manifest: &mut Value, id: &Id, digest: Digest) {
    if id.ray_kind().is_some() {
        manifest["metadata"]["annotations"][DEFINITION_ANNOTATION] = digest.to_string().into();
    }
}

/// Removes every stamp from an unwrapped or flattened object.
pub fn erase(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
    {
        annotations.retain(|key, _| key != NONCE_ANNOTATION && key != DEFINITION_ANNOTATION);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    for container in ray_containers(object).filter_map(Value::as_object_mut) {
        if let Some(Value::Array(variables)) = container.get_mut("env") {
            variables.retain(|variable| variable["name"] != RUN_ID_VARIABLE);
            if variables.is_empty() {
                container.remove("env");
            }
        }
    }
}

/// The first container of each pod of a RayJob's own cluster.
fn ray_containers(job: &mut Value) -> impl Iterator<Item = &mut Value> {
    let cluster = job.pointer_mut(RayKind::Job.cluster_pointer()).and_then(Value::as_object_mut);
    cluster
        .into_iter()
        .flatten()
        .flat_map(|(key, value)| match (key.as_str(), value) {
            ("headGroupSpec", head) => std::slice::from_mut(head),
            ("workerGroupSpecs", Value::Array(groups)) => groups,
            _ => &mut [],
        })
        .filter_map(|group| group.pointer_mut("/template/spec/containers/0"))
        .filter(|container| container.is_object())
}
