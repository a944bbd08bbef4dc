//! Carries out a plan's next operations, a batch at a time: note the intent, act, note the answer.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::observe::CONCURRENCY;
use super::{Cluster, Failure, Observer, Resource, Store};
use crate::admission::Admission;
use crate::compare::{self, Ownership};
use crate::desired::Workload;
use crate::error::{Error, Result};
use crate::id::Id;
use crate::json::text;
use crate::ledger::Record;
use crate::live::{Live, Scope};
use crate::plan::{Action, Change, Operation, Step};
use crate::stamp;

/// A crash leaves at most this many runs in doubt.
const JOBS_A_BATCH: usize = 32;
const STEPS_A_BATCH: usize = 256;

pub enum Outcome {
    Done,
    /// The cluster has moved on, so the step is planned again.
    Conflict,
    Failed(Error),
}

pub struct Executor<'a> {
    pub cluster: &'a Cluster,
    pub store: &'a mut Store,
    pub observer: &'a mut Observer,
    pub commit: Option<&'a str>,
}

/// One step on its way through a batch.
struct Task<'a> {
    step: &'a Step,
    change: &'a Change,
    nonce: String,
}

/// What was sent, and what the server made of it.
struct Written {
    sent: Value,
    answer: Value,
}

impl<'a> Task<'a> {
    fn new(step: &'a Step) -> Option<Self> {
        Some(Self { step, change: step.next()?, nonce: stamp::new_nonce(&step.id) })
    }

    fn workload(&self) -> &'a Workload {
        self.step.workload.as_ref().expect("only what is in git is created or updated")
    }

    fn object(&self) -> &'a (Scope, Arc<Live>) {
        self.step.object.as_ref().expect("only what lives is updated or deleted")
    }

    /// The record that must be stored before the request is sent, if any.
    fn intent(&self, commit: Option<&str>) -> Option<Record> {
        let record =
            || self.step.record.as_deref().cloned().unwrap_or_else(|| Record::new(self.workload()));
        let is_job = self.step.id.is_job();
        match &self.change.operation {
            Operation::Create => {
                let mut record = record();
                record.claim(self.workload(), &self.nonce, commit, Timestamp::now());
                Some(record)
            }
            Operation::Supersede if is_job => Some(Record { deleting: true, ..record() }),
            Operation::Delete if is_job && record().has_open_run() => {
                Some(Record { deleting: true, ..record() })
            }
            Operation::Activate { active: false, .. } => {
                Some(Record { deactivated: true, ..record() })
            }
            // Our labels on an object with no record would look like lost state.
            Operation::Write { .. } if self.change.action == Action::Adopt => {
                let live = self.object().1.parse().unwrap_or_default();
                Some(Record {
                    api_version: text(&live["apiVersion"]).into(),
                    admission: Admission::of(&live),
                    ..record()
                })
            }
            _ => None,
        }
    }

    async fn send(&self, cluster: &Cluster, dry_run: bool) -> Result<Option<Written>, Failure> {
        match &self.change.operation {
            Operation::Create => self.create(cluster, dry_run).await.map(Some),
            Operation::Write { object, whole } => {
                let (scope, live) = self.object();
                let mut sent =
                    compare::unflatten(&object.parse(), live.parse().unwrap_or_default());
                if *whole {
                    stamp::definition(&mut sent, &self.step.id, self.workload().digest);
                }
                let answer =
                    cluster.update(&resource(cluster, scope).await?, &sent, dry_run).await?;
                Ok(Some(Written { sent, answer }))
            }
            Operation::Supersede => {
                // The server checks for a name in use only after it has accepted all else.
                match self.create(cluster, true).await {
                    Err(failure) if failure.reason != "AlreadyExists" => Err(failure),
                    _ => self.delete(cluster, true, dry_run).await,
                }
            }
            Operation::Delete => self.delete(cluster, false, dry_run).await,
            Operation::Activate { scope, names, active } => {
                let (resource, patch) =
                    (resource(cluster, scope).await?, json!({"spec": {"active": active}}));
                for name in names {
                    cluster.patch(&resource, &scope.namespace, name, &patch, dry_run).await?;
                }
                Ok(None)
            }
        }
    }

    async fn create(&self, cluster: &Cluster, dry_run: bool) -> Result<Written, Failure> {
        let Workload { id, manifest, digest, .. } = self.workload();
        let mut sent = manifest.parse();
        stamp::nonce(&mut sent, id, &self.nonce);
        stamp::definition(&mut sent, id, *digest);
        let resource = resource(cluster, &Scope::of(self.workload())).await?;
        let answer = match cluster.create(&resource, &sent, dry_run).await {
            // It is never sent twice, but it can be looked for.
            Err(failure) if !failure.is_definite && !dry_run => {
                let found = cluster.get(&resource, &id.namespace, &id.name).await.ok().flatten();
                found
                    .filter(|it| {
                        it["metadata"]["annotations"][stamp::NONCE_ANNOTATION]
                            == self.nonce.as_str()
                    })
                    .ok_or_else(|| in_doubt(id, failure))?
            }
            answer => answer?,
        };
        Ok(Written { sent, answer })
    }

    async fn delete(
        &self,
        cluster: &Cluster,
        foreground: bool,
        dry_run: bool,
    ) -> Result<Option<Written>, Failure> {
        let (scope, live) = self.object();
        cluster
            .delete(
                &resource(cluster, scope).await?,
                &scope.namespace,
                &live.meta,
                foreground,
                dry_run,
            )
            .await?;
        Ok(None)
    }

    fn outcome(&self, failure: Failure) -> Outcome {
        let has_gone = failure.is_not_found()
            && !matches!(self.change.operation, Operation::Create | Operation::Supersede);
        if failure.is_conflict() || has_gone {
            Outcome::Conflict
        } else {
            Outcome::Failed(failure.error)
        }
    }
}

