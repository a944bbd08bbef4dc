//! Layers of keys, in which maps merge, anything else replaces and `null` removes.

use crate::yaml::{Entry, Node, Text};

/// Maps, weakest first. They are merged one key at a time, as it is asked for, so that what
/// is inherited is shared and never copied.
#[derive(Clone, Debug, Default)]
pub struct Layers<'a>(pub Vec<&'a Node>);

impl<'a> Layers<'a> {
    /// The final value; null if there is none.
    pub fn get(&self, key: &str) -> Node {
        self.entries(key).fold(Node::default(), |below, entry| merge(below, &entry.value))
    }

    /// The strongest mention of a key, unless that removes it.
    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.0.iter().rev().find_map(|layer| layer.entry(key)).filter(|it| !it.value.is_null())
    }

    /// The maps at a key, since it was last removed.
    pub fn under(&self, key: &str) -> Self {
        let mut maps = Vec::new();
        for Entry { value, .. } in self.entries(key) {
            if value.is_map() { maps.push(value) } else { maps.clear() }
        }
        Self(maps)
    }

    /// The keys that have a value, in the order in which they were first written.
    pub fn keys(&self) -> Vec<&'a Text> {
        let mut keys = Vec::new();
        for entry in self.0.iter().flat_map(|layer| layer.entries()) {
            if entry.value.is_null() {
                keys.retain(|key| *key != &entry.key);
            } else if self.0.len() == 1 || !keys.contains(&&entry.key) {
                keys.push(&entry.key);
            }
        }
        keys
    }

    pub fn entries(&self, key: &str) -> impl Iterator<Item = &'a Entry> {
        self.0.iter().filter_map(move |layer| layer.entry(key))
    }
}

pub fn merge(mut below: Node, above: &Node) -> Node {
    if !(below.is_map() && above.is_map()) {
        return without_removals(above).unwrap_or_else(|| above.clone());
    }
    for Entry { key, at, value } in above.entries() {
        let value = merge(below.take(key), value);
        below.set(Entry { key: key.clone(), at: *at, value });
    }
    below.at(above.at)
}

/// Lists are never merged, so a null inside one removes nothing and stays.
fn without_removals(node: &Node) -> Option<Node> {
    let mut copy = node.with_children(|entry, child| entry.and_then(|_| without_removals(child)));
    if node.entries().iter().any(|entry| entry.value.is_null()) {
        copy.get_or_insert_with(|| node.clone()).entries_mut().retain(|it| !it.value.is_null());
    }
    copy
}

/// One layer that says all that two say. Unlike in `merge`, removals are kept, as they act on
/// what is inherited, and so are both of two patches, as each is applied in turn.
pub fn combine(mut below: Node, above: &Node) -> Node {
    if !(below.is_map() && above.is_map()) {
        return above.clone();
    }
    for Entry { key, value, .. } in above.entries() {
        let slot = below.slot(key);
        let earlier = std::mem::take(slot);
        let is_patch = matches!(key.as_str(), "patch" | "podPatch") && value.is_map();
        *slot = match is_patch && !earlier.is_null() {
            true => Node::list(vec![earlier, value.clone()]),
            false => combine(earlier, value),
        };
    }
    below
}
