//! What a workload costs: its pod sets and their resources, counted as Kueue counts them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::admission::{self, Admission};
use crate::json::{items, text};
use crate::quantity::Quantity;
use crate::ray::{self, RayKind};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";
pub const NVIDIA_GPU: &str = "nvidia.com/gpu";
/// The CRD's default for `maxReplicas`.
pub const UNBOUNDED: u64 = i32::MAX as u64;

/// Amounts by resource name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Resources(BTreeMap<String, Quantity>);

impl Resources {
    /// Reads a map such as `requests`, skipping what is not a quantity.
    pub fn read(map: &Value) -> Self {
        let entries = map.as_object().into_iter().flatten();
        let amount = |(name, value)| Some((String::clone(name), Quantity::from_value(value).ok()?));
        Self(entries.filter_map(amount).collect())
    }

    fn of(cpu: Quantity, memory: Quantity) -> Self {
        Self(BTreeMap::from([(CPU.into(), cpu), (MEMORY.into(), memory)]))
    }

    pub fn get(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// GPUs of every vendor and MIG profile together.
    pub fn gpus(&self) -> Quantity {
        self.iter().filter(|(name, _)| is_gpu(name)).map(|(_, amount)| amount).sum()
    }

    /// The resources that are asked for in any amount above zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let all = self.0.iter().map(|(name, amount)| (name.as_str(), *amount));
        all.filter(|(_, amount)| !amount.is_zero())
    }

    pub fn add(&mut self, other: &Self, times: u64) {
        self.merge(other, |ours, theirs| ours + theirs * times);
    }

    fn raise_to(&mut self, other: &Self) {
        self.merge(other, Quantity::max);
    }

    fn fill_from(&mut self, other: &Self) {
        for (name, amount) in &other.0 {
            if !self.0.contains_key(name) {
                self.0.insert(name.clone(), *amount);
            }
        }
    }

    fn merge(&mut self, other: &Self, combine: impl Fn(Quantity, Quantity) -> Quantity) {
        for (name, theirs) in &other.0 {
            match self.0.get_mut(name) {
                Some(ours) => *ours = combine(*ours, *theirs),
                None => drop(self.0.insert(name.clone(), combine(Quantity::ZERO, *theirs))),
            }
        }
    }
}

/// Whether KubeRay takes this resource for a GPU.
pub fn is_gpu(resource: &str) -> bool {
    resource.ends_with("gpu") || resource.starts_with("nvidia.com/mig-")
}

/// Whose count is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// What Kueue charges a labelled object.
    Kueue,
    /// What Kueue charges an AppWrapper: the head and worker templates and nothing else.
    Wrapper,
    /// What really runs at the start: `replicas`, kept within its bounds.
    Initial,
    /// The same, with an autoscaling group at its minimum.
    Smallest,
    /// The same, with an autoscaling group at its maximum.
    Largest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Head,
    Worker,
    Submitter,
}

/// Pods that are alike.
#[derive(Clone, Debug)]
pub struct PodSet<'a> {
    /// `head`, `submitter` or the worker group's name.
    pub name: &'a str,
    pub role: Role,
    pub count: u64,
    /// Null for the submitter that KubeRay supplies.
    pub template: &'a Value,
    /// Of one pod. A missing request is taken from the limit, as Kubernetes does.
    pub requests: Resources,
    /// Of one pod. A missing limit is taken from the request.
    pub limits: Resources,
}

