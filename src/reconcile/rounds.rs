//! Acting under the Lease: record what was seen, do what can be done, plan again.
//!
//! Every order between actions, and every retry, is the next round's plan.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Done, Ended, Pass, Progress, Report, Request, Session, Stop};
use crate::cluster::{Executor, Outcome};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::plan::{Action, Operation, Plan, Step};

/// How often one workload is written in a sync before it is given up.
const TRIES: usize = 8;

impl Session {
    pub(super) async fn run_rounds(
        &mut self,
        request: &Request,
        mut pass: Pass,
        lease_lost: &Stop,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Report> {
        let desired = pass.standing.desired.clone();
        let (mut done, mut ended, mut tries) =
            (Vec::new(), Vec::new(), BTreeMap::<Id, usize>::new());
        let stop = self.stop.clone();
        let should_stop = || stop.is_requested() || lease_lost.is_requested();
        self.store.reserve(desired.workloads.len());
        self.store.amend(|head| {
            head.commit = pass.standing.commit.take().or(head.commit.take());
            head.repository = pass.standing.repository.take().or(head.repository.take());
        });

        // Recovering lost state takes two rounds with no action, and no more are needed.
        let mut quiet_rounds = 0;
        while quiet_rounds < 3 && !should_stop() {
            ended.extend(self.take_records(&pass.plan));
            let is_recovering = self.store.ledger().is_lost && self.store.is_unsaved();
            self.store.save().await?;
            pass.intent.discharge();
            let failed = &mut pass.intent.failed;

            let steps = next_steps(&pass.plan);
            if steps.is_empty() && !is_recovering {
                break;
            }
            quiet_rounds += usize::from(steps.is_empty());
            progress(Progress::Remaining(
                pass.plan.steps.restless().filter_map(Step::next).count(),
            ));
            let Self { cluster, store, observer, replacing, .. } = self;
            let mut executor =
                Executor { cluster, store, observer, commit: pass.revision.commit.as_deref() };
            let report = |step: &Step, outcome| {
                let tried = tries.entry(step.id.clone()).or_default();
                *tried += 1;
                match outcome {
                    Outcome::Failed(error) => drop(failed.insert(step.id.clone(), error)),
                    _ if *tried > TRIES => {
                        drop(failed.insert(step.id.clone(), contested(&step.id)))
                    }
                    Outcome::Conflict => {}
                    Outcome::Done => done.extend(
                        completed(replacing, step).inspect(|it| progress(Progress::Done(it))),
                    ),
                }
            };
            executor.run(&steps, should_stop, report).await?;
            pass.plan = self.plan(&desired, &pass.intent).await;
        }

        self.replacing
            .retain(|id, _| pass.plan.get(id).is_some_and(|step| !step.changes.is_empty()));
        let report = Report { done, ended, ..self.report(request, pass) };
        if !report.done.is_empty() {
            self.store.amend(|head| head.remember(report.for_history(Timestamp::now())));
        }
        self.store.save().await?;
        Ok(report)
    }

    /// Puts the plan's records in the ledger, and returns the outcomes that are new to it.
    pub(super) fn take_records(&mut self, plan: &Plan) -> Vec<Ended> {
        let mut ended = Vec::new();
        for step in plan.steps.restless() {
            let was_open = step.id.is_job()
                && self.store.ledger().records.get(&step.id).is_some_and(|it| it.has_open_run());
            let outcome =
                step.record.as_ref().and_then(|record| record.last_run()?.outcome.as_ref());
            ended.extend(
                outcome
                    .filter(|_| was_open)
                    .map(|it| Ended { id: step.id.clone(), outcome: it.clone() }),
            );
            self.store.put(&step.id, step.record.clone());
        }
        self.store.set_lost(plan.is_lost);
        ended
    }
}

/// The steps of the earliest stage that has any: what is used comes before, and goes after, its users.
fn next_steps(plan: &Plan) -> Vec<&Step> {
    let stage = |step: &Step| {
        Some(match step.next()?.action {
            _ if step.id.ray_kind().is_some() => 2,
            Action::Delete => 3,
            _ if step.id.is_core("Namespace") => 0,
            _ => 1,
        })
    };
    let first = plan.steps.restless().filter_map(stage).min();
    plan.steps.restless().filter(|step| first.is_some() && stage(step) == first).collect()
}

/// A replacement is told once, when its second half is done, in the words of its first.
fn completed(replacing: &mut BTreeMap<Id, Done>, step: &Step) -> Option<Done> {
    let change = step.next()?;
    let done = Done::new(&step.id, change);
    match change.operation {
        Operation::Supersede => {
            replacing.insert(step.id.clone(), done);
            None
        }
        Operation::Create => replacing.remove(&step.id).or(Some(done)),
        _ => Some(done),
    }
}

fn contested(id: &Id) -> Error {
    Error::new(format!("{id} keeps changing while rayform writes it"))
        .hint("something else is setting the same fields; its managedFields show what")
}
