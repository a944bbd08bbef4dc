//! What a folder holds, in a form that is cheap to compare with what it held before.

use std::sync::Arc;

use smol_str::SmolStr;

use super::Entry;
use super::files::join;
use crate::json::Digest;

/// The files under a folder. Clones share their contents.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Equal only if every file beneath is the same.
    pub(super) version: Option<Digest>,
    /// How many names were met beneath.
    pub(super) size: usize,
    /// Sorted by name.
    pub(super) children: Arc<[(SmolStr, Child)]>,
}

#[derive(Clone, Debug)]
pub(super) enum Child {
    File { version: Option<Digest> },
    Folder(Box<Listing>),
}

impl Child {
    pub fn folder(&self) -> Option<&Listing> {
        match self {
            Self::Folder(listing) => Some(listing),
            Self::File { .. } => None,
        }
    }
}

/// Paths, in no order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The files that are new, that differ, or whose content is not known without reading them.
    pub edited: Vec<String>,
    /// To be applied first: one that is also `edited` is there.
    pub removed: Vec<String>,
}

impl Listing {
    /// Of entries that are under `folder`, sorted by path.
    pub(super) fn flat(folder: &str, entries: &[Entry]) -> Self {
        let child = |Entry { path, version, .. }: &Entry| {
            let name = path.strip_prefix(folder)?.trim_start_matches('/');
            Some((name.into(), Child::File { version: *version }))
        };
        Self { children: entries.iter().filter_map(child).collect(), ..Self::default() }
    }

    pub(super) fn child(&self, name: &str) -> Option<&Child> {
        let index = self.children.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok()?;
        Some(&self.children[index].1)
    }

    /// How this differs from an earlier listing of `folder`.
    pub fn changes(&self, earlier: &Self, folder: &str) -> Changes {
        let mut changes = Changes::default();
        self.missing_from(earlier, folder, &|a, b| a.is_some() && a == b, &mut changes.edited);
        earlier.missing_from(self, folder, &|_, _| true, &mut changes.removed);
        changes
    }

    /// Adds the path of each file for which `other` has none that is `alike` by its version.
    fn missing_from(
        &self,
        other: &Self,
        folder: &str,
        alike: &impl Fn(Option<Digest>, Option<Digest>) -> bool,
        paths: &mut Vec<String>,
    ) {
        if self.version.is_some() && self.version == other.version {
            return;
        }
        for (name, child) in self.children.iter() {
            match (child, other.child(name)) {
                (Child::File { version }, Some(Child::File { version: other }))
                    if alike(*version, *other) => {}
                (Child::File { .. }, _) => paths.push(join(folder, name)),
                (Child::Folder(inner), other) => {
                    let other = other.and_then(Child::folder).cloned().unwrap_or_default();
                    inner.missing_from(&other, &join(folder, name), alike, paths);
                }
            }
        }
    }
}
