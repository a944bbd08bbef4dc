//! A fleet with namespaces of its own on a control plane, and the commands that act on it.

use std::path::{Path, PathBuf};
use std::process::Command;

use rayform::json::items;
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::support::process::checked;
use crate::support::{Namespace, Plane, Repo};
use crate::wire::{self, Wire};
use crate::{Bench, peers};

pub struct Site<'a> {
    bench: &'a Bench,
    pub fleet: Fleet,
    pub repo: Repo,
    pub ns: Namespace,
    kubeconfig: PathBuf,
}

impl<'a> Site<'a> {
    pub fn new(bench: &'a Bench, plane: &Plane, fleet: Fleet) -> Self {
        let ns = plane.namespace();
        let fleet = Fleet { namespace: ns.name.clone(), ..fleet };
        for index in 1..fleet.spread {
            Namespace::named(&plane.api, &fleet.namespace_at(index));
        }
        if fleet.uses_kueue() {
            add_queue(&ns);
        }
        let kubeconfig = plane.api.kubeconfig().into();
        Self { bench, repo: fleet.repository(), fleet, ns, kubeconfig }
    }

    pub fn through(self, kubeconfig: &Path) -> Self {
        Self { kubeconfig: kubeconfig.into(), ..self }
    }

    pub fn rayform(&self, line: &str) -> Command {
        self.connected(self.bench.rayform(&self.repo, line))
    }

    /// On the rendered fleet, as one JSON file, which kubectl reads faster than YAML.
    pub fn kubectl(&self, line: &str) -> Command {
        std::fs::write(self.repo.home().join("fleet.json"), self.rendered()).unwrap();
        let line = format!("{line} --filename ../fleet.json");
        self.connected(self.repo.program(peers::program("kubectl"), &line))
    }

    pub fn objects(&self) -> Vec<Value> {
        items(&serde_json::from_str::<Value>(&self.rendered()).unwrap()["items"]).to_vec()
    }

    pub fn collection(&self, kind: &str) -> String {
        self.ns.api.collection(kind, None, &self.ns.name)
    }

    /// Writes to every object the status that KubeRay gives running work.
    pub fn report_running(&self) {
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let cluster = json!({
            "state": "ready",
            "lastUpdateTime": now,
            "observedGeneration": 1,
            "desiredCPU": "34",
            "desiredMemory": "136Gi",
            "desiredWorkerReplicas": 4,
            "readyWorkerReplicas": 4,
            "availableWorkerReplicas": 4,
            "endpoints": {"client": "10001", "dashboard": "8265", "gcs-server": "6379"},
            "head": {"podIP": "10.0.0.7", "podName": "head", "serviceName": "head-svc"},
        });
        let job = json!({
            "jobDeploymentStatus": "Running",
            "jobStatus": "RUNNING",
            "startTime": now,
            "rayClusterStatus": cluster,
        });
        let report = |object: &Value| {
            wire::set_status(object, if object["kind"] == "RayJob" { &job } else { &cluster })
        };
        Wire::to(self.ns.api.kubeconfig()).send(self.objects().iter().map(report).collect());
    }

    fn rendered(&self) -> String {
        checked(&mut self.rayform("render -o json"))
    }

    fn connected(&self, mut command: Command) -> Command {
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }
}

/// The queue `main`, with room for any one workload.
fn add_queue(ns: &Namespace) {
    let resources = ["cpu", "memory", "nvidia.com/gpu"];
    let quotas = resources.map(|name| json!({"name": name, "nominalQuota": "1P"}));
    let flavor = json!({"name": ns.name, "resources": quotas});
    let group = json!({"coveredResources": resources, "flavors": [flavor]});
    for (kind, name, spec) in [
        ("ResourceFlavor", &*ns.name, json!({})),
        ("ClusterQueue", &ns.name, json!({"namespaceSelector": {}, "resourceGroups": [group]})),
        ("LocalQueue", "main", json!({"clusterQueue": ns.name})),
    ] {
        ns.create(json!({"kind": kind, "metadata": {"name": name}, "spec": spec}));
    }
}