fn in_doubt(id: &Id, failure: Failure) -> Failure {
    if !id.is_job() {
        return failure;
    }
    let error = Error::new(format!("{id} may or may not have been created: {}", failure.error))
        .hint("the next sync finds it by its nonce, or else holds it until `rayform rerun`");
    Failure { error, ..failure }
}

/// A kind that has gone since it was listed answers for itself, with a 404.
async fn resource(cluster: &Cluster, scope: &Scope) -> Result<Resource, Failure> {
    let found = cluster.resource(&scope.api_version, &scope.kind).await?;
    Ok(found.unwrap_or_else(|| Resource::regular(&scope.api_version, &scope.kind)))
}

impl Executor<'_> {
    /// Does the next change of each step, until `should_stop`. An error is the ledger's.
    pub async fn run<'s>(
        &mut self,
        steps: &[&'s Step],
        should_stop: impl Fn() -> bool,
        mut report: impl FnMut(&'s Step, Outcome),
    ) -> Result<()> {
        let mut tasks: Vec<Task> = steps.iter().filter_map(|step| Task::new(step)).collect();
        // Neighbours share a shard, so that a batch costs one write.
        tasks.sort_by_cached_key(|task| self.store.shard_of(&task.step.id));
        let mut rest = tasks.as_slice();
        while !rest.is_empty() && !should_stop() {
            let mut jobs = 0;
            let fits = |task: &&Task| {
                jobs += usize::from(task.step.id.is_job());
                jobs <= JOBS_A_BATCH
            };
            let batch;
            (batch, rest) = rest.split_at(rest.iter().take(STEPS_A_BATCH).take_while(fits).count());
            self.note_intents(batch).await?;
            let cluster = self.cluster;
            let sends: Vec<_> = batch
                .iter()
                .map(|task| async move { (task, task.send(cluster, false).await) })
                .collect();
            let mut answers = stream::iter(sends).buffer_unordered(CONCURRENCY);
            while let Some((task, answer)) = answers.next().await {
                report(task.step, self.note_answer(task, answer));
            }
        }
        self.store.save().await
    }

    /// Asks the server whether it would accept the next change of each step.
    pub async fn rehearse<'s>(cluster: &Cluster, steps: &[&'s Step]) -> Vec<(&'s Step, Outcome)> {
        let rehearse = |task: Task<'s>| async move {
            (
                task.step,
                task.send(cluster, true)
                    .await
                    .map_or_else(|failure| task.outcome(failure), |_| Outcome::Done),
            )
        };
        let sends: Vec<_> = steps.iter().filter_map(|step| Task::new(step)).map(rehearse).collect();
        stream::iter(sends).buffered(CONCURRENCY).collect().await
    }

    /// The same write carries the last batch's answers.
    async fn note_intents(&mut self, batch: &[Task<'_>]) -> Result<()> {
        for task in batch {
            if let Some(record) = task.intent(self.commit) {
                self.store.put(&task.step.id, Some(Arc::new(record)));
            }
        }
        let saved = self.store.save().await;
        if saved.is_err() {
            // Nothing was sent, so claims that did get stored need not leave runs in doubt.
            batch.iter().for_each(|task| self.store.put(&task.step.id, task.step.record.clone()));
            let _ = self.store.save().await;
        }
        saved
    }

    fn note_answer(&mut self, task: &Task, answer: Result<Option<Written>, Failure>) -> Outcome {
        let (id, operation) = (&task.step.id, &task.change.operation);
        let scope = match operation {
            Operation::Create => Scope::of(task.workload()),
            _ => task.object().0.clone(),
        };
        if let Operation::Activate { scope, names, .. } = operation {
            names.iter().for_each(|name| self.observer.note(scope, name, None));
        }
        let Written { sent, answer } = match answer {
            Ok(Some(written)) => written,
            other => {
                self.observer.note(&scope, &id.name, None);
                let Err(failure) = other else {
                    if let Some(record) =
                        self.store.ledger().records.get(id).filter(|it| it.deleting)
                    {
                        let mut record = Record::clone(record);
                        record.stop(Timestamp::now());
                        self.store.put(id, Some(Arc::new(record)));
                    }
                    return Outcome::Done;
                };
                // Only a definite refusal frees a claim.
                if failure.is_definite {
                    self.store.put(id, task.step.record.clone());
                }
                return task.outcome(failure);
            }
        };

        let workload = task.workload();
        let stored = compare::flatten(answer.clone());
        let live = Arc::new(Live::read(answer));
        self.observer.note(&scope, &id.name, Some(live.clone()));
        // What was adopted is taken over by the next plan, like any object with our labels.
        if task.change.action != Action::Adopt {
            let mut record =
                self.store.ledger().records.get(id).map(|it| Record::clone(it)).unwrap_or_default();
            let is_whole = !matches!(operation, Operation::Write { whole: false, .. });
            match operation {
                Operation::Create => record.ownership = Ownership::default(),
                _ if is_whole => record.accept(workload),
                _ => {}
            }
            let desired = compare::flatten(workload.manifest.parse());
            record.ownership =
                record.ownership.after_write(&desired, &compare::flatten(sent), &stored, is_whole);
            record.confirm(&live, is_whole.then_some(workload.digest));
            self.store.put_written(id, record);
        }
        Outcome::Done
    }
}
