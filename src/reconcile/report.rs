//! What a pass did and found.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::error::Error;
use crate::health::Health;
use crate::id::Id;
use crate::ledger::PastSync;
use crate::plan::{Action, Change, Plan, words};
use crate::source::Revision;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub environment: String,
    pub cluster: String,
    pub revision: Revision,
    /// The newer commit that had been synced, for which this one was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overtaken_by: Option<String>,
    /// Why a trailer may have gone unread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_history: Option<Error>,
    pub done: Vec<Done>,
    /// The runs whose outcome this pass recorded.
    pub ended: Vec<Ended>,
    /// How things stand afterwards: what is held, waits or failed, and each workload's health.
    #[serde(flatten)]
    pub plan: Arc<Plan>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Done {
    #[serde(flatten)]
    pub id: Id,
    pub action: Action,
    pub reason: String,
    pub consequence: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Ended {
    #[serde(flatten)]
    pub id: Id,
    pub outcome: Health,
}

/// What a pass tells as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// Another sync, with this identity, holds the Lease.
    Waiting(&'a str),
    /// This many changes are yet to be made.
    Remaining(usize),
    Done(&'a Done),
}

impl Done {
    pub(super) fn new(id: &Id, change: &Change) -> Self {
        Self {
            id: id.clone(),
            action: change.action,
            reason: change.reason.clone(),
            consequence: change.consequence.clone(),
        }
    }
}

impl Report {
    /// Such as "2 created, 1 deleted"; empty if nothing was done.
    pub fn tally(&self) -> String {
        words::tally(self.done.iter().map(|done| done.action), |action, count| {
            format!("{count} {}", action.past())
        })
    }

    pub(super) fn for_history(&self, at: Timestamp) -> PastSync {
        let Revision { commit, dirty, subject, author } = self.revision.clone();
        let actions =
            self.done.iter().map(|done| format!("{} {}", done.action.past(), done.id)).collect();
        PastSync { at, commit, dirty, subject, author, summary: self.tally(), actions }
    }
}
