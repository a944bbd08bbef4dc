//! KubeRay and Ray's autoscaler: pods, child clusters and status.

use rayform::json::items;
use rayform::ray::{self, CLUSTER_LABEL, RayKind};
use serde_json::{Value, json};

use super::super::{Namespace, unique};
use super::{children, condition, groups, name_of, now, owned_by, through_go_types};

const CLUSTER: &str = "RayCluster";
const JOB: &str = "RayJob";
const SERVICE: &str = "RayService";

pub struct KubeRay(Namespace);

impl KubeRay {
    pub fn new(ns: &Namespace) -> Self {
        Self(ns.by("kuberay-operator"))
    }

    /// Starts the pods that a cluster lacks. Those that run are left as they are.
    #[track_caller]
    pub fn ready(&self, cluster: &str) {
        let object = self.0.get(CLUSTER, cluster);
        assert_ne!(object["spec"]["suspend"], true, "RayCluster {cluster} is suspended");
        let pods = children(&self.0, "Pod", &object);
        let mut workers = 0;
        for (index, group) in groups(&object).iter().enumerate() {
            let (role, label) =
                if index == 0 { ("head", "headgroup") } else { ("worker", &*group.name) };
            let running =
                pods.iter().filter(|pod| pod["metadata"]["labels"]["ray.io/group"] == label);
            for _ in running.count() as u64..group.pods {
                self.start_pod(&object, &group.pointer, role, label);
            }
            workers += if index == 0 { 0 } else { group.pods };
        }
        let status = json!({
            "state": "ready",
            "observedGeneration": object["metadata"]["generation"],
            "desiredWorkerReplicas": workers,
            "readyWorkerReplicas": workers,
            "availableWorkerReplicas": workers,
            "conditions": [
                condition("HeadPodReady", true, "HeadPodRunningAndReady", ""),
                condition("RayClusterProvisioned", true, "AllPodRunningAndReadyFirstTime", ""),
                condition("RayClusterSuspended", false, "RayClusterSuspended", ""),
                condition("RayClusterSuspending", false, "RayClusterSuspending", ""),
            ],
        });
        self.0.status(CLUSTER, cluster, status);
    }

    /// Takes away the pods of a cluster or a job whose `suspend` is set.
    #[track_caller]
    pub fn suspend(&self, kind: &str, name: &str) {
        let object = self.0.get(kind, name);
        assert_eq!(object["spec"]["suspend"], true, "{kind} {name} is not suspended");
        let status = if kind == JOB {
            self.remove_children(CLUSTER, &object);
            json!({
                "jobDeploymentStatus": "Suspended",
                "jobStatus": null,
                "jobId": null,
                "rayClusterName": null,
            })
        } else {
            self.remove_children("Pod", &object);
            json!({
                "state": "suspended",
                "readyWorkerReplicas": null,
                "availableWorkerReplicas": null,
                "conditions": [
                    condition("HeadPodReady", false, "HeadPodNotFound", "Head Pod not found"),
                    condition("RayClusterProvisioned", false, "RayClusterPodsProvisioning", ""),
                    condition("RayClusterSuspended", true, "RayClusterSuspended", ""),
                    condition("RayClusterSuspending", false, "RayClusterSuspending", ""),
                ],
            })
        };
        self.0.status(kind, name, status);
    }

    /// Gives a job a ready cluster, unless it has chosen one, and runs it.
    #[track_caller]
    pub fn start(&self, job: &str) {
        let object = self.take_up(RayKind::Job, job);
        assert_ne!(object["spec"]["suspend"], true, "RayJob {job} is suspended");
        let cluster = ray::selected_cluster(&object)
            .map_or_else(|| self.start_cluster(RayKind::Job, &object), str::to_owned);
        let generated = format!("{job}-{}", &unique()[..5]);
        let status = json!({
            "jobDeploymentStatus": "Running",
            "jobStatus": "RUNNING",
            "jobId": object["spec"]["jobId"].as_str().unwrap_or(&generated),
            "rayClusterName": cluster,
            "startTime": now(),
        });
        self.0.status(JOB, job, status);
    }

    #[track_caller]
    pub fn succeed(&self, job: &str) {
        self.end(
            job,
            json!({
                "jobDeploymentStatus": "Complete",
                "jobStatus": "SUCCEEDED",
                "message": "Job finished successfully.",
                "succeeded": 1,
            }),
        );
    }

    #[track_caller]
    pub fn fail(&self, job: &str, message: &str) {
        self.end(
            job,
            json!({
                "jobDeploymentStatus": "Failed",
                "jobStatus": "FAILED",
                "reason": "AppFailed",
                "message": message,
                "failed": 1,
            }),
        );
    }

    /// Refuses a job that the API server accepted.
    #[track_caller]
    pub fn reject(&self, job: &str, message: &str) {
        let failed = "ValidationFailed";
        let status = json!({"jobDeploymentStatus": failed, "reason": failed, "message": message});
        self.0.status(JOB, job, status);
    }

