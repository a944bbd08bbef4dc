//! Problems found in a repository's files, and the ways to show them.

use std::fmt::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use crate::error::Error;
use crate::id::Id;
use crate::redact::printable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    #[default]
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

impl Finding {
    pub fn error(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            pointer: pointer.into(),
            message: message.into(),
            hint: None,
        }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// A problem, with the place in the repository where it can be fixed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    /// Empty if no file is at fault.
    pub file: String,
    /// Counted from 1, like `column`; 0 if the whole file is meant.
    pub line: usize,
    pub column: usize,
    /// The text of that line, unless it may hold a secret.
    pub excerpt: Option<Excerpt>,
    /// The workloads that it was met in, as one inherited value can break many.
    pub workloads: Vec<String>,
    pub environments: Vec<String>,
    /// Set on a warning that workloads may be missing. An error always means that.
    #[serde(skip)]
    pub suspends_pruning: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Excerpt {
    pub text: String,
    /// The bytes of `text` to underline.
    #[serde(skip)]
    pub marked: std::ops::Range<usize>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<Option<String>>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    #[must_use]
    pub fn in_file(self, file: &str, line: usize) -> Self {
        Self { file: file.into(), line, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// As a compiler would show it, in colour.
    pub fn styled(&self) -> String {
        self.draw(&Renderer::styled())
    }

    /// A workflow command, which GitHub Actions shows beside the line. `folder` is that of
    /// `rayform.yaml` within the git repository.
    pub fn github(&self, folder: &str) -> String {
        let escape = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
        let mut command = format!("::{}", if self.is_error() { "error" } else { "warning" });
        if !self.file.is_empty() {
            let path = format!("{folder}/{}", self.file);
            let path = escape(path.trim_start_matches('/')).replace(':', "%3A").replace(',', "%2C");
            let _ = write!(command, " file={path},line={}", self.line.max(1));
            let _ = write!(command, ",col={}", self.column.max(1));
        }
        let parts = [Some(self.message.clone()), self.hint.clone(), self.scope()];
        format!(
            "{command}::{}",
            escape(&parts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
        )
    }

    fn draw(&self, renderer: &Renderer) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(&self.message));
        // The library makes only the title and the excerpt safe for a terminal.
        let file = printable(&self.file);
        if let Some(excerpt) = &self.excerpt {
            let mark = AnnotationKind::Primary.span(excerpt.marked.clone());
            let snippet = Snippet::source(&excerpt.text).path(file).line_start(self.line);
            group = group.element(snippet.annotation(mark));
        } else if self.line > 0 {
            group = group.element(Origin::path(file).line(self.line));
        } else if !file.is_empty() {
            group = group.element(Origin::path(file));
        }
        let notes =
            [(Level::HELP.with_name("hint"), self.hint.clone()), (Level::NOTE, self.scope())];
        let notes =
            notes.into_iter().filter_map(|(level, text)| Some(level.message(printable(&text?))));
        renderer.render(&[group.elements(notes)])
    }

    /// Such as "for RayJob train and 3 more, in dev and prod".
    fn scope(&self) -> Option<String> {
        let some = |names: &[String], shown: usize| match names {
            [] => None,
            _ if names.len() > shown => {
                Some(format!("{} and {} more", names[..shown].join(", "), names.len() - shown))
            }
            _ => Some(names.join(", ")),
        };
        match (some(&self.workloads, 2), some(&self.environments, 4)) {
            (Some(workloads), Some(environments)) => {
                Some(format!("for {workloads} in {environments}"))
            }
            (Some(workloads), None) => Some(format!("for {workloads}")),
            (None, environments) => environments.map(|environments| format!("in {environments}")),
        }
    }

    fn identity(&self) -> (&str, usize, usize, &str) {
        (&self.file, self.line, self.column, &self.message)
    }
}

/// As a compiler would show it, without colour.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.draw(&Renderer::plain()))
    }
}

/// How a diagnostic names a workload, which is the same in every environment.
pub fn label(id: &Id) -> String {
    format!("{} {}", id.kind, id.name).trim().into()
}

/// Sorts by place, and folds repeats of a problem into one that names all that it affects.
pub fn consolidate(diagnostics: &mut Vec<Diagnostic>) {
    diagnostics.sort_by(|a, b| a.identity().cmp(&b.identity()));
    diagnostics.dedup_by(|repeat, first| {
        let same = repeat.identity() == first.identity();
        if same {
            first.workloads.append(&mut repeat.workloads);
            first.environments.append(&mut repeat.environments);
        }
        same
    });
    for found in diagnostics {
        for names in [&mut found.workloads, &mut found.environments] {
            names.sort();
            names.dedup();
        }
    }
}

/// What keeps a whole repository or environment from being rendered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken(pub Vec<Diagnostic>);

impl From<Diagnostic> for Broken {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self::error(error.message).hint(error.hint)
    }
}

impl From<Error> for Broken {
    fn from(error: Error) -> Self {
        Diagnostic::from(error).into()
    }
}

/// The errors in full, in a form that reads well after "error: ".
impl From<Broken> for Error {
    fn from(Broken(mut found): Broken) -> Self {
        found.retain(Diagnostic::is_error);
        if let [only] = &found[..]
            && only.file.is_empty()
        {
            return Self { message: only.message.clone(), hint: only.hint.clone() };
        }
        let all = found.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n");
        Self::new(all.strip_prefix("error: ").unwrap_or(&all))
    }
}
