//! The plan as a value, which `diff`, `sync`, the daemon and the web page all share.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::admission::Admission;
use crate::compare::{self, Comparison};
use crate::desired::Workload;
use crate::error::Error;
use crate::health::{Health, Phase};
use crate::id::Id;
use crate::json::Json;
use crate::ledger::Record;
use crate::live::{Live, Scope, Summary};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// One for each workload that is in git or in the inventory, sorted by id.
    #[serde(rename = "workloads", serialize_with = "selected_steps")]
    pub steps: Vec<Step>,
    /// When a schedule or a window next makes a difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake_at: Option<Timestamp>,
    /// Whether the ledger is to be marked as having lost records.
    #[serde(skip)]
    pub is_lost: bool,
}

fn selected_steps<S: serde::Serializer>(steps: &[Step], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps.iter().filter(|step| step.selected && !step.is_bygone()))
}

/// What is true of one workload, and what is to be done about it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    pub id: Id,
    pub admission: Admission,
    #[serde(flatten)]
    pub summary: Summary,
    /// Its last run was of an earlier definition, and that calls for no new one.
    pub outdated: bool,
    /// The most drastic first. The others are what can be done while that one cannot.
    pub changes: Vec<Change>,
    /// Why nothing is done, where that might surprise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Why nothing can be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Error>,
    /// Whether the command's names and labels take it in. Only then is it acted on or shown.
    #[serde(skip)]
    pub selected: bool,
    /// `None` if it is not in git, or is invalid there.
    #[serde(skip)]
    pub workload: Option<Arc<Workload>>,
    /// Its outermost live object, and where that was found.
    #[serde(skip)]
    pub object: Option<(Scope, Arc<Live>)>,
    /// The record as it should stand before anything is done.
    #[serde(skip)]
    pub record: Option<Arc<Record>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub action: Action,
    pub reason: String,
    pub consequence: String,
    #[serde(flatten)]
    pub gate: Gate,
    /// Whether it deletes, restarts or reruns something, and so must pass the guards.
    pub disrupts: bool,
    #[serde(skip)]
    pub operation: Operation,
}

/// A change as people think of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Adopt,
    Update,
    /// KubeRay's own move of a service to a new cluster.
    Upgrade,
    /// Of work that has not started, and cannot be updated.
    Replace,
    Restart,
    Rerun,
    Suspend,
    Resume,
    /// Deletes the wrapper of a finished job, for its quota.
    Release,
    Delete,
}

/// The one request that comes next. A replacement is a `Supersede`, and in a later plan a
/// `Create`, so that a crash between the two is nothing special.
#[derive(Clone, Debug)]
pub enum Operation {
    Create,
    /// Makes the object this flattened one. `whole` says that it then matches git in full.
    Write {
        object: Json,
        whole: bool,
    },
    /// Deletes in the foreground, once a dry run has shown that the successor would be accepted.
    Supersede,
    Delete,
    /// Sets `spec.active` on these Kueue Workloads.
    Activate {
        scope: Scope,
        names: Vec<String>,
        active: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Go,
    /// Goes by itself in time.
    Waiting(Wait),
    /// Goes only when a person says so.
    Held(Hold),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Run,
    JobsOnIt(Vec<String>),
    Window(Option<Timestamp>),
    Dependency(Id, Phase),
    Slot(usize),
    /// For the old object to go.
    Deletion,
    KueueWorkload,
    /// For a watched folder to stop changing, or an invalid workload to be fixed.
    CompleteRender,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    Inherited,
    OnChange,
    /// The live object differs, but the definition has not changed.
    Drift,
    TooMany {
        count: usize,
        limit: usize,
    },
    /// Held earlier as one of too many.
    StillTooMany,
    RemovesAll,
    /// The source may not be the latest word; the text says why.
    Unproved(String),
    InDoubt,
    UnknownOutcome,
    SameJobId,
    Stray,
    Unowned,
    Paused,
}

impl Action {
    /// The verb, its past participle and its noun.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Create => ("create", "created", "creation"),
            Self::Adopt => ("adopt", "adopted", "adoption"),
            Self::Update => ("update", "updated", "update"),
            Self::Upgrade => ("upgrade", "upgraded", "upgrade"),
            Self::Replace => ("replace", "replaced", "replacement"),
            Self::Restart => ("restart", "restarted", "restart"),
            Self::Rerun => ("rerun", "rerun", "rerun"),
            Self::Suspend => ("suspend", "suspended", "suspension"),
            Self::Resume => ("resume", "resumed", "resumption"),
            Self::Release => ("release", "released", "release"),
            Self::Delete => ("delete", "deleted", "deletion"),
        }
    }

    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    pub fn past(self) -> &'static str {
        self.words().1
    }

    pub fn noun(self) -> &'static str {
        self.words().2
    }
}

impl Gate {
    /// Whether `sync --approve` opens it.
    pub fn yields_to_approval(&self) -> bool {
        match self {
            Self::Go | Self::Held(Hold::Unowned | Hold::Paused) => false,
            Self::Held(_) => true,
            Self::Waiting(wait) => matches!(wait, Wait::Run | Wait::JobsOnIt(_) | Wait::Window(_)),
        }
    }

    pub fn is_held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::Waiting(_) => "waiting",
            Self::Held(_) => "held",
        }
    }
}

impl Serialize for Gate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let why = (*self != Self::Go).then(|| ("why", self.to_string()));
        serializer.collect_map([("gate", self.as_str().to_owned())].into_iter().chain(why))
    }
}

impl Change {
    pub fn new(action: Action, operation: Operation, reason: impl Into<String>) -> Self {
        let (reason, consequence) = (reason.into(), String::new());
        Self { action, reason, consequence, gate: Gate::Go, disrupts: false, operation }
    }

