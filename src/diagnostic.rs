//! Problems found in a repository's files.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

/// A problem in a rendered object, not yet traced to the file that caused it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// The offending value in the unwrapped object, as a JSON pointer.
    pub pointer: String,
    pub message: String,
    pub hint: Option<String>,
}

/// A problem, with the place in the repository where it can be fixed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub file: String,
    pub line: usize,
}
