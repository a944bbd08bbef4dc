use serde_json::Value;

use crate::json::items;

/// The companions that a spec mounts or names, each as `Kind/name`, sorted.
pub fn references(spec: &Value) -> Vec<String> {
    let mut found = Vec::new();
    collect(spec, &mut found);
    found.sort_unstable();
    found.dedup();
    found
}

fn collect(value: &Value, found: &mut Vec<String>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        let mut add = |kind: &str, name: &Value| {
            found.extend(name.as_str().map(|name| format!("{kind}/{name}")))
        };
        match key.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => add("ConfigMap", &value["name"]),
            "secret" | "secretRef" | "secretKeyRef" => add("Secret", &value["name"]),
            "secretName" => add("Secret", value),
            "imagePullSecrets" => {
                items(value).iter().for_each(|secret| add("Secret", &secret["name"]))
            }
            "serviceAccountName" => add("ServiceAccount", value),
            "claimName" => add("PersistentVolumeClaim", value),
            _ => {}
        }
        collect(value, found);
    }
    items(value).iter().for_each(|item| collect(item, found));
}
