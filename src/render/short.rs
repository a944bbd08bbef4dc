//! From a short definition to a Ray object: prepares what the templates lay out, then patches it.

use super::patch::{HEAD_CONTAINER, Patcher, SUBMITTER_CONTAINER, WORKER_CONTAINER};
use super::pod::{self, Fallback};
use super::{Templates, shell};
use crate::policy::Choices;
use crate::project::definition::Definition;
use crate::project::layers::Layers;
use crate::project::problem::Problems;
use crate::ray::RayKind;
use crate::yaml::{self, Entry, Node, Origin, Place, Text};

/// A pod without a size would count for nothing in a queue, and Ray would take the node's.
const NODE_SIZE: &[Fallback] = &[("cpu", "2", "2"), ("memory", "4Gi", "4Gi")];
/// What KubeRay gives a submitter of its own making.
const SUBMITTER_SIZE: &[Fallback] = &[("cpu", "500m", "1"), ("memory", "200Mi", "1Gi")];
/// What the submitter has in common with the head, so that it can be placed and can start.
const FROM_HEAD: [&str; 6] =
    ["image", "nodeSelector", "tolerations", "affinity", "serviceAccount", "imagePullSecrets"];
/// What means nothing for a job on an existing cluster.
const CLUSTER_KEYS: [&str; 9] = [
    "head",
    "workers",
    "autoscaling",
    "faultTolerance",
    "rayVersion",
    "files",
    "volumes",
    "envFrom",
    "podPatch",
];

#[derive(Clone, PartialEq)]
enum Role {
    Head,
    Worker(Text),
    Submitter,
}

pub struct Builder<'a> {
    definition: &'a Definition<'a>,
    keys: Layers<'a>,
    templates: &'a Templates,
    problems: &'a mut Problems,
    /// The volumes for `files`, in the form of entries of `volumes`.
    file_volumes: &'a [Entry],
    head_layers: Vec<Node>,
    pod_patches: Vec<(Role, Node)>,
    choices: Choices,
}

impl<'a> Builder<'a> {
    pub fn new(
        definition: &'a Definition<'a>,
        file_volumes: &'a [Entry],
        templates: &'a Templates,
        problems: &'a mut Problems,
    ) -> Self {
        Self {
            definition,
            keys: definition.keys(),
            templates,
            file_volumes,
            head_layers: definition.pod_layers(&["head"], problems),
            problems,
            pod_patches: Vec::new(),
            choices: Choices::default(),
        }
    }

    /// The object, null if a template failed, and the instance types that it asks for.
    pub fn build(mut self) -> (Node, Choices) {
        let mut context = self.context([
            ("labels", self.keys.get("labels").unless_empty()),
            ("annotations", self.keys.get("annotations").unless_empty()),
            ("suspend", self.keys.get("suspend")),
        ]);
        let (own_template, of_kind) = match self.definition.kind {
            RayKind::Job => ("rayjob", self.job()),
            RayKind::Service => ("rayservice", self.service()),
            _ => ("raycluster", Node::fields([("clusterSpec", self.cluster())])),
        };
        context.entries_mut().splice(..0, of_kind.entries().iter().cloned());
        let chosen = self.keys.get("template");
        let chosen = if chosen.is_map() { &chosen["name"] } else { &chosen };
        let template = chosen.as_str().filter(|_| self.templates.require(chosen, self.problems));
        let mut object =
            self.templates.render(template.unwrap_or(own_template), &context, self.problems);
        if !object.is_null() {
            self.patch(&mut object);
        }
        (object, self.choices)
    }

