//! KubeRay's rules for a cluster's optional features.

use serde_json::Value;

use super::cluster::{groups, needs_ray, ray_container, variable};
use super::{Report, names, needs_gate, suggest};
use crate::json::{items, text};
use crate::policy::{Policy, Version};
use crate::quota;
use crate::ray;

pub fn check(cluster: &Value, policy: &Policy, report: &mut Report) {
    check_redis(cluster, report);
    check_storage(cluster, policy, report);
    check_auth(cluster, report);
    check_tls(cluster, policy, report);
    check_network_policy(cluster, policy, report);
    check_collector(cluster, policy, report);
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value != ""
}

/// Reports each of the variables that the container sets although KubeRay does so for `option`.
fn reserved_variables(container: &Value, names: &[&str], option: &str, report: &mut Report) {
    for (name, found) in names.iter().filter_map(|name| Some((name, variable(container, name)?))) {
        report.error(found, format!("{name} cannot be set by hand together with `{option}`"));
    }
}

fn reserved_mount(container: &Value, name: &str, path: &str, option: &str, report: &mut Report) {
    for mount in items(&container["volumeMounts"]) {
        if mount["name"] == name || mount["mountPath"] == path {
            report
                .error(mount, format!("with `{option}`, KubeRay itself mounts `{name}` at {path}"));
        }
    }
}

fn check_redis(cluster: &Value, report: &mut Report) {
    const OPTION: &str = "gcsFaultToleranceOptions";
    let object = report.object();
    let head = &cluster["headGroupSpec"];
    let (container, params) = (ray_container(head), &head["rayStartParams"]);
    let username = Some(&params["redis-username"]).filter(|it| is_set(it));
    if let Some(username) = username.or_else(|| variable(container, "REDIS_USERNAME")) {
        report
            .error(username, "the Redis user cannot be set here")
            .hint(format!("use `{OPTION}.redisUsername`"));
    }
    if cluster[OPTION].is_object() {
        let annotations = &object["metadata"]["annotations"];
        for (owner, key) in [
            (annotations, "ray.io/ft-enabled"),
            (annotations, "ray.io/external-storage-namespace"),
            (params, "redis-password"),
        ] {
            if is_set(&owner[key]) {
                report.error(&owner[key], format!("`{key}` cannot be combined with `{OPTION}`"));
            }
        }
        reserved_variables(container, &["REDIS_PASSWORD", "RAY_REDIS_ADDRESS"], OPTION, report);
    } else if let Some(address) = variable(container, "RAY_REDIS_ADDRESS")
        && !quota::is_fault_tolerant(object, cluster)
    {
        report
            .error(address, "RAY_REDIS_ADDRESS is set, but fault tolerance is off")
            .hint(format!("use `{OPTION}.redisAddress`"));
    }
}

fn check_storage(cluster: &Value, policy: &Policy, report: &mut Report) {
    const OPTION: &str = "backend: rocksdb";
    let options = &cluster["gcsFaultToleranceOptions"];
    let storage = &options["storage"];
    if options["backend"] != "rocksdb" {
        if storage.is_object() {
            report.error(storage, format!("`storage` is for `{OPTION}` only"));
        }
        return;
    }
    needs_gate("GCSFaultToleranceEmbeddedStorage", &options["backend"], policy, report);
    for key in ["redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace"] {
        if is_set(&options[key]) {
            report.error(&options[key], format!("`{key}` cannot be combined with `{OPTION}`"));
        }
    }
    for key in ["size", "storageClassName", "accessModes"] {
        if is_set(&storage["claimName"]) && is_set(&storage[key]) {
            report.error(&storage[key], format!("`{key}` cannot be combined with `claimName`"));
        }
    }
    let head = &cluster["headGroupSpec"];
    reserved_variables(
        ray_container(head),
        &["RAY_gcs_storage", "RAY_gcs_storage_path"],
        OPTION,
        report,
    );
    reserved_mount(ray_container(head), "gcs-storage", "/data/gcs", OPTION, report);
    let volumes = items(&head["template"]["spec"]["volumes"]);
    if let Some(volume) = volumes.iter().find(|volume| volume["name"] == "gcs-storage") {
        report.error(
            volume,
            format!("with `{OPTION}`, KubeRay itself adds the volume `gcs-storage`"),
        );
    }
}

fn check_auth(cluster: &Value, report: &mut Report) {
    let options = &cluster["authOptions"];
    let uses_tokens = options["mode"] == "token";
    if uses_tokens {
        needs_ray(cluster, Version(2, 52), "token authentication", &options["mode"], report);
    }
    let through_kubernetes = &options["enableK8sTokenAuth"];
    if through_kubernetes != true {
        return;
    }
    needs_ray(cluster, Version(2, 55), "`enableK8sTokenAuth`", through_kubernetes, report);
    if !uses_tokens || is_set(&options["secretName"]) {
        report.error(
            through_kubernetes,
            "`enableK8sTokenAuth` needs `mode: token` and no `secretName`",
        );
    }
    if report.object()["kind"] != ray::RayKind::Cluster.as_str() {
        report
            .error(through_kubernetes, "KubeRay allows `enableK8sTokenAuth` in a RayCluster only");
    }
}

