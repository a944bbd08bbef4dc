//! What a change between two revisions would do, with no cluster to ask.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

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
    let pretend = |workload: &Arc<Workload>| {
        let is_unchanged =
            after.get(&workload.id).is_some_and(|it| it.content() == workload.content());
        let mut live = live(workload);
        let record = record(workload, &live, is_unchanged);
        // As in a real cluster, only what has changed is read in full.
        live.detail.take_if(|_| is_unchanged);
        (Arc::new(live), Arc::new(record))
    };
    let synced: Vec<_> = before.workloads.par_iter().map(pretend).collect();
    for (workload, (live, record)) in before.workloads.iter().zip(synced) {
        observed.entry(&Scope::of(workload)).answer(&workload.id.name, Some(live));
        ledger.records.insert(workload.id.clone(), record);
    }
    // The cluster is taken to serve whatever is asked of it.
    for workload in after.workloads.iter().filter(|workload| workload.admission.wraps()) {
        observed.entry(&Scope::of(workload)).serve(Some(workload.api_version.clone()));
    }
    let mut after = after.clone();
    after.target.windows.clear();
    let by_place = LazyCell::new(|| {
        BTreeMap::from_iter(
            before.workloads.iter().map(|it| ((Scope::of(it), it.id.name.clone()), it)),
        )
    });
    let read =
        |scope: &Scope, name: &str| by_place.get(&(scope.clone(), name.into())).map(|it| live(it));
    let mut plan =
        plan_offline(&after, observed, read, &ledger, &Intent::default(), Timestamp::UNIX_EPOCH);
    plan.steps.edit(Step::has_changes, |step| {
        step.changes.retain(|change| change.action != Action::Release);
    });
    plan
}

/// The plan for a cluster that holds what is in `observed` and nothing else. `read` gives an
/// object in full.
pub(super) fn plan_offline(
    desired: &Desired,
    mut observed: Observed,
    read: impl Fn(&Scope, &str) -> Option<Live>,
    ledger: &Ledger,
    intent: &Intent,
    now: Timestamp,
) -> Plan {
    loop {
        match Planner::default().plan(desired, &mut observed, ledger, intent, now) {
            Ok(plan) => return plan,
            Err(wants) => wants.iter().for_each(|want| match want {
                Want::List(scope) => _ = observed.entry(scope),
                Want::Read(scope, name) => {
                    observed.entry(scope).answer(name, read(scope, name).map(Arc::new))
                }
            }),
        }
    }
}

fn live(workload: &Workload) -> Live {
    let Id { kind, namespace, name, .. } = &workload.id;
    let phase = match workload.id.ray_kind() {
        Some(_) if workload.id.is_job() => Phase::Succeeded,
        Some(_) => Phase::Running,
        None => Phase::Applied,
    };
    let mut manifest = workload.manifest.parse();
    manifest["metadata"]["uid"] = format!("{kind}/{namespace}/{name}").into();
    crate::stamp::definition(&mut manifest, &workload.id, workload.digest);
    let mut live = Live::read(manifest);
    live.detail.iter_mut().for_each(|detail| detail.summary.health = Health::from(phase));
    live
}

fn record(workload: &Workload, live: &Live, is_unchanged: bool) -> Record {
    let mut record = Record::new(workload);
    record.claim(workload, "", None, Timestamp::UNIX_EPOCH);
    if !is_unchanged {
        record.ownership = Ownership::of(&compare::flatten(workload.manifest.parse()));
    }
    record.confirm(live, is_unchanged.then_some(workload.digest));
    record
}
