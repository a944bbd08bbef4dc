//! Turns existing manifests into workload files, each proved to render to the object it came from.

mod clean;
mod draft;
mod live;
mod residue;
mod shorten;
mod sketch;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

pub use self::live::read_namespace;
use self::sketch::Keys;
use crate::admission::{self, PRIORITY_LABEL, Part, QUEUE_LABEL};
use crate::desired::Desired;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::json::{items, text};
use crate::policy::Choices;
use crate::project::Project;
use crate::project::matrix::slug;
use crate::queue;

/// The annotations of a full manifest that stand for a definition's keys.
const DIRECTIVE: &str = "rayform.dev/";

/// What became of one object.
#[derive(Clone, Debug, Serialize)]
pub struct Imported {
    #[serde(flatten)]
    pub id: Id,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Outcome {
    /// A workload file, at a path that is free.
    Defined {
        path: String,

        /// Left out of reports, as it may hold a Secret.
        #[serde(skip)]
        text: String,
        short: bool,
    },
    Skipped {
        reason: String,
    },
}

pub struct Importer<'a> {
    pub project: &'a Project<'a>,
    /// The environment to import into, as it renders now.
    pub existing: &'a Desired,
    /// Where the files are to go, within the repository. Without it, each text names its workload.
    pub folder: Option<&'a str>,
    /// The paths that are in use, in lower case as some file systems do not tell case apart.
    pub taken: BTreeSet<String>,
}

/// An object that is ready to be written.
struct Candidate {
    id: Id,
    object: Value,
    /// The keys of a definition that leave no mark on the object.
    steering: IndexMap<String, String>,
    warnings: Vec<String>,
}

