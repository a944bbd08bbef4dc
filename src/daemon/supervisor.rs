//! Fetches, once for all environments, and keeps one task running for each of them.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::{JoinSet, block_in_place, spawn_blocking};
use tokio::time::{Instant, sleep};

use super::announce::{Notice, Standing};
use super::environment::Environment;
use super::feed::{Delivery, Feed};
use super::watcher::Watcher;
use super::{Shared, backoff};
use crate::error::{Context, Error, Result};
use crate::project::Project;

/// How many fetches in a row must fail before anyone is told.
const FAILURES_TO_TELL: u32 = 3;

pub struct Supervisor {
    shared: Arc<Shared>,
    feed: Arc<Feed>,
    /// The environments that were asked for. With none, all that the repository has.
    wanted: Vec<String>,
    watcher: Watcher,
    /// Dropping a sender stops that environment's task.
    running: BTreeMap<String, watch::Sender<()>>,
    tasks: JoinSet<()>,
    failures: u32,
    told: Option<Notice>,
}

impl Supervisor {
    pub fn new(shared: Arc<Shared>, feed: Arc<Feed>, wanted: Vec<String>) -> Self {
        let (watcher, running, tasks, failures, told) = Default::default();
        Self { shared, feed, wanted, watcher, running, tasks, failures, told }
    }

    /// Never ends, and may be dropped at any point.
    pub async fn run(&mut self) {
        loop {
            let outcome = self.fetch().await;
            self.report(outcome.err());
            while self.tasks.try_join_next().is_some() {}
            let pause = self.failures.checked_sub(1).map_or(Duration::MAX, backoff);
            tokio::select! {
                () = sleep(pause.min(self.shared.interval)) => {}
                () = self.shared.cue.notified() => {}
                () = self.watcher.changed() => {}
            }
        }
    }

    /// Waits for each pass in flight to finish its batch.
    pub async fn stop(mut self) {
        self.running.clear();
        self.tasks.join_all().await;
    }

    async fn fetch(&mut self) -> Result<()> {
        let (feed, started) = (self.feed.clone(), Instant::now());
        let fetched = spawn_blocking(move || feed.fetch()).await.context(|| "the fetch crashed")?;
        self.shared.metrics.fetch(started.elapsed(), fetched.is_ok());
        let delivery = fetched.inspect_err(|error| self.fall_back(error))?;
        let fetched = Some((Timestamp::now(), delivery.revision.clone()));
        self.shared.overview.send_modify(|overview| overview.fetched = fetched);
        self.deliver(delivery)
    }

    /// After a start with the remote away, each environment looks for its commit in the cache.
    fn fall_back(&mut self, outage: &Error) {
        if self.shared.deliveries.borrow().is_none()
            && let Some(delivery) = block_in_place(|| self.feed.recall(outage))
        {
            // The outage is the error to report.
            let _ = self.deliver(delivery);
        }
    }

    fn deliver(&mut self, delivery: Delivery) -> Result<()> {
        let earlier = self.shared.deliveries.borrow().as_ref().and_then(|it| it.mark);
        let is_new = delivery.mark.is_none() || delivery.mark != earlier;
        if is_new && delivery.mark.is_some() {
            let revision = &delivery.revision;
            tracing::info!(commit = revision.commit, subject = revision.subject, "fetched");
        }
        let names = block_in_place(|| {
            delivery.folder().inspect(|folder| self.watcher.follow(folder));
            self.environments(&delivery)
        });
        if let Ok(names) = &names {
            self.retire_all_but(names);
        }
        // The same commit is stored all the same, since it may come from a new cache.
        self.shared.deliveries.send_if_modified(|latest| {
            *latest = Some(delivery);
            is_new
        });
        names?.iter().for_each(|name| self.ensure(name));
        Ok(())
    }

    /// A commit that cannot say leaves them as they are. Each of them then reports why.
    fn environments(&self, delivery: &Delivery) -> Result<Vec<String>> {
        if !self.wanted.is_empty() {
            return Ok(self.wanted.clone());
        }
        let listed = || Ok(Project::load(delivery.source()?.tree())?.environments().to_vec());
        listed().or_else(|error: Error| match self.running.is_empty() {
            true => delivery.consult(|project| Some(project.environments().to_vec())).ok_or(error),
            false => Ok(self.running.keys().cloned().collect()),
        })
    }

    fn retire_all_but(&mut self, names: &[String]) {
        for (environment, _) in self.running.extract_if(.., |name, _| !names.contains(name)) {
            tracing::warn!(
                environment,
                "the environment has left git; its workloads are left as they are"
            );
        }
    }

    fn ensure(&mut self, name: &str) {
        if self.running.contains_key(name) {
            return;
        }
        let (sender, mut running) = watch::channel(());
        self.running.insert(name.into(), sender);
        let (shared, name) = (self.shared.clone(), name.to_owned());
        self.tasks.spawn(async move {
            loop {
                let environment = Environment::new(shared.clone(), &name, running.clone());
                if AssertUnwindSafe(environment.run()).catch_unwind().await.is_ok() {
                    break;
                }
                tracing::error!(environment = name, "its task crashed, and will start again");
                tokio::select! {
                    () = sleep(shared.interval) => {}
                    _ = running.changed() => break,
                }
            }
            shared.overview.send_modify(|overview| drop(overview.environments.remove(&name)));
        });
    }

    fn report(&mut self, error: Option<Error>) {
        self.failures = if error.is_some() { self.failures + 1 } else { 0 };
        let before = self.shared.overview.borrow().error.clone();
        match &error {
            _ if error == before => {}
            Some(error) if self.running.is_empty() => tracing::error!(hint = error.hint, "{error}"),
            Some(error) => {
                tracing::error!(
                    hint = error.hint,
                    "{error}; the last good revision stays in force"
                );
            }
            None => tracing::info!("the repository can be read again"),
        }
        if self.failures == 0 || self.failures >= FAILURES_TO_TELL {
            let notice = Notice {
                environment: self.feed.name(),
                commit: None,
                standing: if error.is_some() { Standing::Failed } else { Standing::Synced },
                details: error.iter().map(Error::to_string).collect(),
            };
            self.shared.announcer.announce(self.told.as_ref(), &notice);
            self.told = Some(notice);
        }
        self.shared.overview.send_if_modified(|overview| {
            overview.error = error;
            overview.error != before
        });
    }
}
