//! A first short definition for a Ray object: every field that has a key of its own.
//! It may say too little or too much; what it renders to is compared and patched afterwards.

use serde_json::{Map, Value, json};

use super::sketch::{Keys, Sketch};
use crate::json::{items, text};
use crate::quantity::Quantity;
use crate::quota::{self, Measure};
use crate::ray::{self, RayKind};
use crate::validate::entries;
use crate::yaml;

/// The keys that every pod can take from the top of a definition.
const POD_KEYS: [&str; 10] = [
    "image",
    "env",
    "envFrom",
    "volumes",
    "nodeSelector",
    "tolerations",
    "affinity",
    "serviceAccount",
    "imagePullSecrets",
    "podPatch",
];

/// Keys that rendering rewrites, each with its field of the spec.
pub const REWRITTEN: [(&str, &str); 3] =
    [("entrypoint", "entrypoint"), ("runtimeEnv", "runtimeEnvYAML"), ("serve", "serveConfigV2")];

#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// What comes before the pods.
    pub top: Keys,
    pub head: Option<Keys>,
    pub workers: Vec<(String, Keys)>,
    pub submitter: Keys,
    pub patch: Value,
}

impl Draft {
    /// `top` holds the keys that identify it. Without `structured`, embedded YAML is left to the patch.
    pub fn new(kind: RayKind, object: &Value, mut top: Keys, structured: bool) -> Self {
        let spec = &object["spec"];
        top.offer("labels", &object["metadata"]["labels"]);
        top.offer("annotations", &object["metadata"]["annotations"]);
        for (key, field) in REWRITTEN {
            match key {
                "entrypoint" => top.offer(key, &spec[field]),
                _ if structured => {
                    top.offer(key, &yaml::parse(text(&spec[field])).unwrap_or_default())
                }
                _ => {}
            }
        }
        match kind {
            RayKind::Job => job(spec, &mut top),
            RayKind::Service if entries(&spec["upgradeStrategy"]).count() == 1 => {
                top.offer("upgradeStrategy", &spec["upgradeStrategy"]["type"])
            }
            RayKind::Service => top.offer("upgradeStrategy", &spec["upgradeStrategy"]),
            _ => {}
        }
        let mut draft = Self { top, ..Self::default() };
        if kind == RayKind::Job && quota::submission_mode(spec) == "K8sJobMode" {
            match &spec["submitterPodTemplate"] {
                Value::Null => draft.top.set("submitter", Value::Null),
                template => pod(template, &mut draft.submitter),
            }
        }
        if let Some(cluster) = kind.cluster_spec(object).filter(|_| !quota::selects_cluster(spec)) {
            draft.cluster(cluster);
        }
        draft
    }

    fn cluster(&mut self, cluster: &Value) {
        self.top.offer("rayVersion", &cluster["rayVersion"]);
        if ray::autoscales(cluster) {
            self.top.set("autoscaling", true);
            self.top.offer("autoscaling", &cluster["autoscalerOptions"]);
        }
        let mut fault_tolerance = cluster["gcsFaultToleranceOptions"].clone();
        for key in ["redisUsername", "redisPassword"] {
            if let Some(credential) = fault_tolerance.get_mut(key) {
                *credential = variable(credential);
            }
        }
        self.top.offer("faultTolerance", &fault_tolerance);
        let node = |group: &Value, mut keys: Keys| {
            pod(&group["template"], &mut keys);
            keys.offer("rayStartParams", &group["rayStartParams"]);
            keys
        };
        self.head = Some(node(&cluster["headGroupSpec"], Keys::default()));
        let worker = |group: &Value| {
            (text(&group["groupName"]).to_owned(), node(group, scale(cluster, group)))
        };
        self.workers = ray::worker_groups(cluster).iter().map(worker).collect();
    }

    /// With what the head and all groups have in common said once.
    pub fn to_yaml(&self) -> String {
        let Self { mut top, mut head, mut workers, submitter, patch } = self.clone();
        if let Some(head) = &mut head {
            for key in POD_KEYS {
                let is_common =
                    workers.iter().all(|(_, group)| group.0.get(key) == head.0.get(key));
                if is_common && let Some(value) = head.0.shift_remove(key) {
                    workers.iter_mut().for_each(|(_, group)| drop(group.0.shift_remove(key)));
                    // An image reads best right after the name.
                    let named = top
                        .0
                        .keys()
                        .take_while(|key| {
                            matches!(key.as_str(), "kind" | "name" | "namespace" | "environments")
                        })
                        .count();
                    top.0.shift_insert(
                        if key == "image" { named } else { top.0.len() },
                        key.into(),
                        value,
                    );
                }
            }
        }
        top.nest("head", head.unwrap_or_default());
        let groups = workers.into_iter().map(|(name, keys)| (name, Sketch::Map(keys)));
        top.nest("workers", Keys(groups.collect()));
        top.nest("submitter", submitter);
        top.offer("patch", &patch);
        top.to_yaml()
    }
}

fn job(spec: &Value, top: &mut Keys) {
    top.offer("cluster", &spec["clusterSelector"][ray::CLUSTER_LABEL]);
    if quota::submission_mode(spec) != "K8sJobMode" {
        top.offer("submissionMode", &spec["submissionMode"]);
    }
    top.offer("jobId", &spec["jobId"]);
    for (key, field) in [
        ("retries", "backoffLimit"),
        ("deadline", "activeDeadlineSeconds"),
        ("ttl", "ttlSecondsAfterFinished"),
    ] {
        if spec[field] != 0 {
            top.offer(key, &spec[field]);
        }
    }
    if spec["shutdownAfterJobFinishes"] != true && !quota::selects_cluster(spec) {
        top.set("shutdownAfterJobFinishes", false);
    }
}

