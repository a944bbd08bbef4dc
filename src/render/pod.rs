//! From a pod's layers of keys to the Kubernetes values that the pod template lays out.

use super::shell;
use crate::project::layers::Layers;
use crate::project::problem::Problems;
use crate::quantity::Quantity;
use crate::yaml::{Entry, Node, Text};

const SHORTHANDS: [(&str, &str); 4] =
    [("cpu", "cpu"), ("memory", "memory"), ("gpu", "nvidia.com/gpu"), ("tpu", "google.com/tpu")];

/// The request and the limit of a resource for which no layer says anything.
pub type Fallback = (&'static str, &'static str, &'static str);

/// Each layer in turn, so that a stronger `cpu` beats a weaker `resources` and the reverse.
pub fn resources(pod: &Layers<'_>, fallbacks: &[Fallback]) -> Node {
    let mut sides = [("requests", Node::default()), ("limits", Node::default())];
    let mut mentioned = Vec::new();
    for layer in &pod.0 {
        let spelt_out = layer.entry("resources").map(|entry| &entry.value);
        for (side, amounts) in &mut sides {
            if spelt_out.is_some_and(|it| {
                it.is_null() || it.entry(side).is_some_and(|it| it.value.is_null())
            }) {
                *amounts = Node::default();
                mentioned.extend(fallbacks.iter().map(|(name, ..)| *name));
            }
            for (key, name) in SHORTHANDS {
                let Some(Entry { at, value, .. }) = layer.entry(key) else { continue };
                // A count of accelerators is a literal, and none of them is no request at all.
                let amount = value.as_str().filter(|_| value.as_u64() != Some(0)).map(Node::text);
                amounts.set(Entry {
                    key: Text::new_static(name),
                    at: *at,
                    value: Node::from(amount).at(value.at),
                });
                mentioned.push(name);
            }
            for entry in spelt_out.iter().flat_map(|resources| resources[side].entries()) {
                amounts.set(entry.clone());
                mentioned.push(&entry.key);
            }
        }
    }
    for (name, request, limit) in fallbacks.iter().filter(|(name, ..)| !mentioned.contains(name)) {
        for ((_, amounts), amount) in sides.iter_mut().zip([request, limit]) {
            amounts.set(Entry::new(Text::new_static(name), Node::text(Text::new_static(amount))));
        }
    }
    Node::record(sides.map(|(side, amounts)| (side, amounts.unless_empty()))).unless_empty()
}

/// In the order written, as a value may refer to an earlier variable with `$(NAME)`.
pub fn env(variables: &Node, problems: &mut Problems) -> Node {
    let variable = |entry: &Entry| {
        let name = ("name", Node::text(entry.key.clone()).at(entry.at));
        Node::record([name, value_or_source(entry, problems)]).at(entry.at)
    };
    Node::list(variables.entries().iter().map(variable).collect()).unless_empty()
}

/// The field `value`, or for a reference the field `valueFrom`.
pub fn value_or_source(
    Entry { key, at, value }: &Entry,
    problems: &mut Problems,
) -> (&'static str, Node) {
    if !value.is_map() {
        return ("value", value.clone());
    }
    let mut sources = value.entries().iter().filter(|it| it.key != "key" && it.key != "optional");
    let hint =
        "write {secret: NAME, key: KEY}; when overriding another source, set that one to null";
    let (Some(source), None) = (sources.next(), sources.next()) else {
        problems.error(*at, format!("`{key}` needs exactly one source")).hint(hint);
        return ("value", Node::text(""));
    };
    let mut reference = || {
        if value["key"].is_null() {
            problems
                .error(*at, format!("`{key}` needs the `key` to read from its {}", source.key))
                .hint(hint);
        }
        Node::record([
            ("name", source.value.clone()),
            ("key", value["key"].clone()),
            ("optional", value["optional"].clone()),
        ])
    };
    let source = match source.key.as_str() {
        "secret" => Entry::new("secretKeyRef", reference()),
        "configMap" => Entry::new("configMapKeyRef", reference()),
        "valueFrom" => return ("valueFrom", source.value.clone()),
        "field" => Entry::new("fieldRef", Node::record([("fieldPath", source.value.clone())])),
        _ => source.clone(),
    };
    ("valueFrom", Node::map(vec![source]))
}

pub fn env_from(sources: &Node) -> Node {
    let source = |_: Option<&Entry>, source: &Node| {
        let mut source = source.clone();
        for (short, long) in [("secret", "secretRef"), ("configMap", "configMapRef")] {
            if let Some(name) = source.remove(short) {
                let optional = source.remove("optional").map(|it| it.value).into();
                let reference = Node::record([("name", name.value), ("optional", optional)]);
                source.set(Entry::new(long, reference));
            }
        }
        Some(source)
    };
    sources.with_children(source).unwrap_or_default()
}

pub fn pull_secrets(secrets: &Node) -> Node {
    let reference = |name: &Node| {
        if name.is_map() { name.clone() } else { Node::record([("name", name.clone())]) }
    };
    Node::list(secrets.items().iter().map(reference).collect()).unless_empty()
}

/// Kueue's annotations for `topology`.
pub fn topology(topology: &Node, problems: &mut Problems) -> Node {
    let annotation = |key: &str, value: &Node| {
        let name = match key {
            "sliceRequired" => "slice-required-topology".into(),
            "sliceSize" => "slice-size".into(),
            "group" => "group-name".into(),
            level => format!("{level}-topology"),
        };
        let value = Node::text(value.as_str().unwrap_or_default()).at(value.at);
        Entry::new(format!("kueue.x-k8s.io/podset-{name}"), value)
    };
    let annotations = match topology.as_str() {
        Some("unconstrained") => {
            vec![annotation("unconstrained", &Node::from(true).at(topology.at))]
        }
        Some(word) => {
            if let Some(hint) = mistaken_level(word) {
                problems
                    .error(topology.at, format!("`topology` takes a node label, not `{word}`"))
                    .hint(hint);
            }
            vec![annotation("required", topology)]
        }
        None => topology.entries().iter().map(|it| annotation(&it.key, &it.value)).collect(),
    };
    Node::map(annotations).unless_empty()
}

/// These would pass for a label, and the workload would wait for ever for nodes that have it.
fn mistaken_level(word: &str) -> Option<String> {
    match word {
        "required" | "preferred" => Some(format!("write {{{word}: LABEL}}")),
        "true" | "false" => {
            Some("name a level of Kueue's Topology, such as kubernetes.io/hostname".into())
        }
        _ if word.split('x').all(|side| side.parse::<u32>().is_ok()) => Some(format!(
            "a TPU slice's shape is a `nodeSelector`: {{cloud.google.com/gke-tpu-topology: {word}}}"
        )),
        _ => None,
    }
}

/// `rayStartParams` with `rayResources` among them, all as text that is ready for the shell.
pub fn start_params(pod: &Layers<'_>, problems: &mut Problems) -> Node {
    let mut params = pod.get("rayStartParams");
    let custom = pod.get("rayResources");
    for Entry { key, value, .. } in custom.entries() {
        let amount = value
            .as_str()
            .map(Node::unquoted)
            .filter(|it| it.literal().and_then(|it| it.as_f64()) >= Some(0.0));
        let resources = params.slot("resources");
        match amount {
            None => {
                problems.error(
                    value.at,
                    format!("the Ray resource `{key}` must be a number from 0 up"),
                );
            }
            Some(_) if resources.as_str().is_some() => problems
                .error(resources.at, "`rayStartParams.resources` and `rayResources` are both set")
                .hint("move these to `rayResources`"),
            Some(amount) => {
                resources.set(Entry::new(key.clone(), amount));
                resources.at = custom.at;
            }
        }
    }
    let param = |Entry { key, at, value }: &Entry| {
        let name = key.trim_start_matches('-');
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            let problem = problems.error(*at, format!("`{key}` is not an option of `ray start`"));
            problem.hint("write words with `-` between them, as in num-cpus");
        }
        let text = match (value.literal(), value.as_str()) {
            (Some(meaning), Some(typed)) if meaning.is_boolean() || typed.contains('_') => {
                meaning.to_string()
            }
            (_, Some(typed)) => whole_amount(name, value, problems).unwrap_or_else(|| typed.into()),
            (_, None) => value.to_json().to_string(),
        };
        Entry { key: name.into(), at: *at, value: Node::text(shell::parameter(&text)).at(value.at) }
    };
    Node::map(params.entries().iter().map(param).collect())
}

/// `ray start` takes these only as plain integers, so `2Gi` or `1e9` would stop it.
fn whole_amount(option: &str, value: &Node, problems: &mut Problems) -> Option<String> {
    let is_amount = matches!(option, "memory" | "object-store-memory" | "num-cpus" | "num-gpus");
    let amount: Quantity = value.as_str().filter(|_| is_amount)?.parse().ok()?;
    if !amount.is_whole() {
        problems.error(value.at, format!("`ray start` takes `{option}` only as a whole number"));
    }
    Some(format!("{:.0}", amount.as_f64()))
}
