//! What git knows of a source: its commit, its ancestors and its identity.

use std::sync::Arc;

use git2::{Oid, Repository, StatusOptions};

use super::files::is_dropping;
use super::git::Git;
use super::open::{files_at, no_revision};
use super::{Address, Identity, Remote, Revision, Source};
use crate::error::{Error, Result};

/// A commit in its repository.
#[derive(Clone)]
pub struct History {
    pub git: Arc<Git>,
    pub head: Oid,
    /// The full name of the branch or tag that led to `head`.
    pub reference: Option<String>,
    pub folder: String,
    /// The repository that is deployed from, unless `git` is someone's clone of it.
    pub remote: Option<Remote>,
}

impl Source {
    pub fn revision(&self) -> Result<Revision> {
        self.revision.get_or_init(|| self.read_revision()).clone()
    }

    fn read_revision(&self) -> Result<Revision> {
        let Some(history) = self.history()? else { return Ok(Revision::default()) };
        history.git.with(|repository| {
            let commit = repository.find_commit(history.head)?;
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            Ok(Revision {
                commit: Some(history.head.to_string()),
                dirty: self.root().is_some() && is_dirty(repository, &history.folder)?,
                subject: text(commit.summary_bytes().unwrap_or_default()),
                author: text(commit.author().name_bytes()),
            })
        })
    }

    /// This commit, its first parent, and so on, as far as the repository has them.
    pub fn ancestry(&self) -> impl Iterator<Item = String> + use<> {
        let history = self.history().ok().flatten();
        history.into_iter().flat_map(|history| history.ancestry()).map(|commit| commit.to_string())
    }

    /// This source with at least so long an [`Self::ancestry`], if there is one. What a shallow
    /// clone lacks is fetched from its origin into a temporary folder.
    pub fn with_ancestors(&self, count: usize) -> Result<Self> {
        let is_cut = |history: &History| {
            history.git.is_shallow() && self.ancestry().nth(count - 1).is_none()
        };
        let Some(history) = self.history()?.filter(is_cut) else { return Ok(self.clone()) };
        let origin =
            history.origin().ok_or_else(|| Error::new("this shallow clone has no remote"))?;
        let git = origin.extend(&history, history.head, count.try_into().unwrap_or(i32::MAX))?;
        Ok(self.with_history(History { git, ..history }))
    }

    /// This walks back to the first commit; [`Self::is`] does not.
    pub fn identity(&self) -> Identity {
        let history = self.history().ok().flatten();
        Identity {
            root_commit: history.as_ref().and_then(|history| history.root_commit().ok()?),
            remote: self.address().map(|address| address.identity()),
            folder: self.folder().into(),
        }
    }

    /// False only if the recorded repository is provably another one.
    pub fn is(&self, recorded: &Identity) -> bool {
        self.history().ok().flatten().is_none_or(|history| history.is(recorded))
    }

    /// The remote that the files came from, or that this clone follows.
    pub fn address(&self) -> Option<Address> {
        self.history().ok()??.address()
    }
}

impl History {
    pub fn at(&self, rev: &str) -> Result<Self> {
        if let Some((head, reference)) = self.git.resolve(rev) {
            return Ok(Self { head, reference, ..self.clone() });
        }
        self.remote.as_ref().ok_or_else(|| no_revision(rev))?.search(rev, &self.folder)
    }

    pub fn ancestry(&self) -> impl Iterator<Item = Oid> + use<> {
        let git = self.git.clone();
        std::iter::successors(Some(self.head), move |commit| {
            git.with(|it| Ok(it.find_commit(*commit)?.parent(0).ok().map(|it| it.id()))).ok()?
        })
    }

    fn is(&self, recorded: &Identity) -> bool {
        let in_git = recorded.root_commit.is_some() || recorded.remote.is_some();
        // The recorded folder has either moved here, or is still there beside this one.
        let still_there = || files_at(self, self.head, &recorded.folder).is_ok_and(|f| f.is_some());
        if in_git && recorded.folder != self.folder && still_there() {
            return false;
        }
        let remote = self.address().map(|address| address.identity());
        let same_remote =
            remote.zip(recorded.remote.as_ref()).map(|(ours, theirs)| ours == *theirs);
        match (&recorded.root_commit, same_remote) {
            (_, Some(true)) => true,
            (Some(root), _) if self.git.commit(root).is_some() => true,
            (_, Some(false)) => false,
            (Some(_), None) => self.git.is_shallow(),
            (None, None) => true,
        }
    }

    fn address(&self) -> Option<Address> {
        let fetched = self.remote.as_ref().map(Remote::address).filter(|at| at.host().is_some());
        fetched.cloned().or_else(|| Some(self.origin()?.address().clone()))
    }

    /// The remote that the repository is a clone of.
    pub fn origin(&self) -> Option<Remote> {
        self.git.with(|repository| Ok(Remote::of_clone(repository))).ok()?
    }

    fn root_commit(&self) -> Result<Option<String>> {
        self.git.with(|repository| {
            if repository.is_shallow() {
                return Ok(None);
            }
            let mut commit = repository.find_commit(self.head)?;
            while commit.parent_count() > 0 {
                commit = commit.parent(0)?;
            }
            Ok(Some(commit.id().to_string()))
        })
    }
}

fn is_dirty(repository: &Repository, folder: &str) -> Result<bool, git2::Error> {
    let mut options = StatusOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
    if !folder.is_empty() {
        options.disable_pathspec_match(true).pathspec(folder)?;
    }
    let changes = repository.statuses(Some(&mut options))?;
    Ok(changes.iter().any(|change| {
        let path = change.path_bytes().get(folder.len()..).unwrap_or_default();
        !String::from_utf8_lossy(path).split('/').any(is_dropping)
    }))
}
