//! What the daemon knows at this moment. The probes, the metrics and the web page all read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::Cluster;
use crate::error::Error;
use crate::ledger::Head;
use crate::reconcile::{Report, Request};
use crate::source::Revision;

/// Published through a `tokio::sync::watch` after every fetch and every pass.
#[derive(Clone, Default)]
pub struct Overview {
    /// The remote's URL without credentials, or the folder.
    pub repository: String,
    pub started: Timestamp,
    /// When the repository was last read, and what was at its tip.
    pub fetched: Option<(Timestamp, Revision)>,
    /// Why the latest fetch failed, or gave nothing to deploy.
    pub error: Option<Error>,
    pub environments: BTreeMap<String, Arc<Status>>,
}

/// One environment after its latest pass.
#[derive(Clone, Default)]
pub struct Status {
    /// The replica that has the environment, if that is not this one.
    pub elsewhere: Option<String>,
    pub cluster: Option<Cluster>,
    /// The source and the render that are in force: the last good ones.
    pub request: Option<Request>,
    /// The revision, the plan and what was done, as of the last pass that reached the cluster.
    pub report: Option<Arc<Report>>,
    /// Past syncs, pins and pauses.
    pub head: Arc<Head>,
    /// All that is wrong: with the latest commit, with the cluster, with single workloads.
    pub errors: Vec<Error>,
    /// When a pass last ended with no errors.
    pub synced: Option<Timestamp>,
}
