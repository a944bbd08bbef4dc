//! `admission: appwrapper`: the Ray object as the only component of an AppWrapper v1beta2.

use serde_json::{Value, json};

use super::{Admission, ELASTIC_ANNOTATION, edit, kueue};
use crate::json::{items, text};
use crate::policy::{Placement, Policy, Version};
use crate::quota;
use crate::ray::{self, RayKind};
use crate::validate::{Report, names, suggest};

pub const PREFIX: &str = "workload.codeflare.dev.appwrapper/";
/// The webhook allows eight pod sets, and the head is one.
const MOST_GROUPS: usize = 7;

const ADMISSION_GRACE: &str = "admissionGracePeriodDuration";
const WARMUP_GRACE: &str = "warmupGracePeriodDuration";
const FAILURE_GRACE: &str = "failureGracePeriodDuration";
const KEEP_AFTER_FAILURE: &str = "deletionOnFailureGracePeriodDuration";
const RETRY_LIMIT: &str = "retryLimit";
const SETTINGS: [&str; 10] = [
    ADMISSION_GRACE,
    WARMUP_GRACE,
    FAILURE_GRACE,
    KEEP_AFTER_FAILURE,
    RETRY_LIMIT,
    "retryPausePeriodDuration",
    "forcefulDeletionGracePeriodDuration",
    "successTTLDuration",
    "terminalExitCodes",
    "retryableExitCodes",
];

/// The controller's own minute to create pods and five to start them are too few for Ray's images.
const CLUSTER_DEFAULTS: &[(&str, &str)] = &[(ADMISSION_GRACE, "10m"), (WARMUP_GRACE, "30m")];

/// The controller judges by counting pods, so it takes a job's shutdown, or a worker that is being
/// replaced, for a fault. It must never run the job again, and it is told to wait as long as it
/// can before it deletes the job and its outcome. The reconciler frees the quota when the job ends.
const JOB_DEFAULTS: &[(&str, &str)] = &[
    (RETRY_LIMIT, "0"),
    (ADMISSION_GRACE, "24h"),
    (WARMUP_GRACE, "24h"),
    (FAILURE_GRACE, "24h"),
    (KEEP_AFTER_FAILURE, "24h"),
];

pub fn dress(kind: RayKind, mut object: Value, placement: &Placement) -> Value {
    edit::prepare_for_kueue(kind, &mut object);
    edit::take_metadata(&mut object, "annotations", |key| key == ELASTIC_ANNOTATION);
    let wrapper_only = |key: &str| key.starts_with(PREFIX) || key.starts_with(kueue::PREFIX);
    let mut wrapper = edit::wrapper_for(&mut object, Admission::AppWrapper, wrapper_only);
    kueue::label(&mut wrapper, placement);
    for (name, default) in if kind == RayKind::Job { JOB_DEFAULTS } else { CLUSTER_DEFAULTS } {
        let setting = &mut wrapper["metadata"]["annotations"][[PREFIX, name].concat()];
        if setting.is_null() {
            *setting = (*default).into();
        }
    }
    let component = edit::map([("podSets", pod_sets(kind, &object)), ("template", object)]);
    wrapper["spec"]["components"] = vec![component].into();
    wrapper
}

/// These must be the very ones that the webhook infers.
fn pod_sets(kind: RayKind, object: &Value) -> Value {
    let cluster = kind.cluster_pointer().replace('/', ".");
    let head = json!({"path": format!("template{cluster}.headGroupSpec.template"), "replicas": 1});
    let groups = kind.cluster_spec(object).map_or(&[][..], ray::worker_groups);
    let workers = groups.iter().enumerate().map(|(index, group)| {
        let path = format!("template{cluster}.workerGroupSpecs[{index}].template");
        json!({"path": path, "replicas": group["replicas"]})
    });
    [head].into_iter().chain(workers).collect()
}

pub fn check(kind: RayKind, policy: &Policy, report: &mut Report) {
    const USE_KUEUE: &str = "use `admission: kueue` for this workload";
    let object = report.object();
    kueue::needs_version("admits an AppWrapper", Version(0, 11), policy, &object["kind"], report);
    kueue::check_requests(kind, report);
    check_settings(kind, report);
    check_outcome_is_kept(report);
    let Some(cluster) = kind.cluster_spec(object) else { return };
    if ray::autoscales(cluster) {
        let message = "an AppWrapper cannot hold autoscaling: its quota is fixed, and it resets a cluster that shrinks";
        report.error(&cluster["enableInTreeAutoscaling"], message).hint(USE_KUEUE);
    }
    let groups = ray::worker_groups(cluster);
    if let Some(extra) = groups.get(MOST_GROUPS) {
        let message = format!(
            "{} worker groups, but an AppWrapper holds at most {MOST_GROUPS}",
            groups.len()
        );
        report.error(extra, message).hint(USE_KUEUE);
    }
    for group in groups {
        if quota::hosts(group) > 1 {
            let message = "an AppWrapper cannot hold a multi-host group: its quota would count one host a replica";
            report.error(&group["numOfHosts"], message).hint(USE_KUEUE);
        }
        if group["suspend"] == true {
            let message = "an AppWrapper takes the missing pods of a suspended group for a fault";
            report.error(&group["suspend"], message).hint("set `replicas` to 0 instead");
        }
    }
}

/// A wrapped job's outcome is read from the job, under either generation of wrapper.
pub fn check_outcome_is_kept(report: &mut Report) {
    let strategy = &report.object()["spec"]["deletionStrategy"];
    let policies = [&strategy["onSuccess"], &strategy["onFailure"]];
    for rule in policies.into_iter().chain(items(&strategy["deletionRules"])) {
        if rule["policy"] == "DeleteSelf" {
            let message =
                "a wrapped job that deletes itself may be gone before its outcome is recorded";
            report
                .warning(&rule["policy"], message)
                .hint("use `DeleteCluster`: rayform removes the wrapper");
        }
    }
}

/// The controller silently uses its default for a setting that it cannot read.
fn check_settings(kind: RayKind, report: &mut Report) {
    let annotations = &report.object()["metadata"]["annotations"];
    for (key, value) in annotations.as_object().into_iter().flatten() {
        let Some(name) = key.strip_prefix(PREFIX) else { continue };
        let is_number = |number: &str| number.parse::<u32>().is_ok();
        if !SETTINGS.contains(&name) {
            report
                .warning(value, format!("AppWrapper has no setting `{name}`"))
                .maybe_hint(suggest(name, SETTINGS));
        } else if name.ends_with("Duration") {
            if !names::is_go_duration(text(value)) {
                report
                    .error(value, format!("`{name}` must be a duration"))
                    .hint("write 90s, 30m or 24h; there is no unit for days");
            }
        } else if name == RETRY_LIMIT && kind == RayKind::Job && value != "0" {
            let message =
                "with retries, the wrapper would run this job again even after it succeeded";
            report
                .error(value, message)
                .hint("remove it, and set the job's `retries` (`backoffLimit`)");
        } else if !text(value).split(',').all(is_number)
            || (name == RETRY_LIMIT && !is_number(text(value)))
        {
            report.error(value, format!("`{name}` takes whole numbers only"));
        }
    }
}
