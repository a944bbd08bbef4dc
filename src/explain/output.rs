//! Where a workload's output is to be found.

use serde_json::Value;

use super::pods::{SUBMITTER, named, role};
use super::{Evidence, name};
use crate::error::{Error, Result};
use crate::json::{items, text};
use crate::quota;
use crate::ray::CLUSTER_LABEL;
use crate::render::patch::SUBMITTER_CONTAINER;
use crate::validate::suggest;

const DASHBOARD_PORT: u64 = 8265;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Container {
        pod: String,
        container: String,
    },
    /// With no submitter, only the Ray dashboard on the head has a job's output.
    Dashboard {
        pod: String,
        port: u64,
        job_id: String,
    },
}

/// What the user asked for, if not the default.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choice {
    /// Another of its pods: `head`, `submitter`, the name of a worker group, or a pod's name
    #[arg(long, value_name = "POD")]
    pub pod: Option<String>,
    /// Another container of that pod
    #[arg(short = 'c', long, value_name = "NAME")]
    pub container: Option<String>,
}

/// `None` while there is nothing to read.
pub fn find(evidence: &Evidence, choice: &Choice) -> Result<Option<Origin>> {
    let Some(object) = &evidence.ray else { return Ok(None) };
    let mode = evidence.step.id.is_job().then(|| quota::submission_mode(&object["spec"]));
    let usual = if mode == Some("K8sJobMode") { SUBMITTER } else { "head" };
    let Some(pod) = pick(evidence, choice.pod.as_deref().unwrap_or(usual)) else {
        return match &choice.pod {
            Some(wanted) if !evidence.pods().is_empty() => {
                let known = evidence.pods().iter().flat_map(|pod| [role(pod), name(pod)]);
                Err(unknown("pod", wanted, known.collect()))
            }
            _ => Ok(None),
        };
    };
    let main = &pod["spec"]["containers"][0];
    let container = match (choice.container.as_deref(), mode.filter(|_| choice.pod.is_none())) {
        (Some(container), _) => container,
        (None, Some("SidecarMode")) => SUBMITTER_CONTAINER,
        (None, Some("HTTPMode" | "InteractiveMode")) => return Ok(dashboard(object, pod)),
        (None, _) => text(&main["name"]),
    };
    let lists = ["initContainers", "containers"].map(|list| items(&pod["spec"][list]));
    let known: Vec<_> = lists.iter().flat_map(|list| *list).map(|it| text(&it["name"])).collect();
    if !known.contains(&container) {
        return Err(unknown("container", container, known));
    }
    let origin = Origin::Container { pod: name(pod).into(), container: container.into() };
    Ok(has_started(pod, container).then_some(origin))
}

/// The newest pod that is meant, in the cluster that does the work.
fn pick<'a>(evidence: &'a Evidence, wanted: &str) -> Option<&'a Value> {
    let working = evidence.clusters().first().copied().unwrap_or_default();
    let meant = evidence.pods().iter().filter(|pod| role(pod) == wanted || name(pod) == wanted);
    meant.max_by_key(|pod| pod["metadata"]["labels"][CLUSTER_LABEL] == working)
}

fn has_started(pod: &Value, container: &str) -> bool {
    let lists = ["initContainerStatuses", "containerStatuses"];
    match lists.iter().find_map(|list| named(&pod["status"][list], container)) {
        Some(it) => it["state"]["waiting"].is_null() || it["lastState"]["terminated"].is_object(),
        None => pod["status"]["phase"] != "Pending",
    }
}

fn dashboard(job: &Value, head: &Value) -> Option<Origin> {
    let status = &job["status"];
    // Ray has a status for the job once it has been submitted.
    let job_id = status["jobId"].as_str().filter(|_| !text(&status["jobStatus"]).is_empty())?;
    let port = named(&head["spec"]["containers"][0]["ports"], "dashboard");
    let port = port.and_then(|port| port["containerPort"].as_u64()).unwrap_or(DASHBOARD_PORT);
    Some(Origin::Dashboard { pod: name(head).into(), port, job_id: job_id.into() })
}

fn unknown(what: &str, wanted: &str, mut known: Vec<&str>) -> Error {
    known.sort_by_key(|name| (name.len(), *name));
    known.dedup();
    let list = || format!("use one of: {}", known[..known.len().min(10)].join(", "));
    Error::new(format!("it has no {what} `{wanted}`"))
        .hint(suggest(wanted, known.iter().copied()).unwrap_or_else(list))
}
