//! `namespaces`, `kinds` and `limits`.

use serde_json::Value;

use super::Policy;
use crate::admission;
use crate::diagnostic::Finding;
use crate::id::group_of;
use crate::json::text;
use crate::quantity::Quantity;
use crate::quota::{self, Measure, PodSet, Resources};
use crate::ray::{self, RayKind};
use crate::validate::{Report, suggest};

/// What may travel along with Ray workloads in any environment, by group and kind.
const COMPANIONS: [(&str, &str); 6] = [
    ("", "ConfigMap"),
    ("", "Secret"),
    ("", "Service"),
    ("", "ServiceAccount"),
    ("", "PersistentVolumeClaim"),
    ("networking.k8s.io", "Ingress"),
];

/// The keys of `limits` that are not written with a domain.
const SHORT_RESOURCES: [&str; 6] = ["cpu", "memory", "gpu", "tpu", "pods", "ephemeral-storage"];

impl Policy {
    pub fn judge_bounds(&self, kind: Option<RayKind>, home_namespace: &str, report: &mut Report) {
        let object = report.object();
        let namespace = &object["metadata"]["namespace"];
        if let Some(name) = namespace.as_str()
            && name != home_namespace
            && !self.namespaces.matches(name)
        {
            let message = format!("this environment does not allow the namespace `{name}`");
            let hint =
                format!("remove it to use `{home_namespace}`, or add it to `policy.namespaces`");
            report.error(namespace, message).hint(hint);
        }
        if kind.is_none() {
            self.judge_kind(report);
        }
        if !self.limits.is_empty() {
            self.judge_limits(kind, report);
        }
    }

    fn judge_kind(&self, report: &mut Report) {
        let object = report.object();
        let kind = text(&object["kind"]);
        let group = group_of(text(&object["apiVersion"]));
        if admission::is_wrapper(object) || (kind.ends_with("List") && object["items"].is_array()) {
            let message = format!("the policy cannot judge what this {kind} holds");
            report.error(&object["kind"], message).hint("make each object a document of its own");
        } else if !COMPANIONS.contains(&(group, kind))
            && !self.kinds.matches(kind)
            && !self.kinds.matches(&format!("{kind}.{group}"))
        {
            let known = RayKind::ALL
                .map(RayKind::as_str)
                .into_iter()
                .chain(COMPANIONS.map(|(_, kind)| kind));
            let hint = suggest(kind, known.filter(|known| *known != kind))
                .unwrap_or_else(|| format!("add `{kind}` to `policy.kinds`"));
            let api_version = text(&object["apiVersion"]);
            let message =
                format!("this environment does not allow the kind `{kind}` ({api_version})");
            report.error(&object["kind"], message).hint(hint);
        }
    }

    fn judge_limits(&self, kind: Option<RayKind>, report: &mut Report) {
        let object = report.object();
        let sets = match kind {
            Some(_) => quota::pod_sets(object, Measure::Largest),
            None => companion_pods(object).into_iter().collect(),
        };
        for (name, limit) in &self.limits {
            let share = |set: &&PodSet| per_pod(name, &set.requests) * set.count;
            let needed: Quantity = sets.iter().map(|set| share(&set)).sum();
            let Some(largest) = sets.iter().max_by_key(share).filter(|_| needed > *limit) else {
                continue;
            };
            let cluster = kind.and_then(|kind| kind.cluster_spec(object));
            let group = cluster
                .map_or(&[][..], ray::worker_groups)
                .iter()
                .find(|group| group["groupName"] == largest.name);
            let count_key =
                if cluster.is_some_and(ray::autoscales) { "maxReplicas" } else { "replicas" };
            let cause =
                group.map_or(largest.template, |group| group.get(count_key).unwrap_or(group));
            let limit = limit.rounded();
            if largest.count >= quota::UNBOUNDED {
                let message = format!(
                    "`{}` can grow without bound, and this environment's limit is {limit} {name}",
                    largest.name
                );
                report.error(cause, message).hint("set `maxReplicas`");
                continue;
            }
            let needed = needed.rounded();
            let message = format!(
                "needs {needed} {name} at its largest, and this environment's limit is {limit}"
            );
            let hint = format!(
                "`{}` accounts for {}; ask for less, or raise `policy.limits.{name}`",
                largest.name,
                share(&largest).rounded()
            );
            report.error(cause, message).hint(hint);
        }
    }

    /// A misspelt resource would limit nothing.
    pub(super) fn limit_problems(&self) -> impl Iterator<Item = Finding> {
        let is_known = |name: &str| {
            SHORT_RESOURCES.contains(&name) || name.contains('/') || name.starts_with("hugepages-")
        };
        self.limits.keys().filter(move |name| !is_known(name)).map(|name| {
            let hint = suggest(name, SHORT_RESOURCES)
                .unwrap_or_else(|| "write its full name, such as `habana.ai/gaudi`".into());
            Finding::error(format!("/limits/{name}"), format!("`{name}` is not a resource"))
                .hint(hint)
        })
    }
}

fn per_pod(limit: &str, requests: &Resources) -> Quantity {
    match limit {
        "gpu" => requests.gpus(),
        "tpu" => requests.get("google.com/tpu"),
        quota::PODS => Quantity::whole(1),
        name => requests.get(name),
    }
}

/// The pods of a Pod, a Deployment, a Job and the like.
fn companion_pods(object: &Value) -> Option<PodSet<'_>> {
    let name = text(&object["metadata"]["name"]);
    if object["kind"] == "Pod" {
        return Some(quota::plain_pod_set(name, 1, object));
    }
    let spec = object["spec"].get("jobTemplate").map_or(&object["spec"], |job| &job["spec"]);
    let count = spec["replicas"].as_u64().or(spec["parallelism"].as_u64()).unwrap_or(1);
    Some(quota::plain_pod_set(name, count, spec.get("template")?))
}
