//! Kubernetes' rules beyond types. For a pod template they are applied only when KubeRay creates
//! the pod, long after the apply succeeded.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Report, entries, names, one_of, resources, suggest};
use crate::json::{items, text};

/// Volumes that KubeRay adds to a pod.
const RAY_VOLUMES: [&str; 5] = ["shared-mem", "ray-logs", "ray-token", "ray-tls", "gcs-storage"];
const MOST_ANNOTATION_BYTES: usize = 256 << 10;

/// Applies the rules of the Kubernetes type of this name.
pub fn rules_of(name: &str, value: &Value, report: &mut Report) {
    match name {
        "ObjectMeta" => metadata(value, report),
        "PodSpec" => pod(value, report),
        "Container" => container(value, report),
        "ContainerPort" => port(value, report),
        "EnvVar" => variable(value, report),
        "ResourceRequirements" => resources::requirements(value, report),
        "Toleration" => toleration(value, report),
        "Volume" => volume(value, report),
        "VolumeMount" => require(value, &["name", "mountPath"], report),
        "SecretKeySelector" | "ConfigMapKeySelector" => require(value, &["key"], report),
        "PersistentVolumeClaimVolumeSource" => require(value, &["claimName"], report),
        "ConfigMap" => data_keys(value, report),
        "Secret" => secret(value, report),
        _ => {}
    }
}

/// Where a field belongs that people often put a level too high or too low.
pub fn misplaced(owner: &str, key: &str) -> Option<String> {
    let home = match (owner, key) {
        (
            "Container" | "PodTemplateSpec",
            "volumes" | "nodeSelector" | "tolerations" | "affinity" | "imagePullSecrets"
            | "serviceAccountName" | "containers",
        ) => "the pod's `spec`",
        ("PodSpec", "env" | "envFrom" | "image" | "volumeMounts" | "ports" | "command") => {
            "a container"
        }
        ("PodSpec" | "PodTemplateSpec", "labels" | "annotations") => "the template's `metadata`",
        ("Container", "limits" | "requests") => "`resources`",
        ("ResourceRequirements", "cpu" | "memory") => "`requests` or `limits`",
        _ => return None,
    };
    Some(format!("it belongs in {home}"))
}

fn require(value: &Value, keys: &[&str], report: &mut Report) {
    for key in keys {
        if value[key].is_null() || value[key] == "" {
            report.error_at(value, key, format!("`{key}` is missing"));
        }
    }
}

/// Reports each item that has the same `key` as an earlier one.
pub fn unique<'a>(
    list: impl Iterator<Item = &'a Value>,
    key: &str,
    what: &str,
    report: &mut Report,
) {
    let mut seen = BTreeSet::new();
    for name in list.map(|item| &item[key]) {
        if name.as_str().is_some_and(|name| !seen.insert(name)) {
            report.error(name, format!("the {what} `{}` appears twice", text(name)));
        }
    }
}

pub fn labels(labels: &Value, report: &mut Report) {
    for (key, value) in entries(labels) {
        qualified_key(key, value, report);
        if !names::is_label_value(text(value)) {
            report
                .error(value, format!("the value of `{key}` is not valid for a label"))
                .hint(names::LABEL_VALUE_RULE);
        }
    }
}

fn qualified_key(key: &str, value: &Value, report: &mut Report) {
    if !names::is_qualified(key) {
        let hint = format!("after an optional `example.com/`, {}", names::LABEL_VALUE_RULE);
        report.error(value, format!("`{key}` is not a valid key")).hint(hint);
    }
}

fn dns_name(owner: &Value, report: &mut Report) {
    require(owner, &["name"], report);
    if let Some(name) =
        owner["name"].as_str().filter(|name| !name.is_empty() && !names::is_dns_label(name))
    {
        report
            .error(&owner["name"], format!("`{name}` is not a valid name"))
            .hint(names::DNS_LABEL_RULE);
    }
}

fn metadata(metadata: &Value, report: &mut Report) {
    labels(&metadata["labels"], report);
    let mut bytes = 0;
    for (key, value) in entries(&metadata["annotations"]) {
        // Unlike a label's, an annotation's domain may have capitals.
        if !names::is_qualified(key) {
            qualified_key(&key.to_lowercase(), value, report);
        }
        bytes += key.len() + text(value).len();
    }
    if bytes > MOST_ANNOTATION_BYTES {
        report.error(&metadata["annotations"], "annotations may hold 256 KiB in all");
    }
}

