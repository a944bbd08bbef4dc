//! The last link: what controllers have complained of.

use jiff::Timestamp;
use serde_json::Value;

use super::gather::last_seen;
use super::{Chain, Conclusion, Evidence, Tone, ago, detailed};
use crate::health::{Phase, shorten};
use crate::json::text;

const SHOWN: usize = 5;
const LONGEST: usize = 400;

/// KubeRay deletes a pod that was killed, and then only its event tells why.
fn is_memory_kill(event: &Value) -> bool {
    text(&event["message"]).contains("OOMKilled")
}

fn is_notable(event: &Value) -> bool {
    // Kueue's wait for quota is in the chain already, or is over.
    (event["type"] == "Warning" && event["reason"] != "Pending")
        || event["reason"] == "Preempted"
        || is_memory_kill(event)
}

pub(super) fn trace(evidence: &Evidence, chain: &mut Chain, now: Timestamp) {
    let phase = evidence.step.phase();
    if phase == Phase::Succeeded {
        return;
    }
    let notable: Vec<&Value> = evidence.events.iter().filter(|event| is_notable(event)).collect();
    let scrubber = evidence.scrubber();
    for event in &notable[notable.len().saturating_sub(SHOWN)..] {
        let times = event["count"].as_u64().filter(|count| *count > 1);
        let start = format!(
            "{} on {}{}{}",
            text(&event["reason"]),
            text(&event["involvedObject"]["kind"]),
            ago(last_seen(event), now),
            times.map(|count| format!(", {count} times")).unwrap_or_default()
        );
        let text = detailed(start, &shorten(&scrubber.message(text(&event["message"])), LONGEST));
        chain.link("event", Tone::Warning, text);
    }

    if chain.is_explained_by_pods {
        return;
    }
    let is_blocking = |event: &&&Value| {
        ["FailedMount", "FailedAttachVolume", "FailedCreate", "FailedToCreate", "InvalidRay"]
            .iter()
            .any(|reason| text(&event["reason"]).starts_with(reason))
    };
    // A mount often fails once, and a large image then takes minutes to pull.
    let is_overcome = |event: &Value| {
        let is_progress = |later: &Value| {
            later["involvedObject"]["uid"] == event["involvedObject"]["uid"]
                && matches!(text(&later["reason"]), "Pulling" | "Pulled" | "Started")
        };
        evidence.events.iter().any(|it| is_progress(it) && last_seen(it) >= last_seen(event))
    };
    if phase == Phase::Failed && notable.iter().any(|event| is_memory_kill(event)) {
        let next = format!("raise `memory` in {}, and sync", evidence.file());
        let predicate = "failed after one of its pods ran out of memory";
        chain.offer(Conclusion::new(Tone::Problem, predicate).next(next));
    } else if let Some(event) = notable.iter().filter(|it| !is_overcome(it)).rfind(is_blocking)
        && matches!(phase, Phase::Starting | Phase::Upgrading)
    {
        let next = format!("provide what it lacks, or correct {}", evidence.file());
        let predicate = detailed("cannot start", text(&event["message"]));
        chain.offer(Conclusion::new(Tone::Problem, predicate).next(next));
    }
}
