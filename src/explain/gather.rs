//! Reads the evidence from a cluster. What cannot be read is noted, and the rest still counts.

use futures::future::join_all;
use serde_json::Value;

use super::place::Lines;
use super::{Evidence, Setting, admission, created, name, overview, pods, time};
use crate::admission::{Admission, WRAPPER_KIND};
use crate::cluster::{Cluster, Failure, Resource};
use crate::id::Id;
use crate::json::text;
use crate::plan::{Gate, Step, Wait};
use crate::queue::{self, JOB_UID_LABEL};
use crate::ray::{self, CLUSTER_LABEL};

/// How far a line of dependencies is followed.
const DEEPEST: usize = 8;
/// What Kubernetes labels the pods of a batch Job with, such as a RayJob's submitter.
const JOB_NAME_LABEL: &str = "job-name";

/// Everything that bears on a workload, and on what it waits for.
pub async fn evidence(cluster: &Cluster, setting: Setting<'_>, step: &Step) -> Evidence {
    evidence_of_all(cluster, setting, [step]).await.remove(0)
}

/// The same for several, which share what is read of their queues.
pub async fn evidence_of_all<'a>(
    cluster: &Cluster,
    setting: Setting<'_>,
    steps: impl IntoIterator<Item = &'a Step>,
) -> Vec<Evidence> {
    let lines = &Lines::default();
    let mut all = Vec::new();
    for step in steps {
        let line = std::iter::successors(Some(step.clone()), |step| awaited(setting, step));
        let line = Vec::from_iter(line.take(DEEPEST));
        all.push(async move {
            let read = join_all(line.iter().map(|step| read(cluster, setting, step, lines))).await;
            let nest = |inner, outer| Evidence { dependency: Some(Box::new(inner)), ..outer };
            read.into_iter().rev().reduce(nest).expect("the line starts with the workload")
        });
    }
    join_all(all).await
}

fn awaited(setting: Setting, step: &Step) -> Option<Step> {
    step.changes.iter().find_map(|change| match &change.gate {
        Gate::Waiting(Wait::Dependency(id, _)) => overview::step(setting, id),
        _ => None,
    })
}

async fn read(cluster: &Cluster, setting: Setting<'_>, step: &Step, lines: &Lines) -> Evidence {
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
        let is_counted = |resource: &str| {
            evidence.kueue_workload().is_none_or(|it| admission::counts(it, resource))
        };
        let verdict = manifest.and_then(|manifest| setting.queues.judge(manifest));
        evidence.verdict = verdict.filter(|it| it.uncovered.as_deref().is_none_or(is_counted));
    }
    let (place, events) = tokio::join!(lines.place(cluster, &evidence), events(cluster, &evidence));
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
