//! The task that keeps one environment in step. It drives the same reconciler as `sync`.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep_until};

use super::feed::Delivery;
use super::intake::Intake;
use super::journal::Journal;
use super::link::Link;
use super::ownership::Role;
use super::{Shared, Status, backoff};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::plan::Step;
use crate::reconcile::{Reconciler, Report};

pub struct Environment {
    shared: Arc<Shared>,
    name: String,
    /// The task ends when this channel's sender is dropped.
    running: watch::Receiver<()>,
    deliveries: watch::Receiver<Option<Delivery>>,
    intake: Intake,
    link: Option<Link>,
    journal: Journal,
    status: Status,
    trouble: Trouble,
    /// The next tick of a schedule, or opening of a window, as the latest pass saw it.
    wake_at: Option<Timestamp>,
}

/// What failed, and when to try it again.
#[derive(Default)]
struct Trouble {
    attempts: u32,
    retry_at: Option<Instant>,
    /// These wait for the retry, so a busy cluster does not repeat a refused write at each event.
    workloads: BTreeMap<Id, Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wake {
    Delivery,
    Timer,
    Cluster,
}

impl Environment {
    pub fn new(shared: Arc<Shared>, name: &str, running: watch::Receiver<()>) -> Self {
        let (deliveries, journal) =
            (shared.deliveries.subscribe(), Journal::new(shared.clone(), name));
        let (intake, link, status, trouble, wake_at) = Default::default();
        Self {
            shared,
            name: name.into(),
            running,
            deliveries,
            intake,
            link,
            journal,
            status,
            trouble,
            wake_at,
        }
    }

    pub async fn run(mut self) {
        let (mut wake, mut revision) = (Some(Wake::Delivery), None);
        let mut resync_at = Instant::now();
        while let Some(cause) = wake {
            let started = Instant::now();
            if cause != Wake::Cluster {
                resync_at = started + self.shared.interval;
                let delivery = self.deliveries.borrow_and_update().clone();
                if let Some(delivery) = delivery {
                    self.take_in(&delivery).await;
                    revision = Some(delivery.revision);
                }
                (self.trouble.workloads, self.trouble.retry_at) = Default::default();
            }
            if cause == Wake::Delivery {
                self.trouble.attempts = 0;
            }
            let outcome = self.pass().await;
            let was_idle = matches!(&outcome, Ok(Some(report)) if report.done.is_empty());
            let is_news = self.conclude(outcome, started.elapsed());
            if let Some(revision) = revision.as_ref().filter(|_| is_news) {
                self.journal.standing(&self.status, revision, self.link.as_ref());
            }
            if cause != Wake::Cluster {
                // The allocator gives memory back only as it is used, and a daemon is mostly idle.
                mimalloc::collect(true);
            }
            // Controllers report without end, and looking at each report must not take a whole core.
            let rest = if was_idle {
                started.elapsed().min(Duration::from_secs(1))
            } else {
                Duration::ZERO
            };
            wake = self.wait(resync_at, Instant::now() + rest).await;
        }
        if let Some(link) = self.link {
            link.ownership.resign().await;
        }
    }

    async fn take_in(&mut self, delivery: &Delivery) {
        block_in_place(|| self.intake.take(delivery, &self.name));
        if self.intake.in_force.is_none()
            && let Err(error) = self.recover(delivery).await
        {
            tracing::debug!(environment = self.name, "cannot find the last good revision: {error}");
        }
    }

    /// After a start on a bad commit, the last good one is the one that the cluster has recorded.
    async fn recover(&mut self, delivery: &Delivery) -> Result<()> {
        let target = block_in_place(|| delivery.consult(|project| project.target(&self.name).ok()));
        let Some(target) = target else { return Ok(()) };
        let mut reconciler = Reconciler::new(self.shared.connect(&target).await?, &target);
        let Some(commit) = &reconciler.read_ledger().await?.head.commit else { return Ok(()) };
        block_in_place(|| Ok(self.intake.enforce(delivery.earlier(commit)?, &self.name)?))
    }

