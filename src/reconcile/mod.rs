//! The one driver behind `diff`, `sync` and the daemon: look, plan, and act in rounds.

mod look;
mod moved;
mod report;
mod revision;
mod rounds;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

pub use report::{Done, Ended, Progress, Report};
pub use revision::render;
use revision::{Renders, Standing};

use crate::cluster::lease::Lease;
use crate::cluster::{Cluster, Executor, Observer, Outcome, Resource, Store};
use crate::desired::{Desired, Target};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::ledger::{Head, Ledger};
use crate::plan::{Intent, Plan, Planner, Step};
use crate::source::{Revision, Source};

/// How long to wait for another sync to end.
const PATIENCE: Duration = Duration::from_secs(120);

/// Reconciles one environment. Kept between passes, it reads only what has changed. If the
/// target's project, state namespace or cluster changes, make a new one.
pub struct Reconciler {
    session: Session,
    lease: Lease,
    /// Whether the next pass has been begun.
    has_looked_ahead: bool,
    /// The version at which the Lease was left, by a sync that knew the stored ledger. While the
    /// Lease is at that version, no other sync has written.
    left_lease_at: Option<String>,
}

/// All of a reconciler but its Lease, which is renewed alongside the work.
struct Session {
    cluster: Cluster,
    store: Store,
    observer: Observer,
    planner: Planner,
    renders: Renders,
    /// Replacements whose old object has been deleted, and whose new one is still to come.
    replacing: BTreeMap<Id, Done>,
    has_ruled_out_a_move: bool,
    stop: Stop,
}

/// Asks a sync to end once its batch is confirmed, which leaves no run in doubt.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What to reconcile.
#[derive(Clone)]
pub struct Request {
    pub source: Source,
    pub desired: Arc<Desired>,
    pub intent: Intent,
}

/// A request as judged against the ledger, and its plan.
struct Pass {
    revision: Revision,
    standing: Standing,
    intent: Intent,
    plan: Plan,
}

impl Reconciler {
    pub fn new(cluster: Cluster, target: &Target) -> Self {
        let store = Store::new(cluster.clone(), target);
        let lease = Lease::new(cluster.clone(), &target.state_namespace, store.name());
        let observer = Observer::new(cluster.clone());
        let (planner, renders, replacing, has_ruled_out_a_move, stop) = Default::default();
        let session = Session {
            cluster,
            store,
            observer,
            planner,
            renders,
            replacing,
            has_ruled_out_a_move,
            stop,
        };
        Self { session, lease, has_looked_ahead: false, left_lease_at: None }
    }

    pub fn stop_on(&mut self, stop: Stop) {
        self.session.stop = stop;
    }

    /// From now on, watches stand in for lists. The result is notified when a pass may find news.
    pub fn watch(&mut self) -> Arc<Notify> {
        // A watch starts with its list.
        self.has_looked_ahead = false;
        self.session.observer.watch()
    }

    pub fn cluster(&self) -> &Cluster {
        &self.session.cluster
    }

    /// The name of the sync Lease, and the stem of the state's ConfigMaps.
    pub fn state_name(&self) -> &str {
        self.session.store.name()
    }

    /// The ledger as of the last pass.
    pub fn ledger(&self) -> &Ledger {
        self.session.store.ledger()
    }

    pub async fn read_ledger(&mut self) -> Result<&Ledger> {
        self.refresh().await?;
        Ok(self.ledger())
    }

    /// What a sync would do. Writes nothing.
    pub async fn plan(&mut self, request: &Request) -> Result<Report> {
        let pass = self.look(request).await?;
        Ok(self.session.report(request, pass))
    }

    /// The plan, with whatever the server would refuse as problems. Writes nothing.
    pub async fn rehearse(&mut self, request: &Request) -> Result<Report> {
        let mut pass = self.look(request).await?;
        let steps: Vec<_> = pass.plan.steps.restless().collect();
        let outcomes = Executor::rehearse(&self.session.cluster, &steps).await.into_iter();
        let mut refused: BTreeMap<Id, Error> = outcomes
            .filter_map(|(step, outcome)| match outcome {
                Outcome::Failed(error) => Some((step.id.clone(), error)),
                Outcome::Done | Outcome::Conflict => None,
            })
            .collect();
        // A namespace that this sync would create is not there for a dry run.
        let is_coming = |id: &Id| {
            pass.plan.get(&namespace_id(&id.namespace)).is_some_and(|it| it.object.is_none())
        };
        refused.retain(|id, _| !is_coming(id));
        pass.plan.steps.edit(Step::has_changes, |step| {
            step.problem = refused.remove(&step.id).or(step.problem.take());
        });
        Ok(self.session.report(request, pass))
    }

    /// Frees what was read for a sync that gave this plan, and that no later one will ask for.
    pub fn tidy(&mut self, plan: &Plan) {
        let observed = self.session.observer.observed();
        for step in plan.steps.iter().filter(|step| step.has_spare_detail()) {
            observed.shed(&step.id.namespace, &step.id.name);
        }
    }

