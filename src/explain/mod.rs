//! Why a workload is as it is. [`gather`] reads the evidence; all else here is pure.

mod admission;
mod definition;
mod events;
mod evidence;
pub mod gather;
pub mod output;
pub mod overview;
mod place;
mod pods;
mod state;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use evidence::{Evidence, Place, Setting};

use crate::health::Phase;
use crate::id::Id;
use crate::redact::printable;

/// How much something should worry its owner, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Fine,
    /// It will move on by itself.
    Waiting,
    Warning,
    /// It waits for a person to agree.
    Held,
    Problem,
}

impl Tone {
    pub fn of(phase: Phase) -> Self {
        match phase {
            Phase::Queued
            | Phase::Starting
            | Phase::Preempted
            | Phase::Upgrading
            | Phase::Terminating => Self::Waiting,
            Phase::Unknown => Self::Warning,
            Phase::Failed => Self::Problem,
            _ => Self::Fine,
        }
    }

    pub fn needs_a_person(self) -> bool {
        self >= Self::Held
    }
}

/// One step on the way from a commit to running pods.
#[derive(Clone, Debug, Serialize)]
pub struct Link {
    /// `git`, `change`, `dependency`, `run`, `wrapper`, `queue`, `ray`, `pods` or `event`.
    pub stage: &'static str,
    pub tone: Tone,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub id: Id,
    pub phase: Phase,
    pub chain: Vec<Link>,
    pub tone: Tone,
    /// One sentence, which starts with the workload's name.
    pub conclusion: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// What could not be read, and so may be missing from the chain.
    pub unread: Vec<String>,
}

/// What best explains a workload so far.
#[derive(Default)]
struct Conclusion {
    tone: Tone,
    /// Reads on from the workload's name.
    predicate: String,
    next: Option<String>,
}

#[derive(Default)]
struct Chain {
    links: Vec<Link>,
    conclusion: Conclusion,
    /// Events then only repeat it.
    is_explained_by_pods: bool,
}

impl Conclusion {
    fn new(tone: Tone, predicate: impl Into<String>) -> Self {
        Self { tone, predicate: predicate.into(), next: None }
    }

    fn next(self, next: impl Into<Option<String>>) -> Self {
        Self { next: next.into(), ..self }
    }
}

impl Chain {
    fn link(&mut self, stage: &'static str, tone: Tone, text: impl Into<String>) {
        self.links.push(Link { stage, tone, text: text.into() });
    }

    /// The gravest conclusion stands, and among equals the one furthest down the chain.
    fn offer(&mut self, conclusion: Conclusion) {
        if conclusion.tone >= self.conclusion.tone {
            self.conclusion = conclusion;
        }
    }

    fn follow(evidence: &Evidence, now: Timestamp) -> Self {
        let mut chain = Self::default();
        chain.offer(state::conclusion(evidence, now));
        definition::trace(evidence, &mut chain, now);
        state::trace_run(evidence, &mut chain, now);
        admission::trace(evidence, &mut chain, now);
        state::trace(evidence, &mut chain, now);
        pods::trace(evidence, &mut chain, now);
        events::trace(evidence, &mut chain, now);
        definition::have_last_word(evidence, &mut chain);
        chain.mask_secrets(evidence);
        chain
    }

    fn mask_secrets(&mut self, evidence: &Evidence) {
        let Conclusion { predicate, next, .. } = &mut self.conclusion;
        let texts = self.links.iter_mut().map(|link| &mut link.text).chain([predicate]).chain(next);
        let scrubber = evidence.scrubber();
        // A colour in the middle of a secret would hide it from the scrubber.
        texts.for_each(|text| *text = scrubber.message(&printable(text)).into());
    }
}

pub fn explain(evidence: &Evidence, now: Timestamp) -> Explanation {
    let Chain { links, conclusion, .. } = Chain::follow(evidence, now);
    let step = &evidence.step;
    Explanation {
        id: step.id.clone(),
        phase: step.phase(),
        chain: links,
        tone: conclusion.tone,
        conclusion: format!(
            "{} {}.",
            one_line(&step.id.name),
            conclusion.predicate.trim_end_matches('.')
        ),
        next: conclusion.next,
        unread: evidence.unread.clone(),
    }
}

/// Printable, and on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

/// The time between the two: "45s", "3m20s", "41m", "2h5m", "12d".
pub fn span(from: Timestamp, until: Timestamp) -> String {
    const UNITS: [(i64, char); 4] = [(86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')];
    let seconds = until.duration_since(from).as_secs().max(0);
    match UNITS.array_windows().find(|[(length, _), _]| seconds >= *length) {
        None => format!("{seconds}s"),
        Some([(length, unit), (shorter, next)]) => {
            match (seconds / length, seconds % length / shorter) {
                (whole @ ..10, rest @ 1..) => format!("{whole}{unit}{rest}{next}"),
                (whole, _) => format!("{whole}{unit}"),
            }
        }
    }
}

/// " 3m ago", or nothing if the time is not known.
fn ago(time: Option<Timestamp>, now: Timestamp) -> String {
    time.map(|time| format!(" {} ago", span(time, now))).unwrap_or_default()
}

/// "`start`: `detail`", or `start` alone if there is no detail.
fn detailed(start: impl Into<String>, detail: &str) -> String {
    match detail.trim() {
        "" => start.into(),
        detail => format!("{}: {detail}", start.into()),
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn name(object: &Value) -> &str {
    crate::json::text(&object["metadata"]["name"])
}

fn created(object: &Value) -> Option<Timestamp> {
    time(&object["metadata"]["creationTimestamp"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_a_second_unit_while_that_matters() {
        let words = |seconds| span(Timestamp::UNIX_EPOCH, Timestamp::from_second(seconds).unwrap());
        let spans = [-5, 59, 60, 200, 2470, 10_740, 90_000, 1_040_000].map(words);
        assert_eq!(spans, ["0s", "59s", "1m", "3m20s", "41m", "2h59m", "1d1h", "12d"]);
    }
}
