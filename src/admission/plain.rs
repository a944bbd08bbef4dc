//! `admission: none`: the Ray object as it is.

use serde_json::Value;

use super::{PRIORITY_LABEL, QUEUE_LABEL, edit};

/// Kueue's labels are removed: with them, the object would be queued whatever the policy says.
pub fn dress(mut object: Value) -> Value {
    edit::take_metadata(&mut object, "labels", |key| key == QUEUE_LABEL || key == PRIORITY_LABEL);
    object
}
