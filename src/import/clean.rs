//! Removes from an object what servers, controllers and other tools wrote into it.

use serde_json::{Value, json};

use crate::admission::{Admission, ELASTIC_ANNOTATION};
use crate::compare::meaning::{Place, drop_defaults};
use crate::id::{ENVIRONMENT_LABEL, Id, MANAGED_BY_LABEL, PROJECT_LABEL};
use crate::json::{items, text};
use crate::policy::glob;
use crate::ray::{self, RayKind};
use crate::redact::LAST_APPLIED;
use crate::render::patch::SUBMITTER_CONTAINER;
use crate::{stamp, validate};

const POD_SET_LABEL: &str = "kueue.x-k8s.io/podset";

/// Labels and annotations that only track an object. `*` stands for any text.
const TRACKING: [&str; 15] = [
    MANAGED_BY_LABEL,
    PROJECT_LABEL,
    ENVIRONMENT_LABEL,
    LAST_APPLIED,
    "meta.helm.sh/*",
    "argocd.argoproj.io/tracking-id",
    "*.toolkit.fluxcd.io/name*",
    "workload.codeflare.dev/*",
    "kueue.x-k8s.io/raycluster-*",
    "kueue.x-k8s.io/workload*",
    POD_SET_LABEL,
    "kueue.x-k8s.io/local-queue-name",
    "kueue.x-k8s.io/cluster-queue-name",
    crate::queue::JOB_UID_LABEL,
    "pv.kubernetes.io/*",
];

/// Whether this was read from a cluster, rather than written by a person.
pub fn is_live(manifest: &Value) -> bool {
    ["uid", "resourceVersion"].iter().any(|key| manifest["metadata"][key].is_string())
}

/// Leaves only the name, the namespace, and the labels and annotations that say something; and
/// finalizers and owners, unless controllers may have added those.
pub fn metadata(object: &mut Value, is_live: bool) {
    stamp::erase(object);
    remove(object, "status");
    remove_tracking(object);
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    if let Some(start) = metadata.remove("generateName") {
        metadata.entry("name").or_insert(text(&start).trim_end_matches(['-', '.']).into());
    }
    metadata.retain(|key, value| match key.as_str() {
        "labels" | "annotations" => validate::entries(value).next().is_some(),
        "finalizers" | "ownerReferences" => !is_live,
        key => key == "name" || key == "namespace",
    });
}

fn remove_tracking(object: &mut Value) {
    for field in ["/metadata/labels", "/metadata/annotations"] {
        if let Some(Value::Object(entries)) = object.pointer_mut(field) {
            entries.retain(|key, _| !TRACKING.iter().any(|pattern| glob(pattern, key)));
        }
    }
}

/// Undoes what Kueue and the autoscaler did to a live Ray object. `workload` is Kueue's, which
/// remembers each pod's placement from before admission.
pub fn live(kind: RayKind, object: &mut Value, workload: Option<&Value>) {
    let is_queued = Admission::of(object) == Admission::Kueue;
    let pod_sets = workload.map_or(&[][..], |workload| items(&workload["spec"]["podSets"]));
    let restore = |name: &str, template: &mut Value| {
        let original = pod_sets.iter().find(|set| name.eq_ignore_ascii_case(text(&set["name"])));
        restore_pod(template, original.map(|set| &set["template"]));
    };
    if let Some(cluster) = object.pointer_mut(kind.cluster_pointer()) {
        let autoscales = ray::autoscales(cluster);
        if let Some(template) = cluster.pointer_mut("/headGroupSpec/template") {
            restore("head", template);
        }
        for group in
            cluster.get_mut("workerGroupSpecs").and_then(Value::as_array_mut).into_iter().flatten()
        {
            let name = text(&group["groupName"]).to_owned();
            if let Some(template) = group.get_mut("template") {
                restore(&name, template);
            }
            remove(group, "scaleStrategy");
            if autoscales && group.is_object() {
                group["replicas"] = group["minReplicas"].clone();
            }
        }
        if is_queued {
            remove(cluster, "suspend");
        }
        if autoscales && let Some(annotations) = object.pointer_mut("/metadata/annotations") {
            remove(annotations, ELASTIC_ANNOTATION);
        }
    }
    if let Some(template) = object.pointer_mut("/spec/submitterPodTemplate") {
        restore("submitter", template);
    }
    drop_defaults(object, Place::default());
    let has_stock_submitter = is_queued && is_stock_submitter(object);
    if let Some(spec) = object.get_mut("spec").filter(|_| is_queued) {
        remove(spec, "suspend");
        if has_stock_submitter {
            remove(spec, "submitterPodTemplate");
        }
    }
}

fn restore_pod(template: &mut Value, original: Option<&Value>) {
    if !template["spec"].is_object() {
        return;
    }
    if let Some(original) = original {
        template["metadata"] = original["metadata"].clone();
        for key in ["nodeSelector", "tolerations"] {
            template["spec"][key] = original["spec"][key].clone();
        }
    }
    remove_tracking(template);
    if let Some(Value::Array(gates)) = template["spec"].get_mut("schedulingGates") {
        gates.retain(|gate| !text(&gate["name"]).starts_with("kueue.x-k8s.io/"));
    }
}

/// Kueue writes KubeRay's default submitter into a job that it admits.
fn is_stock_submitter(job: &Value) -> bool {
    let head = &job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0];
    let resources = json!({"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    let container =
        json!({"name": SUBMITTER_CONTAINER, "image": head["image"], "resources": resources});
    let stock = json!({"spec": {"containers": [container], "restartPolicy": "Never"}});
    job["spec"]["submitterPodTemplate"] == stock
}

pub fn remove(map: &mut Value, key: &str) {
    if let Some(fields) = map.as_object_mut() {
        fields.remove(key);
    }
}

/// Whether Kueue has written a flavor's placement into this object's pods.
pub fn was_admitted(object: &Value) -> bool {
    let is_marked = |template: &Value| template["metadata"]["labels"][POD_SET_LABEL].is_string();
    let kind = Id::of(object).ray_kind();
    kind.is_some_and(|kind| {
        validate::pod_templates(kind, object).any(|(_, template)| is_marked(template))
    })
}
