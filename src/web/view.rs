//! A pass with its queues and rows, made when first asked for and shared by all who look.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::daemon::Status;
use crate::desired::Desired;
use crate::error::{Context, Result};
use crate::explain::overview::{self, Row};
use crate::explain::{Setting, Tone};
use crate::health::Phase;
use crate::ledger::Head;
use crate::project::Selection;
use crate::queue::{self, Queues};
use crate::reconcile::Report;

/// No watch tells when queues change, so they are read again after this long.
const QUEUES_LAST: Duration = Duration::from_secs(4);
/// A cluster that is down must not hold up what is already known.
const QUEUES_DEADLINE: Duration = Duration::from_secs(3);

/// What the daemon's latest pass over an environment found.
pub(super) struct Pass {
    pub report: Arc<Report>,
    pub desired: Arc<Desired>,
    pub head: Arc<Head>,
    pub cluster: Cluster,
}

pub(super) struct View {
    pub pass: Pass,
    pub queues: Arc<Queues>,
    /// The most urgent first.
    pub rows: Vec<Row>,
    expires: Instant,
}

type Slot = tokio::sync::Mutex<Weak<View>>;

/// The latest view of each environment, until it expires.
#[derive(Default)]
pub(super) struct Views(Mutex<HashMap<String, Arc<Slot>>>);

impl Pass {
    /// `None` until a pass has reached the cluster.
    pub fn of(status: &Status) -> Option<Self> {
        Some(Self {
            report: status.report.clone()?,
            desired: status.request.as_ref()?.desired.clone(),
            head: status.head.clone(),
            cluster: status.cluster.clone()?,
        })
    }
}

impl Views {
    pub async fn of(&self, pass: Pass) -> Result<Arc<View>> {
        let name = pass.report.environment.clone();
        let slot = self.0.lock().expect("no panic under the lock").entry(name).or_default().clone();
        let mut latest = slot.lock().await;
        let (queues, expires) = match latest.upgrade().filter(|it| it.expires > Instant::now()) {
            Some(view) if Arc::ptr_eq(&view.pass.report, &pass.report) => return Ok(view),
            Some(view) => (view.queues.clone(), view.expires),
            None => (read_queues(&pass).await, Instant::now() + QUEUES_LAST),
        };
        let building = tokio::task::spawn_blocking(move || {
            let mut view = View { pass, queues, rows: Vec::new(), expires };
            view.rows = overview::rows(view.setting(), &Selection::default(), Timestamp::now());
            view.rows.sort_by_cached_key(Row::urgency);
            Arc::new(view)
        });
        let view = building.await.context(|| "cannot list the workloads")?;
        *latest = Arc::downgrade(&view);
        let kept = view.clone();
        tokio::spawn(async move {
            tokio::time::sleep_until(kept.expires).await;
            drop(kept);
        });
        Ok(view)
    }
}

async fn read_queues(pass: &Pass) -> Arc<Queues> {
    let reading = queue::read(&pass.cluster, overview::namespaces(&pass.report));
    Arc::new(tokio::time::timeout(QUEUES_DEADLINE, reading).await.unwrap_or_default())
}

impl View {
    pub fn setting(&self) -> Setting<'_> {
        let Pass { report, desired, head, .. } = &self.pass;
        Setting { report, desired, head, queues: &self.queues }
    }
}

/// Which rows are asked for.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Filter {
    /// Words that must each be in its name, namespace, kind, queue, labels or detail.
    q: String,
    state: Option<Phase>,
    kind: Option<String>,
    /// Only what is held or in trouble.
    attention: bool,
    offset: usize,
    limit: Option<usize>,
}

impl Filter {
    pub fn apply<'a>(&self, rows: &'a [Row]) -> Vec<&'a Row> {
        let query = self.q.to_lowercase();
        let is_wanted = |row: &&Row| {
            self.state.is_none_or(|state| row.step.phase() == state)
                && self.kind.as_ref().is_none_or(|kind| row.step.id.kind == *kind)
                && (!self.attention || needs_attention(row))
                && (query.is_empty() || mentions(row, &query))
        };
        rows.iter().filter(is_wanted).collect()
    }

    /// The part of `all` that is asked for, and never more than `most`.
    pub fn page<'a, T>(&self, all: &'a [T], most: usize) -> &'a [T] {
        let rest = all.get(self.offset..).unwrap_or_default();
        &rest[..rest.len().min(self.limit.unwrap_or(most).min(most))]
    }
}

pub(super) fn needs_attention(row: &Row) -> bool {
    row.tone > Tone::Waiting
}

fn mentions(row: &Row, query: &str) -> bool {
    let (id, queue) = (&row.step.id, row.queue.as_deref().unwrap_or_default());
    let mut text = [&id.name, &id.namespace, &id.kind, queue, &row.detail].join(" ");
    let labels = row.step.workload.iter().flat_map(|workload| workload.labels.iter());
    // Every workload has rayform's own labels.
    for (key, value) in labels.filter(|(key, _)| !key.starts_with("rayform.dev/")) {
        text.extend([" ", key, "=", value]);
    }
    let text = text.to_lowercase();
    query.split_whitespace().all(|word| text.contains(word))
}
