//! What a change to a repository would do, judged from two revisions with no cluster.

mod demand;
mod markdown;
mod steering;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

pub use self::demand::{Demand, QueueDemand};
pub use self::markdown::COMMENT_LIMIT;
use crate::compare;
use crate::desired::{Desired, Workload};
use crate::diagnostic::{Broken, Diagnostic};
use crate::id::Id;
use crate::plan::{self, Action, Step, words};
use crate::project::Selection;

/// One environment in one revision; none if the revision has no such environment.
pub type Rendered = Option<Result<Desired, Broken>>;

#[derive(Clone, Debug, Serialize)]
pub struct Review {
    /// The revision that is compared with.
    pub base: String,
    pub environments: Vec<Environment>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Environment {
    pub name: String,
    /// The most drastic first.
    pub changes: Vec<Change>,
    pub queues: Vec<QueueDemand>,
    pub notes: Vec<String>,
    /// Of the new revision.
    pub errors: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    #[serde(flatten)]
    pub id: Id,
    /// None where the manifest changes and the cluster does not, as for a job that has run.
    pub action: Option<Action>,
    pub needs_approval: bool,
    pub consequence: String,
    /// Unified hunks, with secrets masked.
    pub diff: String,
}

impl Environment {
    pub fn compare(name: &str, before: Rendered, after: Rendered, selection: &Selection) -> Self {
        let mut review = Self { name: name.into(), ..Self::default() };
        let after = match after {
            Some(Ok(after)) => after,
            Some(Err(Broken(diagnostics))) => return review.with_errors(&diagnostics),
            None => {
                review.notes.push(
                    "this environment is removed, and what runs in it is left running".into(),
                );
                return review;
            }
        };
        let nothing = || Desired { target: after.target.clone(), ..Desired::default() };
        let before = match before {
            Some(Ok(before)) => {
                if before.has_errors() {
                    let note =
                        "the base has errors, so a workload that is mended here is shown as new";
                    review.notes.push(note.into());
                }
                before
            }
            Some(Err(_)) => {
                review.notes.push(
                    "this environment does not render at the base, so all of it is shown as new"
                        .into(),
                );
                nothing()
            }
            None => nothing(),
        };
        let place = |desired: &Desired| {
            let target = &desired.target;
            (target.project.clone(), target.context.clone(), target.state_namespace.clone())
        };
        if place(&before) != place(&after) {
            let note = "`project`, `context` or the state's namespace changes, so a sync will not find the records of \
                        earlier ones: jobs may run again, and what runs now is not removed";
            review.notes.push(note.into());
        }

        // An invalid workload is frozen as it is, and so changes nothing.
        let is_valid = |id: &Id| after.invalid.binary_search(id).is_err();
        let [old, new] = [&before, &after].map(|desired| {
            let counts = |it: &&Workload| selection.matches(it) && is_valid(&it.id);
            desired.workloads.iter().map(AsRef::as_ref).filter(counts).collect::<Vec<_>>()
        });
        let is_same = |(old, new): (&&Workload, &&Workload)| {
            old.content() == new.content() && old.lifecycle == new.lifecycle
        };
        if old.len() != new.len() || !old.iter().zip(&new).all(is_same) {
            let plan = plan::forecast(&before, &after);
            review.changes = Vec::from_iter(plan.steps.iter())
                .into_par_iter()
                .filter(|step| is_valid(&step.id))
                .filter_map(|step| Change::of(step, &before, selection))
                .collect();
            review
                .changes
                .sort_by_key(|change| std::cmp::Reverse((change.needs_approval, change.action)));
            review.queues = demand::compare(&old, &new, &after.target.namespace);
        }
        review.with_errors(&after.diagnostics)
    }

    fn with_errors(self, diagnostics: &[Diagnostic]) -> Self {
        Self {
            errors: diagnostics.iter().filter(|found| found.is_error()).cloned().collect(),
            ..self
        }
    }

    pub fn is_quiet(&self) -> bool {
        self.changes.is_empty() && self.notes.is_empty() && self.errors.is_empty()
    }

    /// Such as `1 to restart, 2 to create, 1 needs approval`.
    pub fn summary(&self) -> String {
        let actions = self.changes.iter().filter_map(|change| change.action);
        let mut parts =
            vec![words::tally(actions, |action, count| format!("{count} to {}", action.as_str()))];
        let inert = self.changes.iter().filter(|change| change.action.is_none()).count();
        let held = self.changes.iter().filter(|change| change.needs_approval).count();
        let others = [
            (inert, format!("{inert} changed in git only")),
            (held, format!("{held} {} approval", if held == 1 { "needs" } else { "need" })),
            (self.errors.len(), words::count(self.errors.len(), "error")),
            (self.notes.len(), words::count(self.notes.len(), "note")),
        ];
        parts.extend(others.into_iter().filter(|(count, _)| *count > 0).map(|(_, phrase)| phrase));
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() { "no changes".into() } else { parts.join(", ") }
    }
}

impl Change {
    fn of(step: &Step, before: &Desired, selection: &Selection) -> Option<Self> {
        let (old, new) = (before.get(&step.id), step.workload.as_ref());
        let is_edited = old.map(|it| it.digest) != new.map(|it| it.digest);
        let is_frozen = new.is_none() && step.changes.is_empty() && step.note.is_none();
        let is_selected =
            [old, new].into_iter().flatten().any(|workload| selection.matches(workload));
        let steered =
            old.zip(new).map(|(old, new)| steering::edits(&old.lifecycle, &new.lifecycle));
        let steered = steered.unwrap_or_default();
        // A new spelling of the same thing is no change.
        let is_felt = is_edited && (step.outdated || step.note.is_some());
        if !is_selected || is_frozen || (!is_felt && step.changes.is_empty() && steered.is_empty())
        {
            return None;
        }
        let [old, new] = [old, new]
            .map(|side| side.map_or(Value::Null, |it| compare::flatten(it.manifest.parse())));
        let mut words: Vec<_> = step
            .changes
            .iter()
            .map(ToString::to_string)
            .chain(step.note.clone().filter(|_| is_felt || step.has_changes()))
            .collect();
        if words.is_empty() && is_felt {
            words.push("if it has run already, it does not run again".into());
        }
        Some(Self {
            id: step.id.clone(),
            action: step.changes.first().map(|change| change.action),
            needs_approval: step.is_held(),
            consequence: [words, steered].concat().join("; "),
            diff: compare::unified(old, new),
        })
    }

    pub fn action(&self) -> String {
        let action = self.action.map_or("none", Action::as_str);
        if self.needs_approval { format!("{action}, needs approval") } else { action.into() }
    }
}
