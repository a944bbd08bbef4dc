use serde_json::Value;

use super::{Health, Phase, explanation};
use crate::json::text;

/// How the job ended, if it has. A failed `jobStatus` alone is no end: KubeRay may retry.
pub fn outcome(job: &Value) -> Option<Health> {
    let status = &job["status"];
    match (text(&status["jobDeploymentStatus"]), text(&status["jobStatus"])) {
        ("Complete", "SUCCEEDED") => Some(Phase::Succeeded.into()),
        (deployment @ ("Complete" | "Failed" | "ValidationFailed"), job_status) => {
            let message = match explanation(status) {
                message if !message.is_empty() => message,
                _ if job_status == "STOPPED" => "the job was stopped".into(),
                _ => deployment.into(),
            };
            Some(Health::new(Phase::Failed, message))
        }
        _ => None,
    }
}

pub fn progress(job: &Value) -> Health {
    let status = &job["status"];
    match text(&status["jobDeploymentStatus"]) {
        "Running" if status["jobStatus"] != "PENDING" => Phase::Running.into(),
        "Retrying" => Health::new(Phase::Starting, "retrying"),
        "Waiting" => Health::new(Phase::Starting, "waits for `spec.jobId` to be set"),
        _ => Phase::Starting.into(),
    }
}
