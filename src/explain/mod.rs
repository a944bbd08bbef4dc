//! Why a workload is as it is. [`gather`] reads the evidence; all else here is pure.

mod admission;
mod definition;
mod events;
mod evidence;
pub mod gather;
pub mod output;
pub mod overview;
mod pods;
mod state;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use evidence::{Evidence, Place, Setting};

use crate::health::Phase;
use crate::id::Id;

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
        texts.for_each(|text| *text = printable(&evidence.scrub(text)));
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
        conclusion: format!("{} {}.", step.id.name, conclusion.predicate.trim_end_matches('.')),
        next: conclusion.next,
        unread: evidence.unread.clone(),
    }
}

/// Without the colours and other controls that a job may have printed. Lines stay.
pub fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace(|character: char| character.is_control() && character != '\n', " ")
}

/// "45s", "3m", "5h", "12d".
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// " 3m ago", or nothing if the time is not known.
fn ago(time: Option<Timestamp>, now: Timestamp) -> String {
    time.map(|time| format!(" {} ago", age(time, now))).unwrap_or_default()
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
