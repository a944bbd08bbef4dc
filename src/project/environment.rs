//! One environment: rayform.yaml and its own file, layered and checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;

use super::expression::{evaluate, has_expressions, resolve_vars};
use super::file::File;
use super::layers::{Layers, merge};
use super::problem::Problems;
use super::shape::{Key, Shape};
use super::site::{Passage, Sources};
use super::{Set, keys, policy, time};
use crate::desired::{Target, Window};
use crate::diagnostic::{Broken, Diagnostic};
use crate::json::Digest;
use crate::policy::Policy;
use crate::validate::{self, names};
use crate::yaml::{self, Node, Origin, Place, Text};

const DEFAULT_MAX_DISRUPTIONS: u64 = 5;

/// rayform.yaml or an environment's file, checked by itself.
#[derive(Clone, Debug)]
pub struct Settings {
    pub file: Arc<File>,
    pub keys: Node,
    pub problems: Problems,
}

impl Settings {
    pub fn parse(file: File, origin: Origin, keys: &'static [&'static [Key]]) -> Self {
        let mut problems = Problems::default();
        let keys = match yaml::read_one(&file.text, origin) {
            Ok(written) => Shape::Record(keys).conform_early("", &written, &mut problems),
            Err(error) => {
                problems.add(error);
                Node::default()
            }
        };
        Self { file: Arc::new(file), keys, problems }
    }
}

/// A layer that many workloads inherit.
#[derive(Debug)]
pub struct Shared {
    pub keys: Node,
    shape: Shape,
    varies: bool,
}

impl Shared {
    fn new(keys: &Node, shape: Shape) -> Self {
        Self { keys: keys.clone(), shape, varies: has_expressions(keys) }
    }

    /// The layer for one workload. Keys that are not `wanted` may be left out.
    pub fn resolve(
        &self,
        scope: &Node,
        wanted: impl Fn(&str) -> bool,
        problems: &mut Problems,
    ) -> Node {
        let mut keys = self.keys.clone();
        if !self.varies {
            return keys;
        }
        if keys.is_map() {
            keys.entries_mut().retain(|entry| wanted(&entry.key));
        }
        self.shape.conform("", &evaluate(&keys, scope, problems), problems)
    }
}

#[derive(Debug)]
pub struct Environment {
    pub target: Target,
    pub policy: Policy,
    /// The names of all the project's environments.
    pub siblings: Vec<String>,
    /// What every expression can see.
    pub scope: Node,
    pub defaults: Vec<Shared>,
    pub profiles: BTreeMap<Text, Vec<Shared>>,
    /// The `--set` arguments that are workload keys, each with its index in `sets`.
    pub set_layers: Vec<(usize, Shared)>,
    pub sets: Vec<Set>,
    /// Changes whenever any of the above does.
    pub digest: Digest,
    pub warnings: Vec<Diagnostic>,
    files: [Arc<File>; 2],
}

impl Environment {
    pub fn load(
        project: &Settings,
        name: &str,
        file: File,
        siblings: &[String],
        sets: &[Set],
    ) -> Result<Self, Broken> {
        let own = Settings::parse(file, Origin::Environment, keys::ENVIRONMENT_FILE);
        let problems = &mut Problems([&project.problems.0[..], &own.problems.0].concat());
        let layers = Layers(vec![&project.keys, &own.keys]);
        let (vars, set_layers) = apply_sets(layers.get("vars"), sets, problems);
        let scope_with = |vars| {
            let project = project.keys["project"].clone();
            Node::fields([("vars", vars), ("project", project), ("environment", Node::text(name))])
        };
        let scope = scope_with(resolve_vars(&vars, scope_with, problems));

        let settings = ["namespace", "context", "stateNamespace", "safety", "policy"];
        let settings = Node::record(settings.map(|key| (key, layers.get(key))));
        let settings = evaluate(&settings, &scope, problems);
        let settings = Shape::Record(keys::ENVIRONMENT_FILE).conform("", &settings, problems);
        let shared = |layers: Layers<'_>, shape| -> Vec<_> {
            layers.0.into_iter().map(|keys| Shared::new(keys, shape)).collect()
        };
        let profiles = layers.under("profiles");
        let profile = |name: &Text| (name.clone(), shared(profiles.under(name), keys::GROUP));
        let inputs = format!("{name} {siblings:?} {sets:?} {}", own.file.path);
        let mut environment = Self {
            policy: policy::read(settings["policy"].clone(), problems),
            target: target(&scope, &settings, problems),
            siblings: siblings.to_vec(),
            defaults: shared(layers.under("defaults"), keys::SHARED),
            profiles: profiles.keys().into_iter().map(profile).collect(),
            scope,
            set_layers,
            sets: sets.to_vec(),
            digest: Digest::of(&project.file.text).and(&own.file.text).and(inputs),
            warnings: Vec::new(),
            files: [project.file.clone(), own.file.clone()],
        };

