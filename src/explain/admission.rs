//! The wrapper and the Kueue Workload: whether it has quota, and if not, whether it ever will.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::{Chain, Conclusion, Evidence, Place, Tone, ago, detailed, name, time};
use crate::admission::{Admission, QUEUE_LABEL};
use crate::health::{Phase, condition};
use crate::json::{items, text};
use crate::plan::words;
use crate::queue::{Fit, Verdict};

const WAIT: &str = "wait, or ask for less or for a higher `priority`";

pub(super) fn trace(evidence: &Evidence, chain: &mut Chain, now: Timestamp) {
    if let Some(wrapper) = evidence.object.as_ref().filter(|it| Admission::of(it).wraps()) {
        trace_wrapper(evidence, wrapper, chain);
    }
    match evidence.kueue_workload() {
        _ if evidence.step.phase() == Phase::Suspended => {}
        Some(workload) if is_pending(workload) => trace_pending(evidence, workload, chain, now),
        Some(workload) => trace_settled(workload, chain, now),
        None => trace_unseen(evidence, chain),
    }
}

fn holds<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    Some(condition(object, kind)).filter(|condition| condition["status"] == "True")
}

pub(super) fn is_finished(workload: &Value) -> bool {
    holds(workload, "Finished").is_some()
}

pub(super) fn is_pending(workload: &Value) -> bool {
    workload["spec"]["active"] != false
        && !is_finished(workload)
        && holds(workload, "QuotaReserved").is_none()
}

/// Whether it holds no quota, and is or will be asking for some.
pub(super) fn wants_quota(evidence: &Evidence) -> bool {
    match evidence.step.phase() {
        Phase::Queued | Phase::Preempted => evidence.kueue_workload().is_none_or(is_pending),
        phase => phase == Phase::Absent,
    }
}

/// Whether Kueue counts this resource for the Workload, as far as it has said.
pub(super) fn counts(workload: &Value, resource: &str) -> bool {
    let sets = items(&workload["status"]["resourceRequests"]);
    sets.is_empty() || sets.iter().any(|set| !set["resources"][resource].is_null())
}

pub(super) fn tone(fit: Fit) -> Tone {
    match fit {
        Fit::Now | Fit::Waits => Tone::Waiting,
        Fit::Captured => Tone::Warning,
        Fit::Never | Fit::Missing | Fit::Stopped => Tone::Problem,
    }
}

fn trace_wrapper(evidence: &Evidence, wrapper: &Value, chain: &mut Chain) {
    let (status, is_mcad) = (&wrapper["status"], Admission::of(wrapper) == Admission::Mcad);
    let state = text(&status[if is_mcad { "state" } else { "phase" }]);
    let phase = evidence.step.phase();
    let complaint = holds(wrapper, if is_mcad { "Backoff" } else { "Unhealthy" })
        // A wrapper takes a job's shutdown for a fault, and MCAD never withdraws a condition.
        .filter(|_| phase != Phase::Succeeded && (!is_mcad || wants_quota(evidence)))
        .map(|it| detailed(text(&it["reason"]), text(&it["message"])))
        .unwrap_or_default();
    let resets = match status["resettingCount"].as_u64() {
        Some(count @ 1..) => format!(", after {}", words::count(count, "reset")),
        _ => String::new(),
    };
    let shown = if state.is_empty() { "waiting for its controller" } else { state };
    let tone = match () {
        () if wants_quota(evidence) => Tone::Waiting,
        () if complaint.is_empty() => Tone::Fine,
        () => Tone::Warning,
    };
    let start = format!("AppWrapper {} is {shown}{resets}", name(wrapper));
    chain.link("wrapper", tone, detailed(start, &complaint));
    if is_mcad && wants_quota(evidence) {
        let start = if phase == Phase::Preempted { "was preempted, and waits" } else { "waits" };
        let predicate = detailed(format!("{start} for MCAD to dispatch it"), &complaint);
        chain.offer(Conclusion::new(Tone::Waiting, predicate).next(WAIT.to_owned()));
    }
}

