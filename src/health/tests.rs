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
fn a_service_has_failed_for_as_long_as_kuberay_refuses_its_spec() {
    let edit = json!({"time": "2027-01-01T12:00:05Z", "fieldsV1": {"f:spec": {}}});
    for (reason, observed, second, expected) in [
        ("ValidationFailed", 1, 5, Phase::Failed),
        // Mended, and not yet seen; and then seen, but not yet serving.
        ("ValidationFailed", 1, 4, Phase::Starting),
        ("ValidationFailed", 2, 6, Phase::Starting),
        ("InitializingTimeout", 1, 4, Phase::Failed),
    ] {
        let ready =
            json!({"type": "Ready", "status": "False", "reason": reason, "observedGeneration": 1});
        let updated = format!("2027-01-01T12:00:0{second}Z");
        let service = json!({
            "apiVersion": "ray.io/v1",
            "kind": "RayService",
            "metadata": {"generation": 2, "managedFields": [edit]},
            "status": {"conditions": [ready], "observedGeneration": observed, "lastUpdateTime": updated},
        });
        assert_eq!(Health::of(&service).phase, expected, "{service}");
    }
}

#[test]
fn a_long_message_keeps_both_ends_and_is_cut_between_characters() {
    let short = shorten(&format!("start{}end", "é".repeat(500)), 100);
    assert!(short.starts_with("start") && short.ends_with("end") && short.len() <= 100, "{short}");
}
