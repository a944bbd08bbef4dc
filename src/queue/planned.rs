//! Judges the work that a plan would start, or that a sync has.

use std::collections::{BTreeMap, BTreeSet};

use super::{GROUP, Verdict, read};
use crate::admission::Admission;
use crate::cluster::Cluster;
use crate::health::Phase;
use crate::id::Id;
use crate::plan::{Action, Gate, Plan};
use crate::reconcile::Report;

/// Each workload is judged after those before it, against the queues as the plan leaves them.
/// A plan that starts nothing reads nothing.
pub async fn judge_plan(cluster: &Cluster, plan: &Plan) -> BTreeMap<Id, Verdict> {
    let changed =
        plan.changes().filter_map(|(step, change)| Some((step.workload.as_ref()?, change)));
    let starting = changed.clone().filter(|(workload, change)| {
        change.starts_work()
            && workload.id.ray_kind().is_some()
            && workload.admission != Admission::Mcad
    });
    let namespaces: BTreeSet<_> =
        starting.clone().map(|(workload, _)| workload.id.namespace.as_str()).collect();
    if namespaces.is_empty() {
        return BTreeMap::new();
    }
    let mut queues = read(cluster, namespaces).await;
    for (workload, _) in changed.filter(|(workload, _)| workload.id.group == GROUP) {
        queues.expect(&workload.id.kind, workload.manifest.parse());
    }
    let judged = starting.filter_map(|(workload, change)| {
        let manifest = workload.manifest.parse();
        let holds_no_quota =
            matches!(change.action, Action::Create | Action::Replace | Action::Rerun);
        let verdict = match holds_no_quota && change.gate == Gate::Go {
            true => queues.enqueue(&manifest),
            // What is free now says nothing about a later start, or one that frees its own quota first.
            false => queues.judge(&manifest).filter(|verdict| verdict.fit.is_problem()),
        };
        Some((workload.id.clone(), verdict?))
    });
    judged.collect()
}

/// What a sync has put into a queue that will not let it through, by name, with those of one
/// verdict together. A sync that queued nothing reads nothing.
pub async fn judge_sync(cluster: &Cluster, report: &Report) -> Vec<(Vec<String>, Verdict)> {
    let touched: BTreeSet<_> = report.done.iter().map(|done| &done.id).collect();
    let steps = touched.into_iter().filter_map(|id| report.plan.get(id));
    let queued: Vec<_> = steps
        .filter(|step| step.phase() == Phase::Queued)
        .filter_map(|step| step.workload.as_ref().filter(|it| it.admission != Admission::Mcad))
        .collect();
    if queued.is_empty() {
        return Vec::new();
    }
    let namespaces: BTreeSet<_> = queued.iter().map(|it| it.id.namespace.as_str()).collect();
    let queues = read(cluster, namespaces).await;
    let mut stuck = BTreeMap::new();
    for workload in queued {
        if let Some(verdict) =
            queues.judge(&workload.manifest.parse()).filter(|it| it.fit.is_problem())
        {
            let (names, _) = stuck.entry(verdict.message.clone()).or_insert((Vec::new(), verdict));
            names.push(workload.id.name.clone());
        }
    }
    stuck.into_values().collect()
}
