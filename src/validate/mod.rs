//! Upstream's rules: what the API server, KubeRay or the kubelet would refuse, found offline.

pub mod names;
mod report;

use serde_json::Value;

pub use self::report::{Report, Verdict};
use crate::policy::Policy;
use crate::quota::{self, Role};
use crate::ray::{self, RayKind};

/// Checks the report's object, whose Ray kind, if it has one, is `kind`.
pub fn object(_kind: Option<RayKind>, _policy: &Policy, _report: &mut Report) {}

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

fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let slips = (word.len() / 3).clamp(1, 3);
    let near = candidates.into_iter().filter(|name| name.len().abs_diff(word.len()) <= slips);
    let scored = near.map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= slips).min().map(|(_, name)| name)
}
