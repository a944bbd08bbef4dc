//! KubeRay's rules for a cluster spec, which it applies only after the apply has succeeded.

use serde_json::{Map, Value};

use super::{Report, entries, kubernetes, names, options};
use crate::json::{items, text};
use crate::policy::{Policy, Version};
use crate::quota;
use crate::ray;

const AUTOSCALER_V2: &str = "RAY_ENABLE_AUTOSCALER_V2";

pub fn check(cluster: &Value, policy: &Policy, report: &mut Report) {
    for group in groups(cluster).filter(|group| group.is_object()) {
        check_group(group, policy, report);
    }
    let workers = ray::worker_groups(cluster);
    kubernetes::unique(workers.iter(), "groupName", "worker group", report);
    for group in workers {
        check_worker_group(cluster, group, report);
    }
    check_autoscaling(cluster, report);
    options::check(cluster, policy, report);
}

/// The head and then the worker groups.
pub fn groups(cluster: &Value) -> impl Iterator<Item = &Value> {
    [&cluster["headGroupSpec"]].into_iter().chain(ray::worker_groups(cluster))
}

/// KubeRay takes a group's first container for Ray's.
pub fn ray_container(group: &Value) -> &Value {
    &group["template"]["spec"]["containers"][0]
}

pub fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a Value> {
    items(&container["env"]).iter().find(|variable| variable["name"] == name)
}

pub fn needs_ray(cluster: &Value, least: Version, feature: &str, at: &Value, report: &mut Report) {
    if Version::parse(text(&cluster["rayVersion"])).is_none_or(|version| version < least) {
        report
            .error(at, format!("{feature} needs Ray {least} or newer"))
            .hint("set `rayVersion` to the image's version of Ray");
    }
}

pub fn never_restarts(group: &Value, because: &str, report: &mut Report) {
    let policy = &group["template"]["spec"]["restartPolicy"];
    if !matches!(text(policy), "" | "Never") {
        report.error(policy, format!("{because} needs `restartPolicy` to be Never or unset"));
    }
}

/// Declaring any port on the head drops KubeRay's default ones from its Service.
pub fn lacks_port(cluster: &Value, wanted: impl Fn(&str) -> bool) -> Option<&Value> {
    let head = &cluster["headGroupSpec"];
    let declared = &ray_container(head)["ports"];
    let mut ports = items(declared).iter().chain(items(&head["headService"]["spec"]["ports"]));
    (!items(declared).is_empty() && !ports.any(|port| wanted(text(&port["name"]))))
        .then_some(declared)
}

pub fn needs_dashboard(cluster: &Value, report: &mut Report) {
    if let Some(ports) = lacks_port(cluster, |name| name == "dashboard") {
        let message =
            "the head declares ports but none named `dashboard`, so KubeRay cannot reach it";
        report.error(ports, message).hint("add `{name: dashboard, containerPort: 8265}`");
    }
}

