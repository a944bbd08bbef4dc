//! The files of a repository that rayform reads, as text.

use std::sync::Arc;

use super::site::Passage;
use crate::diagnostic::{Diagnostic, Severity};
use crate::source::Tree;

const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Default)]
pub struct File {
    pub path: Arc<str>,
    pub text: String,
}

impl File {
    pub fn read(tree: &dyn Tree, path: Arc<str>) -> Result<Self, Box<Diagnostic>> {
        let about_file = |found: Diagnostic| Box::new(found.in_file(&path, 0));
        let bytes = tree.read(&path, MAX_BYTES).map_err(|error| about_file(error.into()))?;
        let bytes =
            bytes.ok_or_else(|| about_file(Diagnostic::error(format!("there is no {path}"))))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            let found = Diagnostic::error("this is not UTF-8 text").in_file(&path, line);
            return Err(Box::new(found.hint("save the file as UTF-8".to_owned())));
        }
        Ok(Self { text: text.into_owned(), path })
    }

    pub fn whole(&self) -> Passage<'_> {
        Passage { path: &self.path, text: &self.text }
    }

    /// An empty file may be half written, and what it held must not be taken for removed.
    pub fn emptiness(&self) -> Diagnostic {
        Diagnostic {
            severity: Severity::Warning,
            suspends_pruning: true,
            hint: Some("to remove its workloads, delete it; to keep it, add a comment".into()),
            ..Diagnostic::error("this file is empty, so nothing is pruned for now")
                .in_file(&self.path, 0)
        }
    }
}

/// The part of a file's name before `.yaml`, `.yml` or `.json`; `None` for any other file.
pub fn stem(path: &str) -> Option<&str> {
    let (stem, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
        .then_some(stem)
}

/// Whether a file under workloads/ or environments/ is to be read.
pub fn is_data(path: &str) -> bool {
    stem(path).is_some() && !is_hidden(path)
}

/// Editors keep locks and old copies under such names, as Jupyter does in `.ipynb_checkpoints`.
pub fn is_hidden(path: &str) -> bool {
    path.contains("/.")
}
