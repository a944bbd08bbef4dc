use serde_json::{Value, json};

use super::{Health, Phase, shorten};

fn phase(kind: &str, spec: Value, status: Value) -> Phase {
    let metadata = json!({"generation": 2});
    Health::of(&json!({"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec, "status": status})).phase
}

#[test]
fn a_job_ends_only_when_kuberay_says_so() {
    for (deployment, job, expected) in [
        ("Complete", "SUCCEEDED", Phase::Succeeded),
        ("Complete", "STOPPED", Phase::Failed),
        ("ValidationFailed", "", Phase::Failed),
        ("Retrying", "FAILED", Phase::Starting),
        ("Running", "SUCCEEDED", Phase::Running),
    ] {
        assert_eq!(
            phase(
                "RayJob",
                json!({}),
                json!({"jobDeploymentStatus": deployment, "jobStatus": job})
            ),
            expected
        );
    }
}

#[test]
fn a_cluster_that_has_lost_pods_is_not_running_unless_it_is_scaling_up() {
    let status = |head: &str, ready: u8| {
        let conditions = json!([{"type": "HeadPodReady", "status": head}]);
        json!({"state": "ready", "conditions": conditions, "desiredWorkerReplicas": 2, "readyWorkerReplicas": ready})
    };
    assert_eq!(phase("RayCluster", json!({}), status("True", 2)), Phase::Running);
    assert_eq!(phase("RayCluster", json!({}), status("False", 2)), Phase::Starting);
    assert_eq!(phase("RayCluster", json!({}), status("True", 1)), Phase::Starting);
    assert_eq!(
        phase("RayCluster", json!({"enableInTreeAutoscaling": true}), status("True", 1)),
        Phase::Running
    );
}

#[test]
fn a_ready_service_is_upgrading_until_its_status_is_about_this_revision() {
    let status = |generation: u8| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]});
    assert_eq!(phase("RayService", json!({}), status(1)), Phase::Upgrading);
    assert_eq!(phase("RayService", json!({}), status(2)), Phase::Running);
}

#[test]
fn a_long_message_keeps_both_ends_and_is_cut_between_characters() {
    let short = shorten(&format!("start{}end", "é".repeat(500)), 100);
    assert!(short.starts_with("start") && short.ends_with("end") && short.len() <= 100, "{short}");
}