fn check_group(group: &Value, policy: &Policy, report: &mut Report) {
    if group["template"].is_object() && ray_container(group).is_null() {
        report.error(
            &group["template"],
            "the pod needs at least one container, and Ray's comes first",
        );
    }
    kubernetes::labels(&group["labels"], report);
    let params = &group["rayStartParams"];
    if params.is_null() && policy.versions.kuberay < Version(1, 4) {
        report
            .error_at(group, "rayStartParams", "KubeRay before 1.4 needs `rayStartParams`")
            .hint("write `rayStartParams: {}`");
    }
    let has_resources = entries(&group["resources"]).next().is_some();
    for (name, value) in entries(params) {
        match name {
            "num-cpus" | "num-gpus" | "memory" | "resources" if has_resources && value != "" => {
                let message = format!(
                    "the start parameter `{name}` cannot be combined with the group's `resources`"
                );
                report.error(value, message).hint("keep one of them");
            }
            "labels" if policy.versions.kuberay >= Version(1, 5) => {
                report.error(value, "KubeRay does not allow the start parameter `labels`").hint(
                    "use the group's `labels`, which a short definition reaches through `patch`",
                );
            }
            "resources" if !survives_the_shell(text(value)) => {
                let message =
                    "`resources` goes through a shell, and does not come out as one JSON object";
                report
                    .error(value, message)
                    .hint(r#"use `rayResources`, or quote it: '"{\"TPU\": 4}"'"#);
            }
            _ if name.starts_with('-') => {
                report
                    .error(value, "KubeRay adds the dashes to a start parameter")
                    .hint(format!("write `{}`", name.trim_start_matches('-')));
            }
            _ => {}
        }
    }
}

fn survives_the_shell(resources: &str) -> bool {
    let is_object = |word: &str| serde_json::from_str::<Map<String, Value>>(word).is_ok();
    resources.is_empty()
        || resources.contains('$')
        || matches!(shlex::split(resources).as_deref(), Some([word]) if is_object(word))
}

fn check_worker_group(cluster: &Value, group: &Value, report: &mut Report) {
    if let Some(name) = group["groupName"].as_str()
        && (name.is_empty() || name.contains('_') || !names::is_label_value(name))
    {
        let message =
            format!("`{name}` cannot name a worker group, as it becomes part of its pods' names");
        report.error(&group["groupName"], message).hint(names::DNS_LABEL_RULE);
    }
    let least = group["minReplicas"].as_u64().unwrap_or(0);
    let most = group["maxReplicas"].as_u64().unwrap_or(quota::UNBOUNDED);
    if least > most {
        report.error(
            &group["minReplicas"],
            format!("`minReplicas` is {least}, above `maxReplicas`, {most}"),
        );
    } else if let Some(count) =
        group["replicas"].as_u64().filter(|count| !(least..=most).contains(count))
    {
        let message = format!(
            "`replicas` is {count}, outside its bounds, so KubeRay runs {}",
            count.clamp(least, most)
        );
        report
            .warning(&group["replicas"], message)
            .hint("change `minReplicas` or `maxReplicas` too");
    }
    if ray::autoscales(cluster) && group["suspend"] == true {
        report.error(&group["suspend"], "a worker group cannot be suspended under autoscaling");
    }
    let priority =
        group.get("priority").filter(|priority| priority.as_i64().is_some_and(|it| it != 0));
    if let Some(priority) = priority {
        needs_ray(cluster, Version(2, 56), "a group's `priority`", priority, report);
    }
    let idle_timeout = group.get("idleTimeoutSeconds").filter(|seconds| !seconds.is_null());
    for setting in [priority, idle_timeout].into_iter().flatten() {
        if cluster["autoscalerOptions"]["version"] != "v2" && v2_by_variable(cluster).is_none() {
            report
                .error(setting, "a group has this setting only under autoscaler v2")
                .hint("set the autoscaler's `version` to v2");
        }
    }
}

fn v2_by_variable(cluster: &Value) -> Option<&Value> {
    variable(ray_container(&cluster["headGroupSpec"]), AUTOSCALER_V2)
        .filter(|it| matches!(text(&it["value"]), "1" | "true"))
}

fn check_autoscaling(cluster: &Value, report: &mut Report) {
    let options = &cluster["autoscalerOptions"];
    if let Some(command) = variable(options, "KUBERAY_GEN_AUTOSCALER_START_CMD") {
        report.error(command, "KubeRay sets KUBERAY_GEN_AUTOSCALER_START_CMD itself");
    }
    if !ray::autoscales(cluster) {
        if let Some(variable) = v2_by_variable(cluster) {
            report.error(variable, format!("{AUTOSCALER_V2} is on, but autoscaling is off"));
        }
        return;
    }
    if options["version"].is_string()
        && let Some(variable) = variable(ray_container(&cluster["headGroupSpec"]), AUTOSCALER_V2)
    {
        report
            .error(
                variable,
                format!("{AUTOSCALER_V2} cannot be combined with the autoscaler's `version`"),
            )
            .hint("remove the variable");
    }
    if options["version"] == "v2" {
        groups(cluster).for_each(|group| never_restarts(group, "autoscaler v2", report));
    }
}
