//! Full manifests: documents with an `apiVersion`, hand-written AppWrappers among them.

use serde_json::Value;

use super::object::Object;
use super::steering::steer;
use super::{Document, Output, Renderer};
use crate::admission::{self, Part};
use crate::id::Id;
use crate::json::Json;
use crate::policy::Choices;
use crate::project::expression::evaluate;
use crate::project::keys;
use crate::project::layers::Layers;
use crate::project::presence::Presence;
use crate::project::problem::{Problems, trace};
use crate::project::shape::Shape;
use crate::redact::LAST_APPLIED;
use crate::yaml::{Entry, Node};

const PREFIX: &str = "rayform.dev/";
/// What the API server adds, and `kubectl get -o yaml` therefore prints.
const SERVER_METADATA: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

impl Renderer<'_> {
    pub(super) fn manifest(&self, document: &Document<'_>, output: &mut Output) {
        let mut problems = Problems::default();
        for (object, problems) in self.objects(document, &mut problems) {
            self.finish(object, problems, document, output);
        }
        self.report(problems, None, document, output);
    }

    fn objects(&self, document: &Document<'_>, problems: &mut Problems) -> Vec<(Object, Problems)> {
        let (environment, written) = (self.environment, document.node);
        // Asked first, as its expressions may use variables that only those environments have.
        let listed = &directives(&[written])["environments"];
        if !listed.is_null() && !Presence::read(listed, false, environment, problems).is_here() {
            return Vec::new();
        }
        let whole = evaluate(written, &environment.scope, problems);
        if problems.has_errors() && document.confidential {
            // A password may look like an expression by chance.
            for problem in problems.0.iter_mut().filter(|it| !it.message.starts_with("`vars.")) {
                problem.message = "this holds an expression that cannot be evaluated".into();
            }
        }
        let whole = whole.without_nulls();
        for key in ["apiVersion", "kind"] {
            if Shape::Text.conform(key, &whole[key], problems).is_null() {
                problems.missing(whole.at, format!("this manifest has no `{key}`"), "add it");
                return Vec::new();
            }
        }
        let value = whole.to_json();
        let parts = match admission::is_wrapper(&value) {
            false => {
                vec![Part { object: value, pointer: String::new(), choices: Choices::default() }]
            }
            true => admission::take_apart(value).unwrap_or_else(|finding| {
                problems.finding(&whole, finding);
                Vec::new()
            }),
        };
        let inherited = std::mem::take(problems);
        let mut objects = Vec::new();
        for part in parts {
            let mut own_problems = inherited.clone();
            match self.object(part, written, &whole, &mut own_problems) {
                Some(object) => objects.push((object, own_problems)),
                None => problems.0.append(&mut own_problems.0),
            }
        }
        if objects.is_empty() {
            problems.0.extend(inherited.0);
        }
        objects
    }

    fn object(
        &self,
        part: Part,
        written: &Node,
        whole: &Node,
        problems: &mut Problems,
    ) -> Option<Object> {
        let Part { object: mut value, pointer, choices } = part;
        let source = trace(whole, &pointer).value.unwrap_or(whole).clone();
        let kind = Id::of(&value).ray_kind();
        let steering = directives(&[whole, &source]);
        let steering = keys::annotations(kind).conform(PREFIX, &steering, problems);
        let is_job = Id::of(&value).is_job();
        if !Presence::read(&steering["environments"], is_job, self.environment, problems).is_here()
        {
            return None;
        }
        tidy(&mut value, &source, problems);
        if steering["suspend"].as_bool() == Some(true) {
            match value.get_mut("spec").and_then(Value::as_object_mut).filter(|_| kind.is_some()) {
                Some(spec) => drop(spec.insert("suspend".into(), true.into())),
                None => {
                    problems.error(steering["suspend"].at, "only a Ray workload can be suspended");
                }
            }
        }
        let own = trace(written, &pointer).value.unwrap_or(written).as_typed();
        let steered = steer(&Layers(vec![&steering]), choices, problems);
        Some(Object { value, source, own: Json::new(&own), steered })
    }
}

/// The `rayform.dev/` annotations as keys of a definition; those of later objects win.
fn directives(objects: &[&Node]) -> Node {
    let mut keys = Node::default();
    for Entry { key, at, value } in
        objects.iter().flat_map(|it| it["metadata"]["annotations"].entries())
    {
        let key = match key.strip_prefix(PREFIX) {
            None => continue,
            Some("depends-on") => "dependsOn",
            Some("on-change") => "onChange",
            Some("time-zone") => "timeZone",
            Some(key) => key,
        };
        let is_list = matches!(key, "environments" | "dependsOn");
        let value = match value.as_str().filter(|text| is_list && !text.contains("${{")) {
            Some(text) => {
                let words = text.split([',', ' ', '[', ']', '\n']).filter(|word| !word.is_empty());
                Node::list(words.map(|word| Node::text(word).at(value.at)).collect()).at(value.at)
            }
            None => value.clone(),
        };
        keys.set(Entry { key: key.into(), at: *at, value });
    }
    keys
}

/// Removes what is meant for rayform, and what only a server may write.
fn tidy(object: &mut Value, source: &Node, problems: &mut Problems) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.remove("status");
    let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| !key.starts_with(PREFIX) && key != LAST_APPLIED);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    if !metadata.contains_key("name")
        && let Some(Value::String(start)) = metadata.remove("generateName")
    {
        let name = start.trim_end_matches(['-', '.']);
        let message = format!("a workload needs one fixed name, so this one is `{name}`");
        problems.warning(source["metadata"]["generateName"].at, message).hint("set `name`");
        metadata.insert("name".into(), name.into());
    }
}

/// The items of a `List`, or of a bare array as JSON tools write one; otherwise the document.
pub fn documents(node: &Node) -> Vec<&Node> {
    let is_list = node["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && node.entry("items").is_some();
    match node.is_list() || is_list {
        true => {
            if is_list { &node["items"] } else { node }.items().iter().flat_map(documents).collect()
        }
        false => vec![node],
    }
}