/// It has no Workload that can be seen, so only the queues can tell.
fn trace_unseen(evidence: &Evidence, chain: &mut Chain) {
    let is_labelled = |object: &Value| object["metadata"]["labels"][QUEUE_LABEL].is_string();
    if evidence.kueue.is_some()
        && evidence.object.as_ref().is_some_and(is_labelled)
        && wants_quota(evidence)
    {
        chain.link("queue", Tone::Warning, "Kueue has made no Workload for it");
        let next = "if that lasts, check that Kueue runs and manages this kind and namespace";
        let conclusion = Conclusion::new(Tone::Warning, "has not been taken up by Kueue");
        chain.offer(conclusion.next(next.to_owned()));
    }
    let Some(verdict) = &evidence.verdict else { return };
    chain.link("queue", tone(verdict.fit), format!("it {}", verdict.message));
    let is_queued = evidence.step.phase() != Phase::Absent;
    if verdict.fit.is_problem() || (verdict.fit == Fit::Waits && is_queued) {
        chain.offer(of_verdict(verdict));
    }
}

fn of_verdict(verdict: &Verdict) -> Conclusion {
    let start = if verdict.fit == Fit::Never { "can never start: it " } else { "" };
    Conclusion::new(tone(verdict.fit), format!("{start}{}", verdict.message))
        .next(verdict.hint.clone().unwrap_or(WAIT.into()))
}

fn trace_pending(evidence: &Evidence, workload: &Value, chain: &mut Chain, now: Timestamp) {
    let eviction = holds(workload, "Evicted");
    if let Some(eviction) = eviction {
        let start = format!("evicted{}", ago(time(&eviction["lastTransitionTime"]), now));
        chain.link("queue", Tone::Warning, detailed(start, text(&eviction["message"])));
    }
    let queue = text(&workload["spec"]["queueName"]);
    let said = text(&condition(workload, "QuotaReserved")["message"]);
    let mut conclusion = match (&evidence.verdict, refusal(said)) {
        (Some(verdict), _) if tone(verdict.fit) == Tone::Problem => of_verdict(verdict),
        (_, Some(refusal)) => refusal,
        (Some(verdict), None) if verdict.fit == Fit::Waits => of_verdict(verdict),
        _ => Conclusion::new(Tone::Waiting, format!("waits its turn in queue {queue}"))
            .next(WAIT.to_owned()),
    };
    let start = format!("Workload {} waits in queue {queue}", name(workload));
    chain.link("queue", conclusion.tone, detailed(start, said));
    if conclusion.tone == Tone::Waiting {
        if let Some(Place { number, among }) = &evidence.place {
            chain.link("queue", Tone::Waiting, format!("it is number {number} in {among}"));
            conclusion.predicate += &format!(" as number {number}");
        }
        if let Some(time) = time(&workload["status"]["requeueState"]["requeueAt"]) {
            chain.link("queue", Tone::Waiting, format!("it backs off until {time}"));
        }
    }
    if let Some(eviction) = eviction {
        let cause = match text(&eviction["reason"]) {
            "Preempted" => "was preempted".to_owned(),
            "PodsReadyTimeout" => "was evicted as its pods were not ready in time".to_owned(),
            reason => format!("was evicted ({reason})"),
        };
        conclusion.predicate = format!("{cause}, and now {}", conclusion.predicate);
    }
    chain.offer(conclusion);
}

/// Whether some flavor would do, but for its quota or its nodes being in use.
fn is_only_busy(message: &str) -> bool {
    ["insufficient unused quota", "allow to fit", "allows to fit"]
        .iter()
        .any(|it| message.contains(it))
}

/// Reads from Kueue's own message that waiting will not help. Without a feature gate, its words
/// are all that tells the causes apart.
fn refusal(message: &str) -> Option<Conclusion> {
    const SMALLER: &str = "ask for less, or use a queue with more quota";
    const FLAVOR: (&str, &str) = (
        "can never start: no flavor suits it",
        "change its `nodeSelector`, `affinity` or `tolerations`",
    );
    const REFUSALS: [(&str, (&str, &str)); 8] = [
        ("> maximum capacity", ("can never start: it needs more than its queue can give", SMALLER)),
        (
            "unavailable in ClusterQueue",
            (
                "can never start: its queue does not cover a resource that it asks for",
                "drop the request, or add it to the ClusterQueue's `coveredResources`",
            ),
        ),
        ("untolerated taint", FLAVOR),
        ("doesn't match node affinity", FLAVOR),
        ("doesn't exist", ("names a queue that is missing", "create the queue, or use another")),
        (
            "is inactive",
            ("waits in a stopped queue", "ask the queue's owner to start it, or use another"),
        ),
        (
            "doesn't match ClusterQueue selector",
            ("can never start: its queue does not take its namespace", "use another queue"),
        ),
        (
            "validation failed",
            ("can never start: Kueue refuses its resources", "correct its requests and limits"),
        ),
    ];
    // Each pod set has a part, which lists every flavor. One that is only busy is enough.
    let mut parts = message.split("; ").filter(|part| !is_only_busy(part));
    parts.find_map(|part| {
        let (_, (predicate, next)) = REFUSALS.iter().find(|(words, _)| part.contains(words))?;
        Some(Conclusion::new(Tone::Problem, format!("{predicate} ({part})")).next(next.to_string()))
    })
}

