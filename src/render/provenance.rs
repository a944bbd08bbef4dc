//! Where each value of an object was set.

use serde::Serialize;
use serde_json::Value;

use crate::project::site::Sources;
use crate::redact;
use crate::yaml::{Entry, Node, Origin};

/// One value of an object, and where it was set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Provenance {
    /// Such as `spec.workerGroupSpecs[0].replicas`.
    pub path: String,
    /// Masked if it is a secret.
    pub value: Value,
    /// `None` for what rayform or a template supplied.
    pub file: Option<String>,
    /// 0 for `--set`, or if there is no file.
    pub line: usize,
}

pub fn of(object: &Node, sources: &Sources<'_>) -> Vec<Provenance> {
    let (mut masked, mut list) = (object.to_json(), Vec::new());
    redact::manifest(&mut Value::Null, &mut masked);
    list_values(object, &masked, String::new(), sources, &mut list);
    list
}

fn list_values(
    node: &Node,
    shown: &Value,
    path: String,
    sources: &Sources<'_>,
    list: &mut Vec<Provenance>,
) {
    for (index, item) in node.items().iter().enumerate() {
        list_values(item, &shown[index], format!("{path}[{index}]"), sources, list);
    }
    for Entry { key, value, .. } in node.entries() {
        let path = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
        list_values(value, &shown[key.as_str()], path, sources, list);
    }
    if node.children().next().is_none() {
        let site = (node.at.origin != Origin::Generated).then(|| sources.site(node.at));
        let line = site.as_ref().map_or(0, |site| site.line);
        list.push(Provenance {
            path,
            value: shown.clone(),
            file: site.map(|site| site.file),
            line,
        });
    }
}
