//! The guards that every deletion, restart and rerun must pass, and the approvals that open them.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Action, Change, Gate, Hold, Inputs, Step, Steps, Wait, schedule};
use crate::id::Id;
use crate::json::Digest;
use crate::ledger::Record;

/// The content of a workload that has left git.
pub const REMOVED: Digest = Digest(0);

/// Returns when the next window opens, if something waits for it.
pub(super) fn apply(inputs: Inputs, steps: &mut Steps) -> Option<Timestamp> {
    for index in steps.positions(|step| !is_frozen(inputs, step)) {
        if let Some(terms) = approval(inputs, &steps[index]) {
            let record = edit(&mut steps[index]);
            (record.approved, record.held) = terms;
        }
    }
    limit(inputs, steps);

    let window = schedule::window(&inputs.desired.target.windows, inputs.now);
    let mut wake_at = None;
    steps.edit(Step::has_changes, |step| {
        let (is_approved, is_requested) =
            (is_approved(step), record(step).is_some_and(|it| it.requested));
        let is_running = record(step)
            .and_then(Record::last_run)
            .is_some_and(|run| run.started.is_some() && run.outcome.is_none());
        let unproved =
            inputs.intent.unproved.as_ref().filter(|_| inputs.ledger.head.pin(&step.id).is_none());
        for change in &mut step.changes {
            let is_unasked =
                !is_requested && (change.disrupts || matches!(change.action, Action::Upgrade));
            let stops_work =
                is_unasked || (change.action == Action::Suspend && change.gate == Gate::Go);
            if let Some(why) = unproved.filter(|_| stops_work && !change.gate.is_held()) {
                change.gate = Gate::Held(Hold::Unproved(why.clone()));
            }
            if let (Err(opens), Gate::Go, true) = (window, &change.gate, is_unasked) {
                change.gate = Gate::Waiting(Wait::Window(opens));
                wake_at = opens;
            }
            if is_approved && change.gate.yields_to_approval() {
                change.gate = Gate::Go;
                if is_running {
                    change.end_the_run();
                }
            }
        }
    });
    wake_at
}

fn record(step: &Step) -> Option<&Record> {
    step.record.as_deref()
}

fn edit(step: &mut Step) -> &mut Record {
    Record::edit(&mut step.record, step.workload.as_deref())
}

fn content(step: &Step) -> Digest {
    step.workload.as_ref().map_or(REMOVED, |workload| workload.content())
}

fn is_approved(step: &Step) -> bool {
    record(step)
        .and_then(|record| record.approved)
        .is_some_and(|approved| approved == content(step))
}

fn is_frozen(inputs: Inputs, step: &Step) -> bool {
    step.problem.is_some() || (step.workload.is_none() && !inputs.desired.is_complete())
}

/// The content that is now approved, and that is held, if either has changed. An approval is for
/// what is pending now, at this content. It is kept until that is done, so that neither a crash
/// nor a dependency uses it up.
fn approval(inputs: Inputs, step: &Step) -> Option<(Option<Digest>, Option<Digest>)> {
    let (approved, held) =
        record(step).map_or((None, None), |record| (record.approved, record.held));
    if step.changes.is_empty() && approved.is_none() && held.is_none() {
        return None;
    }
    let is_guarded = |change: &Change| {
        change.disrupts
            || change.gate.yields_to_approval()
            || matches!(change.action, Action::Upgrade | Action::Suspend)
    };
    let is_replacing = record(step).is_some_and(|record| record.deleting);
    let pending = (is_replacing || step.changes.iter().any(is_guarded)).then(|| content(step));
    let intent = inputs.intent;
    let is_named = intent
        .approve
        .as_ref()
        .is_some_and(|names| names.matches_parts(&step.id, step.matrix(), None));
    let is_granted =
        (is_named && step.selected) || intent.trailers.get(&step.id).copied() == pending;
    let now_approved = pending.filter(|_| is_granted || approved == pending);
    let now_held = held.filter(|_| held == pending);
    Some((now_approved, now_held)).filter(|now| *now != (approved, held))
}

/// Holds the disruptions if there are too many, or if they would leave nothing.
fn limit(inputs: Inputs, steps: &mut Steps) {
    let is_guarded = |step: &Step| {
        let is_asked = is_approved(step) || record(step).is_some_and(|record| record.requested);
        !is_asked && step.changes.iter().any(|change| change.disrupts && !change.gate.is_held())
    };
    let was_held = |step: &Step| record(step).is_some_and(|record| record.held.is_some());
    let count = |steps: &Steps, held: bool| {
        let counted = steps.restless().filter(|step| is_guarded(step) && was_held(step) == held);
        counted
            .map(|step| (&step.id.namespace, &step.id.kind, step.matrix().unwrap_or(&step.id.name)))
            .collect::<HashSet<_>>()
            .len()
    };
    let (fresh, earlier, limit) =
        (count(steps, false), count(steps, true), inputs.desired.target.max_disruptions);
    let is_ray = |id: &Id| id.ray_kind().is_some();
    let removes_all = inputs.desired.workloads.is_empty()
        || (!inputs.desired.workloads.iter().any(|it| is_ray(&it.id))
            && steps.restless().any(|it| is_ray(&it.id) && is_guarded(it)));

    steps.edit(is_guarded, |step| {
        let hold = match (was_held(step), if was_held(step) { earlier } else { fresh }) {
            _ if removes_all => Hold::RemovesAll,
            (_, count) if count > limit => Hold::TooMany { count, limit },
            (true, _) => Hold::StillTooMany,
            (false, _) => return,
        };
        if !was_held(step) {
            edit(step).held = Some(content(step));
        }
        for change in step.changes.iter_mut().filter(|change| change.disrupts) {
            change.gate = Gate::Held(hold.clone());
        }
    });
}
