//! A short definition in one environment: its layers, put in order and evaluated.

use super::environment::{Environment, Shared};
use super::expression::{OPEN, evaluate};
use super::layers::{Layers, combine, merge};
use super::presence::Presence;
use super::problem::Problems;
use super::shape::Shape;
use super::{keys, matrix};
use crate::id::Id;
use crate::ray::RayKind;
use crate::validate::names::{is_dns_label, slug};
use crate::yaml::{Entry, Node, Origin, Place, Text};

/// A document with its override and `--set`, before any expression is evaluated.
pub struct Draft<'a> {
    environment: &'a Environment,
    kind: RayKind,
    /// The file's name, which is the default name.
    stem: &'a str,
    at: Place,
    /// The document and its override.
    written: Vec<Node>,
    /// The `--set` arguments that apply, each with its index.
    pub sets: Vec<&'a (usize, Shared)>,
    /// The value of `matrix`, evaluated.
    axes: Node,
    /// One null if there is no matrix.
    pub points: Vec<Node>,
}

/// One workload, ready to be rendered.
pub struct Definition<'a> {
    pub environment: &'a Environment,
    pub kind: RayKind,
    pub name: Node,
    pub namespace: Node,
    /// The name of the matrix that it is a point of.
    pub matrix: Option<String>,
    /// What its expressions and templates can see.
    pub scope: Node,
    axes: Node,
    /// The first `inherited` are defaults, and the rest are its own.
    layers: Vec<Node>,
    inherited: usize,
}

impl<'a> Draft<'a> {
    /// `None` if the document is not for this environment, or nothing can be made of it.
    pub fn read(
        document: &Node,
        stem: &'a str,
        environment: &'a Environment,
        problems: &mut Problems,
    ) -> Option<Self> {
        let kind = kind(document, problems)?;
        let overrides =
            Shape::Map(&Shape::Any).conform("overrides", &document["overrides"], problems);
        let is_job = kind == RayKind::Job;
        let presence = Presence::read(&document["environments"], is_job, environment, problems);
        presence.check_overrides(&overrides, problems);
        let overridden = overrides.entry(environment.name());
        if !presence.is_here() {
            if let Some(Entry { key, at, .. }) = overridden.filter(|_| !problems.has_errors()) {
                problems
                    .warning(*at, format!("this has no effect, as `environments` lacks `{key}`"));
            }
            return None;
        }

        let mut own = document.clone();
        own.entries_mut().retain(|it| !matches!(&*it.key, "kind" | "overrides" | "environments"));
        let written = vec![own];
        let (at, (sets, axes, points)) = (document.at, Default::default());
        let mut draft = Self { environment, kind, stem, at, written, sets, axes, points };
        if let Some(Entry { key, value, .. }) = overridden {
            let layer = Shape::Map(&Shape::Any).conform(key, value, problems);
            draft.check_override(&layer, problems);
            draft.written.extend(layer.present().cloned());
        }
        let applies = |(_, set): &&(usize, Shared)| {
            set.keys.keys().all(|key| keys::applies(key, kind))
                && draft.unknown_groups(&set.keys).is_empty()
        };
        draft.sets = environment.set_layers.iter().filter(applies).collect();

        let axes = evaluate(&draft.unevaluated().get("matrix"), &environment.scope, problems);
        draft.axes = keys::MATRIX.conform("matrix", &axes, problems).unless_empty();
        draft.points = match draft.axes.is_null() {
            true => vec![Node::default()],
            false => matrix::points(&draft.axes, problems),
        };
        // Or else each point would evaluate and check all the others again.
        draft.written.iter_mut().for_each(|layer| drop(layer.remove("matrix")));
        Some(draft)
    }

    fn own_layers(&self) -> impl Iterator<Item = &Node> {
        self.written.iter().chain(self.sets.iter().map(|(_, set)| &set.keys))
    }

