//! The commits that release held changes, by a trailer.

use std::collections::HashSet;

use git2::{Commit, Oid, Repository, Sort};

use super::Source;
use super::git::parents;
use super::history::History;
use super::remote::USUAL_DEPTH;
use crate::error::{Error, Result};

const APPROVAL: &str = "Rayform-Approve";

impl Source {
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
                if approves(&commit, environment) {
                    found.push((id, parents(&commit).into_iter().next()));
                }
            }
            Ok(found)
        })?;
        if let Some(signers) = &self.signers {
            found.retain(|(id, _)| signers.verify(&git, *id).is_ok());
        }
        Ok(found.into_iter().map(|(id, parent)| (id.to_string(), parent)).collect())
    }

    /// This source with all the history that its [`Self::approvals`] depend on. What a shallow
    /// clone lacks is fetched from its origin into a temporary folder, and the clone stays as it is.
    pub fn deepened(&self, since: Option<&str>, environment: &str) -> Result<Self> {
        let Some(mut history) = self.history()? else { return Ok(self.clone()) };
        if !history.is_cut(since, environment)? {
            return Ok(self.clone());
        }
        let deepen = || {
            let (origin, clone) = (history.origin(), history.clone());
            let origin = origin.ok_or_else(|| Error::new("it has no remote"))?;
            for depth in [USUAL_DEPTH, i32::MAX] {
                history.git = origin.extend(&clone, clone.head, depth)?;
                if !history.is_cut(since, environment)? {
                    return Ok(history);
                }
            }
            Err(Error::new("its remote is shallow too"))
        };
        let history = self.deeper.get_or_init(deepen).clone().map_err(|cause| {
            Error::new(format!(
                "{APPROVAL} trailers cannot be read in this shallow clone ({cause}); \
                 have it fetch its history, as `git fetch --unshallow` does"
            ))
        })?;
        Ok(self.with_history(history))
    }
}

impl History {
    /// Whether the edge of a shallow clone may hide a trailer, or what its commit changed.
    fn is_cut(&self, since: Option<&str>, environment: &str) -> Result<bool> {
        if !self.git.is_shallow() {
            return Ok(false);
        }
        let known = since.and_then(|hash| self.git.commit(hash));
        self.git.with(|repository| {
            for id in commits(repository, known, self.head)? {
                let commit = repository.find_commit(id)?;
                let parents = parents(&commit);
                let is_edge = commit.parent_count() < parents.len();
                let hides_commits = since.is_some_and(|since| parents != [since]);
                if (is_edge && approves(&commit, environment))
                    || (hides_commits && (is_edge || known.is_none()))
                {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

fn commits(
    repository: &Repository,
    since: Option<Oid>,
    head: Oid,
) -> Result<Vec<Oid>, git2::Error> {
    let Some(since) = since else { return Ok(vec![head]) };
    if repository.is_shallow() {
        return shallow_walk(repository, since, head);
    }
    let mut walk = repository.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(head)?;
    walk.hide(since)?;
    walk.collect()
}

/// Each commit after its parents. libgit2's own walk fails where it runs past the edge of what was
/// fetched, though nothing before `since` matters.
fn shallow_walk(repository: &Repository, since: Oid, head: Oid) -> Result<Vec<Oid>, git2::Error> {
    let (mut seen, mut earlier) = (HashSet::new(), vec![since]);
    while let Some(id) = earlier.pop() {
        if seen.insert(id)
            && let Ok(commit) = repository.find_commit(id)
        {
            earlier.extend(commit.parent_ids());
        }
    }
    let (mut found, mut pending) = (Vec::new(), vec![(head, false)]);
    while let Some((id, are_parents_done)) = pending.pop() {
        if are_parents_done {
            found.push(id);
        } else if seen.insert(id) {
            pending.push((id, true));
            pending.extend(repository.find_commit(id)?.parent_ids().map(|parent| (parent, false)));
        }
    }
    Ok(found)
}

fn approves(commit: &Commit<'_>, environment: &str) -> bool {
    git2::message_trailers_bytes(commit.message_bytes()).is_ok_and(|trailers| {
        trailers.iter().any(|(key, value)| {
            key.eq_ignore_ascii_case(APPROVAL.as_bytes())
                && value
                    .split(|byte| *byte == b',' || byte.is_ascii_whitespace())
                    .any(|name| name == environment.as_bytes())
        })
    })
}