/// A Workload that is not in the queue: it has finished, is inactive, or has quota.
fn trace_settled(workload: &Value, chain: &mut Chain, now: Timestamp) {
    let subject = format!("Workload {}", name(workload));
    let admission = &workload["status"]["admission"];
    if let Some(finished) = holds(workload, "Finished") {
        if finished["reason"] != "FailedToStart" {
            return chain.link("queue", Tone::Fine, format!("{subject} has given back its quota"));
        }
        let why = text(&finished["message"]);
        chain.link("queue", Tone::Problem, detailed(format!("{subject} failed to start"), why));
        let next = "remove the label or `nodeSelector` that disagrees with its flavor".to_owned();
        chain.offer(
            Conclusion::new(Tone::Problem, detailed("was given up by Kueue", why)).next(next),
        );
    } else if workload["spec"]["active"] == false {
        let why = text(&condition(workload, "Evicted")["message"]);
        chain.link("queue", Tone::Problem, detailed(format!("{subject} is inactive"), why));
        let next = format!(
            "to queue it again: `kubectl -n {} patch workload {} --type merge -p '{{\"spec\":{{\"active\":true}}}}'`",
            text(&workload["metadata"]["namespace"]),
            name(workload)
        );
        let predicate = detailed("was deactivated in Kueue", why);
        chain.offer(Conclusion::new(Tone::Problem, predicate).next(next));
    } else if let Some(eviction) = holds(workload, "Evicted") {
        let why = text(&eviction["message"]);
        chain.link("queue", Tone::Warning, detailed(format!("{subject} is being evicted"), why));
        let conclusion = Conclusion::new(Tone::Waiting, detailed("is being evicted", why));
        chain.offer(conclusion.next("wait; it queues again by itself".to_owned()));
    } else if let Some(admitted) = holds(workload, "Admitted") {
        let assigned = items(&admission["podSetAssignments"]).iter();
        let flavors = assigned.filter_map(|set| set["flavors"].as_object()).flatten();
        let flavors: BTreeSet<&str> = flavors.map(|(_, flavor)| text(flavor)).collect();
        let text = format!(
            "{subject} was admitted{} by ClusterQueue {}, with flavor {}",
            ago(time(&admitted["lastTransitionTime"]), now),
            text(&admission["clusterQueue"]),
            Vec::from_iter(flavors).join(" and ")
        );
        chain.link("queue", Tone::Fine, text);
    } else {
        let checks = items(&workload["status"]["admissionChecks"]);
        let awaited = checks.iter().find(|check| check["state"] != "Ready").map(|check| {
            let start = format!("the admission check {}", text(&check["name"]));
            detailed(start, text(&check["message"]))
        });
        let predicate = format!("has quota, and waits for {}", awaited.unwrap_or("nodes".into()));
        chain.link("queue", Tone::Waiting, format!("{subject} {predicate}"));
        let next = "wait; it starts when that is done".to_owned();
        chain.offer(Conclusion::new(Tone::Waiting, predicate).next(next));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flavor_that_is_only_busy_means_waiting() {
        let busy = "insufficient unused quota for cpu in flavor b, 1 more needed";
        let tainted = "couldn't assign flavors to pod set gpu: untolerated taint {x} in flavor a";
        assert!(refusal(&format!("{tainted}, {busy}")).is_none());
        let crowded = r#"topology "racks" allows to fit only 2 out of 4 pod(s)"#;
        assert!(refusal(&format!("{tainted}, {crowded}")).is_none());
        assert!(refusal("").is_none());
        let refused = refusal(&format!("pod set head: {busy}; {tainted}")).unwrap();
        assert!(refused.predicate.starts_with("can never start: no flavor suits it"));
    }
}
