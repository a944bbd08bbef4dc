//! Two versions of an object as a unified diff.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::meaning::{Place, drop_defaults};
use crate::{ray, redact, stamp, yaml};

/// Past this, `similar` settles for a diff that is right but not the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// The hunks that turn one flattened object into another, without defaults, rayform's own
/// stamps or secret values. Null is an object that does not exist.
pub fn unified(before: Value, after: Value) -> String {
    let [mut before, mut after] = [before, after].map(tidy);
    redact::manifest(&mut before, &mut after);
    let [before, after] = [before, after]
        .map(|object| if object.is_null() { String::new() } else { yaml::to_string(&object) });
    TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after).unified_diff().to_string()
}

fn tidy(mut object: Value) -> Value {
    stamp::erase(&mut object);
    if object["apiVersion"] == ray::API_VERSION {
        drop_defaults(&mut object, Place::default());
    }
    object
}
