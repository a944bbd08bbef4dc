//! Kubernetes Events, for `kubectl describe` and whatever collects them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::announce::{Notice, Standing, excerpt};
use crate::cluster::{Cluster, Failure, Resource};
use crate::id::MANAGER;
use crate::json::text;
use crate::reconcile::{Done, Report};

/// A first sync of thousands of workloads should not double the load on the API server.
const MAX_A_PASS: usize = 25;

pub struct Event {
    about: Value,
    reason: String,
    is_warning: bool,
    message: String,
}

impl Event {
    /// On the object that was changed, or on its wrapper.
    pub fn of(done: &Done, report: &Report) -> Self {
        let Done { id, action, reason, consequence } = done;
        let mut about = json!({"kind": id.kind, "namespace": id.namespace, "name": id.name});
        if let Some((scope, live)) = report.plan.get(id).and_then(|step| step.object.as_ref()) {
            about["apiVersion"] = json!(*scope.api_version);
            about["kind"] = json!(*scope.kind);
            about["uid"] = json!(*live.meta.uid);
        }
        let commit = report.revision.commit.as_ref().map(|commit| format!("commit {commit:.8}"));
        let parts = [reason, consequence].into_iter().chain(&commit).filter(|it| !it.is_empty());
        let (initial, rest) = action.past().split_at(1);
        Self {
            about,
            reason: initial.to_uppercase() + rest,
            is_warning: false,
            message: parts.cloned().collect::<Vec<_>>().join("; "),
        }
    }

    /// On the ConfigMap that heads the environment's state.
    pub fn of_environment(notice: &Notice, namespace: &str, state: &str) -> Self {
        let commit = notice.commit.as_ref().map(|commit| format!("commit {commit:.8}"));
        let lines = commit.iter().chain(notice.details.iter().take(10));
        Self {
            about: json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": state}),
            reason: format!("{:?}", notice.standing),
            is_warning: notice.standing != Standing::Synced,
            message: lines.cloned().collect::<Vec<_>>().join("; "),
        }
    }

    fn manifest(self) -> Value {
        let now = format!("{:.0}", Timestamp::now());
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "rayform-", "namespace": self.about["namespace"]},
            "involvedObject": self.about,
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": excerpt(&self.message, 1000),
            "source": {"component": MANAGER},
            "reportingComponent": MANAGER,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        })
    }
}

/// In the background, and once: a sync neither waits nor fails for an Event.
pub fn send(cluster: &Cluster, events: impl IntoIterator<Item = Event>) {
    let events = events.into_iter().filter(|event| event.about["namespace"] != "");
    let manifests: Vec<_> = events.take(MAX_A_PASS).map(Event::manifest).collect();
    let cluster = cluster.clone();
    tokio::spawn(async move {
        for manifest in manifests {
            if let Err(failure) = record(&cluster, manifest).await {
                return tracing::debug!("cannot record an Event: {}", failure.error);
            }
        }
    });
}

async fn record(cluster: &Cluster, mut manifest: Value) -> Result<Value, Failure> {
    // `kubectl describe` finds an object's Events by its UID.
    let about = &mut manifest["involvedObject"];
    if about["kind"] == "ConfigMap" && about["uid"].is_null() {
        let (namespace, name) = (text(&about["namespace"]), text(&about["name"]));
        let found = cluster.get(&Resource::regular("v1", "ConfigMap"), namespace, name).await?;
        about["uid"] = found.unwrap_or_default()["metadata"]["uid"].take();
    }
    cluster.create(&Resource::regular("v1", "Event"), &manifest, false).await
}
