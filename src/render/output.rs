//! What a section of a file gives in one environment.

use std::sync::Arc;

use serde_json::Value;

use super::files::Stamp;
use super::provenance::Provenance;
use crate::desired::Workload;
use crate::diagnostic::{self, Diagnostic};
use crate::id::Id;
use crate::project::dependencies::Need;

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub items: Vec<Item>,
    pub notes: Notes,
    pub provenance: Vec<Provenance>,
    pub previews: Vec<Value>,
}

/// What is kept beside the items.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub diagnostics: Vec<Diagnostic>,
    /// The indexes of the `--set` arguments that applied.
    pub sets: Vec<usize>,
    /// The `files` that went into it.
    pub(super) stamps: Vec<Stamp>,
}

impl Notes {
    pub fn is_empty(&self) -> bool {
        self.diagnostics.is_empty() && self.sets.is_empty() && self.stamps.is_empty()
    }
}

impl Output {
    #[must_use]
    pub fn and(mut self, mut other: Self) -> Self {
        self.items.append(&mut other.items);
        self.notes.diagnostics.append(&mut other.notes.diagnostics);
        self.notes.sets.append(&mut other.notes.sets);
        self.notes.stamps.append(&mut other.notes.stamps);
        self.provenance.append(&mut other.provenance);
        self.previews.append(&mut other.previews);
        self
    }
}

impl From<Diagnostic> for Output {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            notes: Notes { diagnostics: vec![diagnostic], ..Notes::default() },
            ..Self::default()
        }
    }
}

/// A workload, valid or not, with its dependencies as names.
#[derive(Clone, Debug)]
pub struct Item {
    pub(super) outcome: Outcome,
    pub needs: Box<[Need]>,
    /// The existing cluster that it runs on.
    pub cluster: Option<Box<str>>,
    pub file: Arc<str>,
    pub line: usize,
}

pub type Outcome = Result<Arc<Workload>, Box<Invalid>>;

#[derive(Clone, Debug)]
pub struct Invalid {
    pub id: Id,
    /// The matrix that it is a point of.
    pub matrix: Option<String>,
}

impl Item {
    pub(super) fn new(outcome: Outcome, (file, line): (Arc<str>, usize)) -> Self {
        Self { outcome, needs: Box::default(), cluster: None, file, line }
    }

    pub fn workload(&self) -> Option<&Arc<Workload>> {
        self.outcome.as_ref().ok()
    }

    pub fn workload_mut(&mut self) -> Option<&mut Arc<Workload>> {
        self.outcome.as_mut().ok()
    }

    pub fn id(&self) -> &Id {
        self.outcome.as_ref().map_or_else(|invalid| &invalid.id, |workload| &workload.id)
    }

    pub fn matrix(&self) -> Option<&str> {
        self.outcome.as_ref().map_or_else(|it| &it.matrix, |it| &it.lifecycle.matrix).as_deref()
    }

    /// Whether it is the ConfigMap of someone's `files`.
    pub fn is_generated(&self) -> bool {
        self.workload().is_some_and(|workload| workload.lifecycle.generated)
    }

    /// How a diagnostic refers to it.
    pub fn label(&self) -> String {
        diagnostic::label(self.id())
    }

    /// Follows its document, which has moved down its file by this many lines.
    pub fn shift(&mut self, lines: isize) {
        if self.is_generated() {
            return;
        }
        self.line = self.line.saturating_add_signed(lines);
        if let Ok(workload) = &mut self.outcome {
            Arc::make_mut(workload).line = self.line;
        }
        for Need { site, .. } in self.needs.iter_mut().filter(|it| it.site.file == *self.file) {
            site.line = site.line.saturating_add_signed(lines);
        }
    }
}
