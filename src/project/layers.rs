//! Layers of keys, in which maps merge, anything else replaces and `null` removes.

use indexmap::IndexSet;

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
        if let [only] = self.0[..] {
            return only
                .entries()
                .iter()
                .filter(|it| !it.value.is_null())
                .map(|it| &it.key)
                .collect();
        }
        let mut keys = IndexSet::new();
        for entry in self.0.iter().flat_map(|layer| layer.entries()) {
            if entry.value.is_null() {
                keys.shift_remove(&entry.key)
            } else {
                keys.insert(&entry.key)
            };
        }
        keys.into_iter().collect()
    }

    pub fn entries(&self, key: &str) -> impl Iterator<Item = &'a Entry> {
        self.0.iter().filter_map(move |layer| layer.entry(key))
    }
}

pub fn merge(below: Node, above: &Node) -> Node {
    if !(below.is_map() && above.is_map()) {
        return without_removals(above);
    }
    overlay(below, above, |earlier, Entry { value, .. }| {
        Some(merge(earlier, value)).filter(|it| !it.is_null())
    })
    .at(above.at)
}

/// Joins two maps. `join` is given each entry of `above` and the value that it finds beneath
/// it, and says what the key then holds, if anything.
fn overlay(mut below: Node, above: &Node, join: impl Fn(Node, &Entry) -> Option<Node>) -> Node {
    let entries = below.entries_mut();
    let mut added = Vec::new();
    for entry in above.entries() {
        let index = entries.iter().position(|known| known.key == entry.key);
        let earlier = index.map(|index| std::mem::take(&mut entries[index].value));
        let joined = join(earlier.unwrap_or_default(), entry);
        match (index, joined.map(|value| Entry { key: entry.key.clone(), at: entry.at, value })) {
            (Some(index), Some(joined)) => entries[index] = joined,
            (Some(index), None) => drop(entries.remove(index)),
            (None, joined) => added.extend(joined),
        }
    }
    entries.append(&mut added);
    below
}

/// Lists are never merged, so a null inside one removes nothing and stays.
fn without_removals(node: &Node) -> Node {
    fn has_removals(node: &Node) -> bool {
        node.entries().iter().any(|entry| entry.value.is_null() || has_removals(&entry.value))
    }
    let mut copy = node.clone();
    if has_removals(node) {
        copy.entries_mut().retain_mut(|entry| {
            entry.value = without_removals(&entry.value);
            !entry.value.is_null()
        });
    }
    copy
}

/// One layer that says all that two say. Unlike in `merge`, removals are kept, as they act on
/// what is inherited, and so are both of two patches, as each is applied in turn.
pub fn combine(below: Node, above: &Node) -> Node {
    if !(below.is_map() && above.is_map()) {
        return above.clone();
    }
    overlay(below, above, |earlier, Entry { key, value, .. }| {
        let is_patch = matches!(key.as_str(), "patch" | "podPatch") && value.is_map();
        Some(match is_patch && !earlier.is_null() {
            true => Node::list(vec![earlier, value.clone()]),
            false => combine(earlier, value),
        })
    })
}
