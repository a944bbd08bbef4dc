//! How a workload is doing, read from what the controllers wrote. Pure.

mod cluster;
mod job;
mod service;
#[cfg(test)]
mod tests;
mod wrapper;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::admission::Admission;
use crate::id::Id;
use crate::json::{items, text};
use crate::ray::RayKind;
use crate::redact;

/// A job's message ends with its last log lines, and is kept in the ledger.
const LONGEST_MESSAGE: usize = 600;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Not in the cluster.
    #[default]
    Absent,
    /// Waits for quota, and has never had any.
    Queued,
    Starting,
    Running,
    /// Had started, and waits for quota again.
    Preempted,
    Suspended,
    Upgrading,
    Succeeded,
    Failed,
    /// A run that rayform ended because it was asked to.
    Stopped,
    Terminating,
    /// A companion, which has no health beyond being there.
    Applied,
    Unknown,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Queued => "queued",
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Preempted => "preempted",
            Self::Suspended => "suspended",
            Self::Upgrading => "upgrading",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Terminating => "terminating",
            Self::Applied => "applied",
            Self::Unknown => "unknown",
        }
    }

    /// Whether nothing more will happen unless someone acts.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Stopped | Self::Unknown)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl From<Phase> for Health {
    fn from(phase: Phase) -> Self {
        Self { phase, message: String::new() }
    }
}

impl Health {
    pub fn new(phase: Phase, message: impl Into<String>) -> Self {
        Self { phase, message: message.into() }
    }

    /// The health of a live object, which must still have its `managedFields`.
    pub fn of(object: &Value) -> Self {
        let mut health = match (Admission::of(object), Id::of(object).ray_kind()) {
            (Admission::AppWrapper, _) => wrapper::appwrapper(object),
            (Admission::Mcad, _) => wrapper::mcad(object),
            (_, Some(RayKind::Cluster)) => {
                suspension(object).unwrap_or_else(|| cluster::health(object))
            }
            (_, Some(RayKind::Service)) => {
                suspension(object).unwrap_or_else(|| service::health(object))
            }
            (_, Some(RayKind::Job)) => job::outcome(object)
                .or_else(|| suspension(object))
                .unwrap_or_else(|| job::progress(object)),
            (_, Some(RayKind::CronJob) | None) => Phase::Applied.into(),
        };
        if !health.message.is_empty() {
            health.message = shorten(&redact::scrub(&health.message, object), LONGEST_MESSAGE);
        }
        health
    }

    /// The health of wrapped work. A wrapper counts pods and takes a job's shutdown for a fault,
    /// so the child has the last word, unless the wrapper is taking it down.
    pub fn of_wrapped(wrapper: &Self, child: Option<&Self>) -> Self {
        match (wrapper.phase, child) {
            (_, Some(child)) if child.phase.has_ended() => child.clone(),
            (Phase::Preempted, _) | (_, None) => wrapper.clone(),
            (_, Some(child)) => child.clone(),
        }
    }
}

/// Keeps both ends of a long message: the first names the fault, the last is the traceback's.
pub fn shorten(message: &str, limit: usize) -> String {
    if message.len() <= limit {
        return message.into();
    }
    let start = &message[..message.floor_char_boundary(limit / 3)];
    let end = &message[message.ceil_char_boundary(message.len() - limit * 2 / 3 + " … ".len())..];
    format!("{start} … {end}")
}

fn suspension(object: &Value) -> Option<Health> {
    let spec = &object["spec"];
    if Admission::of(object) != Admission::Kueue {
        return (spec["suspend"] == true).then(|| Phase::Suspended.into());
    }
    let (suspend, field) = match Id::of(object).ray_kind() {
        Some(RayKind::Service) => {
            (&spec["rayClusterConfig"]["suspend"], "/fieldsV1/f:spec/f:rayClusterConfig/f:suspend")
        }
        _ => (&spec["suspend"], "/fieldsV1/f:spec/f:suspend"),
    };
    if suspend == true {
        // Eviction puts a spec back as it was, and KubeRay clears a suspended job's status. What
        // shows an earlier admission is that someone else has since written `suspend`, twice.
        return Some(waiting(
            others_wrote(object, field) && object["metadata"]["generation"].as_i64() > Some(2),
        ));
    }
    let is_untouched = object["status"].is_null() && !others_wrote(object, "/fieldsV1/f:spec");
    is_untouched
        .then(|| Health::new(Phase::Queued, "neither Kueue nor KubeRay has acted on it yet"))
}

fn waiting(was_admitted: bool) -> Health {
    if was_admitted { Phase::Preempted } else { Phase::Queued }.into()
}

fn others_wrote(object: &Value, field: &str) -> bool {
    items(&object["metadata"]["managedFields"])
        .iter()
        .any(|entry| entry["manager"] != crate::id::MANAGER && entry.pointer(field).is_some())
}

/// An object's condition of that type; null if it has none.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == name).unwrap_or_default()
}

fn is_true(condition: &Value) -> bool {
    condition["status"] == "True"
}

/// The `reason` and `message` of a condition or a status, as one line.
fn explanation(value: &Value) -> String {
    match (text(&value["reason"]), text(&value["message"])) {
        (only, "") | ("", only) => only.into(),
        (reason, message) => format!("{reason}: {message}"),
    }
}