fn pod(spec: &Value, report: &mut Report) {
    let containers = items(&spec["containers"]).iter().chain(items(&spec["initContainers"]));
    let volumes = items(&spec["volumes"]);
    unique(containers.clone(), "name", "container", report);
    unique(volumes.iter(), "name", "volume", report);
    labels(&spec["nodeSelector"], report);
    one_of(spec, "restartPolicy", &["Always", "OnFailure", "Never"], report);
    let names: BTreeSet<_> = volumes.iter().map(|volume| text(&volume["name"])).collect();
    let is_known = |name: &str| names.contains(name) || RAY_VOLUMES.contains(&name);
    for mount in containers.flat_map(|container| items(&container["volumeMounts"])) {
        if let Some(name) = mount["name"].as_str().filter(|name| !is_known(name)) {
            report
                .error(&mount["name"], format!("the pod has no volume `{name}`"))
                .maybe_hint(suggest(name, names.iter().copied().chain(RAY_VOLUMES)));
        }
    }
}

fn container(container: &Value, report: &mut Report) {
    dns_name(container, report);
    let image = &container["image"];
    if image.is_null() || image == "" {
        let message = format!("the container `{}` has no image", text(&container["name"]));
        report.error_at(container, "image", message).hint("set `image`, here or in `defaults`");
    } else if text(image).contains(|c: char| !c.is_ascii_graphic())
        || text(image).ends_with([':', '/', '@'])
    {
        report.error(image, format!("`{}` is not the name of an image", text(image)));
    }
    one_of(container, "imagePullPolicy", &["Always", "IfNotPresent", "Never"], report);
    unique(items(&container["env"]).iter(), "name", "variable", report);
    unique(items(&container["volumeMounts"]).iter(), "mountPath", "mount path", report);
    unique(items(&container["ports"]).iter(), "name", "port", report);
}

fn port(port: &Value, report: &mut Report) {
    require(port, &["containerPort"], report);
    one_of(port, "protocol", &["TCP", "UDP", "SCTP"], report);
    if port["containerPort"].as_i64().is_some_and(|number| !(1..=65535).contains(&number)) {
        report.error(&port["containerPort"], "a port is a number from 1 to 65535");
    }
    let name = text(&port["name"]);
    if !name.is_empty() && (name.len() > 15 || !names::is_dns_label(name)) {
        report
            .error(&port["name"], format!("`{name}` is not a valid port name"))
            .hint("use at most 15 lower-case letters, digits and `-`");
    }
}

fn variable(variable: &Value, report: &mut Report) {
    require(variable, &["name"], report);
    if !text(&variable["name"]).bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=') {
        report.error(&variable["name"], "a variable's name is printable ASCII, without `=`");
    }
    if !text(&variable["value"]).is_empty() && variable["valueFrom"].is_object() {
        report.error(
            &variable["valueFrom"],
            "a variable has either `value` or `valueFrom`, not both",
        );
    }
}

fn toleration(toleration: &Value, report: &mut Report) {
    one_of(toleration, "operator", &["Equal", "Exists", "Lt", "Gt"], report);
    one_of(toleration, "effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"], report);
    if toleration["operator"] == "Exists" && !text(&toleration["value"]).is_empty() {
        report
            .error(&toleration["value"], "a toleration with `Exists` takes no value")
            .hint("use `operator: Equal`");
    }
}

fn volume(volume: &Value, report: &mut Report) {
    dns_name(volume, report);
    if let Some((_, second)) = entries(volume).filter(|(_, source)| source.is_object()).nth(1) {
        report.error(second, "a volume has one source only");
    }
}

fn data_keys(object: &Value, report: &mut Report) {
    let mut bytes = 0;
    for field in ["data", "stringData", "binaryData"] {
        let is_base64 = field == "binaryData" || (field == "data" && object["kind"] == "Secret");
        for (key, value) in entries(&object[field]) {
            let is_plain =
                key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            if !is_plain || key.is_empty() || key.len() > 253 {
                report
                    .error(value, format!("`{key}` is not a valid key"))
                    .hint("use letters, digits, `-`, `_` and `.`");
            }
            bytes += if is_base64 {
                text(value).trim_end_matches('=').len() * 3 / 4
            } else {
                text(value).len()
            };
        }
    }
    if bytes > 1 << 20 {
        report.error(
            object,
            format!("a {} may hold 1 MiB, and this holds {bytes} bytes", text(&object["kind"])),
        );
    }
}

fn secret(secret: &Value, report: &mut Report) {
    data_keys(secret, report);
    for (key, value) in entries(&secret["data"]) {
        if BASE64_STANDARD.decode(text(value).replace(['\r', '\n'], "")).is_err() {
            report
                .error(value, format!("the value of `{key}` is not base64"))
                .hint("plain text goes in `stringData`");
        }
    }
}
