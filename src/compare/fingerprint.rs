//! Digests that tell whose edit a change is, long after the object has gone.
//!
//! Only an edit to a workload's own document that changes what is rendered may disturb it, so
//! each aspect is digested twice: as written, and as rendered. It was edited if both moved.
//! Aspects are kept apart so that a harmless edit to one does not let in an inherited change to another.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::in_place::{InPlace, put};
use super::meaning::{Place, digest, is_default};
use crate::desired::{PickedFiles, Workload};
use crate::json::{Digest, items, text};
use crate::ray::{self, RayKind};

/// Fingerprints of another version are not compared: they are replaced, and nothing reruns.
pub const VERSION: u8 = 1;

/// What a run computes from besides its image, in a short definition or in a manifest.
const INPUT_KEYS: &[&str] =
    &["entrypoint", "runtimeEnv", "runtimeEnvYAML", "env", "envFrom", "files"];

/// Keys of a document that never need new pods.
const STEERING_KEYS: &[&str] = &[
    "apiVersion",
    "name",
    "namespace",
    "dependsOn",
    "onChange",
    "prune",
    "suspend",
    "run",
    "schedule",
    "timeZone",
    "maxParallel",
];

/// Keys that a cluster or a service takes in place, unless it is queued.
const TUNING_KEYS: &[&str] =
    &["replicas", "minReplicas", "maxReplicas", "idleTimeoutSeconds", "serve", "serveConfigV2"];

