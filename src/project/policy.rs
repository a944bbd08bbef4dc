//! Reads `policy` into its type, with serde's errors put in our words and in their places.

use serde_json::json;
use serde_path_to_error::Segment;

use super::problem::{Problems, suggestion};
use crate::diagnostic::Finding;
use crate::policy::Policy;
use crate::yaml::Node;

pub fn read(mut keys: Node, problems: &mut Problems) -> Policy {
    let mut is_whole = true;
    while !keys.is_null() {
        let error = match serde_path_to_error::deserialize::<_, Policy>(json!(keys.as_typed())) {
            Ok(policy) => {
                for finding in policy.problems().into_iter().filter(|_| is_whole) {
                    problems.finding(&keys, finding);
                }
                return policy;
            }
            Err(error) => error,
        };
        let step = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let steps: Vec<_> = error.path().iter().map(step).collect();
        let pointer: String =
            steps.iter().map(|step| format!("/{}", step.replace('/', "~1"))).collect();
        problems.finding(&keys, finding(pointer, &error.inner().to_string()));
        // Reading stops at the first error, so the rest is read again without that key.
        is_whole = false;
        if steps.first().and_then(|key| keys.remove(key)).is_none() {
            break;
        }
    }
    Policy::default()
}

/// serde says "unknown field `a`, expected one of `b`, `c`", and the like.
fn finding(pointer: String, error: &str) -> Finding {
    let keys = pointer.rsplit('/').filter(|step| step.starts_with(char::is_alphabetic));
    let [key, parent] = [0, 1].map(|up| keys.clone().nth(up).unwrap_or("policy"));
    let mut quoted = error.split('`').skip(1).step_by(2);
    let word = quoted.next().unwrap_or_default();
    let must_be = |what: &str| format!("`{key}` must be {what}");
    let (message, hint) = match error.rsplit("expected ").next().unwrap_or_default() {
        _ if error.starts_with("unknown field") => {
            (format!("unknown key `{word}` in `{parent}`"), suggestion(word, quoted))
        }
        _ if error.starts_with("unknown variant") => {
            (format!("`{word}` is not a possible value"), suggestion(word, quoted))
        }
        "a sequence" => (must_be("a list"), Some("put `- ` before each item".into())),
        "a string" => (must_be("text"), Some("put it in quotes".into())),
        "i32" => (must_be("a whole number"), None),
        kind if kind == "a map" || kind.starts_with("struct ") => {
            (format!("a map is expected here, in `{key}`"), None)
        }
        _ => (format!("in `policy`: {error}"), None),
    };
    Finding { hint, ..Finding::error(pointer, message) }
}
