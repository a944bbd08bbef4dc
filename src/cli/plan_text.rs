//! A plan as lines for people.

use std::fmt::Write;

use anstyle::Style;

use super::output::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};
use crate::health::Phase;
use crate::plan::{Action, Change, Gate, Hold, Plan, Step, words};
use crate::reconcile::{Done, Report};
use crate::redact::printable;

fn action_style(action: Action) -> Style {
    match action {
        Action::Create | Action::Adopt | Action::Resume => GREEN,
        Action::Update | Action::Upgrade | Action::Replace | Action::Release => CYAN,
        Action::Restart | Action::Rerun | Action::Suspend => YELLOW,
        Action::Delete => RED,
    }
}

pub fn phase_style(phase: Phase) -> Style {
    match phase {
        Phase::Running | Phase::Succeeded | Phase::Applied => GREEN,
        Phase::Queued | Phase::Starting | Phase::Upgrading | Phase::Terminating => CYAN,
        Phase::Preempted | Phase::Suspended | Phase::Stopped | Phase::Unknown => YELLOW,
        Phase::Failed => RED,
        Phase::Absent => DIM,
    }
}

fn line(style: Style, word: &str, step: &impl std::fmt::Display, detail: &str) -> String {
    let detail = printable(detail);
    let separator = if detail.is_empty() { "" } else { ": " };
    format!("{style}{word:<9}{style:#} {BOLD}{step}{BOLD:#}{separator}{detail}\n")
}

pub fn change(step: &Step, change: &Change) -> String {
    line(action_style(change.action), change.action.as_str(), &step.id, &change.to_string())
}

/// A change that was not made, and why not.
pub fn pending(step: &Step, change: &Change) -> String {
    let word = if change.gate == Gate::Go { "pending" } else { change.gate.as_str() };
    line(YELLOW, word, &step.id, &format!("{}: {change}", change.action.as_str()))
}

pub fn done(done: &Done) -> String {
    let detail = [done.reason.as_str(), &done.consequence].join("; ");
    line(action_style(done.action), done.action.past(), &done.id, detail.trim_end_matches("; "))
}

pub fn health(step: &Step) -> String {
    line(phase_style(step.phase()), step.phase().as_str(), &step.id, &step.health().message)
}

pub fn hunks(diff: &str) -> String {
    let mut text = String::new();
    for line in diff.lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            Some(b'@') => CYAN,
            _ => Style::new(),
        };
        let _ = writeln!(text, "{style}{line}{style:#}");
    }
    text
}

/// What is to be said of a workload that nothing is done to.
pub fn remark(step: &Step) -> Option<String> {
    let outdated = step.outdated.then_some("outdated: `rayform rerun` runs the current definition");
    let remarks: Vec<&str> = outdated.into_iter().chain(step.note.as_deref()).collect();
    (!remarks.is_empty()).then(|| remarks.join("; "))
}

pub fn note(step: &Step) -> Option<String> {
    Some(line(DIM, "note", &step.id, &remark(step)?))
}

/// "prod at 1a2b3c4d on prod-east (https://…)".
pub fn place(report: &Report) -> String {
    let commit = report
        .revision
        .commit
        .as_ref()
        .map(|commit| format!(" at {commit:.8}"))
        .unwrap_or_default();
    let dirty =
        if report.revision.dirty && !commit.is_empty() { " with uncommitted changes" } else { "" };
    format!(
        "{BOLD}{}{BOLD:#}{commit}{dirty} on {BOLD}{}{BOLD:#}",
        report.environment, report.cluster
    )
}

/// `first`, and then how many changes wait or are held, and how many workloads need none.
pub fn summary(first: String, plan: &Plan, touched: usize) -> String {
    let tally = |gate: &str| {
        let actions =
            plan.changes().filter(|(_, it)| it.gate.as_str() == gate).map(|(_, it)| it.action);
        let tally = words::tally(actions, |action, count| words::count(count, action.noun()));
        if tally.is_empty() { tally } else { format!("{gate}: {tally}") }
    };
    let count = |number: usize, word: &str| {
        if number == 0 { String::new() } else { format!("{number} {word}") }
    };
    let failed = plan.selected().filter(|step| step.problem.is_some()).count();
    let quiet =
        plan.selected().filter(|step| step.changes.is_empty() && step.problem.is_none()).count();
    let unchanged = count(quiet.saturating_sub(touched), "unchanged");
    let parts = [first, unchanged, tally("waiting"), tally("held"), count(failed, "with errors")];
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    if parts.is_empty() { "no workloads".into() } else { parts.join("; ") }
}

/// How to release what is held, if an approval would. It names the workloads where a bare
/// `--approve` would also end runs that are being waited for.
pub fn approval_hint(report: &Report) -> Option<String> {
    let approvable = report.plan.changes().filter(|(_, change)| change.gate.yields_to_approval());
    let (held, waiting): (Vec<_>, Vec<_>) =
        approvable.partition(|(_, change)| change.gate.is_held());
    let (step, _) = held.first().or(waiting.first()).filter(|_| report.overtaken_by.is_none())?;
    let unread =
        report.unread_history.as_ref().map(|why| format!("{YELLOW}{BOLD}warning{BOLD:#}: {why}\n"));
    if held.is_empty() && unread.is_none() {
        return None;
    }
    let command = format!("rayform sync -e {} --approve", report.environment);
    let mut advice = match waiting.is_empty() {
        true => format!("`{command} [NAME]` releases what is held"),
        false => format!(
            "`{command} {}` releases one; with no name, it also ends the runs that are waited for",
            step.id.name
        ),
    };
    let is_unproved = |change: &Change| matches!(change.gate, Gate::Held(Hold::Unproved(_)));
    if report.revision.dirty && held.iter().any(|(_, change)| is_unproved(change)) {
        advice.insert_str(0, "commit your changes, or ");
    }
    Some(format!("{}{CYAN}{BOLD}hint{BOLD:#}: {advice}", unread.unwrap_or_default()))
}
