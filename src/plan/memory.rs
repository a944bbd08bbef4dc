//! What the last plan decided of each workload, so that the next decides only what has changed.
//!
//! A decision stands while it has the very same definition and record, no object of its name has
//! been touched, and the terms are the same. One that also rests on the time or on other objects
//! is not [lasting](Step::is_lasting), and is made anew in every plan.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Intent, Step};
use crate::desired::{Desired, Target, Workload};
use crate::id::Id;
use crate::ledger::{Exception, Ledger, Record};
use crate::live::Observed;

#[derive(Default)]
pub(super) struct Memory {
    terms: Option<Terms>,
    /// Sorted by id, and as they were before the rules that span workloads.
    decisions: Vec<Arc<Step>>,
}

/// All that a decision can read which is not about one workload.
#[derive(PartialEq)]
struct Terms {
    target: Target,
    intent: Intent,
    invalid: Vec<Id>,
    is_complete: bool,
    pins: (Option<String>, Vec<Exception>),
    is_lost: bool,
}

/// One id, and all that is known of it.
pub(super) struct Entry<'a> {
    pub id: &'a Id,
    pub workload: Option<&'a Arc<Workload>>,
    pub record: Option<&'a Arc<Record>>,
    /// The last decision, if it still stands.
    pub decision: Option<Arc<Step>>,
}

impl Memory {
    /// Forgets everything if the terms are new.
    pub fn agree(&mut self, desired: &Desired, ledger: &Ledger, intent: &Intent) {
        let terms = Some(Terms {
            target: desired.target.clone(),
            intent: Intent { failed: BTreeMap::new(), ..intent.clone() },
            invalid: desired.invalid.clone(),
            is_complete: desired.is_complete(),
            pins: (ledger.head.pinned.clone(), ledger.head.exceptions.clone()),
            is_lost: ledger.is_lost,
        });
        if self.terms != terms {
            *self = Self { terms, decisions: Vec::new() };
        }
    }

    pub fn keep(&mut self, decisions: Vec<Arc<Step>>) {
        self.decisions = decisions;
    }

    /// Each id in order. The names whose decisions have fallen are marked as touched, as their
    /// objects may now have no record.
    pub fn recall<'a>(
        &self,
        desired: &'a Desired,
        records: &'a BTreeMap<Id, Arc<Record>>,
        intent: &Intent,
        observed: &mut Observed,
    ) -> Vec<Entry<'a>> {
        if self.decisions.is_empty() {
            observed.touch_all();
        }
        let is_touched = self.touched(observed, intent);
        let mut decisions = self.decisions.iter().zip(is_touched).peekable();
        let (mut workloads, mut records) =
            (desired.workloads.iter().peekable(), records.iter().peekable());
        let mut entries = Vec::with_capacity(self.decisions.len());
        let mut fall = |step: &Step| observed.touch(&step.id.namespace, &step.id.name);
        loop {
            let next = (workloads.peek().copied(), records.peek().copied());
            let (id, order) = match next {
                // This spares most of the comparing of ids.
                (Some(workload), Some((id, record)))
                    if decisions.peek().is_some_and(|(it, _)| it.is_of(next.0, Some(record))) =>
                {
                    debug_assert_eq!(workload.id, *id);
                    (id, Ordering::Equal)
                }
                (Some(workload), Some((id, _))) => ((&workload.id).min(id), workload.id.cmp(id)),
                (Some(workload), None) => (&workload.id, Ordering::Less),
                (None, Some((id, _))) => (id, Ordering::Greater),
                (None, None) => break,
            };
            let workload = workloads.next_if(|_| order.is_le());
            let record = records.next_if(|_| order.is_ge()).map(|(_, record)| record);
            let mut decision = None;
            while decision.is_none()
                && let Some((step, is_touched)) =
                    decisions.next_if(|(step, _)| step.is_of(workload, record) || step.id <= *id)
            {
                match step.is_lasting && !is_touched && step.is_of(workload, record) {
                    true => decision = Some(step.clone()),
                    false => fall(step),
                }
            }
            entries.push(Entry { id, workload, record, decision });
        }
        decisions.for_each(|(step, _)| fall(step));
        entries
    }

    /// For each decision, whether its objects have been touched, or a write to them has failed.
    fn touched(&self, observed: &Observed, intent: &Intent) -> Vec<bool> {
        let mut is_touched = vec![false; self.decisions.len()];
        let failed = intent.failed.keys().map(|id| (id.namespace.as_str(), Some(id.name.as_str())));
        for (namespace, name) in observed.touched().chain(failed) {
            is_touched[named(&self.decisions, |step| &step.id, namespace, name)].fill(true);
        }
        is_touched
    }
}

/// Among items that are sorted by id, those of a name, or with none, of a whole namespace.
pub(super) fn named<T>(
    items: &[T],
    id: impl Fn(&T) -> &Id,
    namespace: &str,
    name: Option<&str>,
) -> std::ops::Range<usize> {
    let order = |item: &T| {
        let id = id(item);
        (id.namespace.as_str(), name.and(Some(id.name.as_str()))).cmp(&(namespace, name))
    };
    items.partition_point(|it| order(it).is_lt())..items.partition_point(|it| order(it).is_le())
}

impl Step {
    fn is_of(&self, workload: Option<&Arc<Workload>>, record: Option<&Arc<Record>>) -> bool {
        self.workload.as_ref().map(Arc::as_ptr) == workload.map(Arc::as_ptr)
            && self.record.as_ref().map(Arc::as_ptr) == record.map(Arc::as_ptr)
    }
}
