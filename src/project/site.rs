//! How a place in a file becomes a diagnostic, which quotes its line unless that may hold a secret.

use std::sync::Arc;

use super::Set;
use super::problem::Problem;
use crate::diagnostic::{Diagnostic, Excerpt};
use crate::redact;
use crate::yaml::{Origin, Place};

/// A file or a section of one: the text that the offset of a place refers to.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    pub path: &'a Arc<str>,
    pub text: &'a str,
}

impl Passage<'_> {
    /// A diagnostic with the place filled in, and nothing else.
    pub fn site(&self, at: Place, may_quote: bool) -> Diagnostic {
        /// Of a longer line, such as JSON with no breaks, this much is shown on each side.
        const SIDE: usize = 160;
        /// How far back the start of the line is looked for.
        const REACH: usize = 4096;
        let site = Diagnostic::default().in_file(self.path, at.line as usize);
        let split = self.text.split_at_checked(at.offset as usize).filter(|_| at.line > 0);
        let Some((above, below)) = split else { return site };
        let above = &above[above.ceil_char_boundary(above.len().saturating_sub(REACH))..];
        let (above, before) = above.rsplit_once('\n').unwrap_or(("", above));
        let column =
            if before.len() + size_of::<char>() < REACH { before.chars().count() + 1 } else { 0 };
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(SIDE))..];
        let after = below[..below.floor_char_boundary(SIDE)].lines().next().unwrap_or_default();
        let text = format!("{before}{after}");
        let previous = above.rsplit('\n').next().unwrap_or_default();
        let is_invisible = ['\u{a0}', '\u{200b}', '\u{202f}', '\u{3000}'];
        let hint = (text.contains(is_invisible) || previous.contains(is_invisible)).then(|| {
            "there is a no-break or other unusual space here; type a plain one".to_owned()
        });
        let is_safe = may_quote && !may_hold_secret(previous, &text);
        let marked = before.len()..before.len() + token_length(before, after);
        Diagnostic { column, hint, excerpt: is_safe.then_some(Excerpt { text, marked }), ..site }
    }
}

/// How much of `after` looks like one key or value.
fn token_length(before: &str, after: &str) -> usize {
    let closing = match after.as_bytes() {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.iter().position(|byte| byte == quote),
        _ => None,
    };
    let in_flow = before.matches(['{', '[']).count() > before.matches(['}', ']']).count();
    let ends =
        [after.find(": "), after.find(" #"), after.find([',', '}', ']']).filter(|_| in_flow)];
    let end = ends.into_iter().flatten().min().unwrap_or(after.len());
    closing.map_or(after[..end].trim_end().trim_end_matches(':').len(), |index| index + 2)
}

/// Whether text may define a Secret. It goes by words, as the text may not even be YAML.
pub fn mentions_secret(text: &str) -> bool {
    let is_word = |(index, word): (usize, &str)| {
        !text[..index].ends_with(char::is_alphanumeric)
            && !text[index + word.len()..].starts_with(char::is_alphanumeric)
    };
    text.contains("Secret") && text.match_indices("Secret").any(is_word)
        || text.contains("stringData")
        || text.contains("kind: secret")
}

/// Whether a line gives a value to a name such as `password`, or follows `name: PASSWORD`.
fn may_hold_secret(previous: &str, line: &str) -> bool {
    /// Keys of ours that say where a secret is, and hold none.
    const REFERENCES: [&str; 3] = ["secret", "key", "imagePullSecrets"];
    let names_secret = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        words.any(|word| !REFERENCES.contains(&word) && redact::looks_secret(word))
    };
    let sets_secret = line.match_indices([':', '=']).any(|(index, _)| {
        let key = line[..index].rsplit([' ', '{', ',']).next().unwrap_or_default();
        let value = line[index + 1..].trim_start();
        names_secret(key) && !value.is_empty() && !value.starts_with(['{', '$'])
    });
    let is_variable = line.contains("value") && (names_secret(previous) || names_secret(line));
    sets_secret || is_variable || redact::text(line) != line
}

/// The texts that the places of one workload's values refer to.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub project: Passage<'a>,
    pub environment: Passage<'a>,
    pub sets: &'a [Set],
    pub workload: Passage<'a>,
    /// What stands in for a value that was not written anywhere.
    pub fallback: Place,
    /// The workload's document may hold a Secret, so none of it is to be quoted.
    pub confidential: bool,
}

impl Sources<'_> {
    pub fn site(&self, at: Place) -> Diagnostic {
        let at = if at.origin == Origin::Generated { self.fallback } else { at };
        match at.origin {
            Origin::Generated => Diagnostic::default(),
            Origin::Project => self.project.site(at, !self.confidential),
            Origin::Environment => self.environment.site(at, !self.confidential),
            Origin::Workload => self.workload.site(at, !self.confidential),
            Origin::CommandLine => {
                let key = &self.sets[at.line as usize - 1].key;
                Diagnostic::default().in_file(&format!("--set {key}"), 0)
            }
        }
    }

    pub fn diagnostic(&self, problem: Problem) -> Diagnostic {
        match &problem.template {
            Some(template) => template.whole().site(problem.at, true),
            None => self.site(problem.at),
        }
        .describing(problem)
    }
}

impl Diagnostic {
    /// This place, with what is wrong there.
    pub(crate) fn describing(self, Problem { severity, message, hint, .. }: Problem) -> Self {
        let clean = |text: String| redact::text(&text).into_owned();
        Self { severity, message: clean(message), hint: self.hint.or(hint.map(clean)), ..self }
    }
}