/// Maps whose keys are the user's own words, and so are none of the above.
const NAMED_MAPS: &[&str] = &[
    "workers",
    "nodeSelector",
    "labels",
    "annotations",
    "matchLabels",
    "rayStartParams",
    "rayResources",
    "params",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub version: u8,
    /// [`Workload::content`]. While that stands, so does the rest.
    pub content: Digest,
    own: Own,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    picked: Vec<PickedFiles>,
    /// What the document gives each rendered group, and under "", what it says outside them.
    #[serde(default, skip_serializing_if = "ByGroup::is_empty")]
    given: ByGroup,
    pub rendered: Rendered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Own {
    spec: Digest,
    image: Digest,
    inputs: Digest,
    /// The spec without those two, and without [`TUNING_KEYS`].
    shape: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rendered {
    spec: Digest,
    image: Digest,
    inputs: Digest,
    /// What cannot change in place, in parts. A part may be added, but not changed or removed.
    fixed: Vec<Digest>,
    /// The same without the image and the inputs.
    shape: Vec<Digest>,
    #[serde(default, skip_serializing_if = "ByGroup::is_empty")]
    groups: ByGroup,
}

/// The image and the other inputs of each worker group. The sets of all their values stay as they
/// are when one group takes on what another has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct ByGroup(BTreeMap<String, (Digest, Digest)>);

impl ByGroup {
    /// `choices` are further keys, which stand for both.
    fn of<'a>(value: &Value, names: impl Iterator<Item = &'a str>, choices: &[&str]) -> Self {
        let [images, inputs] =
            [&["image"], INPUT_KEYS].map(|it| find(value, &[it, choices].concat()));
        let sum = |found: &[Found], name: &str| {
            let within = found.iter().filter(|it| it.group.unwrap_or_default() == name);
            let distinct: BTreeSet<_> = within.map(|it| it.value.and(it.parent)).collect();
            distinct.iter().fold(Digest::default(), |sum, it| sum.and(it.0.to_le_bytes()))
        };
        Self(names.map(|name| (name.into(), (sum(&images, name), sum(&inputs, name)))).collect())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a group that both have differs in its image.
    fn has_new_image(&self, earlier: &Self) -> bool {
        self.0.iter().any(|(name, now)| earlier.0.get(name).is_some_and(|then| then.0 != now.0))
    }

    fn has_new_inputs(&self, earlier: &Self) -> bool {
        self.0.iter().any(|(name, now)| earlier.0.get(name).is_some_and(|then| then.1 != now.1))
    }
}

/// What a workload's own document has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub spec: bool,
    /// The image or another input.
    pub inputs: bool,
    /// Something that needs new pods.
    pub fixed: bool,
}

impl Rendered {
    pub fn needs_new_pods_since(&self, earlier: &Self) -> bool {
        lacks_any(&self.fixed, &earlier.fixed)
    }

    fn of(workload: &Workload, kind: RayKind) -> Self {
        let mut object = super::flatten(workload.manifest.parse());
        put(&mut object, "/spec/suspend", None);
        forget_scaled_counts(&mut object, kind);
        let mode = Digest::of(workload.admission.as_str());
        let of = |value: &Value, key| {
            mode.and(digest(value, Place::default().field(key)).0.to_le_bytes())
        };

        let spec = of(&object["spec"], "spec");
        let image = values(&object["spec"], &["image"]);
        let files = workload.lifecycle.files.iter();
        let inputs = files.fold(values(&object["spec"], INPUT_KEYS), |sum, id| sum.and(&id.name));
        let names = ray::worker_groups(kind.cluster_spec(&object).unwrap_or_default()).iter();
        let by_group = ByGroup::of(&object["spec"], names.map(|it| text(&it["groupName"])), &[]);
        let in_place = InPlace::of(kind, workload.admission, &object);
        // These are parts of their own, so that asking for `Recreate` changes none of the others.
        let hashing =
            Some(in_place.clone().keeping_hash(kind, &object)).filter(|it| *it != in_place);
        let hashed = hashing.map(|it| (it.split_fixed(object.clone()), it));
        let (rest, groups) = in_place.split_fixed(object);
        let spec = spec.and(rest["metadata"].to_string());

        let mut parts = [rest, groups.into()];
        let digests =
            |in_place: &InPlace, [rest, groups]: &[Value; 2]| match in_place.takes_new_groups {
                true => [of(rest, "")]
                    .into_iter()
                    .chain(items(groups).iter().map(|it| of(it, "workerGroupSpecs")))
                    .collect(),
                false => vec![of(rest, "").and(of(groups, "workerGroupSpecs").0.to_le_bytes())],
            };
        let mut fixed = digests(&in_place, &parts);
        if let Some(((rest, groups), hashing)) = hashed {
            let mut more = digests(&hashing, &[rest, groups.into()]);
            more.retain(|part| !fixed.contains(part));
            fixed.append(&mut more);
        }
        parts.iter_mut().for_each(drop_inputs);
        Self { spec, image, inputs, fixed, shape: digests(&in_place, &parts), groups: by_group }
    }
}

fn lacks_any(parts: &[Digest], earlier: &[Digest]) -> bool {
    !earlier.iter().all(|part| parts.contains(part))
}

impl Fingerprint {
    pub fn of(workload: &Workload, kind: RayKind) -> Self {
        let (document, rendered) = (workload.own.parse(), Rendered::of(workload, kind));
        let names = rendered.groups.0.keys().map(String::as_str).chain([""]);
        Self {
            version: VERSION,
            content: workload.content(),
            given: ByGroup::of(&document, names, choices(kind)),
            own: Own::of(document, kind),
            picked: workload.lifecycle.picked.clone(),
            rendered,
        }
    }

    /// Whether this is of the same document, which leaves its namespace to what it inherits.
    pub fn has_moved_unedited_to(&self, workload: &Workload) -> bool {
        let document = workload.own.parse();
        let namespace =
            document["namespace"].as_str().or(document["metadata"]["namespace"].as_str());
        namespace.is_none_or(|it| it.contains("${{"))
            && workload.id.ray_kind().is_some_and(|kind| self.own == Own::of(document, kind))
    }

    /// What the workload's own document changed since `seen`, and is not yet `applied`.
    /// `is_rigid` says that a count or a bound can need new pods too.
    pub fn edit_since(&self, seen: &Self, applied: Option<&Rendered>, is_rigid: bool) -> Edit {
        let (own, was, now) = (&self.own, &seen.own, &self.rendered);
        let moved = |has_moved: &dyn Fn(&Rendered) -> bool| {
            has_moved(&seen.rendered) && applied.is_none_or(has_moved)
        };
        let files = self.picked.iter().any(|now| {
            seen.picked.iter().any(|then| then.place == now.place && then.content != now.content)
        });
        let image = (own.image != was.image || self.given.has_new_image(&seen.given))
            && moved(&|then| then.image != now.image || now.groups.has_new_image(&then.groups));
        let others = (own.inputs != was.inputs || self.given.has_new_inputs(&seen.given) || files)
            && moved(&|then| then.inputs != now.inputs || now.groups.has_new_inputs(&then.groups));
        let inputs = image || others;
        let own_shape = if is_rigid { own.spec != was.spec } else { own.shape != was.shape };
        let shape = own_shape && moved(&|then| lacks_any(&now.shape, &then.shape));
        // Neither the inputs nor the shape show a swap between containers, or what only KubeRay's hash fixes.
        let is_other = own.spec != was.spec
            && (now.image, now.inputs) == (seen.rendered.image, seen.rendered.inputs)
            && !lacks_any(&now.shape, &seen.rendered.shape);
        Edit {
            spec: (own.spec != was.spec || files) && moved(&|then| then.spec != now.spec),
            inputs,
            fixed: (inputs || shape || is_other) && moved(&|then| now.needs_new_pods_since(then)),
        }
    }
}

impl Own {
    fn of(mut document: Value, kind: RayKind) -> Self {
        let choices = values(&document, choices(kind));
        let image = values(&document, &["image"]).and(choices.0.to_le_bytes());
        let inputs = values(&document, INPUT_KEYS).and(choices.0.to_le_bytes());
        if let Value::Object(fields) = &mut document {
            let metadata = fields.remove("metadata").unwrap_or_default();
            let mut queueing = Vec::new();
            for map in ["labels", "annotations"] {
                let entries = fields.remove(map).unwrap_or_else(|| metadata[map].clone());
                let entries = entries.as_object().into_iter().flatten();
                queueing.extend(
                    entries
                        .filter(|(key, _)| steers_pods(key))
                        .map(|(key, value)| format!("{key}={value}")),
                );
            }
            fields.retain(|key, _| !STEERING_KEYS.contains(&key.as_str()));
            fields.insert("queueing".into(), queueing.into());
        }
        let spec = Digest::of(document.to_string());
        drop_inputs(&mut document);
        drop_keys(&mut document, TUNING_KEYS, "");
        Self { spec, image, inputs, shape: Digest::of(document.to_string()) }
    }
}

/// Another profile or template may bring another image. That restarts a cluster, but it is no
/// reason to repeat a run.
fn choices(kind: RayKind) -> &'static [&'static str] {
    if kind == RayKind::Job { &[] } else { &["profile", "template"] }
}

