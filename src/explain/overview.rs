//! One line for each workload, for `status` and the page. It takes no request of its own.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Setting, Tone, admission, definition, one_line, span, state};
use crate::admission::{Admission, QUEUE_LABEL};
use crate::desired::Desired;
use crate::diagnostic::{self, Diagnostic};
use crate::health::Phase;
use crate::id::Id;
use crate::ledger::Run;
use crate::plan::{Action, Gate, Step};
use crate::project::Selection;
use crate::queue::{Fit, Use};
use crate::reconcile::Report;
use crate::redact::Scrubber;

/// Longer than a new node and a large image take. A row knows no pods, so time is its only clue.
const SLOW_START: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub step: Step,
    pub tone: Tone,
    /// The LocalQueue that git names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// When it was last submitted or created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// What matters most, on one line.
    pub detail: String,
}

/// The selected workloads, sorted by id. Generated ConfigMaps are shown only when in trouble.
pub fn rows(setting: Setting, selection: &Selection, now: Timestamp) -> Vec<Row> {
    let Setting { report, desired, .. } = setting;
    let planned = report.plan.selected().filter(|it| !it.is_generated() || it.problem.is_some());
    let is_unplanned = |id: &&Id| report.plan.get(id).is_none_or(Step::is_bygone);
    let invalid = desired.invalid.iter().filter(is_unplanned).filter(|id| selection.matches_id(id));
    let mut steps: Vec<Step> = planned.cloned().chain(invalid.map(Step::unplanned)).collect();
    steps.sort_by(|a, b| a.id.cmp(&b.id));
    steps.into_par_iter().map(|step| Row::new(setting, step, now)).collect()
}

/// The namespaces whose queues matter.
pub fn namespaces(report: &Report) -> BTreeSet<&str> {
    let of_ray = report.plan.steps.iter().filter(|step| step.id.ray_kind().is_some());
    of_ray.map(|step| step.id.namespace.as_str()).collect()
}

/// How many workloads are in each state.
pub fn count<'a>(steps: impl IntoIterator<Item = &'a Step>) -> BTreeMap<Phase, usize> {
    let mut counts = BTreeMap::new();
    steps.into_iter().for_each(|step| *counts.entry(step.phase()).or_default() += 1);
    counts
}

/// "12 of 8, 4 borrowed".
pub fn amount(Use { used, nominal, .. }: &Use) -> String {
    let borrowed = (used > nominal).then(|| format!(", {} borrowed", (*used - *nominal).rounded()));
    format!("{} of {}{}", used.rounded(), nominal.rounded(), borrowed.unwrap_or_default())
}

/// A workload's step, even if it is too broken to have been planned.
pub(super) fn step(setting: Setting, id: &Id) -> Option<Step> {
    let planned = setting.report.plan.get(id).cloned();
    planned.or_else(|| setting.desired.invalid.contains(id).then(|| Step::unplanned(id)))
}

/// The errors that make a workload invalid.
pub(super) fn faults<'a>(desired: &'a Desired, id: &'a Id) -> impl Iterator<Item = &'a Diagnostic> {
    let is_invalid = desired.invalid.binary_search(id).is_ok();
    let suspects = if is_invalid { &desired.diagnostics[..] } else { &[] };
    let errors = || suspects.iter().filter(|found| found.is_error());
    let label = diagnostic::label(id);
    let is_named = move |found: &Diagnostic| found.workloads.binary_search(&label).is_ok();
    // An error that names no workload, such as one in a file's syntax, may be any one's.
    let has_own = errors().any(&is_named);
    errors().filter(move |found| if has_own { is_named(found) } else { found.workloads.is_empty() })
}

