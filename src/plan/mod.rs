//! The planner: what git asks for, what lives, the ledger and the time in; a [`Plan`] out. Pure.
//!
//! It decides each workload by itself, and then applies the rules that span them. Where it needs
//! to see more of the cluster it says what, and is called again.

mod change;
mod decide;
mod forecast;
mod guard;
mod intent;
mod job;
mod memory;
mod moves;
mod order;
mod prune;
mod schedule;
mod served;
mod standing;
mod step;
mod steps;
mod subject;
mod survey;
mod track;
mod update;
mod users;
pub mod words;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

pub use change::{Action, Change, Gate, Hold, Operation, Wait};
pub use forecast::forecast;
pub use guard::REMOVED;
pub use intent::{Again, Intent};
use memory::{Entry, Memory};
pub use step::{Plan, Step};
pub use steps::Steps;
use subject::Subject;

use crate::admission::Admission;
use crate::desired::Desired;
use crate::health::Phase;
use crate::ledger::{Ledger, REMOVED_JOBS_KEPT};
use crate::live::{Gap, Observed, Want};

/// Lists wrappers of either generation: a cluster has only one, and the listing finds which.
const ANY_WRAPPER: &str = Admission::AppWrapper.wrapper_api_version().unwrap();

/// Fewer are decided sooner than another thread wakes.
const SUBJECTS_A_THREAD: usize = 256;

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

/// Kept between plans, it decides again only the workloads of which something has changed.
#[derive(Default)]
pub struct Planner {
    memory: Memory,
}

impl Planner {
    /// The plan, or else what must be fetched into `observed` first.
    pub fn plan(
        &mut self,
        desired: &Desired,
        observed: &mut Observed,
        ledger: &Ledger,
        intent: &Intent,
        now: Timestamp,
    ) -> Result<Plan, Vec<Want>> {
        let plan = self.replan(desired, observed, ledger, intent, now)?;
        debug_assert_eq!(
            Ok(&plan),
            Self::default().replan(desired, observed, ledger, intent, now).as_ref(),
            "what the planner remembers must make no difference"
        );
        Ok(plan)
    }

    fn replan(
        &mut self,
        desired: &Desired,
        observed: &mut Observed,
        ledger: &Ledger,
        intent: &Intent,
        now: Timestamp,
    ) -> Result<Plan, Vec<Want>> {
        self.memory.agree(desired, ledger, intent);
        let mut entries = self.memory.recall(desired, &ledger.records, intent, observed);
        let unrecorded = survey::unrecorded(&desired.target, observed, ledger, &entries)?;
        let is_lost = ledger.is_lost || unrecorded.keys().any(|id| !id.is_core("Namespace"));
        let (is_accounted_for, mut records) = (unrecorded.is_empty(), unrecorded);
        if !is_accounted_for {
            records.extend(ledger.records.clone());
            self.memory.keep(Vec::new());
            entries = self.memory.recall(desired, &records, intent, observed);
        }

        let inputs = Inputs { desired, observed, ledger, intent, now, is_lost };
        let decisions = decide_each(inputs, entries)?;
        let plan = span(inputs, Steps::new(decisions.clone()))?;
        if is_accounted_for {
            self.memory.keep(decisions);
            observed.clear_touched();
        }
        Ok(plan)
    }
}

fn decide_each(inputs: Inputs, mut entries: Vec<Entry>) -> Result<Vec<Arc<Step>>, Vec<Want>> {
    let decide = |entry: &mut Entry| {
        let Entry { id, workload, record, .. } = *entry;
        let mut subject = Subject::new(inputs, id, workload, record);
        match subject.decide() {
            Ok(()) => {}
            Err(Gap::Unfetched(wants)) => return wants,
            Err(Gap::Unreadable(error)) => {
                subject = Subject::new(inputs, id, workload, inputs.ledger.records.get(id));
                subject.summary.health = Phase::Unknown.into();
                subject.problem = Some(error);
            }
        }
        entry.decision = Some(Arc::new(subject.into_step()));
        Vec::new()
    };
    let undecided: Vec<_> = entries.iter_mut().filter(|it| it.decision.is_none()).collect();
    let undecided = undecided.into_par_iter().with_min_len(SUBJECTS_A_THREAD);
    let wants: BTreeSet<Want> = undecided.flat_map_iter(decide).collect();
    let decisions: Option<_> = entries.into_iter().map(|entry| entry.decision).collect();
    decisions.ok_or_else(|| wants.into_iter().collect())
}

/// Applies the rules that span workloads.
fn span(inputs: Inputs, mut steps: Steps) -> Result<Plan, Vec<Want>> {
    users::protect(inputs, &mut steps)?;
    moves::hold(inputs, &mut steps);
    let window = guard::apply(inputs, &mut steps);
    order::apply(inputs, &mut steps);
    users::confirm(inputs, &steps)?;
    forget_oldest_removed(&mut steps);
    let needs_no_fallback =
        |step: &Step| matches!(step.changes.as_slice(), [Change { gate: Gate::Go, .. }, _, ..]);
    steps.edit(needs_no_fallback, |step| step.changes.truncate(1));

    let schedules =
        steps.restless().filter_map(|it| it.workload.as_ref()?.lifecycle.schedule.as_ref());
    let wake_at = schedules.filter_map(|schedule| schedule.after(inputs.now)).chain(window).min();
    let is_lost = inputs.is_lost && !is_recovered(inputs, &steps);
    Ok(Plan { steps, wake_at, is_lost })
}

/// Whether the stored ledger now has a record of everything that it may have lost one of.
fn is_recovered(inputs: Inputs, steps: &Steps) -> bool {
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
fn forget_oldest_removed(steps: &mut Steps) {
    let removed = |step: &Step| step.record.as_ref()?.removed;
    let mut times: Vec<Timestamp> = steps.restless().filter_map(removed).collect();
    if times.len() > REMOVED_JOBS_KEPT {
        times.sort_unstable();
        let oldest_kept = times[times.len() - REMOVED_JOBS_KEPT];
        let is_too_old = |step: &Step| removed(step).is_some_and(|time| time < oldest_kept);
        steps.edit(is_too_old, |step| step.record = None);
    }
}
