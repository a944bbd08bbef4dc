//! The rules for paths, symlinks and stray files, written once so that a folder and a commit
//! of the same files read alike.

use super::{Entry, Tree};
use crate::error::{Error, Result};
use crate::json::Digest;

const MAX_LINKS: usize = 40;
const MAX_DEPTH: usize = 100;
/// Symlinks and git trees can both multiply a few entries into billions.
const MAX_ENTRIES: usize = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub enum Node {
    File { version: Option<Digest>, executable: bool },
    Folder,
    Link,
    Submodule,
}

/// Raw access to files. Every path is normal and has no symlink before its last part;
/// the root is the empty path.
pub trait Store: Send + Sync {
    fn node(&self, path: &str) -> Result<Option<Node>>;
    fn children(&self, folder: &str) -> Result<Vec<(String, Node)>>;
    fn target(&self, link: &str) -> Result<String>;
    fn content(&self, file: &str, limit: u64) -> Result<Vec<u8>>;
}

pub struct Files<S>(pub S);

impl<S: Store> Tree for Files<S> {
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let real = match self.resolve(folder)? {
            None => return Ok(None),
            Some((_, Node::File { version, executable })) => {
                return Ok(Some(vec![Entry { path: normal(folder)?, version, executable }]));
            }
            Some((real, _)) => real,
        };
        let mut walk = Walk::default();
        self.walk(&normal(folder)?, real, &mut walk)?;
        walk.found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(Some(walk.found).filter(|found| !found.is_empty()))
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        match self.resolve(path)? {
            Some((real, Node::File { .. })) => self.0.content(&real, limit).map(Some),
            _ => Ok(None),
        }
    }
}

#[derive(Default)]
struct Walk {
    found: Vec<Entry>,
    /// The real paths of the folders being walked, outermost first.
    inside: Vec<String>,
    visited: usize,
}

impl<S: Store> Files<S> {
    /// Follows symlinks to the real path and what is there.
    fn resolve(&self, path: &str) -> Result<Option<(String, Node)>> {
        let reversed = |path: &str| path.rsplit('/').map(String::from).collect::<Vec<_>>();
        let mut pending = reversed(&normal(path)?);
        let (mut real, mut node, mut links) = (String::new(), Node::Folder, 0);
        while let Some(part) = pending.pop() {
            if !matches!(node, Node::Folder) || is_dropping(&part) {
                return Ok(None);
            }
            match part.as_str() {
                "" | "." => continue,
                ".." if real.is_empty() => return Err(outside(path)),
                ".." => {
                    real.truncate(split(&real).0.len());
                    continue;
                }
                _ => {}
            }
            let next = join(&real, &part);
            match self.0.node(&next)? {
                None => return Ok(None),
                Some(Node::Submodule) => return Err(submodule(&next)),
                Some(Node::Link) => {
                    let target = self.0.target(&next)?;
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

    fn walk(&self, shown: &str, real: String, walk: &mut Walk) -> Result<()> {
        if walk.inside.contains(&real) {
            return Err(circular(shown));
        }
        let children = self.0.children(&real)?;
        walk.visited += children.len();
        if walk.visited > MAX_ENTRIES || walk.inside.len() > MAX_DEPTH {
            return Err(Error::new(format!(
                "{shown} is past the limit of {MAX_ENTRIES} files, {MAX_DEPTH} folders deep"
            )));
        }
        walk.inside.push(real.clone());
        for (name, node) in children.into_iter().filter(|(name, _)| !is_dropping(name)) {
            let (path, child) = (join(shown, &name), join(&real, &name));
            let (child, node) = match node {
                // Skipping a broken link would read as if its workloads had been removed.
                Node::Link => self.resolve(&child)?.ok_or_else(|| {
                    Error::new(format!("{path} is a symlink to nothing in the repository"))
                })?,
                node => (child, node),
            };
            match node {
                Node::File { version, executable } => {
                    walk.found.push(Entry { path, version, executable });
                }
                Node::Submodule => return Err(submodule(&path)),
                Node::Folder | Node::Link => self.walk(&path, child, walk)?,
            }
        }
        walk.inside.pop();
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
        _ => format!("{folder}/{name}"),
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
