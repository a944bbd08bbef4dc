//! Collects findings about one object.

use serde_json::Value;

use crate::diagnostic::{Finding, Severity};

/// Past this many, more findings about one object help nobody.
const MOST_FINDINGS: usize = 100;

/// Checks name the offending value by reference, and its path is looked for only then, so an
/// object with no faults costs no bookkeeping.
pub struct Report<'a> {
    object: &'a Value,
    verdict: Verdict,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// Values to replace, by pointer: spellings whose meaning is plain but that the API refuses.
    pub repairs: Vec<(String, Value)>,
}

impl Verdict {
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }
}

/// The finding just made, for adding a hint.
pub struct Added<'r>(Option<&'r mut Finding>);

impl Added<'_> {
    pub fn hint(self, hint: impl Into<String>) {
        self.maybe_hint(Some(hint.into()));
    }

    pub fn maybe_hint(self, hint: Option<String>) {
        if let Some(finding) = self.0 {
            finding.hint = hint;
        }
    }
}

impl<'a> Report<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self { object, verdict: Verdict::default() }
    }

    pub fn object(&self) -> &'a Value {
        self.object
    }

    /// `at` is a reference into the object.
    pub fn error(&mut self, at: &Value, message: impl Into<String>) -> Added<'_> {
        self.add(Severity::Error, at, None, message.into())
    }

    /// For a key that may be missing.
    pub fn error_at(&mut self, parent: &Value, key: &str, message: impl Into<String>) -> Added<'_> {
        self.add(Severity::Error, parent, Some(key), message.into())
    }

    pub fn warning(&mut self, at: &Value, message: impl Into<String>) -> Added<'_> {
        self.add(Severity::Warning, at, None, message.into())
    }

    pub fn push(&mut self, finding: Finding) {
        self.verdict.findings.push(finding);
    }

    pub fn repair(&mut self, at: &Value, with: Value) {
        let pointer = self.pointer_to(at);
        self.verdict.repairs.push((pointer, with));
    }

    pub fn finish(self) -> Verdict {
        self.verdict
    }

    /// The whole object, if `at` is not part of it.
    pub fn pointer_to(&self, at: &Value) -> String {
        find(self.object, at).unwrap_or_default()
    }

    fn add(
        &mut self,
        severity: Severity,
        at: &Value,
        key: Option<&str>,
        message: String,
    ) -> Added<'_> {
        // However many warnings came first, an error must still stop the object.
        if self.verdict.findings.len() >= MOST_FINDINGS
            && (severity == Severity::Warning || self.verdict.has_errors())
        {
            return Added(None);
        }
        let pointer = self.pointer_to(at) + &key.map(step).unwrap_or_default();
        self.push(Finding { severity, pointer, message, hint: None });
        Added(self.verdict.findings.last_mut())
    }
}

fn find(within: &Value, wanted: &Value) -> Option<String> {
    match within {
        _ if std::ptr::eq(within, wanted) => Some(String::new()),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, value)| find(value, wanted).map(|rest| step(key) + &rest))
        }
        Value::Array(items) => {
            let mut items = items.iter().enumerate();
            items.find_map(|(index, item)| find(item, wanted).map(|rest| format!("/{index}{rest}")))
        }
        _ => None,
    }
}

fn step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}
