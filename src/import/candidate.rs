//! From a manifest to the objects that are to be defined: unwrapped, cleaned, and with what steers
//! them set apart.

use indexmap::IndexMap;
use serde_json::Value;

use super::clean;
use crate::admission::{self, Admission, PRIORITY_LABEL, Part, QUEUE_LABEL};
use crate::desired::Target;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::json::{Json, items, text};
use crate::plan::words;
use crate::policy::Choices;
use crate::{ray, redact};

/// The annotations of a full manifest that stand for a definition's keys.
pub const DIRECTIVE: &str = "rayform.dev/";

pub struct Candidate {
    pub id: Id,
    pub object: Json,
    /// How it was admitted where it came from.
    pub admission: Admission,
    /// The kind and name of the object that controls it.
    pub owner: Option<String>,
    /// The keys of a definition that are not fields of the object.
    pub steering: IndexMap<String, String>,
    pub warnings: Vec<String>,
}

/// What the objects of one manifest share.
struct Source<'a> {
    target: &'a Target,
    admission: Admission,
    is_live: bool,
    owner: Option<String>,
    workload: Option<&'a Value>,
}

/// `workload` is Kueue's for this manifest.
pub fn from(manifest: Value, workload: Option<&Value>, target: &Target) -> Result<Vec<Candidate>> {
    let is_wrapper = admission::is_wrapper(&manifest);
    let admission = match Admission::of(&manifest) {
        Admission::None | Admission::Kueue if is_wrapper => Admission::Mcad,
        admission => admission,
    };
    let (is_live, owner) = (clean::is_live(&manifest), owner(&manifest));
    let id = Id::of(&manifest);
    let parts = match is_wrapper {
        true => admission::take_apart(manifest)
            .map_err(|finding| Error::new(format!("{id}: {}", finding.message)))?,
        false => {
            vec![Part { object: manifest, pointer: String::new(), choices: Choices::default() }]
        }
    };
    let source = Source { target, admission, is_live, owner, workload };
    Ok(parts.into_iter().map(|part| source.candidate(part)).collect())
}

/// Such an object comes and goes with its owner, as the cluster of a RayJob does.
pub fn owner(manifest: &Value) -> Option<String> {
    let owners = items(&manifest["metadata"]["ownerReferences"]);
    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
    Some(format!("{} {}", text(&owner["kind"]), text(&owner["name"])))
}

impl Source<'_> {
    fn candidate(&self, Part { mut object, choices, .. }: Part) -> Candidate {
        let mut warnings = Vec::new();
        // No controller writes inside a wrapper.
        let was_written_to = self.is_live && !self.admission.wraps();
        if was_written_to && self.workload.is_none() && clean::was_admitted(&object) {
            warnings.push("its Kueue Workload is not at hand, so `nodeSelector` and `tolerations` may include the flavor's".into());
        }
        clean::metadata(&mut object, was_written_to);
        let directives =
            admission::take_metadata(&mut object, "annotations", |key| key.starts_with(DIRECTIVE));
        let directive = |(key, value): (&String, _)| (key[DIRECTIVE.len()..].into(), word(value));
        let mut steering: IndexMap<String, _> = directives.iter().map(directive).collect();
        let kind = Id::of(&object).ray_kind();
        if let Some(kind) = kind {
            if was_written_to {
                clean::live(kind, &mut object, self.workload);
            }
            self.steer(&mut object, &mut steering);
            steering.extend(choices.priority.map(|priority| ("priority".to_owned(), priority)));
            if choices.scheduling.is_some() {
                warnings.push("its wrapper's `schedulingSpec` is left out; to keep it, put the wrapper itself in workloads/".into());
            }
            if object["apiVersion"] == "ray.io/v1alpha1" {
                object["apiVersion"] = ray::API_VERSION.into();
            }
        }
        let mut id = Id::of(&object);
        if id.group == ray::GROUP && kind.is_none() {
            warnings.push(format!("Ray has no kind `{}`", id.kind));
        }
        if id.is_core("Secret") {
            warnings.push("its values are written out, so think before you commit it".into());
        } else if self.is_live
            && let names @ [_, ..] = &redact::holders(&object)[..]
        {
            let names = words::some_of(names);
            warnings
                .push(format!("before you commit it, move what is secret in {names} to a Secret"));
        }
        if id.namespace.is_empty() || id.namespace == self.target.namespace {
            clean::remove(&mut object["metadata"], "namespace");
            id.namespace = self.target.namespace.clone();
        }
        let admission = kind.map_or(Admission::None, |_| self.admission);
        let (object, owner) = (Json::new(&object), self.owner.clone());
        Candidate { id, object, admission, owner, steering, warnings }
    }

    /// Its queue, its priority, and whether someone has stopped it.
    fn steer(&self, object: &mut Value, steering: &mut IndexMap<String, String>) {
        for (key, label) in [("queue", QUEUE_LABEL), ("priority", PRIORITY_LABEL)] {
            let taken = admission::take_metadata(object, "labels", |name| name == label);
            steering.extend(taken.values().map(|value| (key.to_owned(), word(value))));
        }
        // On queued work, `suspend` only says that it waits.
        let is_stopped = match self.admission {
            Admission::None => object["spec"]["suspend"] == true,
            _ => self.workload.is_some_and(|workload| workload["spec"]["active"] == false),
        };
        let is_asked = steering.get("suspend").is_some_and(|value| value == "true");
        if (is_stopped || is_asked) && object["spec"].is_object() {
            steering.insert("suspend".into(), "true".into());
            object["spec"]["suspend"] = true.into();
        }
    }
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
