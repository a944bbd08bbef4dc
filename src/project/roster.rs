//! The items of one environment, kept in order from one pass to the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use rayon::prelude::*;

use crate::render::Item;

/// Ties items to the section of a file that gave them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

impl Ticket {
    pub fn draw() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What has happened to a section since its items were added.
pub enum Fate {
    Gone,
    Moved { lines: isize },
}

/// Sorted by id, and then by place.
#[derive(Default)]
pub struct Roster(Vec<(Ticket, Item)>);

impl Roster {
    pub fn items(&mut self) -> Vec<&mut Item> {
        self.0.iter_mut().map(|(_, item)| item).collect()
    }

    pub fn update(&mut self, fates: &HashMap<Ticket, Fate>, mut new: Vec<(Ticket, Item)>) {
        for (_, item) in &mut new {
            self.keep_identity(item);
        }
        self.0.retain_mut(|(ticket, item)| match fates.get(ticket) {
            Some(Fate::Gone) => false,
            Some(Fate::Moved { lines }) => {
                item.shift(*lines);
                true
            }
            None => true,
        });
        self.0.reserve_exact(new.len());
        self.0.append(&mut new);
        // This sort takes linear time on what is nearly sorted.
        self.0.par_sort_by(|(_, a), (_, b)| {
            a.id().cmp(b.id()).then_with(|| (&a.file, a.line).cmp(&(&b.file, b.line)))
        });
    }

    /// Gives a workload that was rendered again, to the same effect, the `Arc` that it had.
    fn keep_identity(&self, item: &mut Item) {
        let position = self.0.partition_point(|(_, known)| known.id() < item.id());
        let known = self.0.get(position).and_then(|(_, known)| known.workload());
        let (Some(known), Some(workload)) = (known, item.workload_mut()) else { return };
        if !known.lifecycle.depends_on.is_empty() && known.id == workload.id {
            // These are yet to be resolved, which corrects them if need be.
            Arc::make_mut(workload).lifecycle.depends_on.clone_from(&known.lifecycle.depends_on);
        }
        if workload == known {
            workload.clone_from(known);
        }
    }
}
