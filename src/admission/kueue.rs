//! `admission: kueue`: the Ray object with a queue label.

use serde_json::{Value, json};

use super::{ELASTIC_ANNOTATION, PRIORITY_LABEL, QUEUE_LABEL, edit};
use crate::diagnostic::Finding;
use crate::json::{items, text};
use crate::policy::{Placement, Policy, Version};
use crate::quota::{self, Measure, Role};
use crate::ray::{self, RayKind};
use crate::validate::{self, Report, names};

pub const PREFIX: &str = "kueue.x-k8s.io/";
const ELASTIC_GATE: &str = "kueue.x-k8s.io/elastic-job";
const ELASTIC_FEATURE: &str = "ElasticJobsViaWorkloadSlices";
const MULTIKUEUE: &str = "kueue.x-k8s.io/multikueue";

pub fn dress(kind: RayKind, mut object: Value, placement: &Placement) -> Value {
    edit::prepare_for_kueue(kind, &mut object);
    label(&mut object, placement);
    if is_elastic(kind, &object) {
        object["metadata"]["annotations"][ELASTIC_ANNOTATION] = "true".into();
        // Kueue demands the gate on every update but adds it only at creation. A job's cluster
        // is gated when KubeRay creates it.
        if kind != RayKind::Job {
            edit::ray_groups(kind, &mut object, add_elastic_gate);
        }
    }
    object
}

pub fn label(manifest: &mut Value, placement: &Placement) {
    for (key, value) in [(QUEUE_LABEL, &placement.queue), (PRIORITY_LABEL, &placement.priority)] {
        if let Some(value) = value {
            manifest["metadata"]["labels"][key] = value.as_str().into();
        }
    }
}

fn is_elastic(kind: RayKind, object: &Value) -> bool {
    kind.cluster_spec(object).is_some_and(ray::autoscales)
        || object["metadata"]["annotations"][ELASTIC_ANNOTATION] == "true"
}

fn add_elastic_gate(group: &mut Value) {
    let gates = &mut group["template"]["spec"]["schedulingGates"];
    let gate = json!({"name": ELASTIC_GATE});
    if !items(gates).contains(&gate) {
        *gates = items(gates).iter().cloned().chain([gate]).collect();
    }
}

pub fn check(kind: RayKind, placement: &Placement, policy: &Policy, report: &mut Report) {
    let object = report.object();
    let spec = &object["spec"];
    if placement.queue.is_none() {
        let finding = Finding::error("/admission", "`admission: kueue` needs a queue");
        report.push(finding.hint("set `policy.queue` in the environment, or `queue` here"));
    }
    if kind == RayKind::Job && spec["shutdownAfterJobFinishes"] != true {
        let hint = match spec["deletionStrategy"].get("deletionRules") {
            Some(_) => {
                "set it to true and remove `deletionRules`, which KubeRay does not allow with it"
            }
            None => "set `shutdownAfterJobFinishes: true`",
        };
        let message = "Kueue needs `shutdownAfterJobFinishes` to be true, to get its quota back";
        report.error_at(spec, "shutdownAfterJobFinishes", message).hint(hint);
    }
    if kind == RayKind::Service {
        needs_version("queues a RayService", Version(0, 17), policy, &object["kind"], report);
        if spec["upgradeStrategy"]["type"] == "None" {
            let message = "a queued RayService with the strategy `None` may never start";
            report.warning(&spec["upgradeStrategy"]["type"], message).hint("use `NewCluster`");
        }
    }
    if let Some(cluster) = kind.cluster_spec(object) {
        check_groups(kind, cluster, policy, report);
        if is_elastic(kind, object) {
            check_elastic(cluster, policy, report);
        }
    }
    check_requests(kind, report);
}

pub fn needs_version(
    ability: &str,
    since: Version,
    policy: &Policy,
    at: &Value,
    report: &mut Report,
) {
    let version = policy.versions.kueue;
    if version < since {
        let message =
            format!("Kueue {ability} only since {since}, and this environment has {version}");
        report.error(at, message).hint("after an upgrade, raise `policy.versions.kueue`");
    }
}

fn check_elastic(cluster: &Value, policy: &Policy, report: &mut Report) {
    let cause = cluster.get("enableInTreeAutoscaling").unwrap_or(cluster);
    let version = policy.versions.kueue;
    needs_version("admits autoscaling", Version(0, 13), policy, cause, report);
    if (Version(0, 13)..Version(0, 18)).contains(&version) && !policy.has_gate(ELASTIC_FEATURE) {
        let message =
            format!("Kueue {version} admits autoscaling only with the gate {ELASTIC_FEATURE}");
        let hint = "turn it on and list it in `policy.featureGates`, or use a fixed size";
        report.error(cause, message).hint(hint);
    }
    if ray::autoscales(cluster) && report.object()["spec"]["managedBy"] == MULTIKUEUE {
        report.error(cause, "MultiKueue does not admit autoscaling").hint("use a fixed size");
    }
}

