//! When two spellings of a value mean the same to Kubernetes and KubeRay.

use std::borrow::Cow;

use serde_json::Value;

use crate::json::{Digest, text};
use crate::quantity::Quantity;
use crate::yaml;

/// Where a value sits. The items of a list take their list's keys.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place<'a> {
    pub path: Digest,
    pub key: &'a str,
    pub parent: &'a str,
    pub is_item: bool,
}

impl<'a> Place<'a> {
    pub fn field(self, key: &'a str) -> Self {
        Self { path: self.path.and(key), key, parent: self.key, is_item: false }
    }

    pub fn item(self, name: impl AsRef<[u8]>) -> Self {
        Self { path: self.path.and(name), is_item: true, ..self }
    }

    fn holds_quantity(self) -> bool {
        matches!(self.parent, "requests" | "limits" | "overhead" | "hard")
            || matches!(self.key, "sizeLimit" | "nominalQuota" | "borrowingLimit" | "lendingLimit")
    }

    fn is_users_word(self) -> bool {
        matches!(self.parent, "labels" | "annotations" | "nodeSelector" | "rayStartParams")
    }

    fn holds_yaml(self) -> bool {
        matches!(self.key, "runtimeEnvYAML" | "serveConfigV2")
    }

    /// Whether others add entries of their own to this map or list, beside ours.
    pub fn is_shared(self) -> bool {
        !self.is_item
            && (matches!(self.key, "metadata" | "labels" | "annotations" | "nodeSelector")
                || self.identifies_items())
    }

    /// Whether this is a list whose items are told apart by something other than position.
    pub fn identifies_items(self) -> bool {
        self.key == "tolerations" || self.item_key().is_some()
    }

    fn item_key(self) -> Option<&'static str> {
        match self.key {
            "workerGroupSpecs" => Some("groupName"),
            "volumeMounts" => Some("mountPath"),
            "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
            | "schedulingGates" => Some("name"),
            _ => None,
        }
    }

    /// What tells each item of this list from the others. A repeated name is numbered, since
    /// Kubernetes lets a variable be set twice.
    pub fn item_names(self, items: &[Value]) -> Vec<Digest> {
        let mut names: Vec<Digest> = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let mut name = match self.item_key() {
                Some(key) => Digest::of(text(&item[key])),
                None if self.identifies_items() => {
                    let mut item = item.clone();
                    item.as_object_mut()
                        .into_iter()
                        .for_each(|it| it.retain(|_, value| value != ""));
                    Digest::of(item.to_string())
                }
                None => Digest(index as u64),
            };
            while names.contains(&name) {
                name = name.and("again");
            }
            names.push(name);
        }
        names
    }

    pub fn order_matters(self, items: &[Value]) -> bool {
        match self.key {
            "containers" | "initContainers" => true,
            // A variable can refer only to those before it.
            "env" => items.iter().any(|variable| text(&variable["value"]).contains("$(")),
            _ => !self.identifies_items(),
        }
    }
}

/// Whether a Ray object means the same with this value as without it. The CRDs add such
/// values, and controllers that rewrite an object add some and drop others.
pub(crate) fn is_default(value: &Value, at: Place) -> bool {
    if at.is_users_word() {
        return false;
    }
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        // An empty selector selects everything, and an empty `emptyDir` is a volume.
        Value::Object(_) if at.key == "emptyDir" => false,
        Value::Object(_) if at.key.ends_with("Selector") && at.key != "nodeSelector" => false,
        Value::Object(fields) => {
            !at.is_item && fields.iter().all(|(key, value)| is_default(value, at.field(key)))
        }
        Value::Bool(on) => {
            !on && matches!(
                at.key,
                "suspend" | "shutdownAfterJobFinishes" | "enableInTreeAutoscaling" | "readOnly"
            )
        }
        Value::Number(_) => match (at.parent, at.key) {
            ("workerGroupSpecs", "replicas" | "minReplicas" | "priority")
            | ("spec" | "jobTemplate", "backoffLimit" | "ttlSecondsAfterFinished") => value == 0,
            ("workerGroupSpecs", "maxReplicas") => value == i32::MAX,
            ("workerGroupSpecs", "numOfHosts") => value == 1,
            (_, "maxSurgePercent") => value == 100,
            _ => false,
        },
        Value::String(string) => matches!(
            (at.key, string.as_str()),
            ("value", "") | ("protocol", "TCP") | ("submissionMode", "K8sJobMode")
        ),
    }
}

/// Whether KubeRay and Kueue drop this value when they write a Ray object back: it is the zero of
/// a Go field that is no pointer. This is apart from [`is_default`], on which stored digests rest.
pub(super) fn is_omitted(value: &Value, at: Place) -> bool {
    let keys: &[&str] = match value {
        _ if at.is_users_word() => &[],
        Value::Bool(false) => &[
            "hostNetwork",
            "hostPID",
            "hostIPC",
            "stdin",
            "stdinOnce",
            "tty",
            "excludeHeadPodFromServeSvc",
        ],
        Value::Number(number) if number.as_f64() == Some(0.0) => {
            &["hostPort", "initialDelaySeconds", "entrypointNumCpus", "entrypointNumGpus"]
        }
        Value::String(string) if string.is_empty() => &[
            "key",
            "operator",
            "effect",
            "medium",
            "subPath",
            "workingDir",
            "serviceAccountName",
            "priorityClassName",
            "schedulerName",
            "nodeName",
            "rayVersion",
            "jobId",
            "runtimeEnvYAML",
        ],
        _ => &[],
    };
    keys.contains(&at.key)
}

/// One spelling for all the ways to write a quantity or an embedded YAML document.
fn respelled<'v>(value: &'v Value, at: Place) -> Cow<'v, Value> {
    let normal = match value {
        Value::String(_) | Value::Number(_) if at.holds_quantity() => {
            Quantity::from_value(value).ok().map(|quantity| quantity.as_f64().into())
        }
        Value::String(document) if at.holds_yaml() => yaml::parse(document).ok(),
        _ => None,
    };
    normal.map_or(Cow::Borrowed(value), Cow::Owned)
}

pub(crate) fn are_equivalent(left: &Value, right: &Value, at: Place) -> bool {
    left == right || respelled(left, at) == respelled(right, at)
}

/// A Ray object without the values that only restate a default.
pub(crate) fn drop_defaults(value: &mut Value, at: Place) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            drop_defaults(value, at.field(key));
            !is_default(value, at.field(key))
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_defaults(item, at.item(""))),
        _ => {}
    }
}

/// A digest that is equal for parts of Ray objects that mean the same. It is stored in
/// clusters: a change here needs a new [`super::fingerprint::VERSION`].
pub(crate) fn digest(value: &Value, at: Place) -> Digest {
    let chain = |sum: Digest, part: Digest| sum.and(part.0.to_le_bytes());
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, value)| !is_default(value, at.field(key)))
            .fold(Digest::of("{"), |sum, (key, value)| {
                chain(sum.and(key), digest(value, at.field(key)))
            }),
        Value::Array(items) => {
            let mut parts: Vec<_> = items.iter().map(|item| digest(item, at.item(""))).collect();
            if !at.order_matters(items) {
                parts.sort_unstable();
            }
            parts.into_iter().fold(Digest::of("["), chain)
        }
        _ => match &*respelled(value, at) {
            Value::String(string) => Digest::of("\"").and(string),
            other => Digest::of(other.to_string()),
        },
    }
}
