//! Hints for guesses that are reasonable, and too far from the right spelling to pass for slips.

use super::keys::{JOB, NODE, POD, RUNS, SCALE, SERVICE, SIZE, WORKLOAD};
use super::shape::{Key, all};

/// What to tell someone who used a key that makes sense, but not here.
pub fn for_key(name: &str, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let ours = match name {
        "backoffLimit" => "retries",
        "activeDeadlineSeconds" | "timeout" => "deadline",
        "ttlSecondsAfterFinished" => "ttl",
        "runtimeEnvYAML" => "runtimeEnv",
        "serveConfigV2" | "serveConfig" => "serve",
        "clusterSelector" => "cluster",
        "command" => "entrypoint",
        "headGroupSpec" => "head",
        "workerGroupSpecs" | "workerGroups" => "workers",
        "enableInTreeAutoscaling" | "autoscalerOptions" => "autoscaling",
        "numOfHosts" => "hosts",
        "serviceAccountName" => "serviceAccount",
        "volumeMounts" => "volumes",
        "min" => "minReplicas",
        "max" => "maxReplicas",
        "mem" => "memory",
        "pypi" | "requirements" => "pip",
        "env" => "env_vars",
        "idleTimeout" => "idleTimeoutSeconds",
        "redis" | "address" => "redisAddress",
        "username" => "redisUsername",
        "password" => "redisPassword",
        "pvc" | "claimName" => "claim",
        _ => "",
    };
    let is_in = |keys: &[&[Key]]| keys.iter().any(|keys| keys.iter().any(|key| key.name == name));
    let advice = match name {
        _ if is_known(ours) => return Some(format!("did you mean `{ours}`?")),
        _ if is_known("head") && is_in(&[JOB, RUNS]) => "only a RayJob has this key",
        _ if is_known("head") && is_in(&[SERVICE]) => "only a RayService has this key",
        _ if is_known("head") && is_in(&[SIZE, NODE, SCALE]) => {
            "put it under `head` or a group of `workers`"
        }
        _ if is_known("upscalingMode") && is_in(&[SCALE]) => "put it on a group of `workers`",
        "cpu" | "memory" if is_known("upscalingMode") => {
            "put it under `resources.requests` and `resources.limits`"
        }
        "autoscaling" if is_known("maxReplicas") => {
            "give the group `minReplicas` and `maxReplicas`, and the workload `autoscaling: true`"
        }
        "backoffLimit" | "retries" if is_known("cpu") && !is_known("rayStartParams") => {
            "for the submitter alone, use `patch: {spec: {submitterConfig: {backoffLimit: N}}}`"
        }
        _ if is_known("cpu") && is_in(&[SCALE]) => "only a worker group has this key",
        _ if is_known("defaults") && is_in(&[WORKLOAD, POD]) => "put it under `defaults`",
        "admission" | "queue" | "priority" if is_known("policy") => "put it under `policy`",
        "vars" | "profiles" | "policy" if is_known("head") => {
            "this belongs in an environment, or in rayform.yaml"
        }
        "metadata" | "spec" if is_known("head") => {
            "a full manifest needs `apiVersion`; a short definition reaches these through `patch`"
        }
        _ => return None,
    };
    Some(advice.into())
}

/// What to tell someone who wrote a single value at `name`, where a map of `keys` belongs.
pub fn for_value(name: &str, keys: &'static [&'static [Key]]) -> Option<String> {
    let is_known = |wanted: &str| all(keys).any(|key| key.name == wanted);
    let example = match name {
        _ if is_known("replicas") && is_known(name) => {
            return Some(format!("name the group, as in `workers: {{main: {{{name}: …}}}}`"));
        }
        _ if is_known("replicas") => "{replicas: 2}",
        _ if is_known("claim") => "{claim: NAME} or {emptyDir: {}}",
        "envFrom" => "{secret: NAME} or {configMap: NAME}",
        "tolerations" => "{key: NAME, operator: Exists}",
        "faultTolerance" => "{redisAddress: HOST:PORT}",
        _ => return None,
    };
    Some(format!("write it like {example}"))
}
