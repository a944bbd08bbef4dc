//! Jobs: each definition runs once, and a run is never cut short unasked.

use super::subject::{Found, Subject};
use super::update::{own_gate, write};
use super::{Action, Change, Gate, Hold, Operation, Wait, words};
use crate::compare::{Comparison, Edit, Fingerprint};
use crate::desired::Workload;
use crate::health::{Health, Phase};
use crate::ledger::Run;
use crate::live::Gap;

impl<'a> Subject<'a> {
    pub fn plan_job(&mut self, workload: &Workload) -> Result<(), Gap> {
        let intent = self.inputs.intent;
        if intent.mark_done && self.selected && !self.record().has_open_run() {
            self.mark_done(workload);
        }
        if self.record().runs.is_empty() && workload.lifecycle.schedule.is_none() {
            self.plan_first_run(workload);
            if self.record().runs.is_empty() {
                return Ok(());
            }
        }
        let is_due = self.follow_schedule(workload);
        let Some(current) = self.fingerprint(workload) else { return Ok(()) };
        // A schedule alone says when its job runs.
        let edit = match workload.lifecycle.schedule {
            Some(_) => Edit::default(),
            None => self.own_edit(workload, &current),
        };
        match (self.record().has_open_run(), self.object) {
            (true, Some(object)) => self.plan_open_run(workload, object, &current, edit),
            // Someone is deleting it. It is judged when it has gone.
            (true, None) => Ok(()),
            _ => self.plan_next_run(workload, &current, edit, is_due),
        }
    }

    fn mark_done(&mut self, workload: &Workload) {
        let outcome = Health::new(Phase::Succeeded, "marked as done");
        let now = self.inputs.now;
        if self.phase() != Phase::Succeeded {
            self.edit().add_run(Run::noted(outcome.clone(), now));
            self.summary.health = outcome;
        }
        self.edit().accept(workload);
    }

    fn plan_first_run(&mut self, workload: &Workload) {
        if self.record().requested || !self.inputs.is_lost {
            return self.plan_creation(workload);
        }
        let outcome = Health::new(Phase::Unknown, "the record of its runs was lost");
        let run = Run { in_doubt: true, ..Run::noted(outcome.clone(), self.inputs.now) };
        self.edit().accept(workload);
        self.edit().add_run(run);
        self.summary.health = outcome;
    }

    fn has_new_token(&self, workload: &Workload) -> bool {
        workload.lifecycle.token().is_some_and(|token| Some(token) != self.record().token)
    }

    fn plan_open_run(
        &mut self,
        workload: &Workload,
        object: Found<'a>,
        current: &Fingerprint,
        edit: Edit,
    ) -> Result<(), Gap> {
        let comparison = self.compare(workload, object)?;
        let is_fresh = !self.has_started() && self.child.is_none();
        if is_fresh && matches!(self.phase(), Phase::Queued | Phase::Suspended) {
            match &comparison {
                Some(comparison) => self.redefine_idle(workload, object, comparison),
                None if self.has_new_token(workload) || self.record().requested => {
                    self.edit().accept(workload)
                }
                None => self.settle(current),
            }
            return self.plan_suspension(workload, object);
        }

        let is_certain = self.record().requested || self.has_new_token(workload) || edit.inputs;
        if is_certain || edit.fixed {
            self.plan_rerun_after_run(workload, edit, is_certain);
        } else if !edit.spec {
            self.see(current);
        }
        let is_redefined = self.is_redefined(current);
        match comparison {
            Some(comparison) => self.update_under_run(workload, object, comparison, current, edit),
            None if !is_redefined && !edit.fixed => self.settle(current),
            None => {}
        }
        self.outdated |= is_redefined && !is_certain && !edit.fixed;
        self.plan_suspension(workload, object)
    }

    fn plan_rerun_after_run(&mut self, workload: &Workload, edit: Edit, is_certain: bool) {
        let (reason, _) = self.trigger(workload, edit).unwrap_or(("changed in git", Gate::Go));
        // A suspended run would start over anyway, so there is nothing to wait for.
        let is_suspended = self.phase() == Phase::Suspended
            || (self.record().deactivated && self.phase() == Phase::Preempted);
        let turn = if is_suspended { Gate::Go } else { Gate::Waiting(Wait::Run) };
        let gate = if self.record().requested { turn } else { own_gate(workload, turn) };
        let waits = gate == Gate::Waiting(Wait::Run);
        let mut change = Change::new(Action::Rerun, Operation::Supersede, reason);
        match (waits, is_certain) {
            (true, true) => change.consequence = "runs again afterwards".into(),
            (true, false) => change.consequence = "runs again only if this run fails".into(),
            (false, _) => change.end_the_run(),
        }
        self.changes.push(Change { disrupts: is_certain || !waits, gate, ..change });
    }

