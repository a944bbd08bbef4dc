use serde_json::Value;

use super::{Health, Phase, condition, explanation, is_true};
use crate::json::{items, text};

/// `Ready` only says that something serves, which stays true while an upgrade is stuck. A
/// service is running once its current revision serves.
pub fn health(service: &Value) -> Health {
    let status = &service["status"];
    let ready = condition(service, "Ready");
    let underway = if is_true(ready) { Phase::Upgrading } else { Phase::Starting };

    // KubeRay never comes back to a service that has timed out.
    if ready["reason"] == "InitializingTimeout" || is_refused(service, ready) {
        return Health::new(Phase::Failed, explanation(ready));
    }
    let judged = status["observedGeneration"].as_i64().max(ready["observedGeneration"].as_i64());
    if judged.is_some() && judged < service["metadata"]["generation"].as_i64() {
        return Health::new(underway, "KubeRay has yet to see the change");
    }

    let (active, pending) = (&status["activeServiceStatus"], &status["pendingServiceStatus"]);
    let pending_cluster = text(&pending["rayClusterName"]);
    let newest = if pending_cluster.is_empty() { active } else { pending };
    let applications = || newest["applicationStatuses"].as_object().into_iter().flatten();
    let describe = |(name, application): (&String, &Value)| {
        let (state, message) = (text(&application["status"]), text(&application["message"]));
        format!("application {name} is {state} {message}").trim_end().to_owned()
    };
    if let Some(failed) = applications().find(|(_, it)| it["status"] == "DEPLOY_FAILED") {
        return Health::new(Phase::Failed, describe(failed));
    }
    if is_true(ready) && !pending_cluster.is_empty() {
        let active_cluster = text(&active["rayClusterName"]);
        return Health::new(
            underway,
            format!("{active_cluster} serves while {pending_cluster} starts"),
        );
    }
    if let Some(unready) = applications().find(|(_, it)| it["status"] != "RUNNING") {
        return Health::new(underway, describe(unready));
    }
    let is_moving = ["UpgradeInProgress", "RollbackInProgress"]
        .iter()
        .any(|it| is_true(condition(service, it)));
    if is_true(ready) && !is_moving { Phase::Running } else { underway }.into()
}

/// Whether the spec as it now is has failed KubeRay's validation. KubeRay observes only a
/// generation that passes, and leaves an earlier refusal standing until something serves.
fn is_refused(service: &Value, ready: &Value) -> bool {
    let (status, metadata) = (&service["status"], &service["metadata"]);
    let is_current = |judged: &Value| judged["observedGeneration"] == metadata["generation"];
    let writers = items(&metadata["managedFields"]).iter();
    // Both times are in UTC, to the second, and so sort as text.
    let is_since_last_edit = writers
        .filter(|it| it["fieldsV1"].get("f:spec").is_some())
        .all(|it| text(&it["time"]) <= text(&status["lastUpdateTime"]));
    ready["reason"] == "ValidationFailed"
        && (is_current(ready) || (!is_current(status) && is_since_last_edit))
}
