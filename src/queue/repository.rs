//! Judges workloads against the queues that their own repository defines.

use super::{COHORT, Fit, GROUP, LOCAL_QUEUE, Queues};
use crate::desired::Desired;
use crate::diagnostic::{Diagnostic, Severity};

/// Only what no object outside the repository could change is an error; the rest are warnings.
pub fn judge_repository(desired: &Desired) -> Vec<Diagnostic> {
    let mut queues = Queues::default();
    for kept in desired.workloads.iter().filter(|workload| workload.id.group == GROUP) {
        match kept.id.kind.as_str() {
            LOCAL_QUEUE => queues.add_all(LOCAL_QUEUE, &kept.id.namespace, [kept.manifest.parse()]),
            kind => queues.add(kind, kept.manifest.parse()),
        }
    }
    if queues.local_queues.is_empty() {
        return Vec::new();
    }
    let mut with_no_other_lenders = queues.clone();
    with_no_other_lenders.add_all(COHORT, "", []);
    let ray_workloads =
        desired.workloads.iter().filter(|workload| workload.id.ray_kind().is_some());
    let judged = ray_workloads.filter_map(|workload| {
        let manifest = workload.manifest.parse();
        let verdict =
            with_no_other_lenders.judge(&manifest).filter(|verdict| verdict.fit.is_problem())?;
        let is_certain = queues
            .judge(&manifest)
            .is_some_and(|verdict| verdict.fit == Fit::Never && verdict.uncovered.is_none());
        let found = Diagnostic::error(format!("{} {}", workload.id, verdict.message));
        let found = found.hint(verdict.hint).in_file(&workload.file, workload.line);
        Some(Diagnostic {
            severity: if is_certain { Severity::Error } else { Severity::Warning },
            ..found
        })
    });
    judged.collect()
}