fn scale(cluster: &Value, group: &Value) -> Keys {
    let mut keys = Keys::default();
    let replicas = quota::replicas(cluster, group, Measure::Initial);
    let least = group["minReplicas"].as_u64().unwrap_or(0);
    let most = group["maxReplicas"].as_u64().unwrap_or(quota::UNBOUNDED);
    let grows_from_least = ray::autoscales(cluster) && replicas == least && least < most;
    keys.set(if grows_from_least { "minReplicas" } else { "replicas" }, replicas);
    if least != replicas {
        keys.set("minReplicas", least);
    }
    if most != replicas || (ray::autoscales(cluster) && least != replicas) {
        keys.set("maxReplicas", most);
    }
    if quota::hosts(group) > 1 {
        keys.set("hosts", quota::hosts(group));
    }
    keys
}

fn pod(template: &Value, keys: &mut Keys) {
    let spec = &template["spec"];
    let container = &spec["containers"][0];
    keys.offer("image", &container["image"]);
    size(&container["resources"], keys);
    let variables = items(&container["env"])
        .iter()
        .map(|it| (text(&it["name"]).to_owned(), Sketch::Value(variable(it))));
    keys.nest("env", Keys(variables.collect()));
    keys.offer("envFrom", &container["envFrom"]);
    keys.nest("volumes", volumes(items(&container["volumeMounts"]), items(&spec["volumes"])));
    for key in ["nodeSelector", "tolerations", "affinity"] {
        keys.offer(key, &spec[key]);
    }
    keys.offer("serviceAccount", &spec["serviceAccountName"]);
    keys.offer(
        "imagePullSecrets",
        &items(&spec["imagePullSecrets"]).iter().map(|it| it["name"].clone()).collect(),
    );
}

/// An amount whose request and limit are alike gets its short key.
fn size(resources: &Value, keys: &mut Keys) {
    let side = |name: &str| -> Map<_, _> {
        entries(&resources[name]).map(|(key, amount)| (key.into(), plain_amount(amount))).collect()
    };
    let (mut requests, mut limits) = (side("requests"), side("limits"));
    if requests.is_empty() && limits.is_empty() {
        return keys.set("resources", Value::Null);
    }
    for (key, name) in [
        ("cpu", quota::CPU),
        ("memory", quota::MEMORY),
        ("gpu", quota::NVIDIA_GPU),
        ("tpu", "google.com/tpu"),
    ] {
        let [request, limit] =
            [&requests, &limits].map(|side| side.get(name).map(Quantity::from_value));
        match (request, limit) {
            (Some(Ok(request)), Some(Ok(limit))) if request == limit && !limit.is_zero() => {
                requests.remove(name);
                keys.set(key, limits.remove(name));
            }
            // Otherwise it would get the default size.
            (None, None) if key == name => keys.set(key, Value::Null),
            _ => {}
        }
    }
    let mut rest = Keys::default();
    rest.offer("requests", &requests.into());
    rest.offer("limits", &limits.into());
    keys.nest("resources", rest);
}

/// `"2"` needs no quotes in a definition.
fn plain_amount(amount: &Value) -> Value {
    text(amount).parse::<u32>().map_or_else(|_| amount.clone(), Value::from)
}

fn variable(variable: &Value) -> Value {
    let Some((kind, source)) = entries(&variable["valueFrom"]).next() else {
        return variable
            .get("value")
            .filter(|value| !value.is_null())
            .cloned()
            .unwrap_or_else(|| "".into());
    };
    let reference = |key: &str| {
        let fields = entries(source)
            .map(|(field, value)| (if field == "name" { key } else { field }, value.clone()));
        fields.collect()
    };
    match kind {
        "secretKeyRef" => reference("secret"),
        "configMapKeyRef" => reference("configMap"),
        "fieldRef" if entries(source).count() == 1 => json!({"field": source["fieldPath"]}),
        _ => variable["valueFrom"].clone(),
    }
}

/// As many mounts as pair off with the volumes in order; the patch appends the rest.
fn volumes(mounts: &[Value], volumes: &[Value]) -> Keys {
    let mut keys = Keys::default();
    for (mount, volume) in
        mounts.iter().zip(volumes).take_while(|(mount, volume)| mount["name"] == volume["name"])
    {
        let mut entry = Keys::default();
        entry.offer("name", &volume["name"]);
        for (kind, source) in entries(volume).filter(|(key, _)| *key != "name") {
            match (kind, entries(source).collect::<Vec<_>>().as_slice()) {
                ("persistentVolumeClaim", [("claimName", name)]) => entry.offer("claim", name),
                ("configMap", [("name", name)]) | ("secret", [("secretName", name)]) => {
                    entry.offer(kind, name)
                }
                _ => entry.set(kind, source.clone()),
            }
        }
        for option in ["readOnly", "subPath", "subPathExpr", "mountPropagation"] {
            entry.offer(option, &mount[option]);
        }
        keys.nest(text(&mount["mountPath"]), entry);
    }
    keys
}
