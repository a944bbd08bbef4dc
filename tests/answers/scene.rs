//! Workloads, queues and pods in the states that there are questions about.

use rayform::json::text;
use serde_json::{Value, json};

use crate::support::{Lab, Namespace};

pub const JOB: &str = "kind: RayJob\nentrypoint: python train.py\n";
pub const CLUSTER: &str = "kind: RayCluster\nworkers:\n  gpu: {memory: 8Gi, replicas: 2}\n";
pub const SECRET: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {url: Marker-of-a-Secret}}";

/// A job with this many workers, each with one GPU.
pub fn job(gpus: u32) -> String {
    format!("{JOB}workers:\n  gpu: {{gpu: 1, replicas: {gpus}}}\n")
}

pub fn write(lab: &Lab, workloads: &[(&str, &str)]) {
    for (name, definition) in workloads {
        lab.repo.write(&format!("workloads/{name}.yaml"), definition);
    }
}

/// A lab in which these workloads are committed and synced.
#[track_caller]
pub fn synced(admission: &str, workloads: &[(&str, &str)]) -> Lab {
    let lab = Lab::new(admission);
    write(&lab, workloads);
    lab.repo.commit("Add the workloads");
    lab.rayform("sync").success();
    lab
}

/// The LocalQueue `local`, which feeds a ClusterQueue and a flavor called `name`. The flavor is
/// for nodes labelled `gpu-type: a100`.
pub fn add_queue(ns: &Namespace, local: &str, name: &str, gpus: u32) {
    let create = |kind: &str, name: &str, spec: Value| {
        ns.create(json!({"kind": kind, "metadata": {"name": name}, "spec": spec}));
    };
    let quotas = json!([
        {"name": "cpu", "nominalQuota": 256},
        {"name": "memory", "nominalQuota": "1Ti"},
        {"name": "nvidia.com/gpu", "nominalQuota": gpus},
    ]);
    let group = json!({
        "coveredResources": ["cpu", "memory", "nvidia.com/gpu"],
        "flavors": [{"name": name, "resources": quotas}],
    });
    let preemption = json!({"withinClusterQueue": "LowerPriority"});
    let spec =
        json!({"namespaceSelector": {}, "preemption": preemption, "resourceGroups": [group]});
    create("ResourceFlavor", name, json!({"nodeLabels": {"gpu-type": "a100"}}));
    create("ClusterQueue", name, spec);
    create("LocalQueue", local, json!({"clusterQueue": name}));
}

/// What Kueue reports of a ClusterQueue that is in use.
pub fn occupy(ns: &Namespace, name: &str, gpus: u32, pending: u32) {
    let resources = json!([
        {"name": "cpu", "total": 9 * gpus},
        {"name": "memory", "total": format!("{}Gi", 26 * gpus)},
        {"name": "nvidia.com/gpu", "total": gpus},
    ]);
    let reserved = json!([{"name": name, "resources": resources}]);
    ns.status(
        "ClusterQueue",
        name,
        json!({"flavorsReservation": reserved, "pendingWorkloads": pending}),
    );
}

/// The first pod whose name starts with `workload` and that has these labels.
#[track_caller]
pub fn pod(lab: &Lab, workload: &str, labels: &str) -> Value {
    let mut pods = lab.ns.select("Pod", labels).into_iter();
    pods.find(|pod| name(pod).starts_with(workload)).expect("there is no such pod")
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// Gives a pod's main container this `state`, as its kubelet would.
pub fn set_state(lab: &Lab, pod: &Value, state: Value) {
    let container = &pod["spec"]["containers"][0];
    let status = json!({
        "name": container["name"], "image": container["image"], "imageID": "",
        "ready": false, "restartCount": 0, "state": state,
    });
    let conditions = json!([{"type": "Ready", "status": "False"}]);
    lab.ns.status(
        "Pod",
        name(pod),
        json!({"conditions": conditions, "containerStatuses": [status]}),
    );
}

pub fn killed_for_memory() -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": now}})
}

pub fn warn(lab: &Lab, about: &Value, reason: &str, message: &str) {
    let object = json!({
        "kind": about["kind"].as_str().unwrap_or("Pod"),
        "namespace": lab.ns.name,
        "name": name(about),
        "uid": about["metadata"]["uid"],
    });
    lab.ns.create(json!({
        "kind": "Event",
        "metadata": {"generateName": "event-"},
        "involvedObject": object,
        "type": "Warning",
        "reason": reason,
        "message": message,
    }));
}
