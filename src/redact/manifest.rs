//! Finds the secrets in a manifest.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value};

use super::{MASK, known, looks_secret, occurrences, patterns, replace};
use crate::yaml;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const EMBEDDED_YAML: [&str; 2] = ["runtimeEnvYAML", "serveConfigV2"];

/// Masks the secrets in two versions of a manifest, either of which may be null. A value that
/// differs between them gets different masks, so that a diff shows which secrets changed.
pub fn manifest(before: &mut Value, after: &mut Value) {
    let (mut old, mut new) = (secrets(before, &[]), secrets(after, &[]));
    // A value that is a secret in one place is one in every place.
    let values = old.iter().chain(&new).map(|(_, secret)| secret);
    let values: HashSet<_> = values.filter(|it| known::is_distinct(it)).cloned().collect();
    let repeats = &Vec::from_iter(values);
    if !repeats.is_empty() {
        (old, new) = (secrets(before, repeats), secrets(after, repeats));
    }
    // Embedded YAML is printed anew when it is masked. Both sides must be, or neither.
    let reprint = old
        .iter()
        .chain(&new)
        .any(|(place, _)| EMBEDDED_YAML.iter().any(|key| place.contains(key)));
    for (side, other, changed) in [(before, &new, "*** (before)"), (after, &old, "*** (after)")] {
        let places: HashSet<&str> = other.iter().map(|(place, _)| place.as_str()).collect();
        let mask = |place: &str, secret: &str| {
            let differs =
                places.contains(place) && !other.contains(&(place.to_owned(), secret.to_owned()));
            if differs { changed } else { MASK }
        };
        Walk { mask, reprint, repeats }.value(side, "", false);
    }
}

/// The keys and variables that seem to hold a secret.
pub fn holders(manifest: &Value) -> Vec<String> {
    let holder = |(place, _): (String, _)| {
        Some(place.trim_end_matches("/value").rsplit('/').find(|it| !it.is_empty())?.to_owned())
    };
    Vec::from_iter(secrets(manifest, &[]).into_iter().filter_map(holder).collect::<BTreeSet<_>>())
}

/// Each secret with its place.
pub(super) fn secrets(manifest: &Value, repeats: &[String]) -> HashSet<(String, String)> {
    let mut found = HashSet::new();
    let mask = |place: &str, secret: &str| {
        found.insert((place.to_owned(), secret.to_owned()));
        MASK
    };
    Walk { mask, reprint: false, repeats }.value(&mut manifest.clone(), "", false);
    found
}

struct Walk<'a, F> {
    /// Gives the replacement for the secret at a place.
    mask: F,
    reprint: bool,
    /// Values to mask wherever they appear.
    repeats: &'a [String],
}

impl<F: FnMut(&str, &str) -> &'static str> Walk<'_, F> {
    /// With `is_secret`, every scalar within is one.
    fn value(&mut self, value: &mut Value, place: &str, is_secret: bool) {
        match value {
            Value::Object(fields) => self.fields(fields, place, is_secret),
            Value::Array(items) => {
                let mut follows_secret_flag = false;
                for item in items {
                    // Items go by name, so that inserting one does not move the others.
                    let name =
                        item["name"].as_str().or(item["groupName"].as_str()).unwrap_or_default();
                    let place = format!("{place}/{name}");
                    let is_flag = item.as_str().is_some_and(patterns::is_secret_flag);
                    self.value(item, &place, is_secret || follows_secret_flag);
                    follows_secret_flag = is_flag;
                }
            }
            Value::String(text) if is_secret => *text = (self.mask)(place, text).into(),
            Value::String(text) => self.prose(text, place),
            Value::Number(number) if is_secret => {
                *value = (self.mask)(place, &number.to_string()).into()
            }
            _ => {}
        }
    }