    /// What a template sees: these fields, and all that an expression sees.
    fn context<const N: usize>(&self, fields: [(&'static str, Node); N]) -> Node {
        let params = self.keys.under("template").get("params").present().cloned();
        let params = Entry::new("params", params.unwrap_or_else(|| Node::map(Vec::new())));
        let own = fields.into_iter().map(|(key, value)| Entry::new(Text::new_static(key), value));
        Node::map(
            own.chain(self.definition.scope.entries().iter().cloned()).chain([params]).collect(),
        )
    }

    fn job(&mut self) -> Node {
        let cluster = self.keys.get("cluster");
        let mut runtime_env = self.keys.get("runtimeEnv");
        let cluster_spec = match cluster.is_null() {
            true => self.cluster(),
            false => {
                self.fit_to_existing_cluster(&mut runtime_env);
                Node::default()
            }
        };
        let runtime_env = embedded(&runtime_env);
        let mode = self.submission_mode(&runtime_env);
        let mode_name = mode.as_str().unwrap_or("K8sJobMode");
        let script = self.keys.get("entrypoint");
        let entrypoint = match (script.as_str(), mode_name) {
            (Some(text), "K8sJobMode" | "SidecarMode") => {
                Node::text(shell::entrypoint(text)).at(script.at)
            }
            _ => script,
        };
        let submitter = (mode_name == "K8sJobMode").then(|| self.submitter(cluster.is_null()));
        if let (None, Some(entry)) = (&submitter, self.definition.written("submitter")) {
            self.problems.error(entry.at, format!("there is no submitter pod in {mode_name}"));
        }
        let shutdown = self.keys.get("shutdownAfterJobFinishes").present().cloned();
        // What all jobs inherit must not break one that keeps its cluster, or has none.
        let keeps_cluster =
            !cluster.is_null() || shutdown.as_ref().and_then(Node::as_bool) == Some(false);
        let unless = |is_unfit: bool, key| match is_unfit && self.definition.written(key).is_none()
        {
            true => Node::default(),
            false => self.keys.get(key),
        };
        Node::fields([
            ("entrypoint", entrypoint),
            ("runtimeEnvYAML", runtime_env),
            ("jobId", self.keys.get("jobId")),
            ("retries", unless(!cluster.is_null() || mode_name == "InteractiveMode", "retries")),
            ("deadline", self.keys.get("deadline")),
            (
                "shutdownAfterJobFinishes",
                shutdown.or(cluster.is_null().then(|| true.into())).into(),
            ),
            ("ttl", unless(keeps_cluster, "ttl")),
            ("submissionMode", mode),
            ("cluster", cluster),
            ("clusterSpec", cluster_spec),
            ("submitter", submitter.into()),
        ])
    }

    /// A submitter's shell would expand a `$` in the runtime environment, with no way to escape it.
    fn submission_mode(&mut self, runtime_env: &Node) -> Node {
        let mode = self.keys.get("submissionMode");
        if !runtime_env.as_str().is_some_and(shell::expands) {
            return mode;
        }
        match mode.as_str() {
            None if self.definition.written("submitter").is_none() => {
                return Node::text("HTTPMode");
            }
            None | Some("K8sJobMode" | "SidecarMode") => self
                .problems
                .warning(
                    runtime_env.at,
                    "the submitter's shell expands each `$` and backtick in `runtimeEnv`",
                )
                .hint("to keep them as they are, use `submissionMode: HTTPMode`"),
            Some(_) => {}
        }
        mode
    }

    /// The cluster's pods exist already, so only the runtime environment can carry anything.
    fn fit_to_existing_cluster(&mut self, runtime_env: &mut Node) {
        let hint = "set it on the cluster, or remove `cluster` to give the job one of its own";
        let mut refuse = |at: Place, what: &str| {
            self.problems
                .error(at, format!("a job on an existing `cluster` cannot have {what}"))
                .hint(hint);
        };
        for entry in CLUSTER_KEYS.iter().filter_map(|key| self.definition.written(key)) {
            refuse(entry.at, &format!("`{}`", entry.key));
        }
        for variable in self.keys.get("env").entries() {
            match variable.value.is_map() {
                _ if variable.at.origin < Origin::Workload => {}
                true => refuse(variable.at, "a variable from a Secret or another source"),
                false if runtime_env["env_vars"].entry(&variable.key).is_some() => {}
                false => runtime_env.slot("env_vars").set(variable.clone()),
            }
        }
    }

    fn submitter(&mut self, has_cluster: bool) -> Node {
        if self.keys.entries("submitter").last().is_some_and(|entry| entry.value.is_null()) {
            return Node::default();
        }
        let head = Layers(self.head_layers.iter().collect());
        let mut layers = vec![Node::record(FROM_HEAD.map(|key| (key, head.get(key))))];
        let own = self.keys.under("submitter");
        self.definition.add_profile(&own.get("profile"), &mut layers, self.problems);
        let pod = Layers(layers.iter().chain(own.0).collect());
        // KubeRay then uses the image of the cluster's head, which is not known here.
        if !has_cluster
            && pod.entry("image").is_none()
            && self.definition.written("submitter").is_none()
        {
            return Node::default();
        }
        let at = self.definition.written("submitter").map_or_else(Place::default, |entry| entry.at);
        self.pod(Role::Submitter, &pod, at)
    }

    fn service(&mut self) -> Node {
        let strategy = self.keys.get("upgradeStrategy");
        let strategy =
            if strategy.as_str().is_some() { Node::record([("type", strategy)]) } else { strategy };
        Node::fields([
            ("serveConfigV2", embedded(&self.keys.get("serve"))),
            ("upgradeStrategy", strategy),
            ("clusterSpec", self.cluster()),
        ])
    }

    fn cluster(&mut self) -> Node {
        let autoscaling = self.keys.get("autoscaling");
        let autoscales = autoscaling.is_map() || autoscaling.as_bool() == Some(true);
        let head_layers = std::mem::take(&mut self.head_layers);
        let pod = Layers(head_layers.iter().collect());
        self.choices.head_instance_type = pod.get("instanceType").as_str().map(Into::into);
        let at = self.definition.written("head").map_or_else(Place::default, |entry| entry.at);
        let head = Node::fields([
            ("rayStartParams", pod::start_params(&pod, self.problems)),
            ("template", self.pod(Role::Head, &pod, at)),
        ]);
        self.head_layers = head_layers;

        let groups = self.keys.under("workers");
        let group = |name: &Text| Some(self.group(groups.entry(name)?, autoscales));
        let workers = groups.keys().into_iter().filter_map(group).collect();
        let mut fault_tolerance = self.keys.get("faultTolerance");
        for key in ["redisUsername", "redisPassword"] {
            if let Some(entry) = fault_tolerance.remove(key) {
                let value = Node::record([pod::value_or_source(&entry, self.problems)]);
                fault_tolerance.set(Entry { value, ..entry });
            }
        }
        let context = self.context([
            ("head", head),
            ("workers", Node::list(workers)),
            ("rayVersion", self.keys.get("rayVersion")),
            ("autoscaling", autoscales.then(|| Node::from(true).at(autoscaling.at)).into()),
            ("autoscalerOptions", autoscaling.is_map().then(|| autoscaling.unless_empty()).into()),
            ("faultTolerance", fault_tolerance),
        ]);
        self.templates.render("cluster", &context, self.problems)
    }

    fn group(&mut self, Entry { key: name, at, .. }: &Entry, autoscales: bool) -> Node {
        let layers = self.definition.pod_layers(&["workers", name], self.problems);
        let pod = Layers(layers.iter().collect());
        if let Some(instance_type) = pod.get("instanceType").as_str() {
            self.choices.group_instance_types.insert(name.to_string(), instance_type.into());
        }
        let [replicas, min, max] = scale(&pod, autoscales, self.problems);
        Node::fields([
            ("name", Node::text(name.clone()).at(*at)),
            ("replicas", replicas),
            ("minReplicas", min),
            ("maxReplicas", max),
            ("hosts", pod.get("hosts")),
            ("rayStartParams", pod::start_params(&pod, self.problems)),
            ("template", self.pod(Role::Worker(name.clone()), &pod, *at)),
        ])
    }

    fn pod(&mut self, role: Role, pod: &Layers<'_>, at: Place) -> Node {
        let (role_name, container, size, files) = match role {
            Role::Head => ("head", HEAD_CONTAINER, NODE_SIZE, self.file_volumes),
            Role::Worker(_) => ("worker", WORKER_CONTAINER, NODE_SIZE, self.file_volumes),
            Role::Submitter => ("submitter", SUBMITTER_CONTAINER, SUBMITTER_SIZE, &[][..]),
        };
        let volumes = pod.get("volumes");
        let (volumes, mounts) = pod::volumes(volumes.entries().iter().chain(files), self.problems);
        let (group, topology) = match &role {
            Role::Worker(name) => (Node::text(name.clone()), pod::topology(&pod.get("topology"))),
            _ => Default::default(),
        };
        let env = pod::env(&pod.get("env"), self.problems);
        let context = self.context([
            ("role", Node::text(Text::new_static(role_name))),
            ("container", Node::text(Text::new_static(container))),
            ("image", pod.get("image")),
            ("env", env),
            ("envFrom", pod::env_from(&pod.get("envFrom"))),
            ("resources", pod::resources(pod, size)),
            ("volumeMounts", mounts),
            ("volumes", volumes),
            ("annotations", topology),
            ("nodeSelector", pod.get("nodeSelector").unless_empty()),
            ("tolerations", pod.get("tolerations").unless_empty()),
            ("affinity", pod.get("affinity").unless_empty()),
            ("serviceAccount", pod.get("serviceAccount")),
            ("imagePullSecrets", pod::pull_secrets(&pod.get("imagePullSecrets"))),
            ("group", group),
        ]);
        let patches = pod.under("podPatch").0.into_iter();
        self.pod_patches.extend(patches.map(|patch| (role.clone(), patch.clone())));
        self.templates.render("pod", &context, self.problems).at(at)
    }

    /// Patches go on last, so that they reach what any template printed.
    fn patch(&mut self, object: &mut Node) {
        let mut patcher = Patcher::default();
        for (role, patch) in &self.pod_patches {
            match pod_template(object, self.definition.kind, role) {
                Some(template) => patcher.apply_to_pod(template, patch),
                None => self.problems.missing(
                    patch.at,
                    "the template printed no such pod to patch",
                    "use `patch`",
                ),
            }
        }
        for patch in self.keys.under("patch").0 {
            patcher.apply(object, patch);
        }
        self.problems.0.extend(patcher.finish());
    }
}

fn pod_template<'o>(object: &'o mut Node, kind: RayKind, role: &Role) -> Option<&'o mut Node> {
    fn descend<'o>(node: &'o mut Node, key: &str) -> Option<&'o mut Node> {
        node.entry(key).is_some().then(|| node.slot(key))
    }
    let cluster = |object| kind.cluster_pointer().split('/').skip(1).try_fold(object, descend);
    let group = match role {
        Role::Submitter => return descend(descend(object, "spec")?, "submitterPodTemplate"),
        Role::Head => descend(cluster(object)?, "headGroupSpec")?,
        Role::Worker(name) => {
            let groups = descend(cluster(object)?, "workerGroupSpecs")?.items_mut();
            groups.iter_mut().find(|group| group["groupName"].as_str() == Some(name))?
        }
    };
    descend(group, "template")
}