fn check_tls(cluster: &Value, policy: &Policy, report: &mut Report) {
    const OPTION: &str = "tlsOptions";
    const VARIABLES: [&str; 4] =
        ["RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"];
    if cluster[OPTION].is_object() {
        needs_gate("RayClusterMTLS", &cluster[OPTION], policy, report);
    }
    if cluster[OPTION]["enabled"] == true {
        for container in groups(cluster).map(ray_container).chain([&cluster["autoscalerOptions"]]) {
            reserved_variables(container, &VARIABLES, OPTION, report);
            reserved_mount(container, "ray-tls", "/etc/ray/tls", OPTION, report);
        }
    }
}

fn check_network_policy(cluster: &Value, policy: &Policy, report: &mut Report) {
    let network = &cluster["networkPolicy"];
    if !network.is_object() {
        return;
    }
    needs_gate("RayClusterNetworkPolicy", network, policy, report);
    let overrides = items(&network["workerGroups"]);
    for (mode, open) in [("DenyAllEgress", "ingressRules"), ("DenyAllIngress", "egressRules")] {
        for rules in [&network["head"], &network["worker"]].into_iter().chain(overrides) {
            if network["mode"] == mode && !items(&rules[open]).is_empty() {
                report.error(
                    &rules[open],
                    format!("`mode: {mode}` leaves this direction open, so it takes no `{open}`"),
                );
            }
        }
    }
    let group_names = ray::worker_groups(cluster).iter().map(|group| &group["groupName"]);
    for name in group_names.clone().filter(|name| !names::is_dns_label(text(name))) {
        report
            .error(name, "with `networkPolicy`, a group's name must be a DNS label")
            .hint(names::DNS_LABEL_RULE);
    }
    for name in overrides.iter().map(|rules| &rules["groupName"]) {
        if name.is_string() && !group_names.clone().any(|known| known == name) {
            let hint = suggest(text(name), group_names.clone().map(text));
            report
                .error(name, format!("there is no worker group `{}`", text(name)))
                .maybe_hint(hint);
        }
    }
}

fn check_collector(cluster: &Value, policy: &Policy, report: &mut Report) {
    const OPTION: &str = "historyServerOptions";
    const VARIABLES: [&str; 8] = [
        "POD_IP",
        "FQ_RAY_IP",
        "RAY_CLUSTER_NAME",
        "RAY_CLUSTER_NAMESPACE",
        "RAY_ROLE",
        "OWNER_KIND",
        "OWNER_NAME",
        "EVENTS_PORT",
    ];
    let collector = &cluster[OPTION]["collectorOptions"];
    if !collector.is_object() {
        return;
    }
    needs_gate("RayClusterHistoryServer", &cluster[OPTION], policy, report);
    reserved_variables(collector, &VARIABLES, OPTION, report);
    for container in
        groups(cluster).flat_map(|group| items(&group["template"]["spec"]["containers"]))
    {
        if container["name"] == "ray-history-collector" {
            report.error(
                &container["name"],
                format!("with `{OPTION}`, KubeRay itself adds a container of this name"),
            );
        }
    }
    let literal = |name| variable(collector, name).map_or("", |it| text(&it["value"]).trim());
    let has = |name| {
        variable(collector, name)
            .is_some_and(|it| is_set(&it["value"]) || it["valueFrom"].is_object())
    };
    let needed: &[&str] = match literal("STORAGE_BACKEND").to_uppercase().as_str() {
        "" => {
            return report
                .error_at(collector, "env", "the collector needs STORAGE_BACKEND")
                .hint("give it as a plain `value`");
        }
        "GCS" => &["GCS_BUCKET"],
        "S3" => &["S3_REGION"],
        "ALIYUNOSS" => &["OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"],
        "AZUREBLOB" => match literal("AZURE_STORAGE_AUTH_MODE").to_lowercase().as_str() {
            "connection_string" => &["AZURE_STORAGE_CONNECTION_STRING"],
            "workload_identity" | "default" => &["AZURE_STORAGE_ACCOUNT_URL"],
            _ if has("AZURE_STORAGE_CONNECTION_STRING") => &[],
            _ => &["AZURE_STORAGE_ACCOUNT_URL"],
        },
        _ => &[],
    };
    for name in needed.iter().filter(|name| !has(name)) {
        report.error_at(
            collector,
            "env",
            format!("the collector needs {name} for its storage backend"),
        );
    }
}
