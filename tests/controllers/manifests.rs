//! Manifests as a generic tool would apply them.

use serde_json::{Value, json};

use crate::support::lab::IMAGE;

fn cluster_spec() -> Value {
    let resources = json!({"requests": {"cpu": "0.5", "memory": "1Gi"}});
    let template =
        json!({"spec": {"containers": [{"name": "ray", "image": IMAGE, "resources": resources}]}});
    json!({
        "headGroupSpec": {"rayStartParams": {}, "template": template},
        "workerGroupSpecs": [{"groupName": "cpu", "replicas": 2, "rayStartParams": {}, "template": template}],
    })
}

pub fn ray(kind: &str, name: &str) -> Value {
    let spec = match kind {
        "RayCluster" => cluster_spec(),
        "RayService" => json!({
            "serveConfigV2": "applications: [{name: app, import_path: 'main:app'}]",
            "rayClusterConfig": cluster_spec(),
        }),
        _ => json!({
            "entrypoint": "sleep 600",
            "shutdownAfterJobFinishes": true,
            "rayClusterSpec": cluster_spec(),
        }),
    };
    json!({"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn queued(mut object: Value) -> Value {
    object["metadata"]["labels"] = json!({"kueue.x-k8s.io/queue-name": "main"});
    object
}

pub fn wrapped(object: Value) -> Value {
    queued(json!({
        "apiVersion": "workload.codeflare.dev/v1beta2",
        "kind": "AppWrapper",
        "metadata": {"name": object["metadata"]["name"]},
        "spec": {"components": [{"template": object}]},
    }))
}

pub fn for_mcad(object: Value) -> Value {
    json!({
        "kind": "AppWrapper",
        "metadata": {"name": object["metadata"]["name"]},
        "spec": {
            "schedulingSpec": {"minAvailable": 3},
            "resources": {"GenericItems": [{"generictemplate": object}]},
        },
    })
}