/// `replicas`, `minReplicas` and `maxReplicas`. All three are always rendered, as Kueue reads
/// only the first while KubeRay runs it clamped to the others.
fn scale(group: &Layers<'_>, autoscales: bool, problems: &mut Problems) -> [Node; 3] {
    let written = ["replicas", "minReplicas", "maxReplicas"].map(|key| group.get(key));
    let [replicas, min, max] = written.each_ref().map(Node::as_u64);
    let [replicas_at, min_at, max_at] = written.each_ref().map(|node| node.at);
    let start = replicas.or(min).unwrap_or(u64::from(!(autoscales && max.is_some())));
    let least = min.unwrap_or(start.min(max.unwrap_or(start)));
    let most = max.unwrap_or(start.max(least));
    let count = start.min(most).max(least);
    if let (true, Some(_), None) = (autoscales, min, max) {
        problems
            .error(min_at, "this group cannot grow without `maxReplicas`")
            .hint("add `maxReplicas`");
    } else if !autoscales && replicas.is_none() && least < most {
        let message = format!("without autoscaling, this group always has {count} workers");
        problems
            .warning(max_at, message)
            .hint("add `autoscaling: true` to the workload, or set `replicas`");
    } else if count != start && replicas_at.origin >= Origin::Workload && least <= most {
        let (key, bound) =
            if start > most { ("maxReplicas", most) } else { ("minReplicas", least) };
        let problem =
            problems.error(replicas_at, format!("`replicas` is {start}, but `{key}` is {bound}"));
        problem.hint(format!("change `{key}` too"));
    }
    [(count, replicas_at), (least, min_at), (most, max_at)]
        .map(|(count, at)| Node::from(count).at(at))
}

/// A map as the YAML text that KubeRay wants it in.
fn embedded(map: &Node) -> Node {
    match map.entries() {
        [] => Node::default(),
        _ => Node::text(yaml::to_string(&map.to_json())).at(map.at),
    }
}
