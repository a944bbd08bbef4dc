//! From a short definition to a Ray object: prepares what the templates lay out, then patches it.

mod cluster;
mod job;

use super::Templates;
use super::patch::{HEAD_CONTAINER, Patcher, SUBMITTER_CONTAINER, WORKER_CONTAINER};
use super::pod::{self, Fallback};
use super::volumes;
use crate::policy::Choices;
use crate::project::definition::Definition;
use crate::project::layers::Layers;
use crate::project::problem::Problems;
use crate::ray::RayKind;
use crate::yaml::{self, Entry, Node, Place, Text};

/// A pod without a size would count for nothing in a queue, and Ray would take the node's.
const NODE_SIZE: &[Fallback] = &[("cpu", "2", "2"), ("memory", "4Gi", "4Gi")];
/// What KubeRay gives a submitter of its own making.
const SUBMITTER_SIZE: &[Fallback] = &[("cpu", "500m", "1"), ("memory", "200Mi", "1Gi")];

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
    shared: Vec<Entry>,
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
        // The built-in templates use none of it.
        let shared = if templates.has_own { common_context(definition) } else { Vec::new() };
        Self {
            definition,
            keys: definition.keys(),
            shared,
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
        let metadata = Node::fields([
            ("name", self.definition.name.clone()),
            ("namespace", self.definition.namespace.clone()),
            ("labels", self.keys.get("labels").unless_empty()),
            ("annotations", self.keys.get("annotations").unless_empty()),
            ("suspend", self.keys.get("suspend")),
        ]);
        let (own_template, mut context) = match self.definition.kind {
            RayKind::Job => ("rayjob", self.job()),
            RayKind::Service => ("rayservice", self.service()),
            _ => ("raycluster", Node::fields([("clusterSpec", self.cluster())])),
        };
        context.entries_mut().extend(metadata.entries().iter().chain(&self.shared).cloned());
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

    /// What a template sees: these fields, and behind them what every template sees.
    fn context<const N: usize>(&self, fields: [(&'static str, Node); N]) -> Node {
        let mut context = Node::fields(fields);
        if !self.shared.is_empty() {
            context.entries_mut().extend_from_slice(&self.shared);
        }
        context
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

    fn pod(&mut self, role: Role, pod: &Layers<'_>, at: Place) -> Node {
        let (role_name, container, size) = match role {
            Role::Head => ("head", HEAD_CONTAINER, NODE_SIZE),
            Role::Worker(_) => ("worker", WORKER_CONTAINER, NODE_SIZE),
            Role::Submitter => ("submitter", SUBMITTER_CONTAINER, SUBMITTER_SIZE),
        };
        let files = self
            .file_volumes
            .iter()
            .filter(|it| role != Role::Submitter || job::submitter_reads(&self.keys, &it.key));
        let volumes = pod.get("volumes");
        let (volumes, mounts) =
            volumes::with_mounts(volumes.entries().iter().chain(files), self.problems);
        let (group, topology) = match &role {
            Role::Worker(name) => {
                (Node::text(name.clone()), pod::topology(&pod.get("topology"), self.problems))
            }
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

/// What every template sees.
fn common_context(definition: &Definition<'_>) -> Vec<Entry> {
    let params = definition.keys().under("template").get("params").present().cloned();
    let params = Entry::new("params", params.unwrap_or_else(|| Node::map(Vec::new())));
    let written = definition.merged();
    let free = written.entries().iter().filter(|it| definition.scope.entry(&it.key).is_none());
    let mut entries = [definition.scope.entries(), &[params]].concat();
    entries.extend(free.cloned());
    entries.push(Entry::new("workload", written));
    entries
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

/// A map as the YAML text that KubeRay wants it in.
fn embedded(map: &Node) -> Node {
    match map.entries() {
        [] => Node::default(),
        _ => Node::text(yaml::to_string(&map.to_json())).at(map.at),
    }
}
