//! The one form in which objects are compared, whatever wraps them, and the way back from it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Map, Value};

use super::in_place::put;
use crate::admission::Admission;
use crate::id::Id;
use crate::json::text;

/// Where a flattened object keeps its MCAD wrapper's priority.
pub(super) const MCAD_PRIORITY: &str = "/priority";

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
