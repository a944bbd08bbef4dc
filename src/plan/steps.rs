//! A plan's steps. Most are at rest, and the next plan shares those with this one.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::Step;
use crate::id::Id;

/// Sorted by id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps {
    all: Vec<Arc<Step>>,
    /// The positions of those that are not [at rest](Step::is_at_rest).
    restless: Vec<usize>,
}

impl Steps {
    pub(super) fn new(all: Vec<Arc<Step>>) -> Self {
        let restless = (0..all.len()).filter(|index| !all[*index].is_at_rest).collect();
        Self { all, restless }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Step> + Clone {
        self.all.iter().map(Arc::as_ref)
    }

    /// Those that may have a change, a problem or a new record.
    pub fn restless(&self) -> impl Iterator<Item = &Step> + Clone {
        self.restless.iter().map(|index| &self[*index])
    }

    /// Where the restless steps are that `is_wanted` picks.
    pub fn positions(&self, is_wanted: impl Fn(&Step) -> bool) -> Vec<usize> {
        self.restless.iter().copied().filter(|index| is_wanted(&self[*index])).collect()
    }

    /// Edits the restless steps that `is_wanted` picks.
    pub fn edit(&mut self, is_wanted: impl Fn(&Step) -> bool, mut edit: impl FnMut(&mut Step)) {
        self.positions(is_wanted).into_iter().for_each(|index| edit(&mut self[index]));
    }

    pub fn get(&self, id: &Id) -> Option<&Step> {
        Some(&self[self.all.binary_search_by(|step| step.id.cmp(id)).ok()?])
    }
}

impl Index<usize> for Steps {
    type Output = Step;

    fn index(&self, index: usize) -> &Step {
        &self.all[index]
    }
}

impl IndexMut<usize> for Steps {
    /// A step that is shared is copied first.
    fn index_mut(&mut self, index: usize) -> &mut Step {
        Arc::make_mut(&mut self.all[index])
    }
}
