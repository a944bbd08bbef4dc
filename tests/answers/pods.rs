//! What pods and events explain.

use serde_json::{Value, json};

use crate::scene::{CLUSTER, job, killed_for_memory, name, pod, set_state, synced, warn};
use crate::support::Lab;

/// A running cluster, and one of its workers.
fn cluster() -> (Lab, Value) {
    let lab =
        synced("none", &[("notebook", &format!("{CLUSTER}env: {{API_KEY: marker-41d8c0ffee}}\n"))]);
    lab.start("RayCluster", "notebook");
    let worker = pod(&lab, "notebook", "ray.io/group=gpu");
    (lab, worker)
}

#[test]
fn an_image_that_cannot_be_pulled_is_named() {
    let (lab, worker) = cluster();
    set_state(
        &lab,
        &worker,
        json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
    );
    (lab.rayform("why notebook").exits(1))
        .says("2 of 3 ready")
        .says("notebook cannot pull the image rayproject/ray:2.52.0: not found.")
        .says("Next: correct `image` in workloads/notebook.yaml");
}

#[test]
fn an_unschedulable_pod_is_a_problem_unless_a_node_is_coming() {
    let (lab, worker) = cluster();
    let message = "0/3 nodes are available: 3 Insufficient memory. preemption: not helpful.";
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    lab.ns.status("Pod", name(&worker), json!({"conditions": [unschedulable]}));
    (lab.rayform("why notebook").exits(1))
        .says("notebook has no node for its `gpu` pods: 0/3 nodes are available: 3 Insufficient memory.\n");
    warn(&lab, &worker, "TriggeredScaleUp", "pod triggered scale-up");
    lab.rayform("why notebook").success().says("Next: wait; a node is being added");
}

#[test]
fn a_kill_for_memory_names_the_group_and_its_limit() {
    let (lab, worker) = cluster();
    set_state(&lab, &worker, killed_for_memory());
    (lab.rayform("why notebook").exits(1))
        .says("notebook ran out of memory")
        .says("ago: a `gpu` pod was killed at its limit of 8Gi")
        .says("Next: raise the `memory` of `gpu` in workloads/notebook.yaml");
}

#[test]
fn a_kill_for_memory_is_found_in_the_events_once_the_pods_have_gone() {
    let lab = synced("none", &[("train", &job(1))]);
    lab.start("RayJob", "train");
    let message = "Deleted worker Pod; Ray container terminated status: {Reason:OOMKilled}";
    warn(&lab, &lab.ns.list("RayCluster")[0], "DeletedWorkerPod", message);
    lab.kuberay().fail("train", "The actor died unexpectedly");
    (lab.rayform("why train").exits(1))
        .says("The actor died unexpectedly")
        .says("train failed after one of its pods ran out of memory.");
}

#[test]
fn pods_that_run_an_older_spec_are_stale() {
    let (lab, _) = cluster();
    lab.rayform("why notebook").success().never_says("stale");
    let worker = pod(&lab, "notebook", "ray.io/group=gpu");
    let image = json!([{"op": "replace", "path": "/spec/containers/0/image", "value": "ray:v1"}]);
    lab.ns.json_patch("Pod", name(&worker), image);
    (lab.rayform("why notebook"))
        .says("notebook has stale pods: they run ray:v1, and its spec says rayproject/ray:2.52.0.")
        .says("`rayform restart -e test notebook`");
}

#[test]
fn events_are_shown_without_secrets_and_not_those_of_a_namesake() {
    let (lab, _) = cluster();
    let mut cluster = lab.ns.get("RayCluster", "notebook");
    warn(&lab, &cluster, "FailedToCreateWorkerPod", "denied: the value marker-41d8c0ffee is bad");
    cluster["metadata"]["uid"] = "an-earlier-one".into();
    warn(&lab, &cluster, "FailedLongAgo", "of no concern");
    lab.rayform("why notebook")
        .success()
        .says("denied: the value")
        .never_says("marker-41d8")
        .never_says("LongAgo");

    lab.ns.status("RayCluster", "notebook", json!({"readyWorkerReplicas": 0}));
    lab.rayform("why notebook")
        .exits(1)
        .says("notebook cannot start: denied")
        .never_says("marker-41d8");
}

#[test]
fn a_mount_that_failed_before_the_image_was_pulled_is_over() {
    let (lab, worker) = cluster();
    lab.ns.status("RayCluster", "notebook", json!({"readyWorkerReplicas": 0}));
    set_state(&lab, &worker, json!({"waiting": {"reason": "ContainerCreating"}}));
    warn(&lab, &worker, "FailedMount", "failed to sync configmap cache");
    lab.rayform("why notebook").exits(1).says("notebook cannot start");
    warn(&lab, &worker, "Pulling", "Pulling image");
    lab.rayform("why notebook").success().says("notebook is starting");
}

#[test]
fn a_submitter_that_has_been_replaced_is_no_trouble() {
    let lab = synced("none", &[("train", &job(1))]);
    lab.start("RayJob", "train");
    let submitter = |name: &str| {
        let spec = json!({"containers": [{"name": "submitter", "image": "ray"}]});
        lab.ns.create(json!({"kind": "Pod", "metadata": {"name": name, "labels": {"job-name": "train"}}, "spec": spec}))
    };
    set_state(&lab, &submitter("train-1"), json!({"terminated": {"exitCode": 1}}));
    lab.rayform("why train").exits(1).says("exit with 1");
    submitter("train-2");
    lab.rayform("why train").success().says("train is running");
}
