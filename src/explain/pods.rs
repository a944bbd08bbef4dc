//! What is wrong with a workload's pods.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::{Chain, Conclusion, Evidence, Tone, ago, detailed, name, time};
use crate::health::{Phase, condition};
use crate::json::{items, text};
use crate::plan::words;
use crate::quota::Resources;
use crate::ray::{self, RayKind};

pub(super) const SUBMITTER: &str = "submitter";

/// Troubles, those that explain the others last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Gated,
    Stale,
    Crash,
    Evicted,
    Unschedulable,
    Configuration,
    Image,
    Memory,
}

/// `head`, `submitter`, or the name of its worker group.
pub(super) fn role(pod: &Value) -> &str {
    let labels = &pod["metadata"]["labels"];
    match text(&labels["ray.io/node-type"]) {
        "head" => "head",
        "worker" => text(&labels["ray.io/group"]),
        _ => SUBMITTER,
    }
}

pub(super) fn is_well(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] == "True" || pod["status"]["phase"] == "Succeeded"
}

pub(super) fn trace(evidence: &Evidence, chain: &mut Chain, now: Timestamp) {
    let (mut pods, phase) = (Vec::from_iter(evidence.pods()), evidence.step.phase());
    // A submitter that fails is followed by another, and stays.
    let submitter = evidence.pods().iter().rfind(|pod| role(pod) == SUBMITTER).map(name);
    pods.retain(|pod| role(pod) != SUBMITTER || Some(name(pod)) == submitter);
    // Pods of work that is done or has lost its quota are only on their way out.
    if pods.is_empty()
        || !matches!(phase, Phase::Starting | Phase::Running | Phase::Upgrading | Phase::Failed)
    {
        return;
    }
    if phase != Phase::Failed {
        let ready = pods.iter().filter(|pod| is_well(pod)).count();
        let tone = if ready == pods.len() { Tone::Fine } else { Tone::Waiting };
        chain.link("pods", tone, format!("{ready} of {} ready", pods.len()));
    }

    let mut troubles = BTreeMap::<Trouble, (Vec<String>, Conclusion)>::new();
    for pod in pods.into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()) {
        if let Some((trouble, conclusion)) = examine(evidence, pod, now) {
            let (names, gravest) = troubles.entry(trouble).or_default();
            names.push(name(pod).into());
            if conclusion.tone > gravest.tone {
                *gravest = conclusion;
            }
        }
    }
    for (trouble, (names, conclusion)) in troubles {
        let text = format!(
            "it {} ({})",
            conclusion.predicate.trim_end_matches('.'),
            words::some_of(&names)
        );
        chain.link("pods", conclusion.tone, text);
        // A job's own message says more than the exit code that followed from it.
        if phase != Phase::Failed || trouble > Trouble::Crash {
            chain.is_explained_by_pods |= conclusion.tone == Tone::Problem;
            chain.offer(conclusion);
        }
    }
}

fn examine(evidence: &Evidence, pod: &Value, now: Timestamp) -> Option<(Trouble, Conclusion)> {
    let status = &pod["status"];
    let containers = items(&status["initContainerStatuses"]).iter();
    let containers = containers.chain(items(&status["containerStatuses"]));
    let troubles =
        containers.filter_map(|container| examine_container(evidence, pod, container, now));
    let all = troubles.chain(examine_placement(evidence, pod)).chain(staleness(evidence, pod));
    all.max_by_key(|(trouble, conclusion)| (conclusion.tone, *trouble))
}

fn examine_placement(evidence: &Evidence, pod: &Value) -> Option<(Trouble, Conclusion)> {
    let (role, scheduled) = (role(pod), condition(pod, "PodScheduled"));
    if pod["status"]["reason"] == "Evicted" {
        let start = format!("had a `{role}` pod evicted from its node");
        let next = format!("ask for more of what ran out, in {}", evidence.file());
        let predicate = detailed(start, text(&pod["status"]["message"]));
        return Some((Trouble::Evicted, Conclusion::new(Tone::Problem, predicate).next(next)));
    }
    if let [gate, ..] = items(&pod["spec"]["schedulingGates"]) {
        let predicate = format!("has `{role}` pods held back by the gate {}", text(&gate["name"]));
        let next = "wait; Kueue lifts its gates when it has quota and a place for them".to_owned();
        return Some((Trouble::Gated, Conclusion::new(Tone::Waiting, predicate).next(next)));
    }
    if scheduled["reason"] != "Unschedulable" {
        return None;
    }
    let is_node_coming = evidence.events.iter().any(|event| {
        event["involvedObject"]["kind"] == "Pod"
            && matches!(text(&event["reason"]), "TriggeredScaleUp" | "Nominated")
    });
    let (tone, next) = match evidence.step.phase() {
        _ if is_node_coming => (Tone::Waiting, "wait; a node is being added".into()),
        Phase::Upgrading => {
            (Tone::Problem, "free some nodes: an upgrade needs room for two clusters".into())
        }
        _ => (
            Tone::Problem,
            format!(
                "add nodes, or change the size or placement of `{role}` in {}",
                evidence.file()
            ),
        ),
    };
    // What follows is about the scheduler's own preemption, which rarely applies.
    let why = text(&scheduled["message"]).split(" preemption:").next().unwrap_or_default();
    let predicate = detailed(format!("has no node for its `{role}` pods"), why);
    Some((Trouble::Unschedulable, Conclusion::new(tone, predicate).next(next)))
}

