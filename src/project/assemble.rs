//! Joins what each file gave, and finds the faults that no single file shows.

use std::sync::Arc;

use super::dependencies::{self, Member};
use super::environment::Environment;
use crate::desired::Desired;
use crate::diagnostic::{self, Diagnostic};
use crate::render::{Item, Notes};

/// `items` are sorted by id. Each one's `depends_on` is brought up to date.
pub fn assemble(environment: &Environment, mut items: Vec<&mut Item>, notes: &[&Notes]) -> Desired {
    let mut diagnostics = environment.warnings.clone();
    diagnostics.extend(notes.iter().flat_map(|notes| &notes.diagnostics).cloned());
    diagnostics.extend(unused_sets(environment, notes));
    items.dedup_by(|a, b| a.is_generated() && b.is_generated() && a.id() == b.id());

    let graph = dependencies::resolve(&items.iter().map(|it| Member::of(it)).collect::<Vec<_>>());
    let mut is_valid = vec![true; items.len()];
    for (index, fault) in clashes(&items).into_iter().chain(graph.faults) {
        is_valid[index] = false;
        diagnostics.push(Diagnostic { workloads: vec![items[index].label()], ..fault });
    }

    let (mut workloads, mut invalid) = (Vec::with_capacity(items.len()), Vec::new());
    for (index, (edges, is_valid)) in graph.edges.iter().zip(is_valid).enumerate() {
        link(&mut items, index, edges);
        match items[index].workload().filter(|_| is_valid) {
            Some(workload) => workloads.push(workload.clone()),
            None => invalid.push(items[index].id().clone()),
        }
    }
    invalid.dedup();
    for found in &mut diagnostics {
        found.environments = vec![environment.name().into()];
    }
    diagnostic::consolidate(&mut diagnostics);
    let (target, overridden) = (environment.target.clone(), !environment.sets.is_empty());
    Desired { target, workloads, invalid, diagnostics, overridden }
}

/// Makes an item depend on those at `edges`. If it does already, it keeps its `Arc`.
fn link(items: &mut [&mut Item], index: usize, edges: &[usize]) {
    let ids = edges.iter().map(|other| items[*other].id());
    if items[index].workload().is_some_and(|it| it.lifecycle.depends_on.iter().ne(ids.clone())) {
        let ids = ids.cloned().collect();
        if let Some(workload) = items[index].workload_mut() {
            Arc::make_mut(workload).lifecycle.depends_on = ids;
        }
    }
}

/// Workloads that would be one object in the cluster. `items` are sorted by id.
fn clashes(items: &[&mut Item]) -> Vec<(usize, Diagnostic)> {
    let is_wrapped = |item: &Item| item.workload().is_some_and(|it| it.admission.wraps());
    let mut faults = Vec::new();
    let mut start = 0;
    for namesakes in
        items.chunk_by(|a, b| a.id().name == b.id().name && a.id().namespace == b.id().namespace)
    {
        for (later, item) in namesakes.iter().enumerate().skip(1) {
            let clashes = |other: &&mut Item| {
                other.id() == item.id() || (is_wrapped(other) && is_wrapped(item))
            };
            let Some(earlier) = namesakes[..later].iter().position(clashes) else { continue };
            let (first, id) = (&namesakes[earlier], item.id());
            let place = format!("{}:{}", first.file, first.line);
            let (message, hint) = match (first.id() == id, item.matrix()) {
                (true, Some(_)) if (&first.file, first.line) == (&item.file, item.line) => (
                    format!("two points of this matrix are both named `{}`", id.name),
                    "remove the repeated value, or use every axis in `name`",
                ),
                (true, _) => {
                    (format!("{id} is also defined at {place}"), "give one of them another `name`")
                }
                (false, _) => (
                    format!(
                        "this and the {} at {place} would both be the AppWrapper `{}`",
                        first.id().kind,
                        id.name
                    ),
                    "give one of them another `name`",
                ),
            };
            let fault =
                Diagnostic::error(message).hint(hint.to_owned()).in_file(&item.file, item.line);
            faults.extend([(start + earlier, fault.clone()), (start + later, fault)]);
        }
        start += namesakes.len();
    }
    faults
}

fn unused_sets(environment: &Environment, notes: &[&Notes]) -> Vec<Diagnostic> {
    let is_unused = |index: &usize| !notes.iter().any(|notes| notes.sets.contains(index));
    let unused = environment.set_layers.iter().map(|(index, _)| *index).filter(is_unused);
    let report = |index: usize| {
        let message = format!("--set {} applies to no workload", environment.sets[index].key);
        let hint =
            "it reaches each short definition of a kind with that key, and with that worker group";
        Diagnostic::error(message).hint(hint.to_owned())
    };
    unused.map(report).collect()
}