impl Row {
    fn new(setting: Setting, mut step: Step, now: Timestamp) -> Self {
        if let Some(workload) = step.workload.as_ref().filter(|_| step.object.is_none()) {
            step.admission = workload.admission;
        }
        let mut remarks = remarks(setting, &step, now);
        remarks.sort_by_key(|(tone, _)| std::cmp::Reverse(*tone));
        let tone = remarks.first().map_or(Tone::Fine, |(tone, _)| *tone);
        let texts = remarks.into_iter().map(|(_, text)| text).filter(|text| !text.is_empty());
        let detail = one_line(&texts.collect::<Vec<_>>().join("; "));
        let detail = Scrubber::default().message(&detail).into();
        let submitted = runs(&step).last().map(|run| run.submitted);
        let since = submitted.or(step.object.as_ref().and_then(|(_, live)| live.meta.created));
        Self { tone, queue: queue(&step), since, detail, step }
    }

    /// Oldest first; none unless it is a job.
    pub fn runs(&self) -> &[Run] {
        runs(&self.step)
    }

    /// Sorts what most needs looking at first, and what is over last.
    pub fn urgency(&self) -> impl Ord + use<> {
        let rest = match self.step.phase() {
            Phase::Running => 0,
            phase if Tone::of(phase) == Tone::Waiting => 1,
            _ if self.tone == Tone::Waiting => 2,
            Phase::Applied => 4,
            _ => 3,
        };
        (std::cmp::Reverse(Some(self.tone).filter(|tone| *tone > Tone::Waiting)), rest)
    }
}

fn runs(step: &Step) -> &[Run] {
    step.record.as_ref().map_or(&[], |record| &record.runs)
}

fn remarks(setting: Setting, step: &Step, now: Timestamp) -> Vec<(Tone, String)> {
    let phase = step.phase();
    let mut remarks = vec![(Tone::of(phase), state::gist(&step.health().message).to_owned())];
    if let Some(Run { started: Some(started), ended: Some(ended), .. }) = runs(step).last()
        && phase == Phase::Succeeded
    {
        remarks.push((Tone::Fine, format!("took {}", span(*started, *ended))));
    }
    let started = runs(step).last().and_then(|run| run.started);
    if phase == Phase::Starting && started.is_some_and(|it| now.duration_since(it) > SLOW_START) {
        remarks.push((Tone::Warning, format!("not running {SLOW_START:#} after its start")));
    }
    if let Some(workload) = &step.workload
        && matches!(phase, Phase::Queued | Phase::Preempted)
        && let Some(verdict) = setting.queues.judge(&workload.manifest.parse())
        && verdict.fit != Fit::Now
    {
        remarks.push((admission::tone(verdict.fit), verdict.message));
    }
    for change in &step.changes {
        let text = match (&change.gate, change.action) {
            (Gate::Go, action) => format!("to {}: {}", action.as_str(), change.reason),
            (Gate::Waiting(_), Action::Create) => change.gate.to_string(),
            (gate, action) => format!("{} {gate}", action.noun()),
        };
        remarks.push((definition::tone(change), text));
    }
    remarks.extend(step.outdated.then(|| (Tone::Fine, "outdated".into())));
    remarks.extend(step.note.clone().map(|note| (Tone::Fine, note)));
    remarks.extend(setting.head.is_paused(&step.id).then(|| (Tone::Fine, "paused".into())));
    remarks.extend(step.problem.as_ref().map(|problem| (Tone::Problem, problem.message.clone())));
    let fault = faults(setting.desired, &step.id).next();
    remarks.extend(fault.map(|fault| (Tone::Problem, format!("invalid: {}", fault.message))));
    remarks
}

/// Reads the one label, without building the whole manifest.
fn queue(step: &Step) -> Option<String> {
    #[derive(Deserialize)]
    struct Manifest {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        labels: BTreeMap<String, String>,
    }
    let workload = step.workload.as_ref().filter(|it| it.admission != Admission::None)?;
    let mut manifest: Manifest = serde_json::from_str(workload.manifest.as_str()).ok()?;
    manifest.metadata.labels.remove(QUEUE_LABEL)
}
