//! What must come before what: dependencies, companions, `maxParallel` and pauses.

use std::collections::{HashMap, HashSet};

use super::{Change, Gate, Hold, Inputs, Operation, Step, Steps, Wait};
use crate::admission::{self, Admission};
use crate::health::Phase;
use crate::id::Id;
use crate::live::references;

pub(super) fn apply(inputs: Inputs, steps: &mut Steps) {
    if !inputs.intent.selection.is_everything() {
        select_files(steps);
    }
    steps.edit(Step::has_changes, |step| {
        leave_suspended(step);
        if inputs.ledger.head.is_paused(&step.id) {
            step.changes.iter_mut().for_each(|change| change.gate = Gate::Held(Hold::Paused));
        }
    });
    let missing = missing_companions(inputs, steps);
    for index in steps.positions(|step| starting(step).is_some()) {
        if let Some(wait) = obstacle(steps, &steps[index], &missing) {
            defer(&mut steps[index], wait);
        }
    }
    limit_parallel_runs(steps);
}

/// Queued work cannot be created inactive: it could be admitted before it is suspended.
fn leave_suspended(step: &mut Step) {
    if step
        .workload
        .as_ref()
        .is_some_and(|it| it.lifecycle.suspend && it.admission != Admission::None)
    {
        step.changes
            .retain(|change| !matches!(change.operation, Operation::Create | Operation::Supersede));
        if step.record.as_ref().is_some_and(|record| record.requested) {
            step.note = Some("what was asked for happens once it is no longer suspended".into());
        }
        if matches!(step.phase(), Phase::Absent | Phase::Stopped) {
            step.summary.health = Phase::Suspended.into();
        }
    }
}

fn starting(step: &Step) -> Option<&Change> {
    step.changes.iter().find(|change| change.starts_work() && change.gate == Gate::Go)
}

fn defer(step: &mut Step, wait: Wait) {
    for change in
        step.changes.iter_mut().filter(|change| change.starts_work() && change.gate == Gate::Go)
    {
        change.gate = Gate::Waiting(wait.clone());
    }
}

/// Naming a workload takes its files along.
fn select_files(steps: &mut Steps) {
    let selected =
        steps.iter().filter(|step| step.selected).filter_map(|step| step.workload.as_ref());
    let files: HashSet<Id> =
        selected.flat_map(|workload| &workload.lifecycle.files).cloned().collect();
    steps.edit(|step| files.contains(&step.id), |step| step.selected = true);
}

/// The companions that will not be as git says in this sync. The others go in an earlier round.
fn missing_companions(inputs: Inputs, steps: &Steps) -> Vec<Id> {
    let is_stuck = |step: &&Step| {
        let is_coming = step.object.is_some() || step.next().is_some();
        step.workload.is_some() && (step.problem.is_some() || !is_coming)
    };
    let stuck = steps.restless().filter(is_stuck).map(|step| &step.id);
    stuck.chain(&inputs.desired.invalid).filter(|id| id.ray_kind().is_none()).cloned().collect()
}

fn obstacle(steps: &Steps, step: &Step, missing: &[Id]) -> Option<Wait> {
    let workload = step.workload.as_ref()?;
    if !missing.is_empty() {
        let uses = references(&admission::unwrap(&workload.manifest.parse())["spec"]);
        let is_used = |id: &&Id| match id.is_core("Namespace") {
            true => id.name == step.id.namespace,
            false => {
                id.namespace == step.id.namespace
                    && uses.contains(&format!("{}/{}", id.kind, id.name))
            }
        };
        if let Some(id) = missing.iter().find(is_used) {
            return Some(Wait::Dependency(id.clone(), Phase::Absent));
        }
    }
    workload.lifecycle.depends_on.iter().find_map(|id| {
        let phase = steps.get(id).map_or(Some(Phase::Absent), unready)?;
        Some(Wait::Dependency(id.clone(), phase))
    })
}

/// Why others cannot build on a workload yet. What it did before a pending change does not count.
fn unready(step: &Step) -> Option<Phase> {
    let is_pending =
        |change: &Change| change.starts_work() && (step.id.is_job() || !change.gate.is_held());
    let is_ready = match step.phase() {
        Phase::Succeeded | Phase::Applied => true,
        Phase::Running => !step.id.is_job(),
        _ => false,
    };
    if is_ready {
        step.changes.iter().any(is_pending).then_some(Phase::Absent)
    } else {
        Some(step.phase())
    }
}

fn limit_parallel_runs(steps: &mut Steps) {
    let group = |step: &Step| Some((step.id.namespace.clone(), step.matrix()?.to_owned()));
    let is_open = |step: &Step| step.record.as_ref().is_some_and(|record| record.has_open_run());
    let limit = |step: &Step| step.workload.as_ref()?.lifecycle.max_parallel;
    let needs_slot = |step: &Step| {
        step.selected && !is_open(step) && starting(step).is_some() && limit(step).is_some()
    };
    if !steps.restless().any(needs_slot) {
        return;
    }
    let mut underway = HashMap::<_, usize>::new();
    for group in steps.iter().filter(|step| is_open(step)).filter_map(group) {
        *underway.entry(group).or_default() += 1;
    }
    steps.edit(needs_slot, |step| {
        let (Some(limit), Some(group)) = (limit(step), group(step)) else { return };
        let count = underway.entry(group).or_default();
        match *count < limit {
            true => *count += 1,
            false => defer(step, Wait::Slot(limit)),
        }
    });
}