fn steers_pods(key: &str) -> bool {
    key.starts_with("kueue.x-k8s.io/")
        || key.starts_with("ray.io/")
        || matches!(key.strip_prefix("rayform.dev/"), Some("admission" | "queue" | "priority"))
}

/// With autoscaling, `replicas` is only where a group starts.
fn forget_scaled_counts(object: &mut Value, kind: RayKind) {
    let Some(cluster) = object.pointer_mut(kind.cluster_pointer()) else { return };
    if ray::autoscales(cluster) {
        let groups = cluster.get_mut("workerGroupSpecs").and_then(Value::as_array_mut);
        groups.into_iter().flatten().for_each(|group| put(group, "/replicas", None));
    }
}

/// `files` stays: its mounts are part of the shape.
fn drop_inputs(value: &mut Value) {
    drop_keys(
        value,
        &["image", "entrypoint", "runtimeEnv", "runtimeEnvYAML", "env", "envFrom"],
        "",
    );
}

fn drop_keys(value: &mut Value, keys: &[&str], parent: &str) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            drop_keys(value, keys, key);
            !keys.contains(&key.as_str()) || NAMED_MAPS.contains(&parent)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_keys(item, keys, parent)),
        _ => {}
    }
}

/// The values under `keys`, wherever they sit. They are taken as a set for the workers and one
/// for the rest, so that another group like the first is no new input.
fn values(value: &Value, keys: &[&str]) -> Digest {
    let found: BTreeSet<_> =
        find(value, keys).iter().map(|it| (it.group.is_some(), it.value)).collect();
    found.into_iter().fold(Digest::default(), |sum, (in_worker, input)| {
        sum.and([u8::from(in_worker)]).and(input.0.to_le_bytes())
    })
}

/// A value under one of the keys that were looked for.
struct Found<'a> {
    /// The worker group that it is in.
    group: Option<&'a str>,
    parent: &'a str,
    value: Digest,
}

fn find<'a>(value: &'a Value, keys: &[&str]) -> Vec<Found<'a>> {
    fn collect<'a>(
        value: &'a Value,
        keys: &[&str],
        parent: &'a str,
        group: Option<&'a str>,
        found: &mut Vec<Found<'a>>,
    ) {
        let is_group = parent == "workerGroupSpecs" && value.is_object();
        let group = group.or(is_group.then(|| text(&value["groupName"])));
        for (key, value) in value.as_object().into_iter().flatten() {
            let at = Place::default().field(key);
            // In a manifest, `template` is the pod itself.
            let is_wanted = keys.contains(&key.as_str())
                && !NAMED_MAPS.contains(&parent)
                && (key != "template" || parent.is_empty());
            if !is_wanted {
                let group = group.or((parent == "workers").then_some(key.as_str()));
                collect(value, keys, key, group, found);
            } else if !is_default(value, at) {
                found.push(Found { group, parent, value: digest(value, at).and(key) });
            }
        }
        items(value).iter().for_each(|item| collect(item, keys, parent, group, found));
    }
    let mut found = Vec::new();
    collect(value, keys, "", None, &mut found);
    found
}
