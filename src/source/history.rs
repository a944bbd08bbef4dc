//! What git knows of a source: its commit, its order, its identity and its approvals.

use std::sync::Arc;

use git2::{Oid, Repository, Sort, StatusOptions};

use super::files::is_dropping;
use super::git::Git;
use super::open::{files_at, no_revision};
use super::{Address, Identity, Order, Remote, Revision, Source};
use crate::error::Result;

const APPROVAL: &str = "Rayform-Approve";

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

    /// How this revision stands to a recorded commit. Unless it is the same or provably newer,
    /// the remote is asked for its tip: what was fetched earlier may have been overtaken since.
    pub fn order(&self, recorded: &str) -> Order {
        let order = self.history().and_then(|found| found.map(|h| h.order(recorded)).transpose());
        order.ok().flatten().unwrap_or(Order::Unproved { tip: false })
    }

    /// This commit, its first parent, and so on, as far as the repository has them.
    pub fn ancestry(&self) -> impl Iterator<Item = String> + use<> {
        let history = self.history().ok().flatten();
        let head = history.as_ref().map(|history| history.head);
        let parent = move |commit: &Oid| {
            let find = |repository: &Repository| {
                Ok(repository.find_commit(*commit)?.parent(0).ok().map(|it| it.id()))
            };
            history.as_ref()?.git.with(find).ok()?
        };
        std::iter::successors(head, parent).map(|commit| commit.to_string())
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

    /// The commits after `since` that approve changes to an environment, oldest first, each
    /// with its first parent. If `since` is unknown here, only this revision's commit counts.
    pub fn approvals(
        &self,
        since: Option<&str>,
        environment: &str,
    ) -> Result<Vec<(String, Option<String>)>> {
        let Some(History { git, head, .. }) = self.history()? else { return Ok(Vec::new()) };
        let since = since.and_then(|hash| git.commit(hash));
        let mut found = git.with(|repository| {
            let mut found = Vec::new();
            for id in commits(repository, since, head)? {
                let commit = repository.find_commit(id)?;
                if approves(commit.message_bytes(), environment) {
                    found.push((id, commit.parent_ids().next()));
                }
            }
            Ok(found)
        })?;
        if let Some(signers) = &self.signers {
            found.retain(|(id, _)| signers.verify(&git, *id).is_ok());
        }
        Ok(found
            .iter()
            .map(|(id, parent)| (id.to_string(), parent.map(|p| p.to_string())))
            .collect())
    }
}

impl History {
    pub fn at(&self, rev: &str) -> Result<Self> {
        if let Some((head, reference)) = self.git.resolve(rev) {
            return Ok(Self { head, reference, ..self.clone() });
        }
        self.remote.as_ref().ok_or_else(|| no_revision(rev))?.search(rev, &self.folder)
    }

    fn order(&self, recorded: &str) -> Result<Order> {
        let is_followed = self.remote.as_ref().is_some_and(|remote| remote.is_followed);
        // An old tag or branch was fetched alone, without the commits that came after it.
        let fetch = || self.remote.as_ref().filter(|_| !is_followed)?.search(recorded, "").ok();
        let known = || self.git.commit(recorded);
        let recorded = known().or_else(|| fetch().and_then(|_| known()));
        let descends = |a, b| self.git.with(|repository| repository.graph_descendant_of(a, b));
        let older = match recorded {
            Some(recorded) if recorded == self.head => return Ok(Order::Same),
            Some(recorded) if descends(self.head, recorded)? => return Ok(Order::Newer),
            Some(recorded) => descends(recorded, self.head)?,
            None => false,
        };
        let elsewhere = recorded.map_or(Ok(false), |commit| self.is_on_another_branch(commit))?;
        // A clone that is behind is out of date, but the remote itself may have been wound back.
        // If the newer commit lives on in another branch, that counts only for the deployed one.
        let is_deployed = |remote: &Remote| {
            !elsewhere || is_followed || remote.tip("HEAD").is_ok_and(|tip| tip == self.head)
        };
        if older && !self.remote.as_ref().is_some_and(is_deployed) {
            return Ok(Order::Older);
        }
        let tip = self.is_tip(elsewhere).unwrap_or(false);
        // A branch that was fetched and has moved since: someone may have deployed its new tip.
        let overtaken = self.remote.is_some() && self.reference.is_some();
        Ok(if !tip && (older || overtaken) { Order::Older } else { Order::Unproved { tip } })
    }

    /// A clone may have any branch checked out. If the recorded commit is on another one, only
    /// the remote's default branch counts as the deployed one.
    fn is_tip(&self, is_recorded_elsewhere: bool) -> Result<bool> {
        let reference = self.reference.as_deref();
        if let Some(remote) = &self.remote {
            return Ok(remote.tip(reference.unwrap_or("HEAD"))? == self.head);
        }
        let branch = reference.and_then(branch_name).filter(|_| !is_recorded_elsewhere);
        match self.git.with(|repository| Ok(Remote::of_clone(repository)))? {
            Some(origin) => Ok(origin.tip(branch.unwrap_or("HEAD"))? == self.head),
            None => Ok(branch.is_some()),
        }
    }

    fn is_on_another_branch(&self, commit: Oid) -> Result<bool> {
        let own = self.reference.as_deref().and_then(branch_name);
        self.git.with(|repository| {
            let mut walk = repository.revwalk()?;
            walk.push(commit)?;
            for reference in repository.references()? {
                let reference = reference?;
                let name = reference.name().ok().and_then(branch_name);
                if let Some(tip) = reference.target().filter(|_| name.is_some() && name != own) {
                    walk.hide(tip)?;
                }
            }
            Ok(walk.next().is_none())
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
        let shallow = || self.git.with(|repository| Ok(repository.is_shallow())).unwrap_or(true);
        match (&recorded.root_commit, same_remote) {
            (_, Some(true)) => true,
            (Some(root), _) if self.git.commit(root).is_some() => true,
            (_, Some(false)) => false,
            (Some(_), None) => shallow(),
            (None, None) => true,
        }
    }

    fn address(&self) -> Option<Address> {
        let fetched = self.remote.as_ref().map(Remote::address).filter(|at| at.host().is_some());
        let origin = || self.git.with(|repository| Ok(Remote::of_clone(repository))).ok()?;
        fetched.cloned().or_else(|| Some(origin()?.address().clone()))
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

/// `main`, for both `refs/heads/main` and `refs/remotes/origin/main`.
fn branch_name(reference: &str) -> Option<&str> {
    let tracking = || Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    reference.strip_prefix("refs/heads/").or_else(tracking)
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

fn commits(
    repository: &Repository,
    since: Option<Oid>,
    head: Oid,
) -> Result<Vec<Oid>, git2::Error> {
    let Some(since) = since else { return Ok(vec![head]) };
    let mut walk = repository.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(head)?;
    walk.hide(since)?;
    walk.collect()
}

fn approves(message: &[u8], environment: &str) -> bool {
    git2::message_trailers_bytes(message).is_ok_and(|trailers| {
        trailers.iter().any(|(key, value)| {
            key.eq_ignore_ascii_case(APPROVAL.as_bytes())
                && value
                    .split(|byte| *byte == b',' || byte.is_ascii_whitespace())
                    .any(|name| name == environment.as_bytes())
        })
    })
}
