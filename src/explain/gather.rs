//! Reads the evidence from a cluster. What cannot be read is noted, and the rest still counts.

use std::cmp::Reverse;

use futures::future::join_all;
use serde_json::Value;

use super::{Evidence, Place, Setting, admission, created, name, overview, pods, time};
use crate::admission::{Admission, WRAPPER_KIND};
use crate::cluster::{Cluster, Failure, Resource};
use crate::id::Id;
use crate::json::{items, text};
use crate::plan::{Gate, Step, Wait};
use crate::queue;
use crate::ray::{self, CLUSTER_LABEL};

/// How far a line of dependencies is followed.
const DEEPEST: usize = 8;
const JOB_UID_LABEL: &str = "kueue.x-k8s.io/job-uid";
/// What Kubernetes labels the pods of a batch Job with, such as a RayJob's submitter.
const JOB_NAME_LABEL: &str = "job-name";

/// Everything that bears on a workload, and on what it waits for.
pub async fn evidence(cluster: &Cluster, setting: Setting<'_>, step: &Step) -> Evidence {
    let mut line = vec![step.clone()];
    while let Some(next) = line.last().and_then(|step| awaited(setting, step))
        && line.len() < DEEPEST
    {
        line.push(next);
    }
    let all = join_all(line.iter().map(|step| read(cluster, setting, step))).await;
    let nest = |inner, outer| Evidence { dependency: Some(Box::new(inner)), ..outer };
    all.into_iter().rev().reduce(nest).expect("the line starts with the workload")
}

fn awaited(setting: Setting, step: &Step) -> Option<Step> {
    step.changes.iter().find_map(|change| match &change.gate {
        Gate::Waiting(Wait::Dependency(id, _)) => overview::step(setting, id),
        _ => None,
    })
}

async fn read(cluster: &Cluster, setting: Setting<'_>, step: &Step) -> Evidence {
    let mut evidence = Evidence::new(setting, step);
    if step.id.ray_kind().is_none() {
        return evidence;
    }
    let objects = read_objects(cluster, &mut evidence).await;
    let (pods, kueue) = tokio::join!(pods(cluster, &evidence), kueue(cluster, &evidence));
    let mut keep = |read: Result<Option<Vec<Value>>, Failure>| {
        read.map_err(|failure| evidence.unread.push(failure.error.message)).ok().flatten()
    };
    keep(objects.map(|()| None));
    (evidence.pods, evidence.kueue) = (keep(pods), keep(kueue));
    if admission::wants_quota(&evidence) {
        let manifest = evidence.object.as_ref().or(evidence.desired.as_ref());
        evidence.verdict = manifest.and_then(|manifest| setting.queues.judge(manifest));
    }
    let (place, events) = tokio::join!(place(cluster, &evidence), events(cluster, &evidence));
    evidence.place = place;
    match events {
        Ok(events) => evidence.events = events,
        Err(failure) => evidence.unread.push(failure.error.message),
    }
    evidence
}

/// The plan may know these by their metadata alone.
async fn read_objects(cluster: &Cluster, evidence: &mut Evidence) -> Result<(), Failure> {
    let Some((scope, _)) = &evidence.step.object else { return Ok(()) };
    let Id { namespace, name, kind, .. } = &evidence.step.id;
    let outermost = Resource::regular(&scope.api_version, &scope.kind);
    evidence.object = cluster.get(&outermost, namespace, name).await?;
    evidence.ray = match scope.kind == WRAPPER_KIND {
        true => cluster.get(&Resource::regular(ray::API_VERSION, kind), namespace, name).await?,
        false => evidence.object.clone(),
    };
    Ok(())
}

async fn pods(cluster: &Cluster, evidence: &Evidence) -> Result<Option<Vec<Value>>, Failure> {
    let Some(object) = &evidence.ray else { return Ok(None) };
    let (id, clusters) = (&evidence.step.id, evidence.clusters());
    let resource = Resource::regular("v1", "Pod");
    let select = async |labels: String| {
        cluster.list(&resource, &id.namespace, &[("labelSelector", &labels)]).await
    };
    let mut pods = Vec::new();
    if !clusters.is_empty() {
        pods = select(format!("{CLUSTER_LABEL} in ({})", clusters.join(","))).await?;
    }
    if id.is_job() {
        // An earlier run's submitter may linger under the same label.
        let submitters = select(format!("{JOB_NAME_LABEL}={}", id.name)).await?;
        pods.extend(submitters.into_iter().filter(|pod| created(pod) >= created(object)));
    }
    pods.sort_by_cached_key(created);
    Ok(Some(pods))
}