    fn update_under_run(
        &mut self,
        workload: &Workload,
        object: Found,
        mut comparison: Comparison,
        current: &Fingerprint,
        edit: Edit,
    ) {
        let is_current = self.record().applied.as_ref() == Some(&current.rendered);
        if is_current && comparison.needs_new_pods() && Self::is_plain(object, &comparison) {
            let change =
                Change::new(Action::Update, write(&comparison.merged, false), "drifted from git");
            return self.changes.push(change.causing("in place; the run goes on"));
        }
        if !is_current && !edit.spec {
            comparison.spare_from_deadlines();
        }
        let is_whole =
            !comparison.needs_new_pods() && !self.is_redefined(current) && self.changes.is_empty();
        if is_current && comparison.needs_new_pods() {
            self.note = Some("edited in the cluster; putting that back would end the run".into());
        } else {
            self.outdated = comparison.needs_new_pods() && self.changes.is_empty();
        }
        self.update_in_place(workload, object, &comparison, is_whole);
    }

    /// Why a job that has run should run again, and whether a person must agree.
    fn trigger(&self, workload: &Workload, edit: Edit) -> Option<(&'static str, Gate)> {
        let last = self.record().last_run();
        let own = own_gate(workload, Gate::Go);
        Some(match last.and_then(Run::phase) {
            _ if self.record().requested => ("asked for", Gate::Go),
            _ if last.is_some() && self.has_new_token(workload) => ("`run` changed", own),
            _ if edit.inputs => ("its image, entrypoint, runtimeEnv, env or files changed", own),
            Some(Phase::Failed) if edit.spec => ("edited since it failed", own),
            _ if workload.lifecycle.schedule.is_some() => return None,
            _ if last.is_some_and(|run| run.in_doubt) => {
                ("no run of it is confirmed", Gate::Held(Hold::InDoubt))
            }
            Some(Phase::Unknown) if edit.spec => {
                ("changed in git", Gate::Held(Hold::UnknownOutcome))
            }
            _ => return None,
        })
    }

    fn plan_next_run(
        &mut self,
        workload: &Workload,
        current: &Fingerprint,
        edit: Edit,
        is_due: bool,
    ) -> Result<(), Gap> {
        let operation =
            if self.object.is_some() { Operation::Supersede } else { Operation::Create };
        let next = |action, reason| {
            Change::new(action, operation.clone(), reason).causing(words::start(workload))
        };
        let record = self.record();
        // rayform stopped it to start another, or for a removal or a suspension since undone.
        let is_stopped = record.last_run().and_then(Run::phase) == Some(Phase::Stopped);
        let is_unfinished =
            is_stopped && (record.deleting || workload.lifecycle.schedule.is_none());

        let mut change = match self.trigger(workload, edit) {
            _ if is_unfinished => next(Action::Create, "its last run was stopped"),
            // With the old object deleted for it, the rerun has passed its gates.
            Some((reason, _)) if record.deleting && record.removed.is_none() => {
                next(Action::Rerun, reason)
            }
            Some((reason, gate)) => next(Action::Rerun, reason).disruptive(gate),
            None if is_due => next(Action::Create, "its schedule is due"),
            None => return self.leave_finished(workload, current),
        };
        // Ray takes a known submission ID for the same run, and KubeRay then reports its result.
        let last_job_id = record.last_run().and_then(|run| run.job_id.as_ref());
        let repeats_id = last_job_id.is_some() && last_job_id == workload.shared_job_id().as_ref();
        if repeats_id && !is_unfinished && change.gate == Gate::Go {
            change.gate = Gate::Held(Hold::SameJobId);
        }
        // The diff shows the last run's definition against the next.
        self.object.map(Found::detail).transpose()?;
        self.changes.push(change);
        Ok(())
    }

    fn leave_finished(&mut self, workload: &Workload, current: &Fingerprint) -> Result<(), Gap> {
        if self.record().deleting && self.object.is_none() {
            self.edit().deleting = false;
        }
        if let Some(object) =
            self.object.filter(|it| !it.is_wrapper() && !self.is_known_to_match(workload))
        {
            match self.compare(workload, object)?.map(|it| (it.relabelled(), it.live)) {
                Some((relabelled, live)) if relabelled != live => {
                    let change = Change::new(
                        Action::Update,
                        write(&relabelled, false),
                        "its labels or annotations differ",
                    );
                    self.changes.push(change.causing("in place"));
                }
                Some(_) => self.note_match(workload),
                None if self.record().applied.is_none() => self.settle(current),
                None => {}
            }
        }
        self.see(current);
        let differs = self
            .record()
            .applied
            .as_ref()
            .map_or(self.object.is_some(), |it| *it != current.rendered);
        self.outdated = differs && workload.lifecycle.schedule.is_none();
        Ok(())
    }

    /// A wrapper never notices that its job has ended, and keeps the quota. By the time this is
    /// done, the outcome is in the ledger.
    pub fn plan_release(&mut self) {
        let is_spent = self
            .object
            .is_some_and(|it| it.is_wrapper() && !it.meta().is_terminating && self.owns(it.meta()));
        if self.id.is_job() && is_spent && self.phase().has_ended() {
            let reason = match self.phase() {
                Phase::Unknown => "its run has ended".into(),
                phase => format!("its run {phase}"),
            };
            let change = Change::new(Action::Release, Operation::Delete, reason);
            self.changes.push(change.causing("deletes the AppWrapper to free its quota"));
        }
    }
}
