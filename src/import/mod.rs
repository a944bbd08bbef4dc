//! Turns existing manifests into workload files, each proved to render to the object it came from.

mod candidate;
mod clean;
mod draft;
mod files;
mod live;
mod residue;
mod shorten;
mod sketch;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use self::candidate::{Candidate, DIRECTIVE};
pub use self::files::read_files;
pub use self::live::read_namespace;
use self::sketch::Keys;
use crate::admission::Admission;
use crate::desired::Desired;
use crate::error::Result;
use crate::id::Id;
use crate::json::{Json, text};
use crate::project::Project;
use crate::queue;
use crate::validate::names::slug;

/// Leaves room, in a file's name, for what tells namesakes apart.
const LONGEST_STEM: usize = 100;

/// One object of the input, at rest.
pub enum Manifest {
    Object(Json),
    /// Kueue's Workloads are not imported, but help to undo admission.
    Workload(Json),
}

impl From<Value> for Manifest {
    fn from(value: Value) -> Self {
        match value["kind"] == "Workload" && Id::of(&value).group == queue::GROUP {
            true => Self::Workload(Json::new(&value)),
            false => Self::Object(Json::new(&value)),
        }
    }
}

/// What became of one object.
#[derive(Clone, Debug, Serialize)]
pub struct Imported {
    #[serde(flatten)]
    pub id: Id,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// How it was admitted where it came from.
    pub admission: Admission,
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
    /// Its owner makes it, so nothing is missing.
    Owned {
        owner: String,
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
    /// Whether Secrets are written too.
    pub secrets: bool,
}

impl Importer<'_> {
    pub fn import(mut self, manifests: Vec<Manifest>) -> Result<Vec<Imported>> {
        let (mut objects, mut workloads) = (Vec::new(), Vec::new());
        for manifest in manifests {
            match manifest {
                Manifest::Object(object) => objects.push(object),
                Manifest::Workload(workload) => workloads.push(workload),
            }
        }
        let workloads = by_job(workloads);
        let target = &self.existing.target;
        let open = |object: Json| {
            let object = object.parse();
            let workload = workloads.get(text(&object["metadata"]["uid"])).map(Json::parse);
            candidate::from(object, workload.as_ref(), target)
        };
        let opened: Vec<_> = objects.into_par_iter().map(open).collect::<Result<_>>()?;
        let mut candidates: Vec<_> = opened.into_iter().flatten().collect();
        // Ray workloads get the first pick of file names.
        candidates.sort_by_key(|candidate| candidate.id.ray_kind().is_none());
        let mut seen = BTreeSet::new();
        let place = |candidate: Candidate| {
            let path = match candidate.owner.clone() {
                Some(owner) => Err(Outcome::Owned { owner }),
                None => self.place(&candidate.id, &mut seen).map_err(skipped),
            };
            (path, candidate)
        };
        let placed: Vec<_> = candidates.into_iter().map(place).collect();
        let write = |(path, candidate): (Result<String, Outcome>, Candidate)| {
            let defined = path.and_then(|path| self.define(&candidate, path).map_err(skipped));
            let Candidate { id, admission, warnings, .. } = candidate;
            match defined {
                Ok(outcome) => Imported { id, outcome, admission, warnings },
                Err(outcome) => Imported { id, outcome, admission, warnings: Vec::new() },
            }
        };
        Ok(placed.into_par_iter().map(write).collect())
    }

    /// A free path for the workload, or why it is not to be written.
    fn place(&mut self, id: &Id, seen: &mut BTreeSet<Id>) -> Result<String, String> {
        if id.is_core("Secret") && !self.secrets {
            return Err(
                "its values would end up in git; keep it in the cluster, or pass --secrets".into(),
            );
        }
        if id.name.is_empty() {
            return Err("it has no name".into());
        }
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
        if [id, &without_namespace].iter().any(|id| self.existing.invalid.binary_search(id).is_ok())
        {
            return Err("it is defined already".into());
        }
        let [name, kind] = [&id.name, &id.kind].map(|text| match slug(text) {
            stem if stem.is_empty() => "_".to_owned(),
            stem => stem[..stem.len().min(LONGEST_STEM)].to_owned(),
        });
        let stems = [name.clone(), format!("{name}-{kind}")]
            .into_iter()
            .chain((2..).map(|number| format!("{name}-{kind}-{number}")));
        let mut paths = stems.map(|stem| format!("{folder}/{stem}.yaml"));
        Ok(paths
            .find(|path| self.taken.insert(path.to_lowercase()))
            .expect("the numbers never end"))
    }

    fn define(&self, candidate: &Candidate, path: String) -> Result<Outcome, String> {
        let (id, object) = (&candidate.id, &candidate.object.parse());
        let environment = &self.existing.target.environment;
        let mut steering = candidate.steering.clone();
        if self.project.environments().len() > 1 && !steering.contains_key("environments") {
            steering.shift_insert(0, "environments".into(), environment.clone());
        }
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
        for (key, value) in &steering {
            let meaning: Value = match key.as_str() {
                "environments" | "dependsOn" => {
                    value.split([',', ' ']).filter(|it| !it.is_empty()).collect()
                }
                _ => value.parse::<bool>().map_or_else(|_| value.as_str().into(), Value::from),
            };
            header.set(key, meaning);
        }
        if let Some(text) = id
            .ray_kind()
            .and_then(|kind| shorten::shorten(kind, object, &header, |text| render(text).ok()))
        {
            return Ok(Outcome::Defined { path, text, short: true });
        }
        let mut full = object.clone();
        for (key, value) in steering {
            full["metadata"]["annotations"][format!("{DIRECTIVE}{key}")] = value.into();
        }
        let text = Keys::of(&full).to_yaml();
        match shorten::residue(&render(&text)?, object) {
            None => Ok(Outcome::Defined { path, text, short: false }),
            Some(_) => Err("it would not render to the same object".into()),
        }
    }
}

fn skipped(reason: String) -> Outcome {
    Outcome::Skipped { reason }
}

/// Each job's first Workload, by the job's UID. Those of an elastic job that follow it are made
/// from pods that have been placed already.
fn by_job(workloads: Vec<Json>) -> BTreeMap<String, Json> {
    let describe = |workload: Json| {
        let metadata = &workload.parse()["metadata"];
        let job = metadata["labels"][queue::JOB_UID_LABEL].as_str()?.to_owned();
        Some((text(&metadata["creationTimestamp"]).to_owned(), job, workload))
    };
    let mut dated: Vec<_> = workloads.into_iter().filter_map(describe).collect();
    dated.sort_by(|(a, ..), (b, ..)| b.cmp(a));
    dated.into_iter().map(|(_, job, workload)| (job, workload)).collect()
}
