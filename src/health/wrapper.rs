//! What a wrapper says of itself. It cannot tell how the Ray object inside it ended.

use serde_json::Value;

use super::{Health, Phase, condition, explanation, waiting};
use crate::json::{items, text};

pub fn appwrapper(wrapper: &Value) -> Health {
    let is_suspended = wrapper["spec"]["suspend"] == true;
    let is_admitted = !is_suspended && wrapper["spec"]["components"][0]["podSetInfos"].is_array();
    let fault = condition(wrapper, "Unhealthy");
    match text(&wrapper["status"]["phase"]) {
        "Failed" if fault["reason"] == "CreateFailed" => {
            Health::new(Phase::Failed, explanation(fault))
        }
        "Failed" | "Succeeded" => ended(&explanation(fault)),
        "" | "Suspended" if is_admitted => Phase::Starting.into(),
        // The controller adds its finalizer when it first deploys.
        "" | "Suspended" => waiting(
            items(&wrapper["metadata"]["finalizers"])
                .iter()
                .any(|it| it == "workload.codeflare.dev/finalizer"),
        ),
        "Suspending" => Phase::Preempted.into(),
        _ if is_suspended => Phase::Preempted.into(),
        "Resetting" => Health::new(Phase::Starting, explanation(fault)),
        _ => Phase::Starting.into(),
    }
}

pub fn mcad(wrapper: &Value) -> Health {
    let status = &wrapper["status"];
    match text(&status["state"]) {
        "" | "Pending" => {
            let conditions = items(&status["conditions"]);
            let was_dispatched = conditions.iter().any(|it| {
                matches!(
                    text(&it["type"]),
                    "Dispatched" | "Running" | "Preempted" | "PreemptCandidate"
                )
            });
            let backoff = explanation(condition(wrapper, "Backoff"));
            Health::new(waiting(was_dispatched).phase, backoff)
        }
        "Completed" | "Failed" | "Deleted" => ended(text(&status["message"])),
        _ => Phase::Starting.into(),
    }
}

fn ended(why: &str) -> Health {
    let why = if why.is_empty() { String::new() } else { format!(" ({why})") };
    Health::new(Phase::Unknown, format!("its AppWrapper ended and removed it{why}"))
}