    fn fields(&mut self, fields: &mut Map<String, Value>, place: &str, is_secret: bool) {
        let is_a_secret = fields.get("kind").is_some_and(|kind| kind == "Secret");
        let names_a_secret = fields.get("name").and_then(Value::as_str).is_some_and(looks_secret)
            || place.rsplit('/').next().is_some_and(looks_secret);
        for (key, value) in fields {
            let place = format!("{place}/{key}");
            let holds_secret = match key.as_str() {
                "data" | "stringData" => is_a_secret,
                "value" => names_a_secret,
                LAST_APPLIED => true,
                key => !value.is_object() && !value.is_array() && looks_secret(key),
            };
            match value {
                Value::String(text) if EMBEDDED_YAML.contains(&key.as_str()) => {
                    self.embedded(text, &place)
                }
                _ => self.value(value, &place, is_secret || holds_secret),
            }
        }
    }

    fn embedded(&mut self, text: &mut String, place: &str) {
        match yaml::parse(text) {
            Ok(mut document) => {
                self.value(&mut document, place, false);
                if self.reprint {
                    *text = yaml::to_string(&document);
                }
            }
            Err(_) => *text = (self.mask)(place, text).into(),
        }
    }

    /// A command line, a script or a configuration file.
    fn prose(&mut self, text: &mut String, place: &str) {
        let mut spans = [patterns::in_code(text), known::all(text)].concat();
        spans.extend(self.repeats.iter().flat_map(|secret| occurrences(text, secret)));
        if !spans.is_empty() {
            *text = replace(text, spans, |secret| (self.mask)(place, secret)).into_owned();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::redact::scrub;

    #[test]
    fn a_diff_shows_which_secret_values_changed() {
        let secret = |b| json!({"kind": "Secret", "data": {"a": "c2FtZQ==", "b": b}});
        let (mut before, mut after) = (secret("b2xk"), secret("bmV3"));
        manifest(&mut before, &mut after);
        assert_eq!(before["data"], json!({"a": "***", "b": "*** (before)"}));
        assert_eq!(after["data"], json!({"a": "***", "b": "*** (after)"}));
    }

    fn planted() -> Value {
        json!({
            "metadata": {"annotations": {LAST_APPLIED: "{\"x\":\"marker0\"}"}},
            "spec": {
                "entrypoint": "HF_TOKEN=marker1 python a.py --api-key marker2 --lr 0.1",
                "runtimeEnvYAML": "env_vars: {WANDB_API_KEY: marker3, MODE: offline}\npip: ['https://u:marker4@host/a.whl']",
                "serveConfigV2": "applications:\n- args: {password: [unclosed, marker5\n",
                "env": [{"name": "DB_PASSWORD", "value": "marker6"}],
                "redisPassword": {"value": "marker7"},
                "args": ["--token", "marker8"],
                "config": "host: db\n  password: marker9 and more\n",
                "volume": {"secret": {"secretName": "visible"}},
            },
        })
    }

    #[test]
    fn secrets_are_masked_wherever_they_sit() {
        let mut after = planted();
        manifest(&mut Value::Null, &mut after);
        let printed = after.to_string();
        assert!(!printed.contains("marker"), "{printed}");
        assert!(
            ["--lr 0.1", "offline", "visible", "host: db"]
                .iter()
                .all(|kept| printed.contains(kept))
        );
    }

    #[test]
    fn a_secret_is_masked_where_it_is_repeated_under_no_name() {
        let job = |key| json!({"env": [{"name": "API_KEY", "value": key}], "entrypoint": format!("a {key}")});
        let (mut before, mut after) = (job("marker-1"), job("marker-2"));
        manifest(&mut before, &mut after);
        assert_eq!(
            [&before["entrypoint"], &after["entrypoint"]],
            ["a *** (before)", "a *** (after)"]
        );
    }

    #[test]
    fn an_echoed_request_is_scrubbed() {
        assert!(!scrub(&format!("invalid: {}", planted()), &planted()).contains("marker"));
        let secret = json!({"kind": "Secret", "stringData": {"a": "hunter2"}});
        assert_eq!(scrub("bad: aHVudGVyMg== (hunter2)", &secret), "bad: *** (***)");
    }
}
