//! The ways to open a source.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use git2::Oid;

use super::commit::Commit;
use super::files::{Files, Store, join, split};
use super::folder::Folder;
use super::git::Git;
use super::history::History;
use super::protected::Protected;
use super::{MARKER, Remote, Revision, Signers, Tree};
use crate::error::{Context, Error, Result};

/// A rayform repository at one moment: its files, and their place in git's history.
/// Clones are cheap. To see later changes, open it again.
#[derive(Clone)]
pub struct Source {
    tree: Arc<dyn Tree>,
    origin: Origin,
    policy: Option<Arc<dyn Tree>>,
    pub(super) signers: Option<Arc<Signers>>,
    /// Kept, so that a later commit or edit is not taken to describe files that were read before it.
    pub(super) revision: Arc<OnceLock<Result<Revision>>>,
    /// The history of a shallow clone, once that has been fetched.
    pub(super) deeper: Arc<OnceLock<Result<History>>>,
}

#[derive(Clone)]
enum Origin {
    Folder(Arc<Files<Folder>>, Arc<OnceLock<Result<Option<History>>>>),
    Commit(Box<History>),
}

impl Source {
    /// The repository at or above `dir`: its working folder, or a revision of it.
    pub fn open(dir: impl AsRef<Path>, rev: Option<&str>) -> Result<Self> {
        let dir = dir.as_ref();
        let dir = dir.canonicalize().context(|| format!("cannot open {}", dir.display()))?;
        match rev {
            Some(rev) => Self::open_revision(&dir, rev),
            None => Self::open_folder(&dir),
        }
    }

    /// A revision of a remote, by default its HEAD. `folder` is where it keeps rayform.yaml.
    pub fn remote(url: &str, rev: Option<&str>, folder: Option<&Path>) -> Result<Self> {
        let folder = folder.map(Path::to_string_lossy).unwrap_or_default();
        Remote::new(url)?.revision(rev.unwrap_or("HEAD"), &folder)
    }

    fn open_folder(dir: &Path) -> Result<Self> {
        let root =
            dir.ancestors().find(|folder| folder.join(MARKER).exists()).ok_or_else(|| {
                Error::new(format!("there is no {MARKER} in {} or above it", dir.display()))
                    .hint("`rayform init` starts a repository, and -C names one elsewhere")
            })?;
        Self::open_root(root)
    }

    /// The working folder `root`, and never one above it.
    pub fn open_root(root: &Path) -> Result<Self> {
        let root = root.canonicalize().context(|| format!("cannot open {}", root.display()))?;
        let folder = Arc::new(Files::new(Folder::open(&root)?));
        Ok(Self::new(folder.clone(), Origin::Folder(folder, Arc::default())))
    }

    fn new(tree: Arc<dyn Tree>, origin: Origin) -> Self {
        let (policy, signers, revision, deeper) = Default::default();
        Self { tree, origin, policy, signers, revision, deeper }
    }

    fn open_revision(dir: &Path, rev: &str) -> Result<Self> {
        let git = Arc::new(Git::discover(dir)?);
        let top = git.with(|repository| Ok(repository.workdir().map(PathBuf::from)))?;
        let inside = top.and_then(|top| dir.strip_prefix(top).ok()).unwrap_or(Path::new(""));
        let (head, reference) = git.resolve(rev).ok_or_else(|| no_revision(rev))?;
        let folder = inside.to_string_lossy().into_owned();
        let mut history = History { git, head, reference, folder, remote: None };
        while !history.folder.is_empty() && files_at(&history, head, &history.folder)?.is_none() {
            history.folder = split(&history.folder).0.into();
        }
        Self::of(history, rev)
    }

    pub(super) fn of(history: History, rev: &str) -> Result<Self> {
        let folder = history.folder.clone();
        Self::of_if_present(history)?.ok_or_else(|| no_marker(rev, &folder))
    }

    fn of_if_present(history: History) -> Result<Option<Self>> {
        let tree = files_at(&history, history.head, &history.folder)?;
        let origin = Origin::Commit(history.into());
        Ok(tree.map(|tree| Self::new(tree, origin)))
    }

    pub fn tree(&self) -> &dyn Tree {
        &*self.tree
    }

