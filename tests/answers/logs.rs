//! Which pod `logs` reads, for each kind, submission mode and wrapper.

use serde_json::json;

use crate::nodes::{CHATTER, Nodes};
use crate::scene::{CLUSTER, JOB, SECRET, name, pod, synced};
use crate::support::{Lab, Running};

fn start_submitter(lab: &Lab, job: &str, name: &str) {
    lab.ns.create(json!({
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"job-name": job}},
        "spec": {"containers": [{"name": "ray-job-submitter", "image": "ray"}]},
    }));
    lab.ns.status("Pod", name, json!({"phase": "Running"}));
}

#[test]
fn a_job_is_read_from_its_latest_submitter_whatever_wraps_it() {
    for admission in ["none", "kueue", "appwrapper", "mcad"] {
        let nodes = Nodes::before(synced(admission, &[("train", JOB)]));
        nodes.lab.start("RayJob", "train");
        start_submitter(&nodes.lab, "train", "train-try-1");
        start_submitter(&nodes.lab, "train", "train-try-2");
        (nodes.logs("train --tail 5").success())
            .says("/pods/train-try-2/log?")
            .says("container=ray-job-submitter")
            .says("tailLines=5");
    }
}

#[test]
fn a_job_with_a_sidecar_is_read_from_that() {
    let nodes =
        Nodes::before(synced("none", &[("train", &format!("{JOB}submissionMode: SidecarMode\n"))]));
    let lab = &nodes.lab;
    lab.start("RayJob", "train");
    // KubeRay adds the sidecar as it makes the pod.
    let mut head = pod(lab, "train", "ray.io/node-type=head");
    lab.ns.delete("Pod", name(&head));
    let containers = json!([{"name": "ray-head", "image": "ray"}, {"name": "ray-job-submitter", "image": "ray"}]);
    let metadata = json!({"name": "with-sidecar", "labels": head["metadata"]["labels"].take()});
    lab.ns.create(json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": containers}}));
    lab.ns.status("Pod", "with-sidecar", json!({"phase": "Running"}));
    nodes
        .logs("train")
        .success()
        .says("/pods/with-sidecar/log?")
        .says("container=ray-job-submitter");
}

#[test]
fn a_job_with_no_submitter_is_followed_through_the_dashboard_of_the_cluster_it_runs_on() {
    let job = format!("{JOB}submissionMode: HTTPMode\ncluster: shared\n");
    let nodes = Nodes::before(synced("none", &[("shared", CLUSTER), ("train", &job)]));
    nodes.lab.start("RayCluster", "shared");
    nodes.lab.rayform("sync").success();
    nodes.lab.start("RayJob", "train");
    let followed = nodes.logs("train -f").success().says("on pod shared-head");
    assert_eq!(followed.stdout, "step 1\nstep 2\nstep 3\n");
    assert_eq!(nodes.logs("train --tail 1").stdout, "step 4\n");
}

#[test]
fn a_cluster_is_read_from_its_head_and_a_service_from_the_head_that_serves() {
    let service = "kind: RayService\nserve: {applications: [{name: app, import_path: main:app}]}\n";
    let nodes = Nodes::before(synced("none", &[("notebook", CLUSTER), ("api", service)]));
    let lab = &nodes.lab;
    lab.start("RayCluster", "notebook");
    nodes.logs("notebook").success().says("/pods/notebook-head");
    nodes.logs("notebook --pod gpu -p").success().says("/pods/notebook-gpu-").says("previous=true");
    nodes.logs("notebook --pod gup").exits(2).says("it has no pod `gup`").says("gpu");
    nodes.logs("notebook -c nope").exits(2).says("it has no container `nope`");
    let lines = nodes.logs("notebook -o json").stdout;
    let last: serde_json::Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!(last["line"], "no newline");

    lab.start("RayService", "api");
    let serving = pod(lab, "api", "ray.io/node-type=head");
    lab.kuberay().begin_upgrade("api");
    nodes.logs("api").success().says(&format!("/pods/{}/log", name(&serving)));
    nodes.logs("api notebook").exits(2).says("that selects 2 workloads");
}

#[test]
fn following_waits_for_the_start_and_after_the_end_only_the_message_is_left() {
    let nodes = Nodes::before(synced("none", &[("train", JOB)]));
    nodes.logs("train").exits(1).says("no output yet: train is starting");
    let mut following = Running::spawn(&mut nodes.command("logs train -f"));
    following.wait_for("no output yet");
    nodes.lab.start("RayJob", "train");
    start_submitter(&nodes.lab, "train", "train-try-1");
    following.finish().success().says("follow=true");

    nodes.lab.kuberay().fail("train", "KeyError: 'label'");
    nodes.lab.ns.delete("Pod", "train-try-1");
    nodes.logs("train -f").exits(1).says("its pods have gone: train failed").says("KeyError");
}

#[test]
fn secrets_are_masked_unless_the_bytes_are_asked_for() {
    let job = format!("{JOB}env: {{API_KEY: marker-of-env}}\n");
    let nodes = Nodes::before(synced("none", &[("train", &job), ("db", SECRET)]));
    nodes.lab.start("RayJob", "train");
    start_submitter(&nodes.lab, "train", "chatty");
    let bytes = |line: &str| nodes.command(line).output().unwrap().stdout;
    assert_eq!(bytes("logs train"), b"using ***\n\xff 50%\r401 for ***\r\nDB_PASSWORD=***");
    assert_eq!(bytes("logs train --raw"), CHATTER);
    nodes.logs("train -o json").says("using ***").never_says("arker");
}
