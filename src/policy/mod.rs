//! An environment's policy: how work is admitted, and what a workload may do.

mod bounds;
mod placement;
mod versions;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use self::placement::Placement;
pub use self::versions::{Version, Versions};
use crate::admission::Admission;
use crate::diagnostic::Finding;
use crate::json::text;
use crate::quantity::Quantity;
use crate::ray::RayKind;
use crate::validate::{names, suggest};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    /// How Ray workloads reach the cluster.
    pub admission: Admission,
    /// The LocalQueue. Optional under `appwrapper`, unused under `mcad`.
    pub queue: Option<String>,
    /// A WorkloadPriorityClass; under `mcad`, a number or a key of `priorities`.
    pub priority: Option<Word>,
    /// Exceptions to `admission`, `queue` and `priority`. The first that matches wins.
    pub rules: Vec<Rule>,
    /// What a workload may pick for itself.
    pub allow: Allow,
    /// Namespaces beyond the environment's own; `*` stands for any text.
    pub namespaces: Patterns,
    /// Kinds beyond the Ray kinds and their usual companions, or `"*"`.
    pub kinds: Patterns,
    /// The most of each resource that one workload may hold at its largest.
    pub limits: BTreeMap<String, Quantity>,
    /// The number that each priority name stands for under `mcad`. By default `low` is -10,
    /// `normal` and `medium` are 0, and `high` is 10.
    pub priorities: BTreeMap<String, i32>,
    /// The releases that the cluster runs, if older than the newest that rayform knows.
    pub versions: Versions,
    /// KubeRay and Kueue feature gates that are off by default and on in this cluster.
    pub feature_gates: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "match")]
    pub matching: Match,
    pub admission: Option<Admission>,
    pub queue: Option<String>,
    pub priority: Option<Word>,
}

/// Every key that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Match {
    pub kind: Option<Patterns>,
    pub name: Option<Patterns>,
    pub namespace: Option<Patterns>,
    pub labels: BTreeMap<String, Patterns>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "Patterns")]
    pub admission: Vec<Admission>,
    pub queue: Patterns,
    pub priority: Patterns,
}

/// What a workload picked for itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    pub admission: Option<Admission>,
    pub queue: Option<String>,
    /// A class, or a number as text.
    pub priority: Option<String>,
    pub head_instance_type: Option<String>,
    /// By `groupName`.
    pub group_instance_types: BTreeMap<String, String>,
    /// The `schedulingSpec` of a hand-written MCAD wrapper.
    pub scheduling: Option<Value>,
}

impl Policy {
    /// Faults of the policy itself, with pointers into it.
    pub fn problems(&self) -> Vec<Finding> {
        let mut found = self.versions.problems();
        let any_queue = self.queue.is_some()
            || !self.allow.queue.0.is_empty()
            || self.rules.iter().any(|rule| rule.queue.is_some());
        if self.admission == Admission::Kueue && !any_queue {
            let finding = Finding::error("/admission", "`admission: kueue` needs a queue");
            found.push(finding.hint("add `queue:` with the name of a LocalQueue"));
        }
        if let Some(fault) = self.queue.as_deref().and_then(names::queue_fault) {
            found.push(Finding::error("/queue", fault));
        }
        for (index, rule) in self.rules.iter().enumerate() {
            let kinds = RayKind::ALL.map(RayKind::as_str);
            for Word(pattern) in rule.matching.kind.iter().flat_map(|patterns| &patterns.0) {
                if !kinds.iter().any(|kind| glob(pattern, kind)) {
                    let message =
                        format!("`{pattern}` is not a Ray kind, so this rule never matches");
                    let finding = Finding::error(format!("/rules/{index}/match/kind"), message);
                    found.push(Finding { hint: suggest(pattern, kinds), ..finding });
                }
            }
        }
        found.extend(self.limit_problems());
        found
    }

    pub fn has_gate(&self, gate: &str) -> bool {
        self.feature_gates.iter().any(|on| on == gate)
    }
}

impl Match {
    fn holds_for(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let fields = [
            (&self.kind, &object["kind"]),
            (&self.name, &metadata["name"]),
            (&self.namespace, &metadata["namespace"]),
        ];
        let has_label = |(key, wanted): (&String, &Patterns)| {
            metadata["labels"][key].as_str().is_some_and(|value| wanted.matches(value))
        };
        fields.iter().all(|(wanted, value)| wanted.iter().all(|any| any.matches(text(value))))
            && self.labels.iter().all(has_label)
    }
}

/// Text that YAML may have read as a number or a boolean.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "number", "boolean"]))]
pub struct Word(pub String);

impl TryFrom<Value> for Word {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err("expected a name"),
        }
    }
}

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
    }
}

/// One name or a list of them, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(extend("type" = ["string", "array"]))]
pub struct Patterns(pub Vec<Word>);

impl Patterns {
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|Word(pattern)| glob(pattern, name))
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        one_or_more(deserializer).map(Self)
    }
}

/// One item by itself stands for a list of it.
fn one_or_more<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Array(items) => items,
        item => vec![item],
    };
    serde_json::from_value(items.into()).map_err(serde::de::Error::custom)
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether `name` fits a pattern in which `*` stands for any text.
pub fn glob(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::glob;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [("ml-*", "ml-a"), ("*", ""), ("a*b*c", "abc"), ("*-dev", "x-dev")] {
            assert!(glob(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("ml-*", "xml-a"), ("ml", "ml-a"), ("a*a", "a"), ("a*b*c", "ac")] {
            assert!(!glob(pattern, name), "{pattern} {name}");
        }
    }
}
