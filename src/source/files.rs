//! The rules for paths, symlinks and stray files, written once so that a folder and a commit
//! of the same files read alike.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use smol_str::SmolStr;

use super::listing::Child;
use super::{Entry, Listing, Tree};
use crate::error::{Error, Result};
use crate::json::Digest;

const MAX_LINKS: usize = 40;
const MAX_DEPTH: usize = 100;
/// Symlinks and git trees can both multiply a few entries into billions.
const MAX_ENTRIES: usize = 1_000_000;

/// A version is equal only for equal content, where the store knows that without reading it.
#[derive(Clone, Copy, Debug)]
pub enum Node {
    File { version: Option<Digest> },
    Folder { version: Option<Digest> },
    Link,
    Submodule,
}

const ANY_FOLDER: Node = Node::Folder { version: None };

/// Raw access to files. Every path is normal and has no symlink before its last part;
/// the root is the empty path.
pub trait Store: Send + Sync {
    fn node(&self, path: &str) -> Result<Option<Node>>;
    fn children(&self, folder: &str) -> Result<Vec<(SmolStr, Node)>>;
    fn is_executable(&self, file: &str) -> Result<bool>;
    fn target(&self, link: &str) -> Result<String>;
    fn content(&self, file: &str, limit: u64) -> Result<Vec<u8>>;
}

pub struct Files<S> {
    pub store: S,
    /// The sorted children of each real folder that was walked, which spares reading a listed
    /// file a look at every part of its path.
    walked: RwLock<HashMap<String, Vec<(SmolStr, Node)>>>,
}

impl<S: Store> Tree for Files<S> {
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let (shown, nothing) = (normal(folder)?, Listing::default());
        let mut paths = match self.resolve(folder)? {
            Some((_, Node::File { .. })) => vec![shown],
            _ => self.listing(folder, &nothing)?.changes(&nothing, &shown).edited,
        };
        paths.sort_unstable();
        let entry = |path: String| match self.resolve(&path)? {
            Some((real, Node::File { version })) => {
                Ok(Entry { path, version, executable: self.store.is_executable(&real)? })
            }
            _ => Err(Error::new(format!("{path} was removed while it was being listed"))),
        };
        let entries: Vec<_> = paths.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(Some(entries).filter(|entries| !entries.is_empty()))
    }

    fn listing(&self, folder: &str, earlier: &Listing) -> Result<Listing> {
        match self.resolve(folder)? {
            Some((real, Node::Folder { version })) => {
                self.walk(&normal(folder)?, (real, version), Some(earlier), &mut Walk::default())
            }
            _ => Ok(Listing::default()),
        }
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        match self.resolve(path)? {
            Some((real, Node::File { .. })) => self.store.content(&real, limit).map(Some),
            _ => Ok(None),
        }
    }
}

#[derive(Default)]
struct Walk {
    /// The real paths of the folders being walked, outermost first.
    inside: Vec<String>,
    visited: usize,
}

impl<S: Store> Files<S> {
    pub fn new(store: S) -> Self {
        Self { store, walked: RwLock::default() }
    }

    fn walked(&self, path: &str) -> Option<Node> {
        let (folder, name) = split(path);
        let walked = self.walked.read().unwrap_or_else(PoisonError::into_inner);
        let children = walked.get(folder).filter(|_| !path.starts_with('/'))?;
        let index = children.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok()?;
        Some(children[index].1)
    }

    /// Follows symlinks to the real path and what is there.
    fn resolve(&self, path: &str) -> Result<Option<(String, Node)>> {
        if let Some(file @ Node::File { .. }) = self.walked(path) {
            return Ok(Some((path.into(), file)));
        }
        let reversed = |path: &str| path.rsplit('/').map(String::from).collect::<Vec<_>>();
        let mut pending = reversed(&normal(path)?);
        let (mut real, mut node, mut links) = (String::new(), ANY_FOLDER, 0);
        while let Some(part) = pending.pop() {
            if !matches!(node, Node::Folder { .. }) || is_dropping(&part) {
                return Ok(None);
            }
            match part.as_str() {
                "" | "." => continue,
                ".." if real.is_empty() => return Err(outside(path)),
                ".." => {
                    real.truncate(split(&real).0.len());
                    node = ANY_FOLDER;
                    continue;
                }
                _ => {}
            }
            let next = join(&real, &part);
            match self.store.node(&next)? {
                None => return Ok(None),
                Some(Node::Submodule) => return Err(submodule(&next)),
                Some(Node::Link) => {
                    let target = self.store.target(&next)?;
                    links += 1;
                    if target.starts_with('/') {
                        return Err(outside(path));
                    } else if links > MAX_LINKS {
                        return Err(circular(path));
                    }
                    pending.extend(reversed(&target));
                }
                Some(found) => (real, node) = (next, found),
            }
        }
        Ok(Some((real, node)))
    }