impl Importer<'_> {
    /// Kueue's Workloads among the `manifests` are not imported, but help to undo admission.
    pub fn import(mut self, manifests: Vec<Value>) -> Result<Vec<Imported>> {
        let is_workload = |manifest: &Value| {
            manifest["kind"] == "Workload" && Id::of(manifest).group == queue::GROUP
        };
        let (workloads, manifests): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_workload);
        let by_job = workloads
            .iter()
            .map(|it| (text(&it["metadata"]["labels"]["kueue.x-k8s.io/job-uid"]), it))
            .collect();
        let mut candidates = Vec::new();
        for manifest in manifests.into_iter().filter(|manifest| !has_controller(manifest)) {
            candidates.extend(self.candidates(manifest, &by_job)?);
        }
        // Ray workloads get the first pick of file names.
        candidates.sort_by_key(|candidate| candidate.id.ray_kind().is_none());
        let mut seen = BTreeSet::new();
        let placed: Vec<_> = candidates
            .into_iter()
            .map(|candidate| (self.place(&candidate.id, &mut seen), candidate))
            .collect();
        let write = |(path, candidate): (Result<String, String>, Candidate)| {
            let outcome = path
                .and_then(|path| self.define(&candidate, path))
                .unwrap_or_else(|reason| Outcome::Skipped { reason });
            Imported { id: candidate.id, outcome, warnings: candidate.warnings }
        };
        Ok(placed.into_par_iter().map(write).collect())
    }

    fn candidates(
        &self,
        mut manifest: Value,
        workloads: &BTreeMap<&str, &Value>,
    ) -> Result<Vec<Candidate>> {
        if !admission::is_wrapper(&manifest) {
            let is_live = clean::is_live(&manifest);
            let workload = workloads.get(text(&manifest["metadata"]["uid"])).copied();
            let was_placed = is_live && workload.is_none() && clean::was_admitted(&manifest);
            clean::metadata(&mut manifest);
            let part =
                Part { object: manifest, pointer: String::new(), choices: Choices::default() };
            let mut candidate = self.candidate(part, is_live, workload);
            if was_placed {
                candidate.warnings.push("its Kueue Workload is not at hand, so `nodeSelector` and `tolerations` may include the flavor's".into());
            }
            return Ok(vec![candidate]);
        }
        let id = Id::of(&manifest);
        let parts = admission::take_apart(manifest)
            .map_err(|finding| Error::new(format!("{id}: {}", finding.message)))?;
        let candidate = |mut part: Part| {
            clean::metadata(&mut part.object);
            // No controller writes inside a wrapper.
            self.candidate(part, false, None)
        };
        Ok(parts.into_iter().map(candidate).collect())
    }

    fn candidate(
        &self,
        Part { mut object, choices, .. }: Part,
        is_live: bool,
        workload: Option<&Value>,
    ) -> Candidate {
        let target = &self.existing.target;
        let (mut steering, mut warnings) = (IndexMap::new(), Vec::new());
        if self.project.environments().len() > 1 {
            steering.insert("environments".to_owned(), target.environment.clone());
        }
        let directives =
            admission::take_metadata(&mut object, "annotations", |key| key.starts_with(DIRECTIVE));
        steering.extend(
            directives.iter().map(|(key, value)| (key[DIRECTIVE.len()..].to_owned(), word(value))),
        );
        if let Some(kind) = Id::of(&object).ray_kind() {
            if is_live {
                clean::live(kind, &mut object, workload);
            }
            for (key, label) in [("queue", QUEUE_LABEL), ("priority", PRIORITY_LABEL)] {
                let taken = admission::take_metadata(&mut object, "labels", |name| name == label);
                steering.extend(taken.values().map(|value| (key.to_owned(), word(value))));
            }
            steering.extend(choices.priority.map(|priority| ("priority".to_owned(), priority)));
            if choices.scheduling.is_some() {
                warnings.push("its wrapper's `schedulingSpec` is left out; to keep it, put the wrapper itself in workloads/".into());
            }
            if object["apiVersion"] == "ray.io/v1alpha1" {
                object["apiVersion"] = crate::ray::API_VERSION.into();
            }
        }
        let mut id = Id::of(&object);
        if id.is_core("Secret") {
            warnings.push("its values are written out, so think before you commit it".into());
        }
        if id.namespace.is_empty() || id.namespace == target.namespace {
            clean::remove(&mut object["metadata"], "namespace");
            id.namespace = target.namespace.clone();
        }
        Candidate { id, object, steering, warnings }
    }

    /// A free path for the workload, or why it is not to be written.
    fn place(&mut self, id: &Id, seen: &mut BTreeSet<Id>) -> Result<String, String> {
        if !seen.insert(id.clone()) {
            return Err("an earlier manifest has the same name".into());
        }
        let Some(folder) = self.folder else { return Ok("workloads/_.yaml".into()) };
        let without_namespace = Id { namespace: String::new(), ..id.clone() };
        if let Some(defined) =
            [id, &without_namespace].into_iter().find_map(|id| self.existing.get(id))
        {
            return Err(format!("it is defined already, in {}", defined.file));
        }
        if self.existing.invalid.contains(id) {
            return Err("it is defined already".into());
        }
        let (name, kind) = (slug(&id.name), slug(&id.kind));
        let stems = [name.clone(), format!("{name}-{kind}")]
            .into_iter()
            .chain((2..).map(|number| format!("{name}-{kind}-{number}")));
        let mut paths = stems.map(|stem| format!("{folder}/{stem}.yaml"));
        Ok(paths
            .find(|path| self.taken.insert(path.to_lowercase()))
            .expect("the numbers never end"))
    }

    fn define(&self, candidate: &Candidate, path: String) -> Result<Outcome, String> {
        let Candidate { id, object, steering, .. } = candidate;
        let environment = &self.existing.target.environment;
        let render = |text: &str| {
            let mut rendered = self
                .project
                .preview(environment, &path, text)
                .map_err(|broken| broken.0[0].message.clone())?
                .pop()
                .unwrap_or_default();
            // What is in the environment's own namespace need not say so.
            if object["metadata"]["namespace"].is_null()
                && let Some(metadata) = rendered.get_mut("metadata")
            {
                clean::remove(metadata, "namespace");
            }
            Ok::<_, String>(rendered)
        };
        let mut header = Keys::default();
        header.set("kind", id.kind.as_str());
        if !path.ends_with(&format!("/{}.yaml", id.name)) {
            header.set("name", id.name.as_str());
        }
        header.offer("namespace", &object["metadata"]["namespace"]);
        let mut full = object.clone();
        for (key, value) in steering {
            let meaning: Value = match key.as_str() {
                "environments" | "dependsOn" => {
                    value.split([',', ' ']).filter(|it| !it.is_empty()).collect()
                }
                _ => value.parse::<bool>().map_or_else(|_| value.as_str().into(), Value::from),
            };
            header.set(key, meaning);
            full["metadata"]["annotations"][format!("{DIRECTIVE}{key}")] = value.as_str().into();
        }
        if let Some(text) = id
            .ray_kind()
            .and_then(|kind| shorten::shorten(kind, object, &header, |text| render(text).ok()))
        {
            return Ok(Outcome::Defined { path, text, short: true });
        }
        let text = Keys::of(&full).to_yaml();
        match shorten::residue(&render(&text)?, object) {
            None => Ok(Outcome::Defined { path, text, short: false }),
            Some(_) => Err("it would not render to the same object".into()),
        }
    }
}

/// Such an object belongs to its owner, as the cluster of a RayJob does.
fn has_controller(manifest: &Value) -> bool {
    items(&manifest["metadata"]["ownerReferences"]).iter().any(|owner| owner["controller"] == true)
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
