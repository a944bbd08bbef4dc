//! What depends on a cluster or a companion that is about to go.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Action, Change, Gate, Inputs, Step, Steps, Wait, words};
use crate::desired::OnChange;
use crate::health::Phase;
use crate::live::{Gap, Meta, Summary, Want};
use crate::ray::{self, RayKind};

/// Makes a cluster's restart or deletion wait for the jobs on it, and keeps a companion while
/// something mounts it. Other people's objects count as much as ours.
pub(super) fn protect(inputs: Inputs, steps: &mut Steps) -> Result<(), Vec<Want>> {
    let mut users = HashMap::new();
    let mut wants = Vec::new();
    for index in steps.positions(Step::has_changes) {
        let step = &steps[index];
        let Some(position) = step.changes.iter().position(ends_it) else { continue };
        let has_jobs = has_jobs(step);
        if !has_jobs
            && !["ConfigMap", "Secret", "ServiceAccount"].iter().any(|kind| step.id.is_core(kind))
        {
            continue;
        }
        let key = (step.id.namespace.clone(), has_jobs);
        let found = users
            .entry(key)
            .or_insert_with(|| Users::find(inputs, steps, &step.id.namespace, has_jobs));
        let step = &mut steps[index];
        match found {
            Ok(users) if has_jobs => users.defer(step, position),
            Ok(users) => users.keep(step),
            Err(Gap::Unfetched(more)) => wants.append(more),
            Err(Gap::Unreadable(error)) => {
                (step.changes, step.problem) = (Vec::new(), Some(error.clone()))
            }
        }
    }
    if wants.is_empty() { Ok(()) } else { Err(wants) }
}

/// A watch may not have told of a job yet, so only a list shows that a cluster is free to go.
pub(super) fn confirm(inputs: Inputs, steps: &Steps) -> Result<(), Vec<Want>> {
    let going = steps.restless().filter(|step| has_jobs(step) && step.next().is_some_and(ends_it));
    let jobs = |step: &Step| {
        inputs.observed.listing(ray::API_VERSION, RayKind::Job.as_str(), &step.id.namespace).ok()
    };
    let aged = going.filter_map(jobs).filter(|listing| !listing.is_fresh());
    let wants: BTreeSet<_> = aged.map(|listing| Want::List(listing.scope.clone())).collect();
    if wants.is_empty() { Ok(()) } else { Err(wants.into_iter().collect()) }
}

fn ends_it(change: &Change) -> bool {
    matches!(change.action, Action::Restart | Action::Delete | Action::Suspend)
}

fn has_jobs(step: &Step) -> bool {
    matches!(step.id.ray_kind(), Some(RayKind::Cluster | RayKind::CronJob))
}

/// The workloads of one namespace, by what they use.
#[derive(Default)]
struct Users {
    /// Unfinished jobs, by the name of their cluster or the UID of their RayCronJob.
    jobs_by_cluster: HashMap<String, Vec<String>>,
    /// The first user of each companion.
    by_companion: HashMap<String, String>,
    /// A service whose old cluster may still mount what the new one does not.
    upgrading: Option<String>,
}

impl Users {
    fn find(inputs: Inputs, steps: &Steps, namespace: &str, only_jobs: bool) -> Result<Self, Gap> {
        let mut users = Self::default();
        let mut known = HashSet::new();
        for step in steps.iter().filter(|step| step.id.namespace == namespace) {
            match (&step.object, &step.problem) {
                (_, Some(_)) if step.id.ray_kind().is_some() => {}
                (Some(_), _) => {
                    known.insert((step.id.kind.as_str(), step.id.name.as_str()));
                    users.add(&step.id.kind, &step.id.name, None, &step.summary);
                }
                (None, _) => {}
            }
        }
        let kinds = if only_jobs { &[RayKind::Job][..] } else { &RayKind::WITH_PODS };
        let mut wants = Vec::new();
        for kind in kinds.iter().map(|kind| kind.as_str()) {
            // This takes in a service's clusters: an old one may mount what the service no longer does.
            let is_news = |meta: &Meta| !known.contains(&(kind, meta.name.as_str()));
            match inputs
                .observed
                .listing(ray::API_VERSION, kind, namespace)
                .and_then(|it| it.details(is_news))
            {
                Ok(details) => details.iter().for_each(|(meta, it)| {
                    users.add(kind, &meta.name, meta.controller.as_ref(), &it.summary)
                }),
                Err(Gap::Unfetched(more)) => wants.extend(more),
                Err(unreadable)
                    if only_jobs
                        || steps
                            .iter()
                            .any(|it| it.id.kind == kind && it.id.namespace == namespace) =>
                {
                    return Err(unreadable);
                }
                // Rights may end at the kinds that this repository uses.
                Err(Gap::Unreadable(_)) => {}
            }
        }
        if wants.is_empty() { Ok(users) } else { Err(Gap::Unfetched(wants)) }
    }

    fn add(&mut self, kind: &str, name: &str, controller: Option<&String>, summary: &Summary) {
        for cluster in
            summary.cluster.iter().chain(controller).filter(|_| !summary.health.phase.has_ended())
        {
            self.jobs_by_cluster.entry(cluster.clone()).or_default().push(name.into());
        }
        for companion in &summary.uses {
            self.by_companion.entry(companion.clone()).or_insert_with(|| format!("{kind} {name}"));
        }
        if summary.health.phase == Phase::Upgrading {
            self.upgrading = Some(format!("{kind} {name}"));
        }
    }

    fn defer(&self, step: &mut Step, position: usize) {
        let key = match &step.object {
            Some((_, object)) if step.id.ray_kind() == Some(RayKind::CronJob) => &object.meta.uid,
            _ => &step.id.name,
        };
        let Some(jobs) = self.jobs_by_cluster.get(key) else { return };
        let at_once = step
            .workload
            .as_ref()
            .is_some_and(|it| it.lifecycle.on_change == Some(OnChange::Restart));
        let change = &mut step.changes[position];
        if change.gate == Gate::Go && !at_once {
            change.gate = Gate::Waiting(Wait::JobsOnIt(jobs.clone()));
        } else {
            change.consequence += &format!(
                ", ends {} on it ({})",
                words::count(jobs.len(), "job"),
                words::some_of(jobs)
            );
        }
    }

    fn keep(&self, step: &mut Step) {
        let can_be_mounted = step.id.is_core("ConfigMap") || step.id.is_core("Secret");
        let user = self.by_companion.get(&format!("{}/{}", step.id.kind, step.id.name));
        let why = match (user, &self.upgrading) {
            (Some(user), _) => format!("{user} uses it"),
            (None, Some(service)) if can_be_mounted => format!("{service} is upgrading"),
            (None, _) => return,
        };
        step.changes.clear();
        step.note = Some(format!("no longer in git, but kept while {why}"));
    }
}