    /// The folder of rayform.yaml, if the files are read from disk.
    pub fn root(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Folder(folder, _) => Some(&folder.store.root),
            Origin::Commit(_) => None,
        }
    }

    /// The path of rayform.yaml's folder within its git repository.
    pub fn folder(&self) -> &str {
        match &self.origin {
            Origin::Folder(folder, _) => {
                folder.store.work_tree.as_ref().map_or("", |tree| &tree.prefix)
            }
            Origin::Commit(history) => &history.folder,
        }
    }

    /// Another revision of this repository, under the same protected policy and signers.
    pub fn at(&self, rev: &str) -> Result<Self> {
        self.at_if_present(rev)?.ok_or_else(|| no_marker(rev, self.folder()))
    }

    /// Like [`Self::at`], but `None` for a revision that has no rayform.yaml.
    pub fn at_if_present(&self, rev: &str) -> Result<Option<Self>> {
        let history = self.history()?.ok_or_else(|| {
            Error::new(format!("cannot read {rev}: this folder has no commits in git"))
        })?;
        let Some(mut source) = Self::of_if_present(history.at(rev)?)? else { return Ok(None) };
        if let Some(signers) = &self.signers {
            source = source.signed_by(signers.clone())?;
        }
        Ok(Some(match &self.policy {
            Some(policy) => source.under(policy.clone()),
            None => source,
        }))
    }

    /// The same files and guards, with their commit in another repository.
    pub(super) fn with_history(&self, history: History) -> Self {
        Self { origin: Origin::Commit(history.into()), ..self.clone() }
    }

    /// This source under a protected policy, if there is one, with both signed, if they must be.
    pub fn guarded(self, policy: Option<Self>, signers: Option<&Arc<Signers>>) -> Result<Self> {
        let verified = |source: Self| match signers {
            Some(signers) => source.signed_by(signers.clone()),
            None => Ok(source),
        };
        let source = verified(self)?;
        Ok(match policy {
            Some(policy) => source.under(verified(policy)?.tree),
            None => source,
        })
    }

    /// Takes rayform.yaml, environments/ and templates/ from another tree.
    fn under(self, policy: Arc<dyn Tree>) -> Self {
        let tree = Arc::new(Protected { policy: policy.clone(), rest: self.tree });
        Self { tree, policy: Some(policy), ..self }
    }

    /// Refuses a commit that none of these keys signed. From here on, so does [`Self::at`],
    /// and only signed commits approve.
    pub fn signed_by(self, signers: Arc<Signers>) -> Result<Self> {
        let Origin::Commit(history) = &self.origin else {
            return Err(Error::new("a working folder has no signature to check"));
        };
        signers.verify(&history.git, history.head)?;
        Ok(Self { signers: Some(signers), ..self })
    }

    /// `None` outside git, or before the first commit.
    pub(super) fn history(&self) -> Result<Option<History>> {
        let (work_tree, history) = match &self.origin {
            Origin::Commit(history) => return Ok(Some(History::clone(history))),
            Origin::Folder(folder, history) => (&folder.store.work_tree, history),
        };
        let Some(work_tree) = work_tree else { return Ok(None) };
        let read = || {
            let (git, folder) = (work_tree.git()?, work_tree.prefix.clone());
            let head = git.resolve("HEAD");
            Ok(head.map(|(head, reference)| History { git, head, reference, folder, remote: None }))
        };
        history.get_or_init(read).clone()
    }
}

/// The files of the rayform repository in `folder`, if the commit has one there.
pub(super) fn files_at(
    history: &History,
    commit: Oid,
    folder: &str,
) -> Result<Option<Arc<dyn Tree>>> {
    Ok(match Commit::open(&history.git, commit, folder)? {
        Some(files) if files.node(MARKER)?.is_some() => Some(Arc::new(Files::new(files))),
        _ => None,
    })
}

pub(super) fn no_revision(rev: &str) -> Error {
    Error::new(format!("the repository has no revision `{rev}`"))
        .hint("name a branch, a tag or a commit; a shallow clone may need `git fetch --unshallow`")
}

fn no_marker(rev: &str, folder: &str) -> Error {
    Error::new(format!("there is no {} at {rev}", join(folder, MARKER)))
        .hint(format!("if {MARKER} is in a subfolder, name that with -C"))
}
