//! What a change between two revisions would do, with no cluster to ask.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Action, Intent, Plan, Planner, Step};
use crate::compare::{self, Ownership};
use crate::desired::{Desired, Workload};
use crate::health::{Health, Phase};
use crate::id::Id;
use crate::ledger::{Ledger, Record};
use crate::live::{Live, Observed, Scope, Want};

/// The plan for `after`, in a cluster where `before` is fully synced: every cluster and service
/// runs, and every job has succeeded.
pub fn forecast(before: &Desired, after: &Desired) -> Plan {
    let (mut observed, mut ledger) = (Observed::default(), Ledger::default());
    for workload in &before.workloads {
        let (live, record) = synced(
            workload,
            after.get(&workload.id).is_some_and(|it| it.content() == workload.content()),
        );
        let kind = if workload.admission.wraps() {
            crate::admission::WRAPPER_KIND
        } else {
            &workload.id.kind
        };
        let scope = Scope::new(&workload.api_version, kind, &workload.id.namespace);
        observed.entry(&scope).answer(&workload.id.name, Some(Arc::new(live)));
        ledger.records.insert(workload.id.clone(), Arc::new(record));
    }
    // The cluster is taken to serve whatever is asked of it.
    for workload in after.workloads.iter().filter(|workload| workload.admission.wraps()) {
        let scope = Scope::new(
            &workload.api_version,
            crate::admission::WRAPPER_KIND,
            &workload.id.namespace,
        );
        observed.entry(&scope).serve(Some(workload.api_version.clone()));
    }
    let mut after = after.clone();
    after.target.windows.clear();
    let mut plan =
        plan_offline(&after, observed, &ledger, &Intent::default(), Timestamp::UNIX_EPOCH);
    plan.steps.edit(Step::has_changes, |step| {
        step.changes.retain(|change| change.action != Action::Release);
    });
    plan
}

/// The plan for a cluster that holds what is in `observed` and nothing else.
pub(super) fn plan_offline(
    desired: &Desired,
    mut observed: Observed,
    ledger: &Ledger,
    intent: &Intent,
    now: Timestamp,
) -> Plan {
    loop {
        match Planner::default().plan(desired, &mut observed, ledger, intent, now) {
            Ok(plan) => return plan,
            Err(wants) => wants.iter().for_each(|want| match want {
                Want::List(scope) => _ = observed.entry(scope),
                Want::Read(scope, name) => observed.entry(scope).answer(name, None),
            }),
        }
    }
}

fn synced(workload: &Workload, is_unchanged: bool) -> (Live, Record) {
    let Id { kind, namespace, name, .. } = &workload.id;
    let phase = match workload.id.ray_kind() {
        Some(_) if workload.id.is_job() => Phase::Succeeded,
        Some(_) => Phase::Running,
        None => Phase::Applied,
    };
    let mut manifest = workload.manifest.parse();
    let mut record = Record::new(workload);
    record.claim(workload, "", None, Timestamp::UNIX_EPOCH);
    record.ownership = Ownership::of(&compare::flatten(manifest.clone()));
    manifest["metadata"]["uid"] = format!("{kind}/{namespace}/{name}").into();
    crate::stamp::definition(&mut manifest, &workload.id, workload.digest);
    let mut live = Live::read(manifest);
    live.detail.iter_mut().for_each(|detail| detail.summary.health = Health::from(phase));
    record.confirm(&live, is_unchanged.then_some(workload.digest));
    (live, record)
}
