//! What is said about one environment: in the log, in Events, and to the announcer.

use std::sync::Arc;
use std::time::Duration;

use super::announce::{Notice, Standing};
use super::events::{self, Event};
use super::link::Link;
use super::ownership::Role;
use super::{Shared, Status};
use crate::health::Phase;
use crate::plan::{Plan, Step};
use crate::reconcile::{Progress, Report};
use crate::source::Revision;

/// The most errors and holds to log at once. `rayform status` has them all.
const MAX_LINES: usize = 50;

pub struct Journal {
    shared: Arc<Shared>,
    environment: String,
    role: Role,
    told: Option<Notice>,
}

impl Journal {
    pub fn new(shared: Arc<Shared>, environment: &str) -> Self {
        Self { shared, environment: environment.into(), role: Role::Undecided, told: None }
    }

    pub fn role(&mut self, role: &Role) {
        let environment = &self.environment;
        match role {
            _ if *role == self.role => return,
            Role::Owner => tracing::info!(environment, "this replica is the owner"),
            Role::Standby(owner) => {
                self.told = None;
                tracing::info!(environment, owner, "standing by");
            }
            Role::Undecided | Role::Unreachable(_) => {}
        }
        self.role = role.clone();
    }

    pub fn progress(&self, progress: Progress<'_>) {
        let environment = &self.environment;
        match progress {
            Progress::Waiting(holder) => {
                tracing::info!(environment, holder, "waiting for another sync")
            }
            Progress::Remaining(_) => {}
            Progress::Done(done) => {
                self.shared.metrics.action(environment, done);
                tracing::info!(
                    environment,
                    reason = done.reason,
                    "{} {}",
                    done.action.past(),
                    done.id
                );
            }
        }
    }

    /// What a pass did, and what it saw end or fail. `status` is still that of the pass before.
    pub fn report(&self, report: &Report, status: &Status, took: Duration) {
        let (environment, commit) = (&self.environment, report.revision.commit.clone());
        if !report.done.is_empty() {
            let milliseconds = took.as_millis() as u64;
            tracing::info!(environment, commit, milliseconds, "{}", report.tally());
        }
        let mut failures = Vec::new();
        for ended in &report.ended {
            let line = format!("{} {}", ended.id, ended.outcome.phase);
            tracing::info!(environment, detail = ended.outcome.message, "{line}");
            if matches!(ended.outcome.phase, Phase::Failed | Phase::Unknown) {
                failures.push(format!("{line}: {}", ended.outcome.message));
            }
        }
        for step in report.plan.steps.iter().filter(|step| has_just_failed(step, status)) {
            let line = format!("{} failed: {}", step.id, step.health().message);
            tracing::warn!(environment, "{line}");
            failures.push(line);
        }
        if !failures.is_empty() {
            let (environment, standing) = (environment.clone(), Standing::WorkloadFailed);
            let notice = Notice { environment, commit, standing, details: failures };
            self.shared.announcer.announce(None, &notice);
        }
        if let Some(cluster) = &status.cluster {
            events::send(cluster, report.done.iter().map(|done| Event::of(done, report)));
        }
    }

    /// How things stand with `latest`, the repository's tip. Nothing is said twice in a row.
    pub fn standing(&mut self, status: &Status, latest: &Revision, link: Option<&Link>) {
        let held = status.report.as_ref().map(|report| holds(&report.plan)).unwrap_or_default();
        let (standing, details) = match status.errors.as_slice() {
            [] if held.is_empty() && is_half_done(status) => return,
            [] if held.is_empty() => (Standing::Synced, held),
            [] => (Standing::Held, held),
            errors => {
                let lines = errors.iter().map(|error| error.message.clone());
                (Standing::Failed, lines.chain(fallback(status, latest)).chain(held).collect())
            }
        };
        let commit = latest.commit.clone().filter(|_| !latest.dirty);
        let notice = Notice { environment: self.environment.clone(), commit, standing, details };
        if self.told.as_ref() == Some(&notice) {
            return;
        }
        log(&notice, status);
        self.shared.announcer.announce(self.told.as_ref(), &notice);
        if let Some(link) = link {
            let (namespace, state) = (&link.target.state_namespace, &link.state_name);
            events::send(&link.cluster, [Event::of_environment(&notice, namespace, state)]);
        }
        self.told = Some(notice);
    }
}

/// For clusters and services. The ledger knows when a job's run has just ended.
fn has_just_failed(step: &Step, before: &Status) -> bool {
    let earlier = || before.report.as_ref()?.plan.get(&step.id);
    step.phase() == Phase::Failed
        && !step.id.is_job()
        && earlier().is_some_and(|earlier| earlier.phase() != Phase::Failed)
}

fn is_half_done(status: &Status) -> bool {
    status
        .report
        .iter()
        .flat_map(|report| report.plan.steps.restless())
        .any(Step::is_being_replaced)
}

fn holds(plan: &Plan) -> Vec<String> {
    let held = plan.changes().filter(|(_, change)| change.gate.is_held());
    held.map(|(step, change)| format!("{} {}: {change}", change.action.as_str(), step.id)).collect()
}

/// Says what is in force, if that is not the tip.
fn fallback(status: &Status, latest: &Revision) -> Option<String> {
    let commit = status.request.as_ref()?.source.revision().ok()?.commit?;
    (Some(&commit) != latest.commit.as_ref())
        .then(|| format!("the last good revision, {commit:.8}, stays in force"))
}

fn log(notice: &Notice, status: &Status) {
    let Notice { environment, commit, standing, details } = notice;
    if *standing == Standing::Synced {
        tracing::info!(environment, commit, "in sync");
    }
    for (index, line) in details.iter().take(MAX_LINES).enumerate() {
        match status.errors.get(index) {
            Some(error) => tracing::error!(environment, commit, hint = error.hint, "{line}"),
            None => tracing::warn!(environment, commit, "{line}"),
        }
    }
}