/// Each group becomes a pod set of the Workload, under its name in lower case.
fn check_groups(kind: RayKind, cluster: &Value, policy: &Policy, report: &mut Report) {
    let job = quota::job_spec(kind, report.object());
    let has_submitter = job.is_some_and(|job| quota::submission_mode(job) == "K8sJobMode");
    let version = policy.versions.kueue;
    let pod_sets = match version {
        Version(0, ..18) => 8,
        Version(0, 18) => 10,
        _ => 18,
    };
    let most = pod_sets - 1 - usize::from(has_submitter);
    let groups = ray::worker_groups(cluster);
    if let Some(extra) = groups.get(most) {
        let others = if has_submitter { "the head and the submitter" } else { "the head" };
        let message =
            format!("{} worker groups, but Kueue {version} admits at most {most}", groups.len());
        return report
            .error(extra, message)
            .hint(format!("it allows {pod_sets} pod sets, counting {others}"));
    }
    for (index, group) in groups.iter().enumerate() {
        let name = text(&group["groupName"]);
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        let differs_in_case = |other: &str| other != name && is(other);
        let fault = if is("head") || (has_submitter && is("submitter")) {
            "is a name that Kueue keeps for itself"
        } else if groups[..index].iter().any(|other| differs_in_case(text(&other["groupName"]))) {
            "differs from another group only in case, which Kueue ignores"
        } else if name.contains(['_', '.']) {
            "is not a DNS label, which Kueue needs: use letters, digits and `-`"
        } else {
            continue;
        };
        report.error(&group["groupName"], format!("`{name}` {fault}")).hint("rename the group");
    }
}

/// What Kueue reads from a labelled object and from a wrapper alike.
pub fn check_requests(kind: RayKind, report: &mut Report) {
    let object = report.object();
    let metadata = &object["metadata"];
    for field in ["labels", "annotations"] {
        if let Some(name) = metadata[field].get("kueue.x-k8s.io/prebuilt-workload-name") {
            let message =
                "a prebuilt Workload has a queue and a priority that the policy cannot judge";
            report.error(name, message).hint("remove it, and Kueue makes the Workload");
        }
    }
    if let Some(seconds) = metadata["labels"].get("kueue.x-k8s.io/max-exec-time-seconds")
        && !text(seconds).parse::<i32>().is_ok_and(|seconds| seconds > 0)
    {
        report.error(seconds, "`max-exec-time-seconds` must be a whole number above 0");
    }
    if let Some(gates) = metadata["annotations"].get("kueue.x-k8s.io/admission-gated-by") {
        let is_gate = |gate: &str| {
            gate.split_once('/')
                .is_some_and(|(domain, path)| names::is_subdomain(domain) && !path.is_empty())
        };
        if !text(gates).is_empty() && !text(gates).split(',').map(str::trim).all(is_gate) {
            report.error(
                gates,
                "expected names such as `example.com/gate`, with commas between them",
            );
        }
    }
    let has_annotations =
        |(_, template): (Role, &Value)| template["metadata"]["annotations"].is_object();
    if validate::pod_templates(kind, object).any(has_annotations) {
        for set in quota::pod_sets(object, Measure::Initial) {
            check_topology(&set.template["metadata"]["annotations"], set.count, report);
        }
    }
}

fn check_topology(annotations: &Value, pods: u64, report: &mut Report) {
    let [required, preferred, unconstrained, slice, slice_size, group] = [
        "kueue.x-k8s.io/podset-required-topology",
        "kueue.x-k8s.io/podset-preferred-topology",
        "kueue.x-k8s.io/podset-unconstrained-topology",
        "kueue.x-k8s.io/podset-slice-required-topology",
        "kueue.x-k8s.io/podset-slice-size",
        "kueue.x-k8s.io/podset-group-name",
    ]
    .map(|key| annotations.get(key));
    if let Some(second) = [required, preferred, unconstrained].into_iter().flatten().nth(1) {
        report.error(
            second,
            "a topology is one of required, preferred and unconstrained, not several",
        );
    }
    for level in [required, preferred, slice].into_iter().flatten() {
        if !names::is_qualified(text(level)) {
            report.error(level, "expected a node label, such as `kubernetes.io/hostname`");
        }
    }
    match (slice, slice_size) {
        (Some(only), None) | (None, Some(only)) => {
            report.error(
                only,
                "`podset-slice-required-topology` and `podset-slice-size` go together",
            );
        }
        (_, Some(size)) if !text(size).parse().is_ok_and(|size| (1..=pods).contains(&size)) => {
            report.error(
                size,
                format!("the slice size must be from 1 to the {pods} pods of the group"),
            );
        }
        _ => {}
    }
    if let Some(group) = group.filter(|_| slice.is_some() || required.or(preferred).is_none()) {
        report.error(
            group,
            "`podset-group-name` needs a required or preferred topology, and no slices",
        );
    }
}
