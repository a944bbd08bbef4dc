//! `patch` and `podPatch`: maps merge, `null` removes, and lists of named things merge by name.

use crate::project::problem::{Problem, suggestion};
use crate::validate::suggest;
use crate::yaml::{Entry, Node, Origin, Place};

pub const HEAD_CONTAINER: &str = "ray-head";
pub const WORKER_CONTAINER: &str = "ray-worker";
pub const SUBMITTER_CONTAINER: &str = "ray-job-submitter";
const RAY_CONTAINERS: [&str; 3] = [HEAD_CONTAINER, WORKER_CONTAINER, SUBMITTER_CONTAINER];

const ACTION: &str = "$patch";
const RENAME: &str = "$rename";

/// The fields that identify an item, for each list that is merged rather than replaced.
pub fn identifiers(list: &str) -> &'static [&'static str] {
    match list {
        "workerGroupSpecs" => &["groupName"],
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
        | "schedulingGates" | "resourceClaims" => &["name"],
        "volumeMounts" => &["mountPath"],
        "ports" => &["name", "containerPort", "port"],
        _ => &[],
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Merge,
    Add,
    Replace,
    Delete,
}

/// Applies the patches of one workload. One `podPatch` may serve all its pods, so an item is
/// at fault only if it matched nothing in any of them.
#[derive(Default)]
pub struct Patcher {
    matched: Vec<Place>,
    unmatched: Vec<Problem>,
    faults: Vec<Problem>,
}

impl Patcher {
    pub fn apply(&mut self, target: &mut Node, patch: &Node) {
        self.value(target, "", patch);
    }

    /// A pod spec's fields may be written with or without `spec:` above them.
    pub fn apply_to_pod(&mut self, template: &mut Node, patch: &Node) {
        let (outer, inner): (Vec<_>, Vec<_>) = patch
            .entries()
            .iter()
            .cloned()
            .partition(|it| it.key == "metadata" || it.key == "spec");
        match inner.as_slice() {
            [] => self.apply(template, patch),
            [only] if only.key == ACTION => self.apply(template, patch),
            _ => {
                self.apply(template, &Node::map(outer));
                self.apply(template.slot("spec"), &Node::map(inner).at(patch.at));
            }
        }
    }

    pub fn finish(self) -> impl Iterator<Item = Problem> {
        let matched = self.matched;
        let is_fault =
            move |it: &Problem| it.at.origin == Origin::Generated || !matched.contains(&it.at);
        self.faults.into_iter().chain(self.unmatched.into_iter().filter(is_fault))
    }

    fn value(&mut self, target: &mut Node, name: &str, patch: &Node) {
        let merges = !patch.items().is_empty() && !identifiers(name).is_empty();
        if merges && !patch.items().iter().any(replaces_list) {
            for item in patch.items() {
                self.item(target.items_mut(), name, item);
            }
            *target = std::mem::take(target).unless_empty();
        } else if patch.is_map() {
            match self.action(patch) {
                Action::Merge | Action::Add => self.map(target, patch),
                Action::Replace => *target = plain(patch),
                Action::Delete => *target = Node::default(),
            }
        } else {
            *target = plain(patch);
        }
    }

    fn map(&mut self, target: &mut Node, patch: &Node) {
        if target.is_list() {
            let problem =
                self.faults.push_mut(Problem::new(patch.at, "this patches a list with a map"));
            return problem.hint("write a list, with `- ` before each item");
        }
        let is_new = !target.is_map();
        target.entries_mut();
        for entry @ Entry { key, at, value } in
            patch.entries().iter().filter(|it| !is_directive(it))
        {
            if !value.is_null() {
                let mut patched = target.take(key);
                self.value(&mut patched, key, value);
                target.set(Entry { value: patched, ..entry.clone() });
            } else if target.remove(key).is_some() {
                self.matched.push(*at);
            } else if let Some(hint) = suggest(key, target.keys()) {
                self.unmatched
                    .push_mut(Problem::new(*at, format!("there is no `{key}` to remove")))
                    .hint(hint);
            }
        }
        if is_new && !patch.entries().is_empty() {
            // Removing from what is not there must not bring it into being.
            *target = std::mem::take(target).unless_empty();
        }
    }

    fn item(&mut self, items: &mut Vec<Node>, list: &str, patch: &Node) {
        let fields = identifiers(list);
        let identity = fields.iter().find_map(|field| Some((*field, patch[field].as_str()?)));
        let position = match identity {
            Some((field, name)) => items.iter().position(|item| item[field].as_str() == Some(name)),
            // Ray's own container is always the first, whatever it is called.
            None if list == "containers" && patch.is_map() && !items.is_empty() => Some(0),
            None => {
                let message = format!("each item of `{list}` in a patch needs `{}`", fields[0]);
                return self.faults.push(Problem::new(patch.at, message));
            }
        };
        let (field, name) = identity.unwrap_or((fields[0], ""));
        let index = match (position, self.action(patch)) {
            (_, Action::Add) => return items.push(plain(patch)),
            (Some(index), Action::Delete) => {
                items.remove(index);
                return self.matched.push(patch.at);
            }
            (Some(index), Action::Replace) => {
                items[index] = plain(patch);
                index
            }
            (Some(index), Action::Merge) => {
                if list == "env" || list == "volumes" {
                    // These have one source each, so a new one takes the place of the old.
                    let is_rename = patch.keys().all(|key| key == field || key == RENAME);
                    items[index]
                        .entries_mut()
                        .retain(|it| is_rename || patch.entry(&it.key).is_some());
                }
                self.map(&mut items[index], patch);
                index
            }
            (None, action) => return self.new_item(items, list, (field, name), action, patch),
        };
        self.matched.push(patch.at);
        if let Some(name) = patch[RENAME].present() {
            *items[index].slot(field) = name.clone();
        }
    }

    /// An item that matches nothing is added if it can stand alone, and is otherwise a slip.
    fn new_item(
        &mut self,
        items: &mut Vec<Node>,
        list: &str,
        (field, name): (&str, &str),
        action: Action,
        patch: &Node,
    ) {
        let known = items.iter().filter_map(|item| item[field].as_str());
        let ours = RAY_CONTAINERS.iter().copied().filter(|_| list == "containers");
        let near = || suggest(name, known.clone().chain(ours.clone()));
        let is_whole = match list {
            "workerGroupSpecs" => false,
            "containers" | "initContainers" => !patch["image"].is_null() && near().is_none(),
            _ => true,
        };
        if action != Action::Delete && is_whole && patch[RENAME].is_null() {
            return items.push(plain(patch));
        }
        // What every workload inherits may name what only some of them have.
        let is_optional = action == Action::Delete || RAY_CONTAINERS.contains(&name);
        if !(is_optional && patch.at.origin < Origin::Workload) {
            let near = near().or_else(|| suggestion(name, known.clone()));
            let start = near.map_or_else(String::new, |hint| hint + "\n");
            let problem = Problem::new(patch.at, format!("`{list}` has no `{name}` to patch"));
            let hint = format!("{start}to add one, give it in full, with `{ACTION}: add`");
            self.unmatched.push_mut(problem).hint(hint);
        }
    }

    fn action(&mut self, patch: &Node) -> Action {
        match patch[ACTION].as_str() {
            None | Some("merge") => Action::Merge,
            Some("add") => Action::Add,
            Some("replace") => Action::Replace,
            Some("delete") => Action::Delete,
            Some(other) => {
                let problem =
                    Problem::new(patch[ACTION].at, format!("`{ACTION}` cannot be `{other}`"));
                self.faults.push_mut(problem).suggest(other, ["add", "replace", "delete"]);
                Action::Merge
            }
        }
    }
}

fn is_directive(entry: &Entry) -> bool {
    entry.key == ACTION || entry.key == RENAME
}

fn replaces_list(item: &Node) -> bool {
    item.entries().len() == 1 && item[ACTION].as_str() == Some("replace")
}

/// A part of a patch as a value in its own right.
fn plain(patch: &Node) -> Node {
    let mut node = patch.clone();
    if node.is_list() {
        node.items_mut().retain(|item| !replaces_list(item));
    } else if node.is_map() {
        node.entries_mut().retain(|entry| !is_directive(entry) && !entry.value.is_null());
    }
    node.with_children(|_, child| Some(plain(child))).unwrap_or(node)
}
