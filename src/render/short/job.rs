//! What only a RayJob has.

use std::path::Path;

use super::{Builder, Role, embedded};
use crate::project::layers::Layers;
use crate::render::shell;
use crate::yaml::{Node, Origin, Place};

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

impl Builder<'_> {
    pub(super) fn job(&mut self) -> Node {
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
}

/// `ray job submit` reads the local paths of a runtime environment where it runs itself.
pub(super) fn submitter_reads(keys: &Layers<'_>, mount: &str) -> bool {
    fn reaches(value: &Node, mount: &Path) -> bool {
        let overlaps = |path: &Path| path.starts_with(mount) || mount.starts_with(path);
        value.as_str().map(Path::new).is_some_and(|path| path.is_absolute() && overlaps(path))
            || value.children().any(|child| reaches(child, mount))
    }
    let runtime_env = keys.under("runtimeEnv");
    let local = ["working_dir", "py_modules", "pip", "uv", "conda"];
    local.iter().any(|key| reaches(&runtime_env.get(key), Path::new(mount)))
}
