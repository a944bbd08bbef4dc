//! Problems as they are found: at a place, which is looked up in its file only to report it.

use std::sync::Arc;

use super::file::File;
use crate::diagnostic::{Finding, Severity};
use crate::validate;
use crate::yaml::{self, Node, Origin, Place};

#[derive(Clone, Debug)]
pub struct Problem {
    pub severity: Severity,
    pub at: Place,
    /// The template that `at` is in, if it is in none of the layers.
    pub template: Option<Arc<File>>,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(at: Place, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, at, template: None, message: message.into(), hint: None }
    }

    pub fn hint(&mut self, hint: impl Into<String>) {
        self.hint = Some(hint.into());
    }

    pub fn suggest<'a>(&mut self, word: &str, candidates: impl IntoIterator<Item = &'a str>) {
        self.hint = suggestion(word, candidates);
    }
}

/// Names the candidate that `word` is closest to, or else all of them, if they are few.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const FEW: usize = 12;
    let candidates: Vec<_> = candidates.into_iter().collect();
    validate::suggest(word, candidates.iter().copied()).or_else(|| {
        let is_few = (1..=FEW).contains(&candidates.len());
        is_few.then(|| format!("choose from `{}`", candidates.join("`, `")))
    })
}

impl From<yaml::Error> for Problem {
    fn from(error: yaml::Error) -> Self {
        Self { hint: error.hint.map(Into::into), ..Self::new(error.at, error.message) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, problem: impl Into<Problem>) -> &mut Problem {
        self.0.push_mut(problem.into())
    }

    pub fn error(&mut self, at: Place, message: impl Into<String>) -> &mut Problem {
        self.add(Problem::new(at, message))
    }

    pub fn warning(&mut self, at: Place, message: impl Into<String>) -> &mut Problem {
        self.add(Problem { severity: Severity::Warning, ..Problem::new(at, message) })
    }

    /// Reports that something is absent, unless an earlier error, such as a misspelt key, may
    /// be the reason.
    pub fn missing(&mut self, at: Place, message: impl Into<String>, hint: &str) {
        if !self.has_errors() {
            self.error(at, message).hint(hint);
        }
    }

    /// Adds a finding about `root`, at the place that its pointer leads to.
    pub fn finding(&mut self, root: &Node, Finding { severity, pointer, message, hint }: Finding) {
        let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
        let is_about_key =
            ["field", "key"].iter().any(|noun| message.contains(&format!("{noun} `{key}`")));
        let entry = trace(root, parent).value.and_then(|map| map.entry(key));
        let at =
            entry.map(|entry| entry.at).filter(|at| is_about_key && at.origin != Origin::Generated);
        let at = at.unwrap_or_else(|| trace(root, &pointer).at);
        self.add(Problem { severity, hint, ..Problem::new(at, message) });
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|problem| problem.severity == Severity::Error)
    }
}

/// Where the value at a JSON pointer was written, or failing that, something close to it.
pub struct Trace<'a> {
    /// `None` if the pointer leads to nothing.
    pub value: Option<&'a Node>,
    pub at: Place,
}

pub fn trace<'a>(root: &'a Node, pointer: &str) -> Trace<'a> {
    let is_written = |at: &Place| at.origin != Origin::Generated;
    let (mut node, mut at) = (root, root.at);
    for step in pointer.split('/').skip(1) {
        let key = step.replace("~1", "/").replace("~0", "~");
        // A block starts on the line after its key, which is the better one to show.
        let (child, own) = match node.entry(&key) {
            Some(entry) if entry.value.as_str().is_none() => {
                (&entry.value, [entry.at, entry.value.at])
            }
            Some(entry) => (&entry.value, [entry.value.at, entry.at]),
            None => match key.parse().ok().and_then(|index: usize| node.items().get(index)) {
                Some(item) => (item, [item.at; 2]),
                None => return Trace { value: None, at },
            },
        };
        let inside = child.children().map(|inner| inner.at);
        let own_document =
            inside.filter(|at| at.origin == Origin::Workload).min_by_key(|at| at.offset);
        at = own.into_iter().find(is_written).or(own_document).unwrap_or(at);
        node = child;
    }
    Trace { value: Some(node), at }
}
