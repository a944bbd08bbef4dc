//! The patch that turns what a draft renders into the object that was wanted.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::compare::meaning::{Place, are_equivalent, is_default};
use crate::json::{items, text};
use crate::render::patch::{HEAD_CONTAINER, SUBMITTER_CONTAINER, WORKER_CONTAINER, identifiers};
use crate::validate::closest;

const ACTION: &str = "$patch";

/// None if the two mean the same, with every list in the same order.
pub fn patch(have: &Value, want: &Value, at: Place) -> Option<Value> {
    let is_unsaid = |value: &Value| value.is_null() || is_default(value, at);
    match (have, want) {
        _ if are_equivalent(have, want, at) || (is_unsaid(have) && is_unsaid(want)) => None,
        (Value::Object(_), Value::Object(_)) => fields(have, want, at).map(Value::Object),
        (_, Value::Array(wanted)) if !identifiers(at.key).is_empty() && !wanted.is_empty() => {
            named_items(items(have), wanted, at)
        }
        (Value::Array(had), Value::Array(wanted)) if had.len() == wanted.len() => had
            .iter()
            .zip(wanted)
            .any(|(had, wanted)| patch(had, wanted, at.item("")).is_some())
            .then(|| want.clone()),
        _ => Some(want.clone()),
    }
}

fn fields(have: &Value, want: &Value, at: Place) -> Option<Map<String, Value>> {
    let keys: BTreeSet<_> =
        [have, want].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    let changes: Map<_, _> = keys
        .into_iter()
        .filter_map(|key| Some((key.clone(), patch(&have[key], &want[key], at.field(key))?)))
        .collect();
    (!changes.is_empty()).then_some(changes)
}

/// A patch edits the items that are there and appends new ones. Any other order needs the whole list.
fn named_items(had: &[Value], wanted: &[Value], at: Place) -> Option<Value> {
    let key = identifiers(at.key)[0];
    // Ray's own container is the first, whatever it is called.
    let is_ray = |index: usize| at.key == "containers" && index == 0;
    let is_kept = |(index, item): &(usize, &Value)| {
        is_ray(*index) || wanted.iter().any(|it| it[key] == item[key])
    };
    let (kept, dropped): (Vec<_>, Vec<_>) = had.iter().enumerate().partition(is_kept);
    let in_order = kept.len() <= wanted.len()
        && kept
            .iter()
            .zip(wanted)
            .all(|((index, had), wanted)| is_ray(*index) || had[key] == wanted[key]);
    let whole = || [json!({ACTION: "replace"})].iter().chain(wanted).cloned().collect();
    if !in_order
        || dropped.iter().any(|(_, item)| !item[key].is_string())
        || !wanted.iter().all(Value::is_object)
    {
        return Some(whole());
    }

    let mut items: Vec<_> =
        dropped.iter().map(|(_, item)| json!({key: item[key], ACTION: "delete"})).collect();
    for ((index, had), wanted) in kept.iter().zip(wanted) {
        let Some(mut changes) = fields(had, wanted, at.item("")) else { continue };
        match at.key {
            _ if is_ray(*index) => {
                let renaming = changes.remove("name").map(|name| ("$rename".into(), name));
                changes.extend(renaming);
            }
            "containers" | "initContainers" | "workerGroupSpecs" => {
                drop(changes.insert(key.into(), wanted[key].clone()))
            }
            _ => changes = with_action(wanted, "replace"),
        }
        items.push(changes.into());
    }
    for (index, item) in wanted.iter().enumerate().skip(kept.len()) {
        // A new container with a name near a known one would be taken for a slip.
        let known = wanted[..index].iter().map(|earlier| text(&earlier[key])).chain([
            HEAD_CONTAINER,
            WORKER_CONTAINER,
            SUBMITTER_CONTAINER,
        ]);
        let is_doubtful = at.key == "workerGroupSpecs"
            || (matches!(at.key, "containers" | "initContainers")
                && closest(text(&item[key]), known).is_some());
        items.push(if is_doubtful { with_action(item, "add").into() } else { item.clone() });
    }
    (!items.is_empty()).then_some(items.into())
}

fn with_action(item: &Value, action: &str) -> Map<String, Value> {
    let mut fields = item.as_object().cloned().unwrap_or_default();
    fields.insert(ACTION.into(), action.into());
    fields
}
