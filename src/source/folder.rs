//! A working folder, without what git ignores.

use std::collections::HashMap;
use std::fs::{self, File, FileType};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use smol_str::SmolStr;

use super::files::{Node, Store, is_dropping, join, within_limit};
use super::git::{Git, lock};
use super::{MARKER, index};
use crate::error::{Context, Error, Result};

pub struct Folder {
    pub root: PathBuf,
    pub work_tree: Option<WorkTree>,
}

/// The git checkout around a folder.
pub struct WorkTree {
    top: PathBuf,
    /// The folder's path within the checkout.
    pub prefix: String,
    /// Sorted, and relative to `top`.
    tracked: Vec<Vec<u8>>,
    ignored: Mutex<HashMap<String, bool>>,
    git: OnceLock<Result<Arc<Git>>>,
}

impl Folder {
    /// `root` is canonical.
    pub fn open(root: &Path) -> Result<Self> {
        let top = root.ancestors().find(|folder| is_checkout(folder));
        let mut work_tree = top.map(|top| WorkTree::open(top, root)).transpose()?;
        // A folder that its checkout ignores whole, such as a scratch folder, is outside git.
        if work_tree.as_ref().map(|tree| tree.ignores(MARKER, false)).transpose()? == Some(true) {
            work_tree = None;
        }
        Ok(Self { root: root.into(), work_tree })
    }

    fn classify(&self, path: &str, kind: FileType) -> Result<Option<Node>> {
        let work_tree = self.work_tree.as_ref();
        if work_tree.map(|tree| tree.ignores(path, kind.is_dir())).transpose()? == Some(true) {
            return Ok(None);
        }
        Ok(if kind.is_file() {
            Some(Node::File { version: None })
        } else if kind.is_symlink() {
            Some(Node::Link)
        } else if !kind.is_dir() {
            None
        } else if work_tree.is_some_and(|tree| tree.is_submodule(path)) {
            Some(Node::Submodule)
        } else {
            Some(Node::Folder { version: None })
        })
    }
}

fn is_checkout(folder: &Path) -> bool {
    folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
}

impl Store for Folder {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        match fs::symlink_metadata(self.root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => {
                self.classify(path, found.context(|| format!("cannot read {path}"))?.file_type())
            }
        }
    }

    fn children(&self, folder: &str) -> Result<Vec<(SmolStr, Node)>> {
        let attempt = || format!("cannot list {}", self.root.join(folder).display());
        let mut children = Vec::new();
        for entry in fs::read_dir(self.root.join(folder)).context(attempt)? {
            let entry = entry.context(attempt)?;
            let name = entry.file_name().into_string().map_err(|name| {
                Error::new(format!("the name {name:?} in {folder}/ is not UTF-8"))
            })?;
            if !is_dropping(&name) {
                let node = self.classify(&join(folder, &name), entry.file_type().context(attempt)?);
                children.extend(node?.map(|node| (name.into(), node)));
            }
        }
        Ok(children)
    }

    fn is_executable(&self, path: &str) -> Result<bool> {
        let found = fs::metadata(self.root.join(path)).context(|| format!("cannot read {path}"))?;
        Ok(found.permissions().mode() & 0o100 != 0)
    }

    fn target(&self, link: &str) -> Result<String> {
        let target = fs::read_link(self.root.join(link)).context(|| format!("cannot read {link}"));
        Ok(target?.to_string_lossy().into_owned())
    }

    fn content(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let attempt = || format!("cannot read {path}");
        let file = File::open(self.root.join(path)).context(attempt)?;
        let size = file.metadata().context(attempt)?.len();
        within_limit(path, size, limit)?;
        let mut content = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut content).context(attempt)?;
        Ok(content)
    }
}

impl WorkTree {
    fn open(top: &Path, root: &Path) -> Result<Self> {
        let mut tree = Self {
            top: top.into(),
            prefix: root.strip_prefix(top).unwrap_or(root).to_string_lossy().into_owned(),
            tracked: Vec::new(),
            ignored: Mutex::default(),
            git: OnceLock::new(),
        };
        tree.tracked = match index::tracked(top) {
            Some(paths) => paths,
            None => tree.git()?.with(|repository| {
                Ok(repository.index()?.iter().map(|entry| entry.path).collect())
            })?,
        };
        tree.tracked.sort_unstable();
        Ok(tree)
    }

    pub fn git(&self) -> Result<Arc<Git>> {
        self.git.get_or_init(|| Git::open(&self.top).map(Arc::new)).clone()
    }

    /// The first tracked path that does not sort before this one.
    fn tracked_from(&self, path: &str) -> &[u8] {
        let at = self.tracked.partition_point(|tracked| tracked.as_slice() < path.as_bytes());
        self.tracked.get(at).map_or(&[], Vec::as_slice)
    }

    /// The index names no folder, unless it is a submodule.
    fn is_submodule(&self, folder: &str) -> bool {
        let path = join(&self.prefix, folder);
        self.tracked_from(&path) == path.as_bytes() && is_checkout(&self.top.join(path))
    }

    fn ignores(&self, path: &str, is_folder: bool) -> Result<bool> {
        let path = join(&self.prefix, path) + if is_folder { "/" } else { "" };
        let next = self.tracked_from(&path);
        if next == path.as_bytes() || (is_folder && next.starts_with(path.as_bytes())) {
            return Ok(false);
        }
        if let Some(&known) = lock(&self.ignored).get(&path) {
            return Ok(known);
        }
        let ignored = self.git()?.with(|repository| repository.is_path_ignored(&path))?;
        lock(&self.ignored).insert(path, ignored);
        Ok(ignored)
    }
}
