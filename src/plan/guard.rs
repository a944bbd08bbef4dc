//! The guards that every deletion, restart and rerun must pass, and the approvals that open them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Action, Change, Gate, Hold, Inputs, Step, Wait, schedule};
use crate::id::Id;
use crate::json::Digest;
use crate::ledger::Record;

/// The content of a workload that has left git.
pub const REMOVED: Digest = Digest(0);

/// Returns when the next window opens, if something waits for it.
pub(super) fn apply(inputs: Inputs, steps: &mut [Step]) -> Option<Timestamp> {
    hold_moves(inputs, steps);
    steps.iter_mut().for_each(|step| note_approval(inputs, step));
    limit(inputs, steps);

    let window = schedule::window(&inputs.desired.target.windows, inputs.now);
    let mut wake_at = None;
    for step in steps.iter_mut().filter(|step| !step.changes.is_empty()) {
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
    }
    wake_at
}

fn record(step: &Step) -> Option<&Record> {
    step.record.as_deref()
}

fn edit(step: &mut Step) -> &mut Record {
    Arc::make_mut(step.record.get_or_insert_with(|| {
        let workload = step.workload.as_ref();
        Arc::new(workload.map(|workload| Record::new(workload)).unwrap_or_default())
    }))
}

fn content(step: &Step) -> Digest {
    step.workload.as_ref().map_or(REMOVED, |workload| workload.content())
}

fn is_approved(step: &Step) -> bool {
    record(step)
        .and_then(|record| record.approved)
        .is_some_and(|approved| approved == content(step))
}

/// An approval is for what is pending now, at this content. It is kept until that is done, so
/// that neither a crash nor a dependency uses it up.
fn note_approval(inputs: Inputs, step: &mut Step) {
    let is_frozen =
        step.problem.is_some() || (step.workload.is_none() && !inputs.desired.is_complete());
    let (approved, held) =
        record(step).map_or((None, None), |record| (record.approved, record.held));
    if is_frozen || (step.changes.is_empty() && approved.is_none() && held.is_none()) {
        return;
    }
    let is_guarded = |change: &Change| {
        change.disrupts
            || change.gate.yields_to_approval()
            || matches!(change.action, Action::Upgrade | Action::Suspend)
    };
    let is_replacing = record(step).is_some_and(|record| record.deleting);
    let pending =
        Some(content(step)).filter(|_| is_replacing || step.changes.iter().any(is_guarded));
    let intent = inputs.intent;
    let is_named = intent
        .approve
        .as_ref()
        .is_some_and(|names| names.matches_parts(&step.id, step.matrix(), None));
    let is_granted =
        (is_named && step.selected) || intent.trailers.get(&step.id).copied() == pending;
    let now_approved = pending.filter(|_| is_granted || approved == pending);
    let now_held = held.filter(|_| held == pending);
    if (now_approved, now_held) != (approved, held) {
        let record = edit(step);
        (record.approved, record.held) = (now_approved, now_held);
    }
}

/// Holds the disruptions if there are too many, or if they would leave nothing.
fn limit(inputs: Inputs, steps: &mut [Step]) {
    let is_guarded = |step: &Step| {
        let is_asked = is_approved(step) || record(step).is_some_and(|record| record.requested);
        !is_asked && step.changes.iter().any(|change| change.disrupts && !change.gate.is_held())
    };
    let was_held = |step: &Step| record(step).is_some_and(|record| record.held.is_some());
    let count = |steps: &[Step], held: bool| {
        let counted = steps.iter().filter(|step| is_guarded(step) && was_held(step) == held);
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
            && steps.iter().any(|it| is_ray(&it.id) && is_guarded(it)));

    for step in steps.iter_mut().filter(|step| is_guarded(step)) {
        let hold = match (was_held(step), if was_held(step) { earlier } else { fresh }) {
            _ if removes_all => Hold::RemovesAll,
            (_, count) if count > limit => Hold::TooMany { count, limit },
            (true, _) => Hold::StillTooMany,
            (false, _) => continue,
        };
        if !was_held(step) {
            edit(step).held = Some(content(step));
        }
        for change in step.changes.iter_mut().filter(|change| change.disrupts) {
            change.gate = Gate::Held(hold.clone());
        }
    }
}

/// A workload whose namespace changed is a new one, and the old one has left git. Where its own
/// document is as it was, that is an inherited change, which must not delete or repeat its work.
fn hold_moves(inputs: Inputs, steps: &mut [Step]) {
    let mut left = HashMap::new();
    for (index, step) in steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.workload.is_none() && !inputs.desired.invalid.contains(&step.id))
    {
        if let Some(seen) = record(step).and_then(|record| record.seen.clone()) {
            left.insert((step.id.kind.clone(), step.id.name.clone()), (index, seen));
        }
    }
    if left.is_empty() {
        return;
    }
    for index in 0..steps.len() {
        let step = &steps[index];
        let Some(workload) = step.workload.as_ref() else { continue };
        let Some((old, seen)) = left.get(&(step.id.kind.clone(), step.id.name.clone())) else {
            continue;
        };
        if !seen.has_moved_unedited_to(workload) {
            continue;
        }
        let has_run = record(&steps[*old]).is_some_and(|record| {
            record.runs.iter().any(|run| run.started.or(run.ended).is_some())
        });
        let is_first_run = has_run
            && record(step).is_none_or(|record| record.runs.is_empty() && !record.requested);
        let reason = format!("moved from namespace {}", steps[*old].id.namespace);
        for change in steps[index].changes.iter_mut().filter(|_| is_first_run) {
            (change.gate, change.reason) = (Gate::Held(Hold::Inherited), reason.clone());
        }
        for change in steps[*old].changes.iter_mut().filter(|change| change.disrupts) {
            change.gate = Gate::Held(Hold::Inherited);
        }
    }
}