async fn kueue(cluster: &Cluster, evidence: &Evidence) -> Result<Option<Vec<Value>>, Failure> {
    let is_queued =
        |object: &&Value| matches!(Admission::of(object), Admission::Kueue | Admission::AppWrapper);
    let Some(object) = evidence.object.as_ref().filter(is_queued) else { return Ok(None) };
    let Some(resource) = cluster.resource_in_group(queue::GROUP, "Workload").await? else {
        return Ok(Some(Vec::new()));
    };
    let labels = format!("{JOB_UID_LABEL}={}", text(&object["metadata"]["uid"]));
    let mut workloads =
        cluster.list(&resource, &evidence.step.id.namespace, &[("labelSelector", &labels)]).await?;
    workloads.sort_by_cached_key(|workload| (!admission::is_finished(workload), created(workload)));
    Ok(Some(workloads))
}

/// Kueue's own answer covers every namespace, but its visibility API is optional.
async fn place(cluster: &Cluster, evidence: &Evidence) -> Option<Place> {
    let workload = evidence.kueue_workload().filter(|workload| admission::is_pending(workload))?;
    let (namespace, version) = (&evidence.step.id.namespace, text(&workload["apiVersion"]));
    let queue = text(&workload["spec"]["queueName"]);
    let path = format!(
        "/apis/visibility.{version}/namespaces/{namespace}/localqueues/{queue}/pendingworkloads?limit=100000"
    );
    let pending = cluster.get_path(&path).await.ok().flatten().unwrap_or_default();
    if let Some(entry) = items(&pending["items"]).iter().find(|it| name(it) == name(workload)) {
        let number = entry["positionInClusterQueue"].as_u64().unwrap_or(0) + 1;
        return Some(Place { number, among: format!("the ClusterQueue behind {queue}") });
    }
    let own = turn(workload);
    let is_ahead = |other: Value| {
        other["spec"]["queueName"] == queue && admission::is_pending(&other) && turn(&other) < own
    };
    let resource = Resource::regular(version, "Workload");
    let ahead = cluster.list_as(&resource, namespace, &[], is_ahead).await.ok()?;
    let number = ahead.into_iter().filter(|is_ahead| *is_ahead).count() as u64 + 1;
    Some(Place { number, among: format!("queue {queue}") })
}

/// Kueue serves the highest priority first, and then the oldest.
fn turn(workload: &Value) -> impl Ord + Send + Sync + use<> {
    let priority = workload["spec"]["priority"].as_i64().unwrap_or(0);
    (Reverse(priority), created(workload), name(workload).to_owned())
}

/// The events of the workload, of what was made for it, and of one pod that is in trouble.
async fn events(cluster: &Cluster, evidence: &Evidence) -> Result<Vec<Value>, Failure> {
    let id = &evidence.step.id;
    let since = evidence.object.as_ref().and_then(created);
    let Some(since) = since.or(evidence.last_run().map(|run| run.submitted)) else {
        return Ok(Vec::new());
    };
    let troubled = evidence.pods().iter().find(|pod| !pods::is_well(pod));
    let mut names = evidence.clusters();
    names.extend(evidence.kueue_workload().into_iter().chain(troubled).map(name));
    names.retain(|name| *name != id.name);
    names.push(&id.name);

    let resource = Resource::regular("v1", "Event");
    let selectors: Vec<_> = names.iter().map(|it| format!("involvedObject.name={it}")).collect();
    let queries: Vec<_> = selectors.iter().map(|it| [("fieldSelector", it.as_str())]).collect();
    let lists = queries.iter().map(|query| cluster.list(&resource, &id.namespace, query));
    let mut events = futures::future::try_join_all(lists).await?.concat();
    // Names are used again, by later runs and by other kinds.
    events.retain(|event| {
        let about = &event["involvedObject"];
        let is_ours = about["name"] != *id.name
            || [&id.kind, WRAPPER_KIND, "Job"].contains(&text(&about["kind"]));
        let is_replaced = |live: &Value| {
            live["kind"] == about["kind"]
                && name(live) == about["name"]
                && live["metadata"]["uid"] != about["uid"]
        };
        is_ours
            && !evidence.object.iter().chain(&evidence.ray).any(is_replaced)
            && last_seen(event).is_some_and(|seen| seen.as_second() >= since.as_second())
    });
    events.sort_by_cached_key(last_seen);
    Ok(events)
}

pub(super) fn last_seen(event: &Value) -> Option<jiff::Timestamp> {
    let times =
        [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    times.into_iter().find_map(time).or_else(|| created(event))
}
