//! The files of a commit, read from git's objects.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use git2::Oid;
use smol_str::SmolStr;

use super::files::{Node, Store, split, within_limit};
use super::git::{Git, lock};
use crate::error::{Error, Result};
use crate::json::Digest;

type Directory = BTreeMap<SmolStr, Object>;

#[derive(Clone, Copy)]
struct Object {
    id: Oid,
    mode: i32,
}

const FOLDER: i32 = 0o040_000;

impl Object {
    fn node(self) -> Node {
        let version = Some(Digest::of(self.id.as_bytes()));
        match self.mode {
            FOLDER => Node::Folder { version },
            0o120_000 => Node::Link,
            0o160_000 => Node::Submodule,
            _ => Node::File { version },
        }
    }
}

pub struct Commit {
    git: Arc<Git>,
    root: Oid,
    /// libgit2 keeps only small trees, and would parse a large one again for each file in it.
    directories: Mutex<HashMap<String, Arc<Directory>>>,
}

impl Commit {
    /// The files under `folder`; `None` if the commit has no such folder.
    pub fn open(git: &Arc<Git>, commit: Oid, folder: &str) -> Result<Option<Self>> {
        let under = |root| Self { git: git.clone(), root, directories: Mutex::default() };
        let whole = under(git.with(|repository| Ok(repository.find_commit(commit)?.tree_id()))?);
        Ok(match whole.entry(folder)? {
            Some(Object { id, mode: FOLDER }) => Some(under(id)),
            _ => None,
        })
    }

    fn entry(&self, path: &str) -> Result<Option<Object>> {
        if path.is_empty() {
            return Ok(Some(Object { id: self.root, mode: FOLDER }));
        }
        let (folder, name) = split(path);
        Ok(self.directory(folder)?.get(name).copied())
    }

    /// Empty if there is no such folder.
    fn directory(&self, path: &str) -> Result<Arc<Directory>> {
        if let Some(known) = lock(&self.directories).get(path) {
            return Ok(known.clone());
        }
        let Some(Object { id: tree, mode: FOLDER }) = self.entry(path)? else {
            return Ok(Arc::default());
        };
        let directory: Arc<Directory> = self.git.with(|repository| {
            Ok(Arc::new(repository.find_tree(tree)?.iter().filter_map(child).collect()))
        })?;
        lock(&self.directories).insert(path.into(), directory.clone());
        Ok(directory)
    }
}

/// `None` for a name that git itself would refuse to check out.
fn child(entry: git2::TreeEntry<'_>) -> Option<(SmolStr, Object)> {
    let name = String::from_utf8_lossy(entry.name_bytes());
    let valid = !matches!(&*name, "" | "." | "..") && !name.contains('/');
    valid.then(|| (name.into(), Object { id: entry.id(), mode: entry.filemode() }))
}

impl Store for Commit {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        Ok(self.entry(path)?.map(Object::node))
    }

    fn children(&self, folder: &str) -> Result<Vec<(SmolStr, Node)>> {
        Ok(self.directory(folder)?.iter().map(|(name, it)| (name.clone(), it.node())).collect())
    }

    fn is_executable(&self, path: &str) -> Result<bool> {
        Ok(self.entry(path)?.is_some_and(|file| file.mode & 0o100 != 0))
    }

    fn target(&self, link: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.content(link, 4096)?).into_owned())
    }

    fn content(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let blob = self.entry(path)?.ok_or_else(|| Error::new(format!("no file {path}")))?.id;
        within_limit(path, self.git.size(blob)?, limit)?;
        self.git.content(blob)
    }
}
