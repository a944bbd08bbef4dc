//! The commits that release held changes, by a trailer.

use git2::{Oid, Repository, Sort};

use super::Source;
use super::history::History;
use crate::error::Result;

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