    /// Makes the cluster match. With nothing to do it writes nothing, not even the Lease.
    pub async fn sync(
        &mut self,
        request: &Request,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Report> {
        let mut pass = self.look_for_work(request).await?;
        if !self.session.has_work(&pass) {
            if pass.standing.overtaken_by.is_none() {
                self.session.take_records(&pass.plan);
            }
            return Ok(self.session.report(request, pass));
        }
        self.session.create_state_namespace(&pass).await?;
        let mut has_waited = false;
        let on_wait = |holder: &str| {
            has_waited = true;
            progress(Progress::Waiting(holder));
        };
        let found_at = self.lease.acquire(PATIENCE, on_wait).await?;
        let is_undisturbed = found_at.is_some() && found_at == self.left_lease_at.take();
        let outcome = async {
            // The plan was made without the Lease, so another sync may have come between.
            let is_known = is_undisturbed && !pass.plan.is_lost;
            if (!is_known && self.refresh().await?) || has_waited {
                pass = self.session.judge(request).await?;
            }
            self.sync_as_holder(request, pass, progress).await
        }
        .await;
        self.left_lease_at = self.release().await.filter(|_| outcome.is_ok());
        outcome
    }

    /// Changes the pauses or the pins.
    pub async fn amend(&mut self, change: impl FnOnce(&mut Head)) -> Result<()> {
        self.refresh().await?;
        self.lease.acquire(PATIENCE, |_| {}).await?;
        let outcome = async {
            self.refresh().await?;
            let store = &mut self.session.store;
            store.amend(change);
            if store.is_unsaved() {
                store.reserve(0);
            }
            store.save().await
        }
        .await;
        self.release().await;
        outcome
    }

    async fn sync_as_holder(
        &mut self,
        request: &Request,
        pass: Pass,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Report> {
        if pass.standing.overtaken_by.is_some() {
            return Ok(self.session.report(request, pass));
        }
        let lost = Stop::default();
        if !self.lease.confirm().await? {
            return Err(lease_lost());
        }
        let keep = async {
            self.lease.keep().await;
            lost.request();
            std::future::pending().await
        };
        let report = tokio::select! {
            biased;
            never = keep => never,
            report = self.session.run_rounds(request, pass, &lost, progress) => report?,
        };
        match lost.is_requested() {
            true => Err(lease_lost()),
            false => Ok(report),
        }
    }

    async fn release(&mut self) -> Option<String> {
        if !self.ledger().is_new {
            self.lease.note_state();
        }
        self.lease.release().await
    }
}

impl Session {
    fn has_work(&self, pass: &Pass) -> bool {
        let Pass { standing, plan, .. } = pass;
        if standing.overtaken_by.is_some() {
            return false;
        }
        let is_news = |step: &Step| self.store.is_news(&step.id, step.record.as_ref());
        // A first sync that can do nothing, for want of a CRD say, leaves nothing behind.
        let advances = standing.commit.is_some() && !self.store.ledger().is_new;
        advances
            || plan.is_lost != self.store.ledger().is_lost
            || self.store.needs_repair()
            || plan.steps.restless().any(|step| step.next().is_some())
            || plan.steps.restless().any(is_news)
    }

    /// The Lease and the ledger need their namespace before anything else can be done.
    async fn create_state_namespace(&mut self, pass: &Pass) -> Result<()> {
        let step = pass.plan.get(&namespace_id(&pass.standing.desired.target.state_namespace));
        let Some(workload) =
            step.filter(|step| step.object.is_none()).and_then(|step| step.workload.as_ref())
        else {
            return Ok(());
        };
        let namespaces = Resource { is_namespaced: false, ..Resource::regular("v1", "Namespace") };
        match self.cluster.create(&namespaces, &workload.manifest.parse(), false).await {
            Err(failure) if !failure.is_conflict() => Err(failure.into()),
            _ => Ok(()),
        }
    }

    fn report(&self, request: &Request, pass: Pass) -> Report {
        Report {
            environment: request.desired.target.environment.clone(),
            cluster: self.cluster.name().into(),
            revision: pass.revision,
            overtaken_by: pass.standing.overtaken_by,
            unread_history: pass.standing.unread_history,
            plan: Arc::new(pass.plan),
            ..Report::default()
        }
    }
}

/// The daemon runs each pass as a task.
const _: fn(&mut Reconciler, &Request) = |reconciler, request| {
    fn is_send(_: impl Send) {}
    is_send(reconciler.sync(request, &|_| {}));
};

fn lease_lost() -> Error {
    Error::new("the sync was cut short: its Lease could not be renewed").hint("sync again")
}

fn namespace_id(name: &str) -> Id {
    Id::new("", "Namespace", "", name)
}
