use serde_json::Value;

use super::{Health, Phase, condition, explanation, is_true};
use crate::ray;

/// `state: ready` stays set after pods die, so it counts only where there are no conditions.
pub fn health(cluster: &Value) -> Health {
    let status = &cluster["status"];
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let (ready, desired) = (count("readyWorkerReplicas"), count("desiredWorkerReplicas"));
    let needed =
        if ray::autoscales(&cluster["spec"]) { count("minWorkerReplicas") } else { desired };
    let head = condition(cluster, "HeadPodReady");
    let head_is_ready = if head.is_null() { status["state"] == "ready" } else { is_true(head) };
    let workers = || if desired > 0 { format!("{ready}/{desired} workers") } else { String::new() };
    let failure = condition(cluster, "ReplicaFailure");

    if head_is_ready && ready >= needed {
        Health::new(Phase::Running, workers())
    } else if status["state"] == "failed" {
        Health::new(Phase::Failed, explanation(status))
    } else if is_true(failure) {
        // KubeRay keeps trying.
        Health::new(Phase::Starting, explanation(failure))
    } else if head_is_ready {
        Health::new(Phase::Starting, workers())
    } else {
        // KubeRay gives this reason for any pod that is merely pending.
        let why = explanation(head);
        Health::new(
            Phase::Starting,
            if why == "Unknown" { "its head is not ready".into() } else { why },
        )
    }
}
