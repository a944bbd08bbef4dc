//! Stand-ins for the controllers. Each step writes what the real one writes, with its verb and
//! its manager name, and only when a test calls it.
//!
//! No step adds a finalizer, as nobody would be there to remove it; see [`hold`].

mod kuberay;
mod kueue;
mod wrappers;

use rayform::admission::Admission;
use rayform::json::items;
use rayform::quantity::Quantity;
use rayform::ray::{self, RayKind};
use serde_json::{Value, json};

pub use self::kuberay::KubeRay;
pub use self::kueue::{FLAVOR_LABEL, Kueue};
pub use self::wrappers::{AppWrapper, Mcad};
use super::Namespace;

const WRAPPER: &str = rayform::admission::WRAPPER_KIND;

/// Every step from submitted to running, under any admission mode.
#[track_caller]
pub fn start(ns: &Namespace, kind: &str, name: &str) {
    let top = ns.find(WRAPPER, name).unwrap_or_else(|| ns.get(kind, name));
    match Admission::of(&top) {
        Admission::None => {}
        Admission::Kueue => Kueue::new(ns).admit(kind, name),
        Admission::Mcad => Mcad::new(ns).dispatch(name),
        Admission::AppWrapper => {
            Kueue::new(ns).admit(WRAPPER, name);
            AppWrapper::new(ns).dispatch(name);
        }
    }
    let kuberay = KubeRay::new(ns);
    match kind {
        "RayCluster" => kuberay.ready(name),
        "RayJob" => kuberay.start(name),
        "RayService" => kuberay.serve(name),
        other => panic!("nothing starts a {other}"),
    }
}

/// Adds a finalizer, so that a deletion stays under way until [`release`].
#[track_caller]
pub fn hold(ns: &Namespace, kind: &str, name: &str) {
    ns.patch(kind, name, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
}

#[track_caller]
pub fn release(ns: &Namespace, kind: &str, name: &str) {
    ns.patch(kind, name, json!({"metadata": {"finalizers": null}}));
}

/// The head or a worker group of a Ray object.
struct Group {
    name: String,
    pods: u64,
    /// Where its pod template is.
    pointer: String,
}

fn groups(object: &Value) -> Vec<Group> {
    let kind = RayKind::named(object["kind"].as_str().unwrap()).unwrap();
    let (Some(spec), base) = (kind.cluster_spec(object), kind.cluster_pointer()) else {
        return Vec::new();
    };
    let head =
        Group { name: "head".into(), pods: 1, pointer: format!("{base}/headGroupSpec/template") };
    let workers = ray::worker_groups(spec).iter().enumerate().map(|(index, group)| Group {
        name: group["groupName"].as_str().unwrap().into(),
        pods: group["replicas"].as_u64().unwrap_or(1) * group["numOfHosts"].as_u64().unwrap_or(1),
        pointer: format!("{base}/workerGroupSpecs/{index}/template"),
    });
    std::iter::once(head).chain(workers).collect()
}

/// What a Ray object looks like once a controller has decoded and encoded it: empty structs appear,
/// and quantities are spelt anew.
fn through_go_types(object: &mut Value) {
    let fill = |map: &mut Value, key: &str| {
        map.as_object_mut().unwrap().entry(key).or_insert(json!({}));
    };
    for (index, group) in groups(object).iter().enumerate() {
        if index > 0 {
            let worker = group.pointer.trim_end_matches("/template");
            fill(object.pointer_mut(worker).unwrap(), "scaleStrategy");
        }
        let template = object.pointer_mut(&group.pointer).unwrap();
        fill(template, "metadata");
        for container in template["spec"]["containers"].as_array_mut().unwrap() {
            fill(container, "resources");
            let sides = container["resources"].as_object_mut().unwrap().values_mut();
            for amount in sides.filter_map(Value::as_object_mut).flat_map(|side| side.values_mut())
            {
                *amount = Quantity::from_value(amount).unwrap().to_string().into();
            }
        }
    }
}

/// Adds a pod set's placement to a pod template.
fn place(template: &mut Value, info: &Value) {
    for (part, key) in
        [("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector")]
    {
        for (name, value) in info[key].as_object().into_iter().flatten() {
            template[part][key][name] = value.clone();
        }
    }
    if info["tolerations"].is_array() {
        let all = [items(&template["spec"]["tolerations"]), items(&info["tolerations"])].concat();
        template["spec"]["tolerations"] = all.into();
    }
}

fn owned_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
        "blockOwnerDeletion": true,
    }])
}

fn children(ns: &Namespace, kind: &str, owner: &Value) -> Vec<Value> {
    let mut all = ns.list(kind);
    all.retain(|child| child["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]);
    all
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    json!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": reason,
        "message": message,
        "lastTransitionTime": now(),
    })
}
