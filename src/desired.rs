//! What a repository asks of one environment: the result of rendering, and the planner's input.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::admission::Admission;
use crate::diagnostic::Diagnostic;
use crate::id::Id;
use crate::json::{Digest, Json};

#[derive(Clone, Debug, Default)]
pub struct Desired {
    pub target: Target,
    /// The valid workloads, sorted by id, each id once.
    pub workloads: Vec<Arc<Workload>>,
    /// Workloads that are defined but have errors, as far as they could be identified.
    pub invalid: Vec<Id>,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether `--set` had a say.
    pub overridden: bool,
}

impl Desired {
    /// Only a complete render may be used to conclude that something has left git.
    pub fn is_complete(&self) -> bool {
        self.diagnostics.iter().all(|found| !found.is_error() && !found.suspends_pruning)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn get(&self, id: &Id) -> Option<&Arc<Workload>> {
        let index = self.workloads.binary_search_by(|workload| workload.id.cmp(id)).ok()?;
        Some(&self.workloads[index])
    }
}

/// Where an environment is deployed, and how carefully.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub project: String,
    pub environment: String,
    pub namespace: String,
    pub state_namespace: String,
    pub context: Option<String>,
    pub max_disruptions: usize,
    /// When disruptive actions may happen. With none, at any time.
    pub windows: Vec<Window>,
}

/// A recurring span of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub opens: Schedule,
    pub lasts: jiff::SignedDuration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub cron: croner::Cron,
    pub zone: jiff::tz::TimeZone,
}

/// One object to apply: a Ray workload, or a companion such as a ConfigMap.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub id: Id,
    /// The `apiVersion` of `manifest`.
    pub api_version: String,
    /// What is sent to the cluster, wrapper included.
    pub manifest: Json,
    /// The digest of `manifest`.
    pub digest: Digest,
    /// How `manifest` is admitted, which for some kinds is not the policy's mode.
    pub admission: Admission,
    /// The workload's own document, which alone may disturb running or finished work: with
    /// its override for this environment and `--set` merged in, expressions unevaluated,
    /// each `files` folder replaced by a digest of its content, and nothing inherited.
    /// Without `overrides`, `environments` and `matrix`. A full manifest is given unwrapped.
    pub own: Json,
    /// The unwrapped object's labels, for `-l`.
    pub labels: Labels,
    pub lifecycle: Lifecycle,
    /// The path and line of the document.
    pub file: Arc<str>,
    pub line: usize,
}

impl Workload {
    /// Changes whenever anything does that could call for a write or a run. Holds and approvals
    /// are tied to it.
    pub fn content(&self) -> Digest {
        let run = self.lifecycle.run.as_deref().unwrap_or_default();
        let content = self.digest.and(self.own.as_str()).and(run);
        self.lifecycle.picked.iter().fold(content, |sum, it| sum.and(it.place.0.to_le_bytes()))
    }

    /// The fixed `jobId` of a job on an existing cluster, which outlives the run.
    pub fn shared_job_id(&self) -> Option<String> {
        let manifest = self.manifest.parse();
        let job = crate::admission::unwrap(&manifest);
        crate::ray::selected_cluster(job)?;
        job["spec"]["jobId"].as_str().map(str::to_owned)
    }
}

/// Valid labels, as `a=b,c=d`, which takes a fifth of the memory of a map.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels(Box<str>);

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|label| label.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(known, value)| (known == key).then_some(value))
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Labels {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(labels: I) -> Self {
        let pieces: Vec<_> =
            labels.into_iter().map(|(key, value)| [",", key, "=", value]).collect();
        Self(pieces.as_flattened().get(1..).unwrap_or_default().concat().into())
    }
}

impl Lifecycle {
    /// The value of `run`, as the ledger keeps it.
    pub fn token(&self) -> Option<Digest> {
        self.run.as_ref().map(Digest::of)
    }
}

/// The keys that steer the planner and leave no mark on the manifest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifecycle {
    pub on_change: Option<OnChange>,
    /// `prune: false`.
    pub keep: bool,
    /// `suspend: true`. Only work that is not queued also has it in its manifest.
    pub suspend: bool,
    /// The value of `run`, evaluated.
    pub run: Option<String>,
    /// What must succeed or be ready first: `dependsOn`, with a matrix standing for all its
    /// points, and the `cluster` that a job runs on if this repository defines it.
    pub depends_on: Vec<Id>,
    /// The content-named ConfigMaps that hold its `files`. Each is a workload too.
    pub files: Vec<Id>,
    /// Those of its own `files` whose path uses a variable.
    pub picked: Vec<PickedFiles>,
    /// Set on a ConfigMap that was generated from `files`.
    pub generated: bool,
    /// The name of the definition that this is one point of.
    pub matrix: Option<String>,
    pub max_parallel: Option<usize>,
    pub schedule: Option<Box<Schedule>>,
}

/// New content in the same place is the workload's own edit; a new place is inherited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PickedFiles {
    /// Of the mount path and the evaluated path in the repository.
    pub place: Digest,
    pub content: Digest,
}

/// When a change that disturbs running work takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnChange {
    /// Once the current run, or the runs on this cluster, have ended.
    Wait,
    /// At once, ending what runs.
    Restart,
    /// When someone approves it.
    Hold,
}