fn examine_container(
    evidence: &Evidence,
    pod: &Value,
    status: &Value,
    now: Timestamp,
) -> Option<(Trouble, Conclusion)> {
    let (role, file, container) = (role(pod), evidence.file(), text(&status["name"]));
    let spec = named(&pod["spec"]["containers"], container)
        .or_else(|| named(&pod["spec"]["initContainers"], container))
        .unwrap_or_default();
    let waiting = &status["state"]["waiting"];
    let (reason, message) = (text(&waiting["reason"]), text(&waiting["message"]));
    let problem =
        |predicate: String, next: String| Conclusion::new(Tone::Problem, predicate).next(next);
    if reason.contains("Image") {
        let start = format!("cannot pull the image {}", text(&spec["image"]));
        let next = format!("correct `image` in {file}, or give it `imagePullSecrets`");
        let cause = if reason == "ImagePullBackOff" { "" } else { message };
        return Some((Trouble::Image, problem(detailed(start, cause), next)));
    }
    if reason.ends_with("Error") {
        let predicate = detailed(format!("cannot start its container {container}"), message);
        let next = format!("create what is missing, or correct {file}");
        return Some((Trouble::Configuration, problem(predicate, next)));
    }

    let ends = [&status["state"]["terminated"], &status["lastState"]["terminated"]];
    let end = ends.into_iter().find(|end| end.is_object()).filter(|end| end["exitCode"] != 0)?;
    let ended = time(&end["finishedAt"]);
    // A shared cluster has a past of its own.
    if evidence
        .last_run()
        .zip(ended)
        .is_some_and(|(run, at)| at.as_second() < run.submitted.as_second())
    {
        return None;
    }
    let has_recovered = status["ready"] == true && evidence.step.phase() != Phase::Failed;
    let (tone, when) = (if has_recovered { Tone::Warning } else { Tone::Problem }, ago(ended, now));
    if end["reason"] == "OOMKilled" {
        let limit = spec["resources"]["limits"]["memory"].as_str();
        let limit = limit.map(|limit| format!(" at its limit of {limit}")).unwrap_or_default();
        let predicate = format!("ran out of memory{when}: a `{role}` pod was killed{limit}");
        let next = format!("raise the `memory` of `{role}` in {file}, and sync");
        return Some((Trouble::Memory, Conclusion::new(tone, predicate).next(next)));
    }
    let predicate = format!("had its container {container} exit with {}{when}", end["exitCode"]);
    let previous = if status["state"]["terminated"].is_object() { "" } else { " --previous" };
    let logs = evidence.command(&format!("logs --pod {} -c {container}{previous}", name(pod)));
    Some((Trouble::Crash, Conclusion::new(tone, predicate).next(format!("read {logs}"))))
}

/// KubeRay leaves running pods alone when their cluster's spec changes.
fn staleness(evidence: &Evidence, pod: &Value) -> Option<(Trouble, Conclusion)> {
    let cluster = evidence.ray.as_ref().filter(|it| it["kind"] == RayKind::Cluster.as_str())?;
    let group = match role(pod) {
        "head" => Some(&cluster["spec"]["headGroupSpec"]),
        role => ray::worker_groups(&cluster["spec"]).iter().find(|it| it["groupName"] == role),
    };
    let difference = match group {
        None => format!("the group `{}` is no longer in its spec", role(pod)),
        Some(group) => {
            items(&group["template"]["spec"]["containers"]).iter().find_map(|wanted| {
                difference(wanted, named(&pod["spec"]["containers"], text(&wanted["name"]))?)
            })?
        }
    };
    let next = format!("{} replaces them", evidence.command("restart"));
    let predicate = format!("has stale pods: {difference}");
    Some((Trouble::Stale, Conclusion::new(Tone::Warning, predicate).next(next)))
}

fn difference(wanted: &Value, actual: &Value) -> Option<String> {
    let (image, running) = (text(&wanted["image"]), text(&actual["image"]));
    // Admission webhooks swap in mirrors and add digests.
    let tail = |image: &str| image.rsplit('/').next().unwrap_or(image).to_owned();
    if tail(running) != tail(image) && !tail(running).starts_with(&format!("{}@", tail(image))) {
        return Some(format!("they run {running}, and its spec says {image}"));
    }
    let limits = |container: &Value| Resources::read(&container["resources"]["limits"]);
    let (wanted, actual) = (limits(wanted), limits(actual));
    let (resource, amount) = wanted.iter().find(|(name, amount)| actual.get(name) != *amount)?;
    Some(format!("they have {} {resource}, and its spec says {amount}", actual.get(resource)))
}

pub(super) fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    items(list).iter().find(|item| item["name"] == name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_webhooks_do_to_a_container_is_not_staleness() {
        let wanted = json!({"image": "acme/ray:v2", "resources": {"limits": {"cpu": "0.5"}}});
        let running = |image: &str, cpu: &str| {
            let limits = json!({"cpu": cpu, "memory": "1Gi"});
            difference(&wanted, &json!({"image": image, "resources": {"limits": limits}}))
        };
        assert_eq!(running("mirror.example/acme/ray:v2@sha256:0", "500m"), None);
        assert!(running("acme/ray:v21", "500m").unwrap().contains("they run acme/ray:v21"));
        assert!(running("acme/ray:v2", "1").unwrap().contains("they have 1 cpu"));
    }
}
