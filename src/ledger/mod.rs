//! What rayform remembers: the inventory, the runs, holds, pins and history. Pure.

pub mod format;
mod head;
mod record;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use head::{Exception, Head, PastSync};
pub use record::{Claim, Memo, Parting, Record, Run, Tick};

use crate::id::Id;

/// How many jobs that have left git are remembered, beyond those that left last.
pub const REMOVED_JOBS_KEPT: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub head: Head,
    pub records: BTreeMap<Id, Arc<Record>>,
    /// Nothing has ever been recorded, as far as the state shows.
    pub is_new: bool,
    /// Records have been lost, and not every job that they may have covered is marked yet.
    pub is_lost: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
