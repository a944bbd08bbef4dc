//! Takes a hand-written or live AppWrapper apart, so that the policy judges what it holds.

use serde_json::{Value, json};

use super::{Admission, WRAPPER_GROUP, WRAPPER_KIND, appwrapper, edit, kueue, mcad};
use crate::diagnostic::Finding;
use crate::id::group_of;
use crate::json::text;
use crate::policy::Choices;
use crate::ray::RayKind;

/// One object out of a wrapper.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// With the wrapper's namespace, labels and annotations where it has none of its own.
    pub object: Value,
    /// Where it sat in the wrapper, as a JSON pointer.
    pub pointer: String,
    /// What the wrapper's spec asked for.
    pub choices: Choices,
}

/// Whether this is an AppWrapper of any generation, MCAD's first API group included.
pub fn is_wrapper(manifest: &Value) -> bool {
    let group = group_of(text(&manifest["apiVersion"]));
    manifest["kind"] == WRAPPER_KIND && matches!(group, WRAPPER_GROUP | "mcad.ibm.com")
}

pub fn take_apart(mut wrapper: Value) -> Result<Vec<Part>, Finding> {
    let (list, key) = match Admission::of(&wrapper) {
        Admission::AppWrapper => ("/spec/components", "template"),
        _ if text(&wrapper["apiVersion"]).ends_with("/v1beta1") => {
            ("/spec/resources/GenericItems", "generictemplate")
        }
        _ => {
            return Err(Finding::error("/apiVersion", "expected an AppWrapper v1beta1 or v1beta2"));
        }
    };
    let entries = match wrapper.pointer_mut(list).map(Value::take) {
        Some(Value::Array(entries)) if !entries.is_empty() => entries,
        _ => return Err(Finding::error(list, "this AppWrapper holds nothing")),
    };
    let spec = &wrapper["spec"];
    let choices = Choices {
        priority: spec["priority"]
            .as_i64()
            .filter(|number| *number != 0)
            .map(|number| number.to_string()),
        scheduling: spec.get("schedulingSpec").filter(|it| it.is_object()).cloned(),
        ..Choices::default()
    };
    let part = |(index, mut entry): (usize, Value)| {
        let pointer = format!("{list}/{index}/{key}");
        let mut object = entry.get_mut(key).map(Value::take).unwrap_or_default();
        if !object["apiVersion"].is_string()
            || !object["kind"].is_string()
            || !object["metadata"].is_object()
        {
            return Err(Finding::error(
                pointer,
                "expected an object with `apiVersion`, `kind` and `metadata`",
            ));
        }
        if is_wrapper(&object) {
            return Err(Finding::error(pointer, "an AppWrapper cannot hold another"));
        }
        let (inner, outer) = (&object["metadata"]["namespace"], &wrapper["metadata"]["namespace"]);
        if inner.is_string() && outer.is_string() && inner != outer {
            let pointer = format!("{pointer}/metadata/namespace");
            return Err(Finding::error(
                pointer,
                "what an AppWrapper holds must be in its namespace",
            ));
        }
        let is_ray = RayKind::named(text(&object["kind"])).is_some();
        inherit(&mut object["metadata"], &wrapper["metadata"], is_ray);
        remove_pod_label(&mut object);
        Ok(Part {
            object,
            pointer,
            choices: if is_ray { choices.clone() } else { Choices::default() },
        })
    };
    entries.into_iter().enumerate().map(part).collect()
}

fn inherit(metadata: &mut Value, wrappers: &Value, is_ray: bool) {
    for field in ["name", "namespace"] {
        if metadata[field].is_null() && wrappers[field].is_string() {
            metadata[field] = wrappers[field].clone();
        }
    }
    let steers_admission = |key: &str| {
        key.starts_with(kueue::PREFIX)
            || key.starts_with(appwrapper::PREFIX)
            || key == mcad::INSTANCES_LABEL
    };
    for field in ["labels", "annotations"] {
        for (key, value) in wrappers[field].as_object().into_iter().flatten() {
            // The webhook stamps each wrapper with its creator.
            let skip =
                key.starts_with("workload.codeflare.dev/") || (!is_ray && steers_admission(key));
            let own = metadata.get(field).unwrap_or(&Value::Null);
            if !skip && (own.is_null() || (own.is_object() && own[key].is_null())) {
                metadata[field][key] = value.clone();
            }
        }
    }
}

/// MCAD's label names the old wrapper. Admission adds it again where it is needed.
fn remove_pod_label(value: &mut Value) {
    let had_label = !edit::take_metadata(value, "labels", |key| key == mcad::POD_LABEL).is_empty();
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| !(had_label && key == "metadata" && *value == json!({})));
            fields.values_mut().for_each(remove_pod_label);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_pod_label),
        _ => {}
    }
}
