//! Consequences and gates, in words.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::{Action, Gate, Hold, Wait};
use crate::admission::{self, Admission};
use crate::compare::{self, ServiceEffect};
use crate::desired::Workload;
use crate::health::Phase;
use crate::quota;
use crate::ray::RayKind;

/// "1 pod", "5 pods".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "2 created, 1 deleted", with `phrase` putting each action and its count into words.
pub fn tally(
    actions: impl IntoIterator<Item = Action>,
    phrase: impl Fn(Action, usize) -> String,
) -> String {
    let mut counts = BTreeMap::<Action, usize>::new();
    actions.into_iter().for_each(|action| *counts.entry(action).or_default() += 1);
    counts.into_iter().map(|(action, count)| phrase(action, count)).collect::<Vec<_>>().join(", ")
}

/// "5 pods with 4 GPUs", of a manifest or a flattened object.
pub(super) fn size(manifest: &Value) -> String {
    let sets = quota::pod_sets(admission::unwrap(manifest), quota::Measure::Initial);
    let pods = count(quota::pod_count(&sets), "pod");
    match quota::total(&sets).gpus() {
        gpus if gpus.is_zero() => pods,
        gpus => format!("{pods} with {}", count(gpus.as_f64().ceil() as u64, "GPU")),
    }
}

/// What creating it sets off.
pub(super) fn start(workload: &Workload) -> String {
    if workload.id.ray_kind().is_none() {
        return String::new();
    }
    let manifest = workload.manifest.parse();
    match (crate::ray::selected_cluster(admission::unwrap(&manifest)), workload.admission) {
        (Some(cluster), _) => format!("runs on cluster {cluster}"),
        (None, Admission::None) => format!("starts {}", size(&manifest)),
        (None, _) => format!("queues for {}", size(&manifest)),
    }
}

pub(super) fn restart(live: &Value, workload: &Workload) -> String {
    let queues = if workload.admission == Admission::None { "" } else { ", queues again" };
    format!("restarts {}{queues}", size(live))
}

pub(super) fn resizing(before: &Value, after: &Value) -> String {
    match (size(before), size(after)) {
        (before, after) if before == after => "in place".into(),
        (before, after) => format!("in place, from {before} to {after}"),
    }
}

pub(super) fn service_update(before: &Value, after: &Value) -> String {
    let config = |service| RayKind::Service.cluster_spec(service);
    match compare::service_effect(before, after) {
        _ if config(before) == config(after) => "in place".into(),
        ServiceEffect::Nothing => {
            "the change to its cluster has no effect until that is next replaced".into()
        }
        ServiceEffect::NewGroups => "adds worker groups in place".into(),
        ServiceEffect::NewCluster => {
            let total = |service| quota::total(&quota::pod_sets(service, quota::Measure::Initial));
            let mut peak = total(before);
            peak.add(&total(after), 1);
            let peak = match peak.gpus() {
                gpus if gpus.is_zero() => format!("{} CPUs", peak.get("cpu").rounded()),
                gpus => format!("{} GPUs", gpus.rounded()),
            };
            format!(
                "starts a second cluster and then moves traffic, so it needs {peak} at the peak"
            )
        }
    }
}

/// "a, b, c and 4 more".
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Go => Ok(()),
            Self::Waiting(wait) => write!(f, "waits {wait}"),
            Self::Held(hold) => write!(f, "held: {hold}"),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run => write!(f, "for the current run"),
            Self::JobsOnIt(jobs) => {
                write!(f, "for {} on it: {}", count(jobs.len(), "job"), some_of(jobs))
            }
            Self::Window(Some(opens)) => write!(f, "for the window that opens at {opens}"),
            Self::Window(None) => write!(f, "for a window, though none will open"),
            Self::Dependency(id, Phase::Absent) => write!(f, "for {id}"),
            Self::Dependency(id, Phase::Failed) => write!(f, "for {id}, which failed"),
            Self::Dependency(id, phase) => write!(f, "for {id}, which is {phase}"),
            Self::Slot(limit) => write!(f, "for its turn: maxParallel is {limit}"),
            Self::Deletion => write!(f, "for the old object to go"),
            Self::KueueWorkload => write!(f, "for Kueue to make its Workload"),
            Self::CompleteRender => write!(f, "until the whole repository renders"),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inherited => {
                write!(f, "the change is inherited, not an edit to its own document")
            }
            Self::OnChange => write!(f, "onChange is hold"),
            Self::Drift => write!(f, "its definition has not changed"),
            Self::TooMany { count, limit } => {
                write!(
                    f,
                    "{count} deletions, restarts and reruns at once, and safety.maxDisruptions is {limit}"
                )
            }
            Self::StillTooMany => {
                write!(f, "it came with more disruptions than safety.maxDisruptions allows")
            }
            Self::RemovesAll => write!(f, "it would remove every workload"),
            Self::Unproved(why) => f.write_str(why),
            Self::InDoubt => write!(f, "it may have run already"),
            Self::UnknownOutcome => write!(f, "the outcome of its last run is unknown"),
            Self::SameJobId => write!(
                f,
                "its cluster knows this jobId, and would report the old run as the new one"
            ),
            Self::Stray => write!(f, "the record of it was lost"),
            Self::Unowned => write!(f, "`sync --adopt` takes it over"),
            Self::Paused => write!(f, "paused until `rayform resume`"),
        }
    }
}
