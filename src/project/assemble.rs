//! Joins what each file gave, and finds the faults that no single file shows.

use std::sync::Arc;

use super::dependencies::{self, Member};
use super::environment::Environment;
use crate::desired::{Desired, Workload};
use crate::diagnostic::{self, Diagnostic};
use crate::render::{Item, Output};

pub fn assemble<'a>(
    environment: &Environment,
    outputs: impl Iterator<Item = &'a Output> + Clone,
) -> Desired {
    let mut diagnostics = environment.warnings.clone();
    diagnostics.extend(outputs.clone().flat_map(|output| &output.diagnostics).cloned());
    diagnostics.extend(unused_sets(environment, outputs.clone()));

    let mut items: Vec<&Item> = outputs.flat_map(|output| &output.items).collect();
    items.sort_by(|a, b| a.id().cmp(b.id()));
    let is_generated = |item: &Item| item.workload().is_some_and(|it| it.lifecycle.generated);
    items.dedup_by(|a, b| a.id() == b.id() && is_generated(a) && is_generated(b));

    let member = |item: &&'a Item| Member {
        id: item.id(),
        matrix: item.matrix(),
        needs: &item.needs,
        cluster: item.cluster.as_deref(),
    };
    let graph = dependencies::resolve(&items.iter().map(member).collect::<Vec<_>>());
    let mut is_valid = vec![true; items.len()];
    for (index, fault) in clashes(&items).into_iter().chain(graph.faults) {
        is_valid[index] = false;
        diagnostics.push(Diagnostic { workloads: vec![items[index].label()], ..fault });
    }

    let (mut workloads, mut invalid) = (Vec::with_capacity(items.len()), Vec::new());
    for ((item, edges), is_valid) in items.iter().zip(graph.edges).zip(is_valid) {
        match item.workload().filter(|_| is_valid) {
            Some(workload) if edges.is_empty() => workloads.push(workload.clone()),
            Some(workload) => {
                let mut workload = Workload::clone(workload);
                workload.lifecycle.depends_on =
                    edges.iter().map(|it| items[*it].id().clone()).collect();
                workloads.push(Arc::new(workload));
            }
            None => invalid.push(item.id().clone()),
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

/// Workloads that would be one object in the cluster. `items` are sorted by id.
fn clashes(items: &[&Item]) -> Vec<(usize, Diagnostic)> {
    let is_wrapped = |item: &Item| item.workload().is_some_and(|it| it.admission.wraps());
    let mut faults = Vec::new();
    let mut start = 0;
    for namesakes in
        items.chunk_by(|a, b| a.id().name == b.id().name && a.id().namespace == b.id().namespace)
    {
        for (later, item) in namesakes.iter().enumerate().skip(1) {
            let clashes =
                |other: &&Item| other.id() == item.id() || (is_wrapped(other) && is_wrapped(item));
            let Some(earlier) = namesakes[..later].iter().position(clashes) else { continue };
            let (first, id) = (namesakes[earlier], item.id());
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

fn unused_sets<'a>(
    environment: &Environment,
    outputs: impl Iterator<Item = &'a Output> + Clone,
) -> Vec<Diagnostic> {
    let is_unused = |index: &usize| !outputs.clone().any(|output| output.sets.contains(index));
    let unused = environment.set_layers.iter().map(|(index, _)| *index).filter(is_unused);
    let report = |index: usize| {
        let message = format!("--set {} applies to no workload", environment.sets[index].key);
        let hint =
            "it reaches each short definition of a kind with that key, and with that worker group";
        Diagnostic::error(message).hint(hint.to_owned())
    };
    unused.map(report).collect()
}
