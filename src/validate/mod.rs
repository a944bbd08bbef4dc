//! Upstream's rules: what the API server, KubeRay or the kubelet would refuse, found offline.

mod cluster;
mod embedded;
mod fields;
mod job;
mod kubernetes;
pub mod names;
mod options;
mod report;
mod resources;
mod service;
mod typed;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1::Ingress;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

pub use self::report::{Report, Verdict};
use crate::json::text;
use crate::policy::Policy;
use crate::quota::{self, Role};
use crate::ray::{self, RayKind};

/// Checks the report's object, whose Ray kind, if it has one, is `kind`.
pub fn object(kind: Option<RayKind>, policy: &Policy, report: &mut Report) {
    let object = report.object();
    check_identity(kind, report);
    let Some(kind) = kind else { return check_companion(report) };
    let spec = &object["spec"];
    check_envelope(report);
    fields::check(kind, spec, policy.versions.kuberay, report);
    if let Some(cluster) = kind.cluster_spec(object).filter(|cluster| cluster.is_object()) {
        cluster::check(cluster, policy, report);
        let strategy = &cluster["upgradeStrategy"]["type"];
        if kind != RayKind::Cluster && strategy.is_string() {
            let message =
                format!("the cluster of a {} cannot have an `upgradeStrategy`", kind.as_str());
            report.error(strategy, message);
        }
    }
    if let Some(job) = quota::job_spec(kind, object).filter(|job| job.is_object()) {
        job::check(job, policy, report);
    }
    match kind {
        RayKind::Service => service::check(spec, report),
        RayKind::CronJob => job::check_schedule(spec, policy, report),
        RayKind::Cluster | RayKind::Job => {}
    }
}

fn check_identity(kind: Option<RayKind>, report: &mut Report) {
    let object = report.object();
    let metadata = &object["metadata"];
    let (at, name) = (&metadata["name"], text(&metadata["name"]));
    let is_host_name =
        kind.is_some() || (object["kind"] == "Service" && object["apiVersion"] == "v1");
    if name.is_empty() {
        report
            .error_at(metadata, "name", "the object has no name")
            .hint("set `metadata.name`; `generateName` would make a new object at each sync");
    } else if let Some(kind) = kind.filter(|kind| name.len() > kind.name_limit()) {
        let (kind, limit) = (kind.as_str(), kind.name_limit());
        let message = format!(
            "the name `{name}` has {} characters, and KubeRay allows a {kind} {limit}",
            name.len()
        );
        report.error(at, message).hint("the API server would accept it, but it would never start");
    } else if is_host_name
        && (!names::is_dns_label(name) || name.starts_with(|first: char| first.is_ascii_digit()))
    {
        let hint = "use lower-case letters, digits and `-`; start with a letter, and end with a letter or a digit";
        report.error(at, format!("`{name}` is not a valid name")).hint(hint);
    } else if !names::is_subdomain(name)
        && (object["apiVersion"] == "v1"
            || name.contains(['/', '%', '?', '#'])
            || name.starts_with('.'))
    {
        report
            .error(at, format!("`{name}` is not a valid name"))
            .hint("use lower-case letters, digits, `-` and `.`");
    }
    if let Some(namespace) =
        metadata["namespace"].as_str().filter(|name| !names::is_dns_label(name))
    {
        report
            .error(&metadata["namespace"], format!("`{namespace}` is not a valid namespace"))
            .hint(names::DNS_LABEL_RULE);
    }
}

/// Everything in a Ray object but its spec.
fn check_envelope(report: &mut Report) {
    const KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
    let object = report.object();
    for (key, value) in entries(object).filter(|(key, _)| !KEYS.contains(key)) {
        let hint = suggest(key, KEYS).unwrap_or_else(|| "does it belong under `spec`?".into());
        report.error(value, format!("a manifest has no field `{key}`")).hint(hint);
    }
    check_metadata(report);
    let version = &object["apiVersion"];
    if version == "ray.io/v1alpha1" {
        // Both versions name one stored object, but Kueue and AppWrapper recognise only the newer.
        report
            .warning(version, "`ray.io/v1alpha1` is obsolete, so this is sent as `ray.io/v1`")
            .hint("write `ray.io/v1`");
        report.repair(version, ray::API_VERSION.into());
    } else if version != ray::API_VERSION {
        report
            .error(version, format!("KubeRay has no version `{}`", text(version)))
            .hint("write `ray.io/v1`");
    }
}

fn check_metadata(report: &mut Report) {
    if let Some(metadata) = report.object().get("metadata") {
        typed::check::<ObjectMeta>("metadata", metadata, report);
    }
}

fn check_companion(report: &mut Report) {
    let object = report.object();
    let kind = text(&object["kind"]);
    let check = match (text(&object["apiVersion"]), kind) {
        ("v1", "ConfigMap") => typed::check::<core::ConfigMap>,
        ("v1", "Secret") => typed::check::<core::Secret>,
        ("v1", "Service") => typed::check::<core::Service>,
        ("v1", "ServiceAccount") => typed::check::<core::ServiceAccount>,
        ("v1", "PersistentVolumeClaim") => typed::check::<core::PersistentVolumeClaim>,
        ("networking.k8s.io/v1", "Ingress") => typed::check::<Ingress>,
        _ => return check_metadata(report),
    };
    check(kind, object, report);
}

/// The entries of a map that are not null; none if the value is not a map.
pub fn entries(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = map.as_object().into_iter().flatten();
    all.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value))
}

/// For an optional key whose type is checked elsewhere.
fn one_of(owner: &Value, key: &str, choices: &[&str], report: &mut Report) {
    if !text(&owner[key]).is_empty() {
        expect_one_of(key, &owner[key], choices, report);
    }
}

fn expect_one_of(key: &str, value: &Value, choices: &[&str], report: &mut Report) {
    if !choices.contains(&text(value)) {
        let hint = suggest(text(value), choices.iter().copied());
        report
            .error(value, format!("`{key}` must be one of {}", choices.join(", ")))
            .maybe_hint(hint);
    }
}

/// A manifest does not show whether the operator has a gate on, so this only warns.
fn needs_gate(gate: &str, at: &Value, policy: &Policy, report: &mut Report) {
    if !policy.has_gate(gate) {
        let message = format!("this needs KubeRay's feature gate {gate}, which is off by default");
        report.warning(at, message).hint("once it is on, list it in `policy.featureGates`");
    }
}

/// The pod templates that a Ray object spells out.
pub fn pod_templates(kind: RayKind, object: &Value) -> impl Iterator<Item = (Role, &Value)> {
    let cluster = kind.cluster_spec(object).unwrap_or(&Value::Null);
    let head = (Role::Head, &cluster["headGroupSpec"]["template"]);
    let workers =
        ray::worker_groups(cluster).iter().map(|group| (Role::Worker, &group["template"]));
    let submitter =
        quota::job_spec(kind, object).map(|job| (Role::Submitter, &job["submitterPodTemplate"]));
    [head].into_iter().chain(workers).chain(submitter).filter(|(_, template)| template.is_object())
}

/// "did you mean …?", if one of the candidates is close enough to be what was meant.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    closest(word, candidates).map(|name| format!("did you mean `{name}`?"))
}

pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let slips = (word.len() / 3).clamp(1, 3);
    let near = candidates.into_iter().filter(|name| name.len().abs_diff(word.len()) <= slips);
    let scored = near.map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= slips).min().map(|(_, name)| name)
}