    fn walk(
        &self,
        shown: &str,
        (real, mut version): (String, Option<Digest>),
        earlier: Option<&Listing>,
        walk: &mut Walk,
    ) -> Result<Listing> {
        if let Some(same) = earlier.filter(|it| version.is_some() && it.version == version) {
            return walk.count(same.size, shown).map(|()| same.clone());
        }
        if walk.inside.contains(&real) {
            return Err(circular(shown));
        }
        let mut nodes = self.store.children(&real)?;
        let visited_before = walk.visited;
        walk.count(nodes.len(), shown)?;
        nodes.retain(|(name, _)| !is_dropping(name));
        nodes.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));

        walk.inside.push(real.clone());
        let mut children = Vec::with_capacity(nodes.len());
        for (name, node) in &nodes {
            let path = || join(shown, name);
            let (target, node) = match *node {
                Node::Link => {
                    // What it leads to may change while this folder stays the same.
                    version = None;
                    // Skipping a broken link would read as if its workloads had been removed.
                    let (target, node) = self.resolve(&join(&real, name))?.ok_or_else(|| {
                        Error::new(format!("{} is a symlink to nothing in the repository", path()))
                    })?;
                    (Some(target), node)
                }
                node => (None, node),
            };
            let child = match node {
                Node::File { version } => Child::File { version },
                Node::Folder { version: own } => {
                    let folder = (target.unwrap_or_else(|| join(&real, name)), own);
                    let earlier = earlier.and_then(|it| it.child(name)?.folder());
                    let inner = self.walk(&path(), folder, earlier, walk)?;
                    version = version.filter(|_| inner.version.is_some());
                    Child::Folder(inner.into())
                }
                Node::Submodule | Node::Link => return Err(submodule(&path())),
            };
            children.push((name.clone(), child));
        }
        walk.inside.pop();
        self.walked.write().unwrap_or_else(PoisonError::into_inner).insert(real, nodes);
        Ok(Listing { version, size: walk.visited - visited_before, children: children.into() })
    }
}

impl Walk {
    fn count(&mut self, names: usize, shown: &str) -> Result<()> {
        self.visited += names;
        if self.visited > MAX_ENTRIES || self.inside.len() > MAX_DEPTH {
            return Err(Error::new(format!(
                "{shown} is past the limit of {MAX_ENTRIES} files, {MAX_DEPTH} folders deep"
            )));
        }
        Ok(())
    }
}

/// Whether a name is one that editors, notebooks or the system leave behind.
/// Such files are not part of a tree, committed or not.
pub fn is_dropping(name: &str) -> bool {
    const NAMES: [&str; 6] =
        [".git", ".DS_Store", "Thumbs.db", "__pycache__", ".ipynb_checkpoints", "4913"];
    const STARTS: [&str; 5] = [".#", "._", ".~", ".goutputstream-", ".nfs0"];
    const ENDS: [&str; 3] = ["~", "___jb_tmp___", "___jb_old___"];
    const HIDDEN_ENDS: [&str; 4] = [".swp", ".swo", ".swx", ".kate-swp"];
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
        || (name.starts_with('.') && HIDDEN_ENDS.iter().any(|end| name.ends_with(end)))
        || (name.starts_with('#') && name.ends_with('#'))
}

/// The path without `.`, `..` and repeated slashes.
pub fn normal(path: &str) -> Result<String> {
    if path.starts_with('/') {
        return Err(outside(path));
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(|| outside(path))?),
            part => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

pub fn join(folder: &str, name: &str) -> String {
    match (folder, name) {
        ("", only) | (only, "") => only.into(),
        _ => [folder, name].join("/"),
    }
}

/// A path's folder and its last part.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn within_limit(path: &str, size: u64, limit: u64) -> Result<()> {
    if size > limit {
        return Err(Error::new(format!("{path} has {size} bytes; the limit is {limit}")));
    }
    Ok(())
}

fn outside(path: &str) -> Error {
    Error::new(format!("{path} leads outside the repository"))
        .hint("paths and symlinks must be relative, and stay under the folder of rayform.yaml")
}

fn circular(path: &str) -> Error {
    Error::new(format!("{path} is a loop of symlinks"))
}

fn submodule(path: &str) -> Error {
    Error::new(format!("{path} is a git submodule, whose files are not in this repository"))
        .hint("commit the files here, or build them into the image")
}