    /// Starts a second cluster for a service whose config changed. The old one still serves.
    #[track_caller]
    pub fn begin_upgrade(&self, service: &str) {
        let object = self.0.get(SERVICE, service);
        let pending = self.start_cluster(RayKind::Service, &object);
        let upgrading = condition("UpgradeInProgress", true, "BothActivePendingClustersExist", "");
        let status = json!({
            "observedGeneration": object["metadata"]["generation"],
            "pendingServiceStatus": {"rayClusterName": pending},
            "conditions": [condition("Ready", true, "NonZeroServeEndpoints", ""), upgrading],
        });
        self.0.status(SERVICE, service, status);
    }

    /// Serves the current spec: from the pending cluster, else the active one, else a first one.
    #[track_caller]
    pub fn serve(&self, service: &str) {
        let object = self.take_up(RayKind::Service, service);
        let cluster = ["pendingServiceStatus", "activeServiceStatus"]
            .iter()
            .find_map(|key| object["status"][key]["rayClusterName"].as_str())
            .map_or_else(|| self.start_cluster(RayKind::Service, &object), str::to_owned);
        for old in children(&self.0, CLUSTER, &object).iter().filter(|c| name_of(c) != cluster) {
            self.0.delete(CLUSTER, name_of(old));
        }
        let config: Value =
            serde_saphyr::from_str(object["spec"]["serveConfigV2"].as_str().unwrap_or("{}"))
                .unwrap();
        let applications: Value = items(&config["applications"])
            .iter()
            .map(|app| (app["name"].as_str().unwrap_or("default"), json!({"status": "RUNNING"})))
            .collect();
        let status = json!({
            "observedGeneration": object["metadata"]["generation"],
            "serviceStatus": "Running",
            "numServeEndpoints": 1,
            "activeServiceStatus": {"rayClusterName": cluster, "applicationStatuses": applications},
            "pendingServiceStatus": {"rayClusterName": null, "rayClusterStatus": {"head": {}}},
            "conditions": [
                condition("Ready", true, "NonZeroServeEndpoints", ""),
                condition("UpgradeInProgress", false, "NoPendingCluster", ""),
            ],
        });
        self.0.status(SERVICE, service, status);
    }

    /// The autoscaler sets a group's size, and names the workers that are to go.
    #[track_caller]
    pub fn autoscale(&self, cluster: &str, group: &str, replicas: u32, to_delete: &[&str]) {
        let object = self.0.get(CLUSTER, cluster);
        let index =
            ray::worker_groups(&object["spec"]).iter().position(|g| g["groupName"] == group);
        let base = format!("/spec/workerGroupSpecs/{}", index.expect("no such group"));
        let strategy = json!({"workersToDelete": to_delete});
        let operations = json!([
            {"op": "replace", "path": format!("{base}/replicas"), "value": replicas},
            {"op": "add", "path": format!("{base}/scaleStrategy"), "value": strategy},
        ]);
        self.0.by("python-requests").json_patch(CLUSTER, cluster, operations);
    }

    /// KubeRay adds its finalizer by writing back the whole object, and may so come to own the
    /// worker list.
    #[track_caller]
    fn take_up(&self, kind: RayKind, name: &str) -> Value {
        self.0.edit(kind.as_str(), name, through_go_types)
    }

    /// A child cluster inherits its parent's labels and annotations, rayform's among them.
    #[track_caller]
    fn start_cluster(&self, kind: RayKind, parent: &Value) -> String {
        let name = format!("{}-{}", name_of(parent), &unique()[..5]);
        let mut labels = parent["metadata"]["labels"].clone();
        labels["ray.io/originated-from-cr-name"] = name_of(parent).into();
        labels["ray.io/originated-from-crd"] = kind.as_str().into();
        self.0.create(json!({
            "kind": CLUSTER,
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": parent["metadata"]["annotations"],
                "ownerReferences": owned_by(parent),
            },
            "spec": kind.cluster_spec(parent),
        }));
        self.ready(&name);
        name
    }

    #[track_caller]
    fn start_pod(&self, cluster: &Value, template: &str, role: &str, group: &str) {
        let mut pod = cluster.pointer(template).unwrap().clone();
        let name = format!("{}-{}-{}", name_of(cluster), group.to_lowercase(), &unique()[..5]);
        pod["kind"] = "Pod".into();
        pod["metadata"]["name"] = name.as_str().into();
        pod["metadata"]["ownerReferences"] = owned_by(cluster);
        let labels = &mut pod["metadata"]["labels"];
        labels[CLUSTER_LABEL] = name_of(cluster).into();
        labels["ray.io/node-type"] = role.into();
        labels["ray.io/group"] = group.into();
        self.0.create(pod);
        let status = json!({"phase": "Running", "conditions": [condition("Ready", true, "", "")]});
        self.0.by("kubelet").status("Pod", &name, status);
    }

    #[track_caller]
    fn end(&self, job: &str, mut status: Value) {
        status["endTime"] = now().into();
        let object = self.0.status(JOB, job, status);
        let spec = &object["spec"];
        if spec["shutdownAfterJobFinishes"] == true && spec["ttlSecondsAfterFinished"] == 0 {
            self.remove_children(CLUSTER, &object);
        }
    }

    fn remove_children(&self, kind: &str, owner: &Value) {
        for child in children(&self.0, kind, owner) {
            self.0.discard(kind, name_of(&child));
        }
    }
}