    fn unevaluated(&self) -> Layers<'_> {
        let defaults = self.environment.defaults.iter().map(|shared| &shared.keys);
        Layers(defaults.chain(self.own_layers()).collect())
    }

    /// What the workload says for itself, as one layer.
    pub fn own(&self) -> Node {
        let mut own = self.own_layers().fold(Node::default(), combine);
        own.remove("matrix");
        *own.slot("kind") = Node::text(self.kind.as_str());
        own
    }

    /// The worker groups that `layer` changes and nothing beneath it defines.
    fn unknown_groups<'l>(&self, layer: &'l Node) -> Vec<&'l Entry> {
        let beneath = self.unevaluated();
        let is_computed = beneath.entries("workers").any(|it| it.value.as_str().is_some());
        let known = beneath.under("workers").keys();
        let is_unknown = |group: &&Entry| !is_computed && !known.contains(&&group.key);
        layer["workers"].entries().iter().filter(is_unknown).collect()
    }

    fn check_override(&self, layer: &Node, problems: &mut Problems) {
        if let Some(entry) = layer.entry("environments") {
            problems.error(entry.at, "an override cannot set `environments`");
        }
        for Entry { key, at, .. } in self.unknown_groups(layer) {
            let known = self.unevaluated().under("workers").keys();
            let problem =
                problems.error(*at, format!("there is no worker group `{key}` to override"));
            problem.hint = crate::validate::suggest(key, known.into_iter().map(Text::as_str));
            problem.hint.get_or_insert_with(|| {
                "define it under `workers`, and set it to null where it is not wanted".into()
            });
        }
    }

    pub fn define(&self, point: &Node, problems: &mut Problems) -> Definition<'a> {
        let (environment, kind) = (self.environment, self.kind);
        let mut scope = environment.scope.clone();
        *scope.slot("matrix") = point.present().cloned().unwrap_or_else(|| Node::map(Vec::new()));
        let unevaluated = self.unevaluated();
        let mut header = |key: &str, scope: &Node, default: &str| {
            let value = evaluate(&unevaluated.get(key), scope, problems);
            let value = Shape::Text.conform(key, &value, problems);
            value.present().cloned().unwrap_or_else(|| Node::text(default).at(self.at))
        };
        let fitting = if is_dns_label(self.stem) { self.stem.into() } else { slug(self.stem) };
        let mut name = header("name", &scope, &fitting);
        let mut matrix = None;
        if !point.is_null() {
            let base = name.as_str().unwrap_or_default().to_owned();
            let written = unevaluated.get("name");
            let expression = written.as_str().and_then(|name| name.split_once(OPEN));
            if expression.is_some_and(|(_, rest)| rest.contains("matrix")) {
                matrix = Some(self.stem.into());
            } else {
                name = Node::text(matrix::point_name(&base, point, kind.name_limit())).at(name.at);
                matrix = Some(base);
            }
        }
        *scope.slot("name") = name.clone();
        let namespace = header("namespace", &scope, &environment.target.namespace);
        *scope.slot("namespace") = namespace.clone();
        if fitting != self.stem && unevaluated.entry("name").is_none() {
            let message = format!("the file's name, `{}`, is not valid for a workload", self.stem);
            problems
                .error(self.at, message)
                .hint(format!("rename the file, or add `name: {fitting}`"));
        }

        let resolve = |shared: &Shared, problems: &mut Problems| {
            shared.resolve(&scope, |key| key != "matrix" && keys::applies(key, kind), problems)
        };
        let before = problems.0.len();
        let mut layers: Vec<_> =
            environment.defaults.iter().map(|it| resolve(it, problems)).collect();
        let inherited = layers.len();
        let evaluated: Vec<_> =
            self.written.iter().map(|it| evaluate(it, &scope, problems)).collect();
        if problems.0.len() > before {
            // A value that is replaced here may well use a variable that only others have.
            let kept = unevaluated.0.iter().copied().fold(Node::default(), combine);
            let found = problems.0.split_off(before);
            problems.0.extend(found.into_iter().filter(|problem| kept.holds(problem.at)));
        }
        let shape = Shape::Record(keys::of_kind(kind));
        layers.extend(evaluated.iter().map(|layer| shape.conform("", layer, problems)));
        layers.extend(self.sets.iter().map(|(_, set)| resolve(set, problems)));
        let axes = self.axes.clone();
        Definition { environment, kind, name, namespace, matrix, scope, axes, layers, inherited }
    }
}

