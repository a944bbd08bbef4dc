//! The planner: what git asks for, what lives, the ledger and the time in; a [`Plan`] out. Pure.
//!
//! It decides each workload by itself, and then applies the rules that span them. Where it needs
//! to see more of the cluster it says what, and is called again.

mod forecast;
mod guard;
mod job;
mod order;
mod prune;
mod schedule;
mod standing;
mod step;
mod subject;
mod survey;
mod track;
mod update;
mod users;
pub mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

pub use forecast::forecast;
pub use guard::REMOVED;
pub use step::{Action, Change, Gate, Hold, Operation, Plan, Step, Wait};
use subject::Subject;

use crate::admission::Admission;
use crate::desired::{Desired, Workload};
use crate::error::Error;
use crate::health::Phase;
use crate::id::Id;
use crate::json::Digest;
use crate::ledger::{Ledger, REMOVED_JOBS_KEPT, Record};
use crate::live::{Gap, Observed, Want};
use crate::project::Selection;
use crate::ray::RayKind;

/// Lists wrappers of either generation: a cluster has only one, and the listing finds which.
const ANY_WRAPPER: &str = Admission::AppWrapper.wrapper_api_version().unwrap();

/// Fewer are decided sooner than another thread wakes.
const SUBJECTS_A_THREAD: usize = 256;

/// What was asked for, beyond what git says.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    /// Narrows what is acted on. All else is still judged and counted.
    pub selection: Selection,
    /// Releases these workloads' held and waiting actions.
    pub approve: Option<Selection>,
    /// The content that `Rayform-Approve` trailers approve, or [`REMOVED`].
    pub trailers: BTreeMap<Id, Digest>,
    pub adopt: bool,
    pub mark_done: bool,
    pub again: Option<Again>,
    /// Why the source may not be the latest word, which holds its disruptions.
    pub unproved: Option<String>,
    /// The files may be half written.
    pub hold_prunes: bool,
    pub run_schedules: bool,
    /// Workloads whose writes have failed in this sync, and are not to be tried again.
    pub failed: BTreeMap<Id, Error>,
}

/// Which of the selected workloads to run or start afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Again {
    Jobs,
    FailedJobs,
    Clusters,
}

impl Intent {
    /// Drops what the ledger now remembers, and must not be asked for twice.
    pub fn discharge(&mut self) {
        (self.approve, self.trailers, self.mark_done, self.again) = Default::default();
    }
}

impl Again {
    pub fn fits(self, id: &Id) -> bool {
        match self {
            Self::Jobs | Self::FailedJobs => id.is_job(),
            Self::Clusters => matches!(id.ray_kind(), Some(RayKind::Cluster | RayKind::Service)),
        }
    }

    pub fn applies(self, id: &Id, phase: Phase) -> bool {
        self.fits(id) && (self != Self::FailedJobs || phase == Phase::Failed)
    }
}

#[derive(Clone, Copy)]
struct Inputs<'a> {
    desired: &'a Desired,
    observed: &'a Observed,
    ledger: &'a Ledger,
    intent: &'a Intent,
    now: Timestamp,
    /// A job with no record may have run all the same.
    is_lost: bool,
}

/// The plan, or else what must be fetched into `observed` first.
pub fn plan(
    desired: &Desired,
    observed: &Observed,
    ledger: &Ledger,
    intent: &Intent,
    now: Timestamp,
) -> Result<Plan, Vec<Want>> {
    let mut inputs = Inputs { desired, observed, ledger, intent, now, is_lost: ledger.is_lost };
    let unrecorded = survey::unrecorded(inputs)?;
    inputs.is_lost |= unrecorded.iter().any(|(id, _)| !id.is_core("Namespace"));

    let records = ledger.records.iter().chain(unrecorded.iter().map(|(id, record)| (id, record)));
    let decide = |(id, workload, record): Known| {
        let mut subject = Subject::new(inputs, id, workload, record);
        match subject.decide() {
            Ok(()) => Ok(subject.into_step()),
            Err(Gap::Unfetched(wants)) => Err(wants),
            Err(Gap::Unreadable(error)) => {
                let mut untouched = Subject::new(inputs, id, workload, ledger.records.get(id));
                untouched.summary.health = Phase::Unknown.into();
                untouched.problem = Some(error);
                Ok(untouched.into_step())
            }
        }
    };
    let everything = pair(desired, records).into_par_iter().with_min_len(SUBJECTS_A_THREAD);
    let decided: Vec<_> = everything.map(decide).collect();
    let mut wants = BTreeSet::new();
    let mut steps: Vec<Step> = decided
        .into_iter()
        .filter_map(|step| step.map_err(|more| wants.extend(more)).ok())
        .collect();
    if !wants.is_empty() {
        return Err(wants.into_iter().collect());
    }
    if let Err(Gap::Unfetched(wants)) = users::protect(inputs, &mut steps) {
        return Err(wants);
    }
    let window = guard::apply(inputs, &mut steps);
    order::apply(inputs, &mut steps);
    forget_oldest_removed(&mut steps);
    for step in &mut steps {
        if step.changes.first().is_some_and(|first| first.gate == Gate::Go) {
            step.changes.truncate(1);
        }
    }

    let schedules =
        desired.workloads.iter().filter_map(|it| it.lifecycle.schedule.as_ref()?.after(now));
    let is_lost = inputs.is_lost && !is_recovered(inputs, &steps);
    Ok(Plan { steps, wake_at: schedules.chain(window).min(), is_lost })
}

