//! The Ray object and the record of its run, which outlives it.

use jiff::Timestamp;

use super::{Chain, Conclusion, Evidence, Tone, ago, created, detailed};
use crate::health::Phase;
use crate::json::text;

/// What Ray and PyTorch say when memory runs out, and where more is to be had.
const OUT_OF_MEMORY: [(&str, &str); 3] = [
    ("CUDA out of memory", "use a smaller batch, or GPUs with more memory,"),
    ("running low on memory", "raise `memory`"),
    ("OutOfMemoryError", "raise `memory`"),
];

/// What there is to say if nothing further down the chain says more.
pub(super) fn conclusion(evidence: &Evidence, now: Timestamp) -> Conclusion {
    let (step, run) = (&evidence.step, evidence.last_run());
    let (phase, gist) = (step.phase(), gist(&step.health().message));
    let ended = ago(run.and_then(|run| run.ended), now);
    let lifecycle = step.workload.as_ref().map(|workload| &workload.lifecycle);
    let tick = lifecycle.and_then(|it| it.schedule.as_ref()?.after(now));
    let scheduled = tick.map(|tick| format!("the daemon runs it next at {tick}"));
    let rerun = evidence.command("rerun");

    let (start, next) = match phase {
        Phase::Failed => (format!("failed{ended}"), Some(remedy(evidence))),
        Phase::Succeeded if step.outdated => (
            format!("succeeded{ended}, with an earlier definition"),
            scheduled.or(Some(format!("{rerun} runs the current one"))),
        ),
        Phase::Succeeded => (format!("succeeded{ended}"), scheduled),
        Phase::Stopped => (format!("was stopped{ended}"), scheduled),
        Phase::Unknown if step.id.is_job() => (
            "has no known outcome".into(),
            Some(format!("look at what it wrote; {rerun} runs it again")),
        ),
        Phase::Unknown => ("is lost".into(), Some(format!("run {}", evidence.command("restart")))),
        Phase::Absent if tick.is_some() => ("has not been due yet".into(), scheduled),
        Phase::Absent => ("is not in the cluster".into(), None),
        Phase::Suspended => {
            ("is suspended".into(), Some(format!("remove `suspend` from {}", evidence.file())))
        }
        Phase::Preempted => (
            "was preempted, and waits for quota".into(),
            Some("wait; it starts again by itself".into()),
        ),
        Phase::Upgrading => (
            "is upgrading".into(),
            Some("wait; until traffic has moved it needs room for two clusters".into()),
        ),
        Phase::Running if step.id.is_job() => {
            ("is running".into(), Some(format!("follow it with {}", evidence.command("logs -f"))))
        }
        Phase::Queued | Phase::Starting | Phase::Terminating => {
            (format!("is {phase}"), Some("wait".into()))
        }
        Phase::Running | Phase::Applied => (format!("is {phase}"), None),
    };
    Conclusion::new(Tone::of(phase), detailed(start, gist)).next(next)
}

fn remedy(evidence: &Evidence) -> String {
    let (message, file) = (&evidence.step.health().message, evidence.file());
    if let Some((_, remedy)) = OUT_OF_MEMORY.iter().find(|(words, _)| message.contains(words)) {
        return format!("{remedy} in {file}, and sync");
    }
    let read = match evidence.pods().is_empty() {
        true => String::new(),
        false => format!("read {}; ", evidence.command("logs")),
    };
    let retry = evidence.command(if evidence.step.id.is_job() { "rerun" } else { "restart" });
    format!("{read}fix {file} and sync, or try it unchanged with {retry}")
}

/// The line of a message that says the most: a traceback ends with its error. KubeRay says
/// "Unknown" of a pod that is only pending.
pub(super) fn gist(message: &str) -> &str {
    message
        .lines()
        .map(str::trim)
        .rfind(|line| !matches!(*line, "" | "Unknown"))
        .unwrap_or_default()
}

pub(super) fn trace_run(evidence: &Evidence, chain: &mut Chain, now: Timestamp) {
    if let Some(run) = evidence.last_run().filter(|run| !run.id.is_empty()) {
        let commit = run.commit.as_ref().map(|it| format!(" from {it:.8}")).unwrap_or_default();
        let text = format!("{} was submitted{}{commit}", run.id, ago(Some(run.submitted), now));
        chain.link("run", Tone::Fine, text);
    }
}

pub(super) fn trace(evidence: &Evidence, chain: &mut Chain, now: Timestamp) {
    let (step, run) = (&evidence.step, evidence.last_run());
    let (phase, message) = (step.phase(), &step.health().message);
    let kind = &step.id.kind;
    let start = match (&evidence.ray, run) {
        (Some(object), _) if step.id.is_job() => {
            match text(&object["status"]["jobDeploymentStatus"]) {
                "" if object["spec"]["suspend"] == true => format!("{kind} is suspended"),
                "" => format!("{kind} has not been taken up by KubeRay"),
                state => format!("{kind} is {state}"),
            }
        }
        (Some(object), _) => format!("{kind}, created{}, is {phase}", ago(created(object), now)),
        (None, Some(_)) if phase.has_ended() => {
            format!("{kind} has gone; its run is on record as {phase}")
        }
        (None, _) => return,
    };
    chain.link("ray", Tone::of(phase), detailed(start, message));
}
