//! Against the cluster that `RAYFORM_TEST_KUBECONFIG` names, where the real Kueue, KubeRay and
//! AppWrapper controllers run. Each test makes a namespace and a queue, and removes them.

mod clusters;
mod daemon;
mod fidelity;
mod jobs;
mod quota;

use std::ops::Deref;

use rayform::json::text;
use serde_json::{Value, json};

use crate::support::{Api, Lab, path_variable, wait_until};

/// What the flavor adds to pods. Every real node has this label.
const PLACEMENT: &str = "kubernetes.io/os";

struct Real(Lab);

impl Real {
    /// The queue `main` has this many CPUs, and ample memory.
    fn new(admission: &str, cpus: u32) -> Self {
        let kubeconfig = path_variable("RAYFORM_TEST_KUBECONFIG")
            .expect("set RAYFORM_TEST_KUBECONFIG to a cluster where the controllers run");
        let real = Self(Lab::on(&Api::new(&kubeconfig), admission));
        let name = &real.ns.name;
        let create = |kind: &str, name: &str, spec: Value| {
            real.ns.create(json!({"kind": kind, "metadata": {"name": name}, "spec": spec}));
        };
        let tolerations = json!([{"key": PLACEMENT, "operator": "Exists", "effect": "NoSchedule"}]);
        create(
            "ResourceFlavor",
            name,
            json!({"nodeLabels": {PLACEMENT: "linux"}, "tolerations": tolerations}),
        );
        let quotas = json!([
            {"name": "cpu", "nominalQuota": cpus},
            {"name": "memory", "nominalQuota": "1Ti"},
        ]);
        create(
            "ClusterQueue",
            name,
            json!({
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                "preemption": {"withinClusterQueue": "LowerPriority"},
                "resourceGroups": [{
                    "coveredResources": ["cpu", "memory"],
                    "flavors": [{"name": name, "resources": quotas}],
                }],
            }),
        );
        create("LocalQueue", "main", json!({"clusterQueue": name}));
        real
    }

    fn await_ready(&self, cluster: &str) -> Value {
        self.ns.wait_for("RayCluster", cluster, |cluster| cluster["status"]["state"] == "ready")
    }

    fn await_job(&self, job: &str, state: &str) -> Value {
        self.ns.wait_for("RayJob", job, |job| job["status"]["jobDeploymentStatus"] == state)
    }

    /// Waits until Kueue has charged the queue for exactly this much CPU.
    fn await_charge(&self, cpu: &str) {
        self.ns.wait_for("ClusterQueue", &self.ns.name, |queue| {
            queue["status"]["flavorsReservation"][0]["resources"][0]["total"] == cpu
        });
    }

    fn pods(&self, cluster: &str) -> Vec<Value> {
        self.ns.select("Pod", &format!("ray.io/cluster={cluster}"))
    }

    fn pod_names(&self, cluster: &str) -> Vec<String> {
        self.pods(cluster).iter().map(|pod| text(&pod["metadata"]["name"]).into()).collect()
    }

    /// Counts the clusters that KubeRay has made for jobs of this name, whoever created those.
    #[track_caller]
    fn assert_runs(&self, job: &str, expected: usize) {
        let made = |event: &&Value| {
            event["reason"] == "CreatedRayCluster" && event["involvedObject"]["name"] == job
        };
        let runs = || self.ns.list("Event").iter().filter(made).count();
        wait_until("KubeRay's events, which lag", || runs() >= expected);
        assert_eq!(runs(), expected, "runs of {job}");
    }
}

impl Deref for Real {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        for kind in ["Namespace", "ClusterQueue", "ResourceFlavor"] {
            self.ns.discard(kind, &self.ns.name);
        }
    }
}