/// The pod sets of an unwrapped Ray object in Kueue's order; none for any other kind.
pub fn pod_sets(object: &Value, measure: Measure) -> Vec<PodSet<'_>> {
    let Some(kind) = RayKind::named(text(&object["kind"])) else { return Vec::new() };
    let job = job_spec(kind, object);
    let mode = job.map(submission_mode);
    let cluster = kind.cluster_spec(object).filter(|_| !job.is_some_and(selects_cluster));
    let mut sets = Vec::new();
    if let Some(cluster) = cluster {
        sets.push(head(object, cluster, mode == Some("SidecarMode"), measure));
        sets.extend(ray::worker_groups(cluster).iter().map(|group| {
            let count = replicas(cluster, group, measure).saturating_mul(match measure {
                Measure::Wrapper => 1,
                _ => hosts(group),
            });
            let template = &group["template"];
            let mut containers = containers(template);
            containers.extend(collector(cluster, measure));
            pod_set(text(&group["groupName"]), Role::Worker, count, template, containers)
        }));
    }
    let counts_submitter = match measure {
        Measure::Kueue => cluster.is_some(),
        other => other != Measure::Wrapper,
    };
    if let Some(job) = job.filter(|_| counts_submitter && mode == Some("K8sJobMode")) {
        let template = &job["submitterPodTemplate"];
        let containers =
            if template.is_null() { vec![Container::submitter()] } else { containers(template) };
        sets.push(pod_set("submitter", Role::Submitter, 1, template, containers));
    }
    sets
}

/// The pod sets that a rendered or live manifest, wrapped or not, is charged for by what admits it.
pub fn charged(manifest: &Value) -> Vec<PodSet<'_>> {
    let measure = match Admission::of(manifest) {
        Admission::None => Measure::Initial,
        Admission::Kueue => Measure::Kueue,
        Admission::AppWrapper => Measure::Wrapper,
        Admission::Mcad => Measure::Smallest,
    };
    pod_sets(admission::unwrap(manifest), measure)
}

/// The requests of all pods together.
pub fn total(sets: &[PodSet]) -> Resources {
    let mut total = Resources::default();
    for set in sets {
        total.add(&set.requests, set.count);
    }
    total
}

pub fn pod_count(sets: &[PodSet]) -> u64 {
    sets.iter().fold(0, |sum, set| sum.saturating_add(set.count))
}

/// The pods of a template that no Ray controller adds to, such as a Deployment's.
pub fn plain_pod_set<'a>(name: &'a str, count: u64, template: &'a Value) -> PodSet<'a> {
    pod_set(name, Role::Worker, count, template, containers(template))
}

/// A worker group's replicas, each of which is [`hosts`] pods.
pub fn replicas(cluster: &Value, group: &Value, measure: Measure) -> u64 {
    let declared = group["replicas"].as_u64();
    let least = group["minReplicas"].as_u64().unwrap_or(0);
    let most = group["maxReplicas"].as_u64().unwrap_or(UNBOUNDED);
    match measure {
        Measure::Kueue => declared.unwrap_or(0),
        // The template is not defaulted by Ray's CRD while it sits in the wrapper.
        Measure::Wrapper => declared.unwrap_or(1),
        Measure::Smallest if ray::autoscales(cluster) => least,
        Measure::Largest if ray::autoscales(cluster) => most,
        _ => declared.unwrap_or(0).min(most).max(least),
    }
}

pub fn hosts(group: &Value) -> u64 {
    group["numOfHosts"].as_u64().unwrap_or(1).max(1)
}

/// The RayJob spec of a job or a cron job.
pub fn job_spec(kind: RayKind, object: &Value) -> Option<&Value> {
    match kind {
        RayKind::Job => Some(&object["spec"]),
        RayKind::CronJob => Some(&object["spec"]["jobTemplate"]),
        RayKind::Cluster | RayKind::Service => None,
    }
}

pub fn submission_mode(job_spec: &Value) -> &str {
    job_spec["submissionMode"].as_str().unwrap_or("K8sJobMode")
}

/// Whether a job runs on an existing cluster. KubeRay then ignores any `rayClusterSpec`.
pub fn selects_cluster(job_spec: &Value) -> bool {
    job_spec["clusterSelector"].as_object().is_some_and(|selector| !selector.is_empty())
}

pub fn is_fault_tolerant(object: &Value, cluster: &Value) -> bool {
    cluster["gcsFaultToleranceOptions"].is_object()
        || text(&object["metadata"]["annotations"]["ray.io/ft-enabled"])
            .eq_ignore_ascii_case("true")
}

