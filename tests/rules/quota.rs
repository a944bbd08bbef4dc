//! Quota arithmetic.

use rayform::quota::{self, Measure};
use serde_json::Value;

use crate::fixtures::*;

fn cost(object: &Value, measure: Measure) -> String {
    let sets = quota::pod_sets(object, measure);
    let total = quota::total(&sets);
    format!("{} pods, {} cpu, {}", quota::pod_count(&sets), total.get("cpu"), total.get("memory"))
}

#[test]
fn kueue_charges_for_what_kuberay_adds() {
    let sidecar = "{name: a, restartPolicy: Always, resources: {requests: {cpu: 1}}}";
    let init = |cpu| format!("{{name: b, resources: {{requests: {{cpu: {cpu}}}}}}}");
    for (edit, expected) in [
        ("", "4 pods, 9500m cpu, 18632Mi"),
        ("spec.submissionMode = HTTPMode", "3 pods, 9 cpu, 18Gi"),
        ("spec.submissionMode = SidecarMode", "3 pods, 9500m cpu, 18632Mi"),
        (
            "spec.submitterPodTemplate.spec.containers = [{resources: {limits: {cpu: 2}}}]",
            "4 pods, 11 cpu, 18Gi",
        ),
        ("cluster.enableInTreeAutoscaling = true", "4 pods, 10 cpu, 19144Mi"),
        ("group.numOfHosts = 2", "6 pods, 17500m cpu, 35016Mi"),
        ("group.replicas = null", "2 pods, 1500m cpu, 2248Mi"),
        (
            "ray.resources.requests = {cpu: 100m, memory: 1Gi} ; cluster.gcsFaultToleranceOptions = {}",
            "4 pods, 8700m cpu, 17608Mi",
        ),
        (&format!("pod.initContainers = [{}]", init(3)), "4 pods, 11500m cpu, 18632Mi"),
        (&format!("pod.initContainers = [{sidecar}, {}]", init(3)), "4 pods, 12500m cpu, 18632Mi"),
        (&format!("pod.initContainers = [{}, {sidecar}]", init(1)), "4 pods, 10500m cpu, 18632Mi"),
        ("pod.resources.requests.cpu = 6", "4 pods, 14500m cpu, 18632Mi"),
    ] {
        assert_eq!(cost(&job().with(edit), Measure::Kueue), expected, "{edit}");
    }
}

#[test]
fn each_measure_counts_an_autoscaling_job_its_own_way() {
    let job = job().with("cluster.enableInTreeAutoscaling = true");
    assert_eq!(cost(&job, Measure::Wrapper), "3 pods, 9 cpu, 18Gi");
    assert!(cost(&job, Measure::Smallest).starts_with("3 pods, 6 cpu"));
    assert!(cost(&job, Measure::Initial).starts_with("4 pods, 10 cpu"));
    assert!(cost(&job, Measure::Largest).starts_with("7 pods, 22 cpu"));
    assert_eq!(cost(&job_on_cluster(), Measure::Kueue), "0 pods, 0 cpu, 0");
}
