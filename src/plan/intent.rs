//! What a command asks for, beyond what git says.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::health::Phase;
use crate::id::Id;
use crate::json::Digest;
use crate::project::Selection;
use crate::ray::RayKind;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intent {
    /// Narrows what is acted on. All else is still judged and counted.
    pub selection: Selection,
    /// Releases these workloads' held and waiting actions.
    pub approve: Option<Selection>,
    /// The content that `Rayform-Approve` trailers approve, or [`REMOVED`](super::REMOVED).
    pub trailers: BTreeMap<Id, Digest>,
    pub adopt: bool,
    pub mark_done: bool,
    /// Starts with no state, even if the environment has left some in another place.
    pub fresh: bool,
    pub again: Option<Again>,
    /// Why the source may not be the latest word, which holds its disruptions.
    pub unproved: Option<String>,
    /// The files may be half written.
    pub hold_prunes: bool,
    pub run_schedules: bool,
    /// Workloads whose writes have failed in this sync, and are not to be tried again.
    pub failed: BTreeMap<Id, Error>,
}

/// Which of the selected workloads to run or start afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Again {
    Jobs,
    FailedJobs,
    Clusters,
}

impl Intent {
    /// Drops what the ledger now remembers, and must not be asked for twice.
    pub fn discharge(&mut self) {
        (self.approve, self.trailers, self.mark_done, self.again) = Default::default();
    }
}

impl Again {
    pub fn fits(self, id: &Id) -> bool {
        match self {
            Self::Jobs | Self::FailedJobs => id.is_job(),
            Self::Clusters => matches!(id.ray_kind(), Some(RayKind::Cluster | RayKind::Service)),
        }
    }

    pub fn applies(self, id: &Id, phase: Phase) -> bool {
        self.fits(id) && (self != Self::FailedJobs || phase == Phase::Failed)
    }
}