fn head<'a>(object: &Value, cluster: &'a Value, sidecar: bool, measure: Measure) -> PodSet<'a> {
    let template = &cluster["headGroupSpec"]["template"];
    let mut containers = containers(template);
    if measure == Measure::Kueue
        && is_fault_tolerant(object, cluster)
        && let Some(ray) = containers.first_mut()
    {
        // Kueue makes room for the job that cleans Redis, and does so before limits stand in
        // for missing requests.
        ray.requests.raise_to(&Resources::of(Quantity::milli(200), Quantity::mebi(256)));
    }
    if measure != Measure::Wrapper {
        if ray::autoscales(cluster) {
            containers.push(Container::autoscaler(&cluster["autoscalerOptions"]));
        }
        containers.extend(sidecar.then(Container::submitter));
    }
    containers.extend(collector(cluster, measure));
    pod_set("head", Role::Head, 1, template, containers)
}

/// The history server's sidecar, which runs in every Ray pod and which Kueue does not know of.
fn collector(cluster: &Value, measure: Measure) -> Option<Container> {
    let options = cluster["historyServerOptions"].get("collectorOptions")?;
    (!matches!(measure, Measure::Kueue | Measure::Wrapper)).then(|| Container::read(options))
}

struct Container {
    requests: Resources,
    limits: Resources,
}

impl Container {
    fn read(container: &Value) -> Self {
        let resources = &container["resources"];
        Self {
            requests: Resources::read(&resources["requests"]),
            limits: Resources::read(&resources["limits"]),
        }
    }

    fn submitter() -> Self {
        Self {
            requests: Resources::of(Quantity::milli(500), Quantity::mebi(200)),
            limits: Resources::of(Quantity::whole(1), Quantity::mebi(1024)),
        }
    }

    fn autoscaler(options: &Value) -> Self {
        if options["resources"].is_object() {
            return Self::read(options);
        }
        let size = Resources::of(Quantity::milli(500), Quantity::mebi(512));
        Self { requests: size.clone(), limits: size }
    }

    fn completed(mut self) -> Self {
        self.requests.fill_from(&self.limits);
        self.limits.fill_from(&self.requests);
        self
    }

    fn plus(mut self, other: &Self) -> Self {
        self.requests.add(&other.requests, 1);
        self.limits.add(&other.limits, 1);
        self
    }

    fn at_least(mut self, other: &Self) -> Self {
        self.requests.raise_to(&other.requests);
        self.limits.raise_to(&other.limits);
        self
    }

    fn nothing() -> Self {
        Self { requests: Resources::default(), limits: Resources::default() }
    }
}

fn containers(template: &Value) -> Vec<Container> {
    items(&template["spec"]["containers"]).iter().map(Container::read).collect()
}

/// A pod costs the larger of its running containers and the peak of its start-up, plus overhead.
fn pod_set<'a>(
    name: &'a str,
    role: Role,
    count: u64,
    template: &'a Value,
    containers: Vec<Container>,
) -> PodSet<'a> {
    let spec = &template["spec"];
    let (mut sidecars, mut peak) = (Container::nothing(), Container::nothing());
    for init in items(&spec["initContainers"]) {
        let together = Container::read(init).completed().plus(&sidecars);
        peak = peak.at_least(&together);
        if init["restartPolicy"] == "Always" {
            sidecars = together;
        }
    }
    let running =
        containers.into_iter().map(Container::completed).reduce(|sum, one| sum.plus(&one));
    let mut pod = running.unwrap_or_else(Container::nothing).plus(&sidecars).at_least(&peak);
    // Resources set on the pod as a whole replace those of its containers.
    let whole = Container::read(spec).completed();
    pod.requests.merge(&whole.requests, |_, of_pod| of_pod);
    pod.limits.merge(&whole.limits, |_, of_pod| of_pod);
    let overhead = Resources::read(&spec["overhead"]);
    pod.requests.add(&overhead, 1);
    pod.limits.add(&overhead, 1);
    PodSet { name, role, count, template, requests: pod.requests, limits: pod.limits }
}
