//! The first links: what git says, and what rayform is waiting to do about it.

use jiff::Timestamp;

use super::{Chain, Conclusion, Evidence, Tone, detailed};
use crate::health::Phase;
use crate::plan::{Action, Change, Gate, Hold, Wait};

pub(super) fn trace(evidence: &Evidence, chain: &mut Chain, now: Timestamp) {
    let step = &evidence.step;
    let revision = &evidence.revision;
    let commit = match &revision.commit {
        Some(commit) if revision.dirty => format!(", with uncommitted changes since {commit:.8}"),
        Some(commit) => {
            format!(", as of {commit:.8} (\"{}\" by {})", revision.subject, revision.author)
        }
        None => String::new(),
    };
    match &step.workload {
        Some(it) => chain.link("git", Tone::Fine, format!("{}:{}{commit}", it.file, it.line)),
        None if evidence.faults.is_empty() => {
            chain.link("git", Tone::Warning, format!("not defined{commit}"))
        }
        None => {}
    }
    for fault in &evidence.faults {
        let text = format!("{}:{}: {}", fault.file, fault.line, fault.message);
        chain.link("git", Tone::Problem, text);
    }
    if step.outdated {
        chain.link("git", Tone::Warning, "its run is of an earlier definition");
    }
    if let Some(note) = &step.note {
        chain.link("change", Tone::Fine, note);
    }
    if evidence.is_paused {
        chain.link("change", Tone::Warning, "paused: no change is made to it");
    }
    for change in &step.changes {
        chain.link("change", tone(change), format!("{}: {change}", change.action.as_str()));
    }
    // Freeing a wrapper's quota is housekeeping, and says nothing about the work.
    if let Some(change) = step.changes.iter().find(|change| change.action != Action::Release) {
        chain.offer(conclusion(evidence, change));
    }
    if let Some(dependency) = &evidence.dependency {
        follow_dependency(dependency, chain, now);
    }
}

pub(super) fn tone(change: &Change) -> Tone {
    match change.gate {
        Gate::Held(_) => Tone::Held,
        Gate::Waiting(Wait::Dependency(_, Phase::Failed)) => Tone::Problem,
        Gate::Go | Gate::Waiting(_) => Tone::Waiting,
    }
}

fn conclusion(evidence: &Evidence, change: &Change) -> Conclusion {
    let (noun, phase) = (change.action.noun(), evidence.step.phase());
    let predicate = match (&change.gate, change.action) {
        (Gate::Go, Action::Create) if phase == Phase::Absent => "has not been synced yet".into(),
        (Gate::Go, _) => format!("is {phase}, and its {noun} has not been synced yet"),
        (Gate::Waiting(wait), Action::Create) => format!("waits {wait}"),
        (Gate::Waiting(wait), _) => format!("is {phase}, and its {noun} waits {wait}"),
        (Gate::Held(hold), _) => format!("is {phase}, and its {noun} is held: {hold}"),
    };
    Conclusion::new(tone(change), predicate).next(next_step(evidence, change))
}

fn next_step(evidence: &Evidence, change: &Change) -> String {
    let (past, approve) = (change.action.past(), evidence.command("sync --approve"));
    match &change.gate {
        Gate::Go => format!("it is {past} by the next sync: {}", evidence.command("sync")),
        Gate::Held(Hold::Paused) => format!("run {}", evidence.command("resume")),
        Gate::Held(Hold::Unowned) => format!("run {}", evidence.command("sync --adopt")),
        Gate::Held(Hold::Unproved(_)) if evidence.revision.dirty => {
            format!("commit your changes and sync, or run {approve}")
        }
        Gate::Held(_) => format!("review it with {}, then run {approve}", evidence.command("diff")),
        Gate::Waiting(Wait::CompleteRender) => "fix what `rayform check` reports".into(),
        gate if gate.yields_to_approval() => format!("wait, or run {approve} to go ahead now"),
        Gate::Waiting(_) => format!("wait; it is {past} by the first sync after that"),
    }
}

/// What keeps a dependency back keeps this workload back.
fn follow_dependency(dependency: &Evidence, chain: &mut Chain, now: Timestamp) {
    let Conclusion { tone, predicate, next } = Chain::follow(dependency, now).conclusion;
    let (id, tone) = (&dependency.step.id, tone.max(Tone::Waiting));
    chain.link("dependency", tone, format!("{id} {predicate}"));
    // Nothing follows by itself: it takes a sync, by the daemon or by hand.
    let next = next.filter(|next| next != "wait");
    let next = next.unwrap_or_else(|| "wait; it goes ahead at the first sync after that".into());
    chain.offer(
        Conclusion::new(tone, format!("waits for {}, which {predicate}", id.name)).next(next),
    );
}

/// What rayform cannot get past matters more than anything in the cluster, and a fix that is
/// already in git is the next step for whatever is wrong there.
pub(super) fn have_last_word(evidence: &Evidence, chain: &mut Chain) {
    let step = &evidence.step;
    let is_remedy = |change: &&Change| change.starts_work() && evidence.dependency.is_none();
    if let Some(change) = step.changes.iter().find(is_remedy)
        && chain.conclusion.tone == Tone::Problem
        && step.phase() != Phase::Absent
    {
        chain.conclusion.next = Some(next_step(evidence, change));
    }
    if let Some(problem) = &step.problem {
        chain.link("change", Tone::Problem, &problem.message);
        let predicate = detailed("cannot be synced", &problem.message);
        chain.offer(Conclusion::new(Tone::Problem, predicate).next(problem.hint.clone()));
    }
    if let Some(fault) = evidence.faults.first() {
        let predicate = detailed("is frozen by an error in its definition", &fault.message);
        let next = format!("fix {}:{}", fault.file, fault.line);
        let next = detailed(next, fault.hint.as_deref().unwrap_or_default());
        chain.offer(Conclusion::new(Tone::Problem, predicate).next(next));
    }
}