impl Definition<'_> {
    pub fn id(&self) -> Id {
        let [namespace, name] =
            [&self.namespace, &self.name].map(|it| it.as_str().unwrap_or_default());
        Id::ray(self.kind, namespace, name)
    }

    pub fn keys(&self) -> Layers<'_> {
        Layers(self.layers.iter().collect())
    }

    /// Every key with its final value.
    pub fn merged(&self) -> Node {
        let mut merged = self.layers.iter().filter(|it| it.is_map()).fold(Node::default(), merge);
        *merged.slot("kind") = Node::text(self.kind.as_str());
        *merged.slot("name") = self.name.clone();
        *merged.slot("namespace") = self.namespace.clone();
        merged.set(Entry::new("matrix", self.axes.clone()));
        merged
    }

    /// The entry for a key, if it is the document that sets it.
    pub fn written(&self, key: &str) -> Option<&Entry> {
        self.keys().entry(key).filter(|entry| entry.at.origin == Origin::Workload)
    }

    /// The layers of the head, the submitter or the worker group at `path`. What the workload
    /// says beats the profile, which beats `defaults`; on each side of the profile, what is said
    /// of this group beats what is said of all pods.
    pub fn pod_layers(&self, path: &[&str], problems: &mut Problems) -> Vec<Node> {
        let at_path = |all: &'_ [Node]| -> Vec<Node> {
            let top = Layers(all.iter().collect());
            path.iter().fold(top, |layers, key| layers.under(key)).0.into_iter().cloned().collect()
        };
        let (defaults, own) = self.layers.split_at(self.inherited);
        let mut below = at_path(&self.layers);
        let profile = Layers(below.iter().collect()).get("profile");
        let above = below.split_off(below.len() - at_path(own).len());
        let mut layers = [defaults, &below].concat();
        self.add_profile(&profile, &mut layers, problems);
        layers.extend(own.iter().cloned().chain(above));
        layers
    }

    /// A profile may start from another, which then goes beneath it.
    pub fn add_profile(&self, name: &Node, layers: &mut Vec<Node>, problems: &mut Problems) {
        let (position, profiles) = (layers.len(), &self.environment.profiles);
        let (mut next, mut seen) = (name.clone(), Vec::new());
        while let Some(name) = next.as_str() {
            let Some((name, profile)) = profiles.get_key_value(name) else {
                let problem = problems.error(next.at, format!("there is no profile `{name}`"));
                return problem.suggest(name, profiles.keys().map(Text::as_str));
            };
            if seen.contains(&name) {
                problems.error(next.at, format!("the profile `{name}` starts from itself"));
                return;
            }
            seen.push(name);
            let resolved =
                profile.iter().map(|layer| layer.resolve(&self.scope, |_| true, problems));
            layers.splice(position..position, resolved);
            next = Layers(layers[position..][..profile.len()].iter().collect()).get("profile");
        }
    }
}

fn kind(document: &Node, problems: &mut Problems) -> Option<RayKind> {
    let kind = &document["kind"];
    let Some(name) = kind.as_str().filter(|name| !name.is_empty()) else {
        let problem = problems.error(document.at, "this document has no `kind`");
        problem.hint("start it with `kind: RayJob`, `kind: RayCluster` or `kind: RayService`");
        return None;
    };
    if !keys::KINDS.contains(&name) {
        let problem = problems.error(kind.at, format!("there is no short form of `{name}`"));
        let hint = crate::validate::suggest(name, keys::KINDS.iter().copied());
        problem.hint(hint.unwrap_or_else(|| "a full manifest needs `apiVersion`".into()));
        return None;
    }
    RayKind::named(name)
}
