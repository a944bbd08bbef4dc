//! Writes a Ray object as a short definition, and proves that this renders to the same object.

use serde_json::Value;

use super::draft::{Draft, REWRITTEN};
use super::residue;
use super::sketch::Keys;
use crate::compare::meaning::Place;
use crate::json::text;
use crate::ray::RayKind;

/// `header` identifies the workload, and `render` gives the object of a definition's text.
/// None if no short definition was found that renders to `object`.
pub fn shorten(
    kind: RayKind,
    object: &Value,
    header: &Keys,
    render: impl Fn(&str) -> Option<Value>,
) -> Option<String> {
    [true, false].into_iter().find_map(|structured| {
        let mut draft = Draft::new(kind, object, header.clone(), structured);
        if let Some(patch) = residue(&render(&draft.to_yaml())?, object) {
            absorb(&mut draft, kind, patch);
        }
        let text = draft.to_yaml();
        residue(&render(&text)?, object).is_none().then_some(text)
    })
}

pub fn residue(rendered: &Value, wanted: &Value) -> Option<Value> {
    residue::patch(rendered, wanted, Place::default())
}

/// Gives each pod its own part of the patch, which is shorter there, and the workload the rest.
fn absorb(draft: &mut Draft, kind: RayKind, mut patch: Value) {
    for (key, field) in REWRITTEN {
        if patch["spec"][field].is_string() {
            draft.top.0.shift_remove(key);
        }
    }
    let cluster = kind.cluster_pointer();
    if let Some(head) = &mut draft.head {
        pod_patch(head, take(&mut patch, &format!("{cluster}/headGroupSpec/template")));
    }
    let pointer = format!("{cluster}/workerGroupSpecs");
    if let Some(Value::Array(groups)) = patch.pointer_mut(&pointer) {
        groups.retain_mut(|group| {
            let own = draft.workers.iter_mut().find(|(name, _)| name == text(&group["groupName"]));
            let Some((_, keys)) = own.filter(|_| group["$patch"].is_null()) else { return true };
            pod_patch(keys, take(group, "/template"));
            group.as_object().is_some_and(|fields| fields.len() > 1)
        });
        if groups.is_empty() {
            take(&mut patch, &pointer);
        }
    }
    if !draft.submitter.0.is_empty() {
        pod_patch(&mut draft.submitter, take(&mut patch, "/spec/submitterPodTemplate"));
    }
    draft.patch = patch;
}

/// A `podPatch` takes the fields of the pod's spec directly.
fn pod_patch(pod: &mut Keys, mut template: Value) {
    let mut patch = take(&mut template, "/spec");
    if let Some(metadata) = template.get("metadata") {
        patch["metadata"] = metadata.clone();
    }
    pod.offer("podPatch", &patch);
}

/// Removes the value at a pointer, and each map that this leaves empty.
fn take(value: &mut Value, pointer: &str) -> Value {
    let (key, rest) = pointer[1..].split_at(pointer[1..].find('/').unwrap_or(pointer.len() - 1));
    let Some(fields) = value.as_object_mut() else { return Value::Null };
    let Some(inner) = fields.get_mut(key).filter(|_| !rest.is_empty()) else {
        return fields.remove(key).unwrap_or_default();
    };
    let taken = take(inner, rest);
    if !taken.is_null() && inner.as_object().is_some_and(|left| left.is_empty()) {
        fields.remove(key);
    }
    taken
}
