//! KubeRay's rules for a RayJob and a RayCronJob. A job that breaks one ends in
//! `ValidationFailed`, where it holds its quota and no edit revives it.

use croner::parser::{CronParser, Seconds, Year};
use serde_json::{Map, Value};

use super::{Report, cluster, embedded, names, needs_gate};
use crate::json::{items, text};
use crate::policy::{Policy, Version};
use crate::quota;
use crate::ray;

pub fn check(spec: &Value, policy: &Policy, report: &mut Report) {
    check_target(spec, report);
    check_submission(spec, policy, report);
    check_deletion(spec, report);
    embedded::runtime_env(&spec["runtimeEnvYAML"], report);
    let resources = &spec["entrypointResources"];
    if !text(resources).is_empty()
        && serde_json::from_str::<Map<String, Value>>(text(resources)).is_err()
    {
        report
            .error(resources, "`entrypointResources` must hold a JSON object")
            .hint(r#"such as '{"TPU": 4}'"#);
    }
    if spec["shutdownAfterJobFinishes"] != true {
        let ttl = &spec["ttlSecondsAfterFinished"];
        for (key, is_used) in [
            ("suspend", spec["suspend"] == true),
            ("ttlSecondsAfterFinished", ttl.as_i64() > Some(0)),
        ] {
            if is_used {
                report.error(&spec[key], format!("`{key}` needs `shutdownAfterJobFinishes: true`"));
            }
        }
    }
}

fn has_retries(spec: &Value) -> bool {
    spec["backoffLimit"].as_i64() > Some(0)
}

fn check_target(spec: &Value, report: &mut Report) {
    if !quota::selects_cluster(spec) {
        if spec["rayClusterSpec"].is_null() {
            report.error(spec, "a job needs a cluster of its own (`rayClusterSpec`) or an existing one (`clusterSelector`)");
        }
        return cluster::needs_dashboard(&spec["rayClusterSpec"], report);
    }
    let selector = &spec["clusterSelector"];
    if text(&selector[ray::CLUSTER_LABEL]).is_empty() {
        report.error(
            selector,
            format!(
                "`clusterSelector` needs the key `{}` with a cluster's name",
                ray::CLUSTER_LABEL
            ),
        );
    }
    for (key, is_used, what) in [
        ("suspend", spec["suspend"] == true, "be suspended"),
        ("submissionMode", spec["submissionMode"] == "SidecarMode", "use SidecarMode"),
        ("backoffLimit", has_retries(spec), "have retries"),
    ] {
        if is_used {
            report.error(&spec[key], format!("a job on an existing cluster cannot {what}"));
        }
    }
}

fn check_submission(spec: &Value, policy: &Policy, report: &mut Report) {
    let mode = quota::submission_mode(spec);
    let submitter = &spec["submitterPodTemplate"];
    let has_own_command =
        mode == "K8sJobMode" && submitter["spec"]["containers"][0]["command"].is_array();
    if text(&spec["entrypoint"]).trim().is_empty() && mode != "InteractiveMode" && !has_own_command
    {
        report
            .error_at(spec, "entrypoint", "the job has no `entrypoint`")
            .hint("write the command to run, such as `python train.py`");
    }
    match mode {
        "InteractiveMode" if has_retries(spec) => {
            report.error(&spec["backoffLimit"], "a job in InteractiveMode cannot have retries");
        }
        "SidecarMode" => {
            if policy.versions.kuberay < Version(1, 5) {
                report.error(&spec["submissionMode"], "SidecarMode came with KubeRay 1.5");
            }
            for key in ["submitterPodTemplate", "submitterConfig"] {
                if spec[key].is_object() {
                    report.error(
                        &spec[key],
                        format!("SidecarMode has no submitter pod, so it takes no `{key}`"),
                    );
                }
            }
            cluster::never_restarts(
                &spec["rayClusterSpec"]["headGroupSpec"],
                "SidecarMode",
                report,
            );
        }
        "K8sJobMode" if submitter.is_object() => {
            if submitter["spec"]["containers"][0].is_null() {
                report.error(submitter, "the submitter needs a container");
            } else if !matches!(text(&submitter["spec"]["restartPolicy"]), "Never" | "OnFailure") {
                let message =
                    "the submitter runs as a Kubernetes Job, which needs a `restartPolicy`";
                report
                    .error_at(&submitter["spec"], "restartPolicy", message)
                    .hint("set it to Never");
            }
        }
        _ => {}
    }
}

fn check_deletion(spec: &Value, report: &mut Report) {
    let strategy = &spec["deletionStrategy"];
    if !strategy.is_object() {
        return;
    }
    let by_outcome = [&strategy["onSuccess"], &strategy["onFailure"]];
    let rules = items(&strategy["deletionRules"]);
    let shuts_down = spec["shutdownAfterJobFinishes"] == true;
    if by_outcome.iter().any(|policy| policy.is_object() != rules.is_empty()) {
        report.error(
            strategy,
            "`deletionStrategy` needs either both `onSuccess` and `onFailure`, or `deletionRules`",
        );
    } else if shuts_down && !rules.is_empty() {
        let message = "`deletionRules` cannot be combined with `shutdownAfterJobFinishes`";
        report
            .error(&strategy["deletionRules"], message)
            .hint("set `shutdownAfterJobFinishes: false`");
    }
    for policy in by_outcome.into_iter().chain(rules).map(|rule| &rule["policy"]) {
        let conflict = match text(policy) {
            "DeleteCluster" | "DeleteWorkers" if quota::selects_cluster(spec) => {
                "an existing cluster"
            }
            "DeleteWorkers" if ray::autoscales(&spec["rayClusterSpec"]) => "autoscaling",
            "DeleteNone" if shuts_down && rules.is_empty() => "`shutdownAfterJobFinishes`",
            _ => continue,
        };
        report.error(policy, format!("{} cannot be combined with {conflict}", text(policy)));
    }
    check_deletion_rules(rules, report);
}

fn check_deletion_rules(rules: &[Value], report: &mut Report) {
    let stage = |rule: &Value| {
        ["DeleteWorkers", "DeleteCluster", "DeleteSelf"]
            .iter()
            .position(|policy| rule["policy"] == *policy)
    };
    let ttl = |rule: &Value| rule["condition"]["ttlSeconds"].as_i64().unwrap_or(0);
    for (index, rule) in rules.iter().enumerate() {
        let condition = &rule["condition"];
        let statuses = ["jobStatus", "jobDeploymentStatus"];
        let is_alike =
            |other: &&Value| statuses.iter().all(|key| other["condition"][key] == condition[key]);
        let comes_later = |other: &Value| {
            stage(other).is_some() && stage(other) < stage(rule) && ttl(other) > ttl(rule)
        };
        if statuses.iter().filter(|key| !condition[key].is_null()).count() != 1 {
            report.error(
                rule,
                "a rule's condition has exactly one of `jobStatus` and `jobDeploymentStatus`",
            );
        } else if rules[..index]
            .iter()
            .filter(is_alike)
            .any(|other| other["policy"] == rule["policy"])
        {
            report.error(rule, "an earlier rule has the same policy and condition");
        } else if rules.iter().filter(is_alike).any(comes_later) {
            report.error(
                rule,
                "`ttlSeconds` cannot fall from DeleteWorkers to DeleteCluster to DeleteSelf",
            );
        }
    }
}

pub fn check_schedule(spec: &Value, policy: &Policy, report: &mut Report) {
    needs_gate("RayCronJob", &report.object()["kind"], policy, report);
    if let Some(schedule) = spec["schedule"].as_str() {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let is_special = schedule == "@midnight"
            || schedule.strip_prefix("@every ").is_some_and(names::is_go_duration);
        if schedule.contains("TZ") {
            report
                .error(&spec["schedule"], "the schedule cannot name a time zone")
                .hint("use `timeZone`");
        } else if !is_special && let Err(error) = parser.build().parse(schedule) {
            report
                .error(&spec["schedule"], format!("not a cron schedule: {error}"))
                .hint("write minute, hour, day, month and weekday: \"0 3 * * *\"");
        }
    }
    if let Some(zone) =
        spec["timeZone"].as_str().filter(|zone| jiff::tz::TimeZone::get(zone).is_err())
    {
        report
            .error(&spec["timeZone"], format!("`{zone}` is not a time zone"))
            .hint("write a name such as Europe/Paris");
    }
}
