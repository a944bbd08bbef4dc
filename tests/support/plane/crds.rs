//! The upstream CRDs when the tests were given them, and otherwise small ones of our own.
//!
//! Ours keep the traits that rayform depends on: names and versions, the status subresource,
//! defaults, and which lists and maps are atomic. They accept any other field.

use std::path::Path;

use rayform::json::{items, text};
use serde_json::{Value, json};

use super::super::api::{Api, JSON};
use super::super::{upstream, wait_until};

const COLLECTION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WRAPPER: &str = "appwrappers.workload.codeflare.dev";

/// The two generations of AppWrapper share one name, so no cluster has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crds {
    /// KubeRay, Kueue and AppWrapper v1beta2.
    Standard,
    /// KubeRay and MCAD's AppWrapper v1beta1.
    Mcad,
    None,
}

impl Crds {
    pub const ALL: [Self; 3] = [Self::Standard, Self::Mcad, Self::None];

    /// What an admission mode needs.
    pub fn for_mode(admission: &str) -> Self {
        if admission == "mcad" { Self::Mcad } else { Self::Standard }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Mcad => "mcad",
            Self::None => "bare",
        }
    }

    pub(super) fn install(self, api: &Api) {
        let (format, documents) = match upstream() {
            Some(folder) => ("application/yaml", self.real(&folder)),
            None => (JSON, self.stand_ins().iter().map(|crd| crd.to_string().into()).collect()),
        };
        create(api, format, documents);
    }

    fn real(self, upstream: &Path) -> Vec<Vec<u8>> {
        let read = |folder: &str, prefix: &str| -> Vec<Vec<u8>> {
            let folder = upstream.join(folder);
            std::fs::read_dir(&folder)
                .unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()))
                .map(Result::unwrap)
                .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
                .map(|entry| std::fs::read(entry.path()).unwrap())
                .collect()
        };
        match self {
            Self::Standard => read("crds", ""),
            Self::Mcad => [read("crds", "ray.io"), read("crds-mcad", "")].concat(),
            Self::None => Vec::new(),
        }
    }

    fn stand_ins(self) -> Vec<Value> {
        let wrapper = |version, spec| crd(WRAPPER, "AppWrapper", "Namespaced", &[version], spec);
        let components = object(json!({"components": list(object(json!({})))}));
        let priority = object(json!({"priority": {"type": "integer"}}));
        match self {
            Self::Standard => [kuberay(), kueue(), vec![wrapper("v1beta2", components)]].concat(),
            Self::Mcad => [kuberay(), vec![wrapper("v1beta1", priority)]].concat(),
            Self::None => Vec::new(),
        }
    }
}

/// Adds namespaced kinds that take any field, and have no status subresource.
pub fn add_untyped(api: &Api, api_version: &str, kinds: &[&str]) {
    let (group, version) = api_version.split_once('/').unwrap();
    let document = |kind: &&str| {
        let name = format!("{}s.{group}", kind.to_lowercase());
        let mut crd = crd(&name, kind, "Namespaced", &[version], object(json!({})));
        crd["spec"]["versions"][0]["subresources"].take();
        crd.to_string().into()
    };
    create(api, JSON, kinds.iter().map(document).collect());
}

fn create(api: &Api, format: &str, documents: Vec<Vec<u8>>) {
    let created: Vec<Value> = documents
        .into_iter()
        .map(|document| api.send("POST", COLLECTION, format, document).unwrap()["spec"].take())
        .collect();
    for spec in created {
        let version = text(&spec["versions"][0]["name"]);
        let group = format!("/apis/{}/{version}", text(&spec["group"]));
        wait_until("the CRDs to be served", || {
            let served = api.get(&group).unwrap_or_default();
            items(&served["resources"]).iter().any(|r| r["name"] == spec["names"]["plural"])
        });
    }
}

fn kuberay() -> Vec<Value> {
    let job = object(json!({
        "rayClusterSpec": cluster_spec(),
        "submitterPodTemplate": pod_template(),
        "submissionMode": {"type": "string", "default": "K8sJobMode"},
        "backoffLimit": integer(0),
        "ttlSecondsAfterFinished": integer(0),
    }));
    let cron_job = object(json!({"jobTemplate": job}));
    let service = object(json!({"rayClusterConfig": cluster_spec()}));
    [
        ("RayCluster", cluster_spec()),
        ("RayJob", job),
        ("RayService", service),
        ("RayCronJob", cron_job),
    ]
    .map(|(kind, spec)| {
        crd(&format!("{}s.ray.io", kind.to_lowercase()), kind, "Namespaced", &["v1"], spec)
    })
    .into()
}

fn cluster_spec() -> Value {
    let start_params = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut group = object(json!({
        "groupName": {"type": "string"},
        "replicas": integer(0),
        "minReplicas": integer(0),
        "maxReplicas": integer(i32::MAX),
        "numOfHosts": integer(1),
        "priority": integer(0),
        "rayStartParams": start_params,
        "template": pod_template(),
    }));
    group["required"] = json!(["groupName", "template"]);
    object(json!({
        "headGroupSpec": object(json!({"rayStartParams": start_params, "template": pod_template()})),
        "workerGroupSpecs": list(group),
    }))
}

fn pod_template() -> Value {
    let named = || object(json!({"name": {"type": "string"}}));
    let port = object(json!({
        "containerPort": {"type": "integer"},
        "protocol": {"type": "string", "default": "TCP"},
    }));
    let container = object(json!({
        "name": {"type": "string"},
        "image": {"type": "string"},
        "env": keyed(named(), &["name"]),
        "ports": keyed(port, &["containerPort", "protocol"]),
    }));
    object(json!({"spec": object(json!({
        "containers": keyed(container, &["name"]),
        "volumes": keyed(named(), &["name"]),
        "nodeSelector": {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "x-kubernetes-map-type": "atomic",
        },
    }))}))
}

fn kueue() -> Vec<Value> {
    let workload = json!({"active": {"type": "boolean", "default": true}});
    [
        ("workloads", "Workload", "Namespaced", workload),
        ("localqueues", "LocalQueue", "Namespaced", json!({})),
        ("clusterqueues", "ClusterQueue", "Cluster", json!({})),
        ("cohorts", "Cohort", "Cluster", json!({})),
        ("resourceflavors", "ResourceFlavor", "Cluster", json!({})),
        ("topologies", "Topology", "Cluster", json!({})),
        ("admissionchecks", "AdmissionCheck", "Cluster", json!({})),
        ("workloadpriorityclasses", "WorkloadPriorityClass", "Cluster", json!({})),
    ]
    .map(|(plural, kind, scope, spec)| {
        crd(&format!("{plural}.kueue.x-k8s.io"), kind, scope, &["v1beta2", "v1beta1"], object(spec))
    })
    .into()
}

/// The first version is the stored one.
fn crd(name: &str, kind: &str, scope: &str, versions: &[&str], spec: Value) -> Value {
    let (plural, group) = name.split_once('.').unwrap();
    let schema = object(json!({"spec": spec, "status": object(json!({}))}));
    let version = |name: &&str| {
        json!({
            "name": name,
            "served": true,
            "storage": *name == versions[0],
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": versions.iter().map(version).collect::<Value>(),
        },
    })
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "x-kubernetes-preserve-unknown-fields": true})
}

/// With no list type, one manager owns the list whole.
fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

fn keyed(mut item: Value, keys: &[&str]) -> Value {
    item["required"] = json!([keys[0]]);
    json!({
        "type": "array",
        "items": item,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": keys,
    })
}

fn integer(default: i32) -> Value {
    json!({"type": "integer", "default": default})
}
