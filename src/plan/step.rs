//! The plan as a value, which `diff`, `sync`, the daemon and the web page all share.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Change, Gate, Steps, Wait};
use crate::admission::Admission;
use crate::compare::{self, Comparison};
use crate::desired::Workload;
use crate::error::Error;
use crate::health::{Health, Phase};
use crate::id::Id;
use crate::ledger::Record;
use crate::live::{Live, Scope, Summary};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// One for each workload that is in git or in the inventory, sorted by id.
    #[serde(rename = "workloads", serialize_with = "selected_steps")]
    pub steps: Steps,
    /// When a schedule or a window next makes a difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake_at: Option<Timestamp>,
    /// Whether the ledger is to be marked as having lost records.
    #[serde(skip)]
    pub is_lost: bool,
}

fn selected_steps<S: serde::Serializer>(steps: &Steps, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps.iter().filter(|step| step.is_shown()))
}

/// What is true of one workload, and what is to be done about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
    /// Whether it was decided from its own definition, record and objects alone, and changed none.
    #[serde(skip)]
    pub(super) is_lasting: bool,
    /// Whether it is lasting, and gives the rules that span workloads nothing to act on.
    #[serde(skip)]
    pub(super) is_at_rest: bool,
}

impl Step {
    /// Of a workload that is too broken to have been planned.
    pub fn unplanned(id: &Id) -> Self {
        Self {
            id: id.clone(),
            admission: Admission::None,
            summary: Summary::default(),
            outdated: false,
            changes: Vec::new(),
            note: None,
            problem: None,
            selected: true,
            workload: None,
            object: None,
            record: None,
            is_lasting: false,
            is_at_rest: false,
        }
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

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn is_held(&self) -> bool {
        self.changes.iter().any(|change| change.gate.is_held())
    }

    /// Whether its object was read in full, though the record now says all that a plan asks of it.
    pub fn has_spare_detail(&self) -> bool {
        let (Some((_, object)), Some(workload), Some(record)) =
            (&self.object, &self.workload, &self.record)
        else {
            return false;
        };
        object.detail.is_some()
            && !(self.has_changes() || workload.lifecycle.suspend || record.deactivated)
            && record.memo.as_ref().is_some_and(|memo| memo.matches == Some(workload.digest))
    }

    /// Whether its old object is on its way out, and its new one is still to come.
    pub fn is_being_replaced(&self) -> bool {
        self.changes.iter().any(|change| change.gate == Gate::Waiting(Wait::Deletion))
    }

    fn is_shown(&self) -> bool {
        self.selected && !self.is_bygone()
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
        self.steps.get(id)
    }

    /// The steps that the command asked about.
    pub fn selected(&self) -> impl Iterator<Item = &Step> + Clone {
        self.steps.iter().filter(|step| step.is_shown())
    }

    fn selected_restless(&self) -> impl Iterator<Item = &Step> + Clone {
        self.steps.restless().filter(|step| step.selected)
    }

    pub fn changes(&self) -> impl Iterator<Item = (&Step, &Change)> + Clone {
        self.selected_restless()
            .flat_map(|step| step.changes.iter().map(move |change| (step, change)))
    }

    /// Each problem once, however many workloads have it.
    pub fn problems(&self) -> Vec<&Error> {
        let mut seen = std::collections::HashSet::new();
        let problems = self.selected_restless().filter_map(|step| step.problem.as_ref());
        problems.filter(|problem| seen.insert(&problem.message)).collect()
    }

    /// Whether a step will still change with no help from a person.
    pub fn is_underway(&self, step: &Step) -> bool {
        // Pins can make a cycle of dependencies, which nothing else would end.
        let chain = std::iter::successors(Some(step), |step| self.get(step.awaited()?))
            .take(self.steps.iter().len());
        chain.take_while(|step| step.problem.is_none()).any(Step::moves_by_itself)
    }
}