type Known<'a> = (&'a Id, Option<&'a Arc<Workload>>, Option<&'a Arc<Record>>);

/// Each id in order, with its definition and its record.
fn pair<'a>(
    desired: &'a Desired,
    records: impl Iterator<Item = (&'a Id, &'a Arc<Record>)>,
) -> Vec<Known<'a>> {
    let defined = desired.workloads.iter().map(|workload| (&workload.id, Some(workload), None));
    let mut all: Vec<Known> =
        defined.chain(records.map(|(id, record)| (id, None, Some(record)))).collect();
    // A stable sort merges runs that are in order already, and leaves definitions first.
    all.sort_by_key(|(id, ..)| *id);
    all.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        kept.2 = if is_same { later.2 } else { kept.2 };
        is_same
    });
    all
}

impl Subject<'_> {
    fn decide(&mut self) -> Result<(), Gap> {
        self.locate()?;
        match self.object {
            Some(object) if self.owns(object.meta()) => self.track_present(object)?,
            _ => self.track_absent(),
        }
        if let Some(error) = self.inputs.intent.failed.get(self.id) {
            self.problem = Some(error.clone());
            return Ok(());
        }
        let pin = self.inputs.ledger.head.pin(self.id);
        match (self.workload, self.object) {
            _ if pin.is_some() && self.id.is_job() => {}
            (None, _) => self.plan_removal()?,
            (Some(workload), Some(object))
                if !self.owns(object.meta()) && !object.meta().is_terminating =>
            {
                self.plan_adoption(workload, object)?;
            }
            (Some(workload), _) => self.plan_wanted(workload)?,
        }
        if let Some(commit) = pin {
            self.note = Some(format!("pinned to {commit:.8}"));
        }
        self.plan_release();
        Ok(())
    }

    fn plan_wanted(&mut self, workload: &Workload) -> Result<(), Gap> {
        self.note_request();
        // What is on its way out is planned for as if gone, and then waited for.
        let going = self.object.take_if(|object| object.meta().is_terminating);
        let is_blocked =
            going.is_some() || (self.object.is_none() && self.is_name_in_use(workload)?);
        match self.id.ray_kind() {
            Some(RayKind::Job) => self.plan_job(workload)?,
            Some(RayKind::Cluster | RayKind::Service) => self.plan_standing(workload)?,
            Some(RayKind::CronJob) | None => self.plan_companion(workload)?,
        }
        self.track_definition(workload);
        self.object = self.object.or(going);
        for change in self.changes.iter_mut().filter(|change| is_blocked && !change.gate.is_held())
        {
            change.gate = Gate::Waiting(Wait::Deletion);
        }
        Ok(())
    }

    /// A deleted wrapper's child may linger, and a workload of another kind may have its wrapper's name.
    fn is_name_in_use(&self, workload: &Workload) -> Result<bool, Gap> {
        let wrappers = self.wrapper_listing()?.filter(|_| workload.admission.wraps());
        let wrapper = wrappers.map(|listing| listing.find(&self.id.name)).transpose()?.flatten();
        Ok(self.child.is_some() || wrapper.is_some())
    }

    fn note_request(&mut self) {
        if self.selected
            && self.inputs.intent.again.is_some_and(|it| it.applies(self.id, self.phase()))
        {
            self.edit().requested = true;
        }
    }
}

/// Whether the stored ledger now has a record of everything that it may have lost one of.
fn is_recovered(inputs: Inputs, steps: &[Step]) -> bool {
    let is_covered = |step: &Step| {
        let needs_record = step.object.is_some() && step.record.is_some() || step.id.is_job();
        let is_stored = inputs.ledger.records.contains_key(&step.id);
        is_stored
            || (!needs_record && step.problem.is_none())
            || step.changes.iter().any(|it| it.action == Action::Adopt)
    };
    inputs.ledger.is_lost
        && inputs.desired.is_complete()
        && !inputs.intent.hold_prunes
        && steps.iter().all(is_covered)
}

/// Keeps the ledger bounded. The jobs that left last always stay, so that one bad commit can be
/// reverted however many it removed.
fn forget_oldest_removed(steps: &mut [Step]) {
    let removed = |step: &Step| step.record.as_ref()?.removed;
    let mut times: Vec<Timestamp> = steps.iter().filter_map(removed).collect();
    if times.len() > REMOVED_JOBS_KEPT {
        times.sort_unstable();
        let oldest_kept = times[times.len() - REMOVED_JOBS_KEPT];
        for step in
            steps.iter_mut().filter(|step| removed(step).is_some_and(|time| time < oldest_kept))
        {
            step.record = None;
        }
    }
}
