//! What is remembered of an environment as a whole.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::id::Id;
use crate::source::Identity;

const SYNCS_KEPT: usize = 50;
const ACTIONS_KEPT: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    #[serde(skip_serializing_if = "is_default")]
    pub repository: Option<Identity>,
    /// The newest commit that was synced.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    /// Nothing is reconciled.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The commit that everything is pinned to.
    #[serde(skip_serializing_if = "is_default")]
    pub pinned: Option<String>,
    /// Single workloads that are paused or pinned.
    #[serde(skip_serializing_if = "is_default")]
    pub exceptions: Vec<Exception>,
    /// Oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub syncs: Vec<PastSync>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    pub id: Id,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: Option<String>,
}

/// A sync that did something.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PastSync {
    pub at: Timestamp,
    pub commit: Option<String>,
    pub dirty: bool,
    pub subject: String,
    pub author: String,
    /// Such as "2 created, 1 deleted".
    pub summary: String,
    /// The first few actions.
    pub actions: Vec<String>,
}

impl Head {
    pub fn is_paused(&self, id: &Id) -> bool {
        self.paused || self.exception(id).is_some_and(|exception| exception.paused)
    }

    pub fn pin(&self, id: &Id) -> Option<&str> {
        self.exception(id).and_then(|it| it.pinned.as_deref()).or(self.pinned.as_deref())
    }

    fn exception(&self, id: &Id) -> Option<&Exception> {
        self.exceptions.iter().find(|exception| exception.id == *id)
    }

    pub fn except(&mut self, id: &Id) -> &mut Exception {
        let index = self.exceptions.iter().position(|exception| exception.id == *id);
        let index = index.unwrap_or_else(|| {
            self.exceptions.push(Exception { id: id.clone(), paused: false, pinned: None });
            self.exceptions.len() - 1
        });
        &mut self.exceptions[index]
    }

    pub fn remember(&mut self, mut sync: PastSync) {
        sync.actions.truncate(ACTIONS_KEPT);
        sync.subject = crate::health::shorten(&sync.subject, 200);
        sync.author = crate::health::shorten(&sync.author, 200);
        self.syncs.push(sync);
        self.syncs.drain(..self.syncs.len().saturating_sub(SYNCS_KEPT));
    }
}