    #[must_use]
    pub fn causing(self, consequence: impl Into<String>) -> Self {
        Self { consequence: consequence.into(), ..self }
    }

    #[must_use]
    pub fn disruptive(self, gate: Gate) -> Self {
        Self { gate, disrupts: true, ..self }
    }

    #[must_use]
    pub fn gated(self, gate: Gate) -> Self {
        Self { gate, ..self }
    }

    /// Says that it no longer waits for the run under way.
    pub(super) fn end_the_run(&mut self) {
        match self.action {
            Action::Rerun => self.consequence = "ends the current run and starts another".into(),
            Action::Delete => self.consequence = "ends the current run".into(),
            _ => {}
        }
    }

    /// Whether it sets a new definition running, and so needs its dependencies.
    pub fn starts_work(&self) -> bool {
        matches!(
            self.action,
            Action::Create | Action::Upgrade | Action::Replace | Action::Restart | Action::Rerun
        )
    }
}

/// The reason, the consequence, and what it waits for.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gate = self.gate.to_string();
        let parts = [&self.reason, &self.consequence, &gate].map(String::as_str);
        f.write_str(
            &parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "),
        )
    }
}

impl Step {
    /// Among steps that are sorted by id.
    pub(super) fn find<'a>(steps: &'a [Self], id: &Id) -> Option<&'a Self> {
        Some(&steps[steps.binary_search_by(|step| step.id.cmp(id)).ok()?])
    }

    pub fn health(&self) -> &Health {
        &self.summary.health
    }

    pub fn phase(&self) -> Phase {
        self.summary.health.phase
    }

    /// The change that a sync makes next.
    pub fn next(&self) -> Option<&Change> {
        self.changes.iter().find(|change| change.gate == Gate::Go).filter(|_| self.selected)
    }

    pub fn is_held(&self) -> bool {
        self.changes.iter().any(|change| change.gate.is_held())
    }

    /// The workload that it waits for.
    fn awaited(&self) -> Option<&Id> {
        self.changes.iter().find_map(|change| match &change.gate {
            Gate::Waiting(Wait::Dependency(id, _)) => Some(id),
            _ => None,
        })
    }

    fn moves_by_itself(&self) -> bool {
        let is_moving = match self.phase() {
            Phase::Queued
            | Phase::Starting
            | Phase::Preempted
            | Phase::Upgrading
            | Phase::Terminating => true,
            Phase::Running => self.id.is_job(),
            _ => false,
        };
        let will_go = |change: &Change| match &change.gate {
            Gate::Go => self.selected,
            Gate::Waiting(Wait::Dependency(..) | Wait::Window(_) | Wait::CompleteRender)
            | Gate::Held(_) => false,
            Gate::Waiting(_) => true,
        };
        is_moving || self.changes.iter().any(will_go)
    }

    /// The definition that it is one point of.
    pub fn matrix(&self) -> Option<&str> {
        match &self.workload {
            Some(workload) => workload.lifecycle.matrix.as_deref(),
            None => self.record.as_ref()?.parting.matrix.as_deref(),
        }
    }

    /// Whether it is a ConfigMap made from some workload's `files`.
    pub fn is_generated(&self) -> bool {
        match &self.workload {
            Some(workload) => workload.lifecycle.generated,
            None => self.record.as_ref().is_some_and(|record| record.parting.generated),
        }
    }

    /// Whether it is only the memory of a job that has left git and the cluster.
    pub fn is_bygone(&self) -> bool {
        let is_remembered = self.record.as_ref().is_some_and(|record| record.removed.is_none());
        self.workload.is_none()
            && self.object.is_none()
            && self.problem.is_none()
            && self.note.is_none()
            && !is_remembered
    }

    /// What matters of the difference between the cluster and git, as unified hunks.
    pub fn diff(&self) -> String {
        let live = self.object.as_ref().and_then(|(_, object)| object.parse());
        let desired = self.workload.as_ref().map(|workload| workload.manifest.parse());
        match (live, desired) {
            (Some(live), Some(desired)) => {
                let ownership =
                    self.record.as_ref().map(|it| it.ownership.clone()).unwrap_or_default();
                let Comparison { live, merged, .. } = Comparison::new(desired, live, &ownership);
                compare::unified(live, merged)
            }
            (Some(live), None) => compare::unified(compare::flatten(live), Value::Null),
            (None, Some(desired)) if self.object.is_none() => {
                compare::unified(Value::Null, compare::flatten(desired))
            }
            (None, _) => String::new(),
        }
    }
}

impl Plan {
    pub fn get(&self, id: &Id) -> Option<&Step> {
        Step::find(&self.steps, id)
    }

    /// The steps that the command asked about.
    pub fn selected(&self) -> impl Iterator<Item = &Step> + Clone {
        self.steps.iter().filter(|step| step.selected && !step.is_bygone())
    }

    pub fn changes(&self) -> impl Iterator<Item = (&Step, &Change)> + Clone {
        self.selected().flat_map(|step| step.changes.iter().map(move |change| (step, change)))
    }

    /// Each problem once, however many workloads have it.
    pub fn problems(&self) -> Vec<&Error> {
        let mut seen = std::collections::HashSet::new();
        let problems = self.selected().filter_map(|step| step.problem.as_ref());
        problems.filter(|problem| seen.insert(&problem.message)).collect()
    }

    /// Whether a step will still change with no help from a person.
    pub fn is_underway(&self, step: &Step) -> bool {
        // Pins can make a cycle of dependencies, which nothing else would end.
        let chain = std::iter::successors(Some(step), |step| self.get(step.awaited()?))
            .take(self.steps.len());
        chain.take_while(|step| step.problem.is_none()).any(Step::moves_by_itself)
    }
}