        let whole_file = Place { origin: Origin::Environment, ..Place::default() };
        let (is_broken, sources) =
            (problems.has_errors(), environment.sources(own.file.whole(), whole_file));
        let found = problems.0.drain(..).map(|problem| sources.diagnostic(problem));
        let found = found.map(|found| Diagnostic { environments: vec![name.into()], ..found });
        environment.warnings = found.collect();
        if is_broken { Err(Broken(environment.warnings)) } else { Ok(environment) }
    }

    pub fn name(&self) -> &str {
        &self.target.environment
    }

    /// For a document that starts at `start` in `workload`.
    pub fn sources<'a>(&'a self, workload: Passage<'a>, start: Place) -> Sources<'a> {
        let [project, environment] = self.files.each_ref().map(|file| file.whole());
        let sets = &self.sets;
        Sources { project, environment, sets, workload, fallback: start, confidential: false }
    }
}

/// Merges the variables among `sets` into `vars`, and makes layers of the others.
fn apply_sets(
    mut vars: Node,
    sets: &[Set],
    problems: &mut Problems,
) -> (Node, Vec<(usize, Shared)>) {
    let mut layers = Vec::new();
    for (index, set) in sets.iter().enumerate() {
        let layer = set.layer(index);
        match set.path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["vars", name, ..] => {
                if let (None, Some(hint)) = (vars.entry(name), validate::suggest(name, vars.keys()))
                {
                    problems
                        .warning(layer.at, format!("no file sets the variable `{name}`"))
                        .hint(hint);
                }
                vars = merge(vars, &layer["vars"]);
            }
            ["vars"] => problems.error(layer.at, "name the variable").hint("write vars.NAME=VALUE"),
            [key @ ("environments" | "kind" | "name" | "overrides"), ..] => {
                problems.error(layer.at, format!("`{key}` can be set only in a file"));
            }
            [key, ..] if vars.entry(key).is_some() && !keys::is_workload_key(key) => {
                let problem = problems.error(layer.at, format!("`{key}` is not a workload key"));
                problem.hint(format!("did you mean `vars.{key}`?"));
            }
            _ => {
                let layer = keys::SHARED.conform_early("", &layer, problems);
                layers.push((index, Shared::new(&layer, keys::SHARED)));
            }
        }
    }
    (if vars.is_map() { vars } else { Node::map(Vec::new()) }, layers)
}

fn target(scope: &Node, settings: &Node, problems: &mut Problems) -> Target {
    if settings["namespace"].is_null() {
        let hint = "add `namespace:` here or to rayform.yaml";
        problems.missing(Place::default(), "this environment has no namespace", hint);
    }
    let [namespace, state_namespace] = ["namespace", "stateNamespace"].map(|key| {
        let name = settings[key].as_str()?;
        if !names::is_dns_label(name) {
            let message = format!("`{name}` cannot be the name of a namespace");
            problems.error(settings[key].at, message).hint(names::DNS_LABEL_RULE);
        }
        Some(name.to_owned())
    });
    let safety = &settings["safety"];
    Target {
        project: scope["project"].as_str().unwrap_or_default().into(),
        environment: scope["environment"].as_str().unwrap_or_default().into(),
        state_namespace: state_namespace.or(namespace.clone()).unwrap_or_default(),
        namespace: namespace.unwrap_or_default(),
        context: settings["context"].as_str().map(Into::into),
        max_disruptions: safety["maxDisruptions"].as_u64().unwrap_or(DEFAULT_MAX_DISRUPTIONS)
            as usize,
        windows: safety["windows"].items().iter().filter_map(|it| window(it, problems)).collect(),
    }
}

fn window(keys: &Node, problems: &mut Problems) -> Option<Window> {
    let seconds = keys["duration"].as_u64().filter(|seconds| *seconds > 0);
    if keys["schedule"].is_null() || seconds.is_none() {
        let hint = "write {schedule: \"0 22 * * 1-5\", duration: 2h}";
        problems.missing(keys.at, "a window needs a schedule and a duration", hint);
    }
    let opens = time::schedule(&keys["schedule"], &keys["timeZone"], problems)?;
    Some(Window { opens, lasts: SignedDuration::from_secs(seconds? as i64) })
}
