//! A workload whose namespace changed is a new one, and the old one has left git. Where its own
//! document is as it was, that is an inherited change, which must not delete or repeat its work.

use std::collections::HashMap;

use super::{Gate, Hold, Inputs, Step, Steps};

pub(super) fn hold(inputs: Inputs, steps: &mut Steps) {
    for (old, new) in moves(inputs, steps) {
        let has_run = steps[old].record.as_ref().is_some_and(|record| {
            record.runs.iter().any(|run| run.started.or(run.ended).is_some())
        });
        let is_first_run = has_run
            && steps[new]
                .record
                .as_ref()
                .is_none_or(|record| record.runs.is_empty() && !record.requested);
        let reason = format!("moved from namespace {}", steps[old].id.namespace);
        for change in steps[new].changes.iter_mut().filter(|_| is_first_run) {
            (change.gate, change.reason) = (Gate::Held(Hold::Inherited), reason.clone());
        }
        for change in steps[old].changes.iter_mut().filter(|change| change.disrupts) {
            change.gate = Gate::Held(Hold::Inherited);
        }
    }
}

/// The old and the new position of each workload that has moved unedited, and has a change at either.
fn moves(inputs: Inputs, steps: &Steps) -> Vec<(usize, usize)> {
    let has_left =
        |step: &Step| step.workload.is_none() && !inputs.desired.invalid.contains(&step.id);
    let mut left = HashMap::new();
    for index in steps.positions(has_left) {
        let step = &steps[index];
        if let Some(seen) = step.record.as_ref().and_then(|record| record.seen.as_ref()) {
            left.insert((&step.id.kind, &step.id.name), (index, seen));
        }
    }
    let candidates = match left.values().any(|(old, _)| steps[*old].has_changes()) {
        true => (0..steps.iter().len()).collect(),
        false => steps.positions(Step::has_changes),
    };
    let moved = |new: usize| {
        let Step { id, workload, .. } = &steps[new];
        let (old, seen) = left.get(&(&id.kind, &id.name))?;
        seen.has_moved_unedited_to(workload.as_ref()?).then_some((*old, new))
    };
    candidates.into_iter().filter_map(moved).collect()
}