    /// `None` if there is nothing to deploy, or it is not this replica's to do.
    async fn pass(&mut self) -> Result<Option<Report>> {
        let Some(mut request) = self.intake.in_force.clone() else { return Ok(None) };
        self.status.request = Some(request.clone());
        let target = &request.desired.target;
        if let Some(old) = self.link.take_if(|link| !link.serves(target)) {
            old.ownership.resign().await;
        }
        let link = match &mut self.link {
            Some(link) => link,
            absent => absent.insert(Link::open(&self.shared, target).await?),
        };
        self.status.cluster = Some(link.cluster.clone());

        let role = link.ownership.role.borrow_and_update().clone();
        self.journal.role(&role);
        self.status.elsewhere = None;
        match role {
            Role::Owner => {}
            Role::Undecided => return Ok(None),
            Role::Standby(owner) => {
                (link.reconciler, self.status.report) = (None, None);
                self.status.elsewhere = Some(owner);
                return Ok(None);
            }
            Role::Unreachable(error) => {
                // The kubeconfig may have been given new credentials since.
                if self.trouble.attempts % 5 == 4 {
                    self.link = None;
                }
                return Err(error);
            }
        }
        request.intent.failed = self.trouble.workloads.clone();
        let report = link.sync(&request, &self.journal, self.running.clone()).await?;
        if let Some((reconciler, _)) = &mut link.reconciler {
            report.iter().for_each(|report| reconciler.tidy(&report.plan));
            self.status.head = Arc::new(reconciler.ledger().head.clone());
        }
        Ok(report)
    }

    /// Publishes a pass, and tells whether it says anything about the environment's standing.
    fn conclude(&mut self, outcome: Result<Option<Report>>, took: Duration) -> bool {
        self.status.errors = self.intake.errors();
        let has_nothing = self.intake.in_force.is_none();
        let (is_news, needs_retry) = match outcome {
            Ok(None) => (has_nothing, has_nothing),
            Ok(Some(report)) => {
                let is_skipped = report.overtaken_by.is_some();
                self.take_report(report, took);
                (!is_skipped || !self.status.errors.is_empty(), !self.trouble.workloads.is_empty())
            }
            Err(error) => {
                tracing::debug!(environment = self.name, "the pass failed: {error}");
                self.shared.metrics.sync(&self.name, took, false);
                self.status.errors.push(error);
                // One lost request is no news to anyone.
                (self.trouble.attempts > 0, true)
            }
        };
        if !needs_retry {
            self.trouble = Trouble::default();
        } else if self.trouble.retry_at.is_none() {
            self.trouble.retry_at = Some(Instant::now() + backoff(self.trouble.attempts));
            self.trouble.attempts += 1;
        }
        let (name, status) = (self.name.clone(), Arc::new(self.status.clone()));
        self.shared
            .overview
            .send_modify(|overview| drop(overview.environments.insert(name, status)));
        is_news
    }

    fn take_report(&mut self, report: Report, took: Duration) {
        let Self { status, name, .. } = self;
        let problem = |step: &Step| Some((step.id.clone(), step.problem.clone()?));
        self.trouble.workloads = report.plan.steps.restless().filter_map(problem).collect();
        status.errors.extend(report.plan.problems().into_iter().cloned());
        if status.errors.is_empty() {
            status.synced = Some(Timestamp::now());
        }
        let known = status.report.as_ref().and_then(|earlier| earlier.overtaken_by.as_ref());
        if let Some(newer) = report.overtaken_by.as_ref().filter(|newer| Some(*newer) != known) {
            tracing::info!(
                environment = name,
                "skipped: the newer commit {newer:.8} has been synced"
            );
            self.shared.cue.notify_one();
        }
        self.wake_at = report.plan.wake_at;
        self.shared.metrics.sync(name, took, status.errors.is_empty());
        self.journal.report(&report, status, took);
        status.report = Some(Arc::new(report));
    }

    /// `None` when it is time to stop.
    async fn wait(&mut self, resync_at: Instant, rested_at: Instant) -> Option<Wake> {
        let planned = self.wake_at.take().map(|time| {
            let left = time.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
            Instant::now() + self.shared.interval.min(left)
        });
        let timers = [planned, self.trouble.retry_at, self.intake.settles_at];
        let cluster = async {
            let Some(link) = &mut self.link else { return pending().await };
            link.changed().await;
            sleep_until(rested_at).await;
        };
        tokio::select! {
            biased;
            _ = self.running.changed() => None,
            _ = self.deliveries.changed() => Some(Wake::Delivery),
            () = sleep_until(timers.into_iter().flatten().fold(resync_at, Instant::min)) => Some(Wake::Timer),
            () = cluster => Some(Wake::Cluster),
        }
    }
}
