//! Whether a pod may run on a flavor's nodes, and whether a namespace may use a ClusterQueue.

use serde_json::{Value, json};

use crate::json::{items, text};
use crate::validate::entries;

/// What rules the flavor out for this pod spec, if anything. Kueue compares only the labels that
/// the flavor has.
pub fn objection(flavor: &Value, pod: &Value) -> Option<String> {
    let flavor = &flavor["spec"];
    let tolerations = items(&pod["tolerations"]).iter().chain(items(&flavor["tolerations"]));
    let repels = |taint: &&Value| {
        taint["effect"] != "PreferNoSchedule" && !tolerations.clone().any(|it| tolerates(it, taint))
    };
    if let Some(taint) = items(&flavor["nodeTaints"]).iter().find(repels) {
        return Some(format!("has the taint `{}`, which is not tolerated", text(&taint["key"])));
    }
    let labels = &flavor["nodeLabels"];
    if let Some((key, wanted)) = conflict(&pod["nodeSelector"], labels) {
        return Some(format!("has `{key}: {}`, not `{}`", text(&labels[key]), text(wanted)));
    }
    let required =
        &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = items(&required["nodeSelectorTerms"]);
    (!terms.is_empty() && terms.iter().all(|term| rules_out(term, labels)))
        .then(|| "does not match the node affinity".into())
}

/// Judged by the namespace's name, the one label of it that is known. No selector selects nothing.
pub fn excludes_namespace(selector: &Value, namespace: &str) -> bool {
    let labels = json!({"kubernetes.io/metadata.name": namespace});
    selector.is_null()
        || conflict(&selector["matchLabels"], &labels).is_some()
        || rules_out(selector, &labels)
}

fn conflict<'a>(wanted: &'a Value, labels: &Value) -> Option<(&'a str, &'a Value)> {
    entries(wanted).find(|(key, value)| labels.get(key).is_some_and(|label| label != *value))
}

fn rules_out(term: &Value, labels: &Value) -> bool {
    items(&term["matchExpressions"]).iter().any(|expression| {
        let Some(label) = labels.get(text(&expression["key"])) else { return false };
        let values = &expression["values"];
        !match text(&expression["operator"]) {
            "In" => items(values).contains(label),
            "NotIn" => !items(values).contains(label),
            "Exists" => true,
            operator => compares(operator, label, &values[0]),
        }
    })
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers =
        |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
    covers("key")
        && covers("effect")
        && match text(&toleration["operator"]) {
            "Exists" => true,
            "" | "Equal" => text(&toleration["value"]) == text(&taint["value"]),
            operator => compares(operator, &taint["value"], &toleration["value"]),
        }
}

fn compares(operator: &str, left: &Value, right: &Value) -> bool {
    match (operator, text(left).parse::<i64>(), text(right).parse::<i64>()) {
        ("Gt", Ok(left), Ok(right)) => left > right,
        ("Lt", Ok(left), Ok(right)) => left < right,
        _ => false,
    }
}
