//! From a request to its plan: the ledger, git's history, and then the live objects.
//!
//! Objects are never older than the ledger that they are judged by, or a run that another sync
//! had just created would seem to have vanished.

use jiff::Timestamp;

use super::{Pass, Reconciler, Request, Session, moved, revision};
use crate::desired::{Desired, Target};
use crate::error::{Context, Result};
use crate::live::Want;
use crate::plan::{Gate, Hold, Intent, Plan, Step};

impl Reconciler {
    /// Begins the next pass before there is a request: reads the ledger, and lists what it names.
    pub async fn look_ahead(&mut self, target: Target) -> Result<()> {
        self.refresh().await?;
        self.session.observer.begin();
        let planned =
            self.session.try_plan(&Desired { target, ..Desired::default() }, &Intent::default());
        self.session.observer.fetch(planned.err().unwrap_or_default()).await;
        self.has_looked_ahead = true;
        Ok(())
    }

    pub(super) async fn look(&mut self, request: &Request) -> Result<Pass> {
        if std::mem::take(&mut self.has_looked_ahead) {
            return self.session.judge_observed(request).await;
        }
        self.refresh().await?;
        self.session.judge(request).await
    }

    /// Work is done under the Lease, where the ledger is checked in any case. So a plan that has
    /// work may go by the ledger in memory, and any other is checked here.
    pub(super) async fn look_for_work(&mut self, request: &Request) -> Result<Pass> {
        if self.has_looked_ahead || !self.session.store.is_as_stored() {
            return self.look(request).await;
        }
        let pass = self.session.judge(request).await;
        if pass.as_ref().is_ok_and(|pass| self.session.has_work(pass)) || !self.refresh().await? {
            return pass;
        }
        self.session.judge(request).await
    }

    /// True if the stored ledger was not the one in memory.
    pub(super) async fn refresh(&mut self) -> Result<bool> {
        self.has_looked_ahead = false;
        let has_changed = self.session.store.refresh().await?;
        // Someone who may only read can do without the Lease, and cannot act on the answer.
        if has_changed
            && self.ledger().is_new
            && self
                .lease
                .remembers_state()
                .await
                .or_else(|failure| if failure.is_forbidden() { Ok(false) } else { Err(failure) })?
        {
            self.session.store.presume_lost();
        }
        Ok(has_changed)
    }
}

impl Session {
    pub(super) async fn judge(&mut self, request: &Request) -> Result<Pass> {
        self.observer.begin();
        self.judge_observed(request).await
    }

    async fn judge_observed(&mut self, request: &Request) -> Result<Pass> {
        let Request { source, desired, intent } = request;
        let is_deliberate = intent.fresh || (intent.mark_done && intent.selection.is_everything());
        if self.store.ledger().is_new && !is_deliberate && !self.has_ruled_out_a_move {
            moved::refuse_if_moved(&self.cluster, source, desired).await?;
        }
        self.has_ruled_out_a_move = true;
        let (source, desired, head) =
            (request.source.clone(), request.desired.clone(), self.store.ledger().head.clone());
        let mut renders = std::mem::take(&mut self.renders);
        let judging = tokio::task::spawn_blocking(move || {
            let judged = source.revision().and_then(|revision| {
                Ok((revision::judge(&source, &revision, desired, &head, &mut renders)?, revision))
            });
            (judged, renders)
        });
        let judged;
        (judged, self.renders) = judging.await.context(|| "cannot read git")?;
        let (mut standing, revision) = judged?;

        let mut intent = request.intent.clone();
        intent.unproved = intent.unproved.or(standing.unproved.clone());
        intent.trailers.append(&mut standing.trailers);
        intent.failed.append(&mut standing.failed);
        let mut plan = self.plan(&standing.desired, &intent).await;
        if let Some(why) = standing.unproved.as_ref().filter(|_| standing.overtaken_by.is_some()) {
            let held = Gate::Held(Hold::Unproved(why.clone()));
            plan.steps.edit(Step::has_changes, |step| {
                step.changes.iter_mut().for_each(|change| change.gate = held.clone())
            });
        }
        let known = || {
            let planned = plan.steps.iter().map(|step| (&step.id, step.matrix()));
            planned.chain(standing.desired.invalid.iter().map(|id| (id, None)))
        };
        for names in intent.approve.iter().chain([&intent.selection]) {
            names.require_known(known())?;
        }
        Ok(Pass { revision, standing, intent, plan })
    }

    pub(super) async fn plan(&mut self, desired: &Desired, intent: &Intent) -> Plan {
        loop {
            match self.try_plan(desired, intent) {
                Ok(plan) => return plan,
                Err(wants) => self.observer.fetch(wants).await,
            }
        }
    }

    fn try_plan(&mut self, desired: &Desired, intent: &Intent) -> Result<Plan, Vec<Want>> {
        let (observed, ledger) = (self.observer.observed(), self.store.ledger());
        self.planner.plan(desired, observed, ledger, intent, Timestamp::now())
    }
}
