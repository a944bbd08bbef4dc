//! Commit statuses on GitHub, GitLab and Gitea.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use url::Url;

use super::post::Post;
use super::{Notice, Standing, excerpt};
use crate::daemon::Feed;
use crate::error::{Error, Result};
use crate::source::{Address, secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Github,
    Gitlab,
    #[value(alias = "forgejo")]
    Gitea,
}

pub struct Forge {
    kind: Kind,
    feed: Arc<Feed>,
    /// The URL that a commit's hash is added to.
    statuses: String,
    token_in_url: Option<String>,
    /// Each environment's commit on GitLab, while its status is pending.
    pending: HashMap<String, String>,
}

impl Forge {
    /// `api` is the root of the forge's API, where that is not the usual one for the address.
    pub fn new(kind: Kind, feed: Arc<Feed>, api: Option<&Url>) -> Result<Self> {
        let address = feed.address();
        let statuses = (address.as_ref().and_then(|address| statuses(kind, address, api)))
            .ok_or_else(|| Error::new("commit statuses need a repository on a forge"))?;
        let token_in_url = address.as_ref().and_then(Address::secret).map(String::from);
        let forge = Self { kind, feed, statuses, token_in_url, pending: HashMap::new() };
        forge.token()?;
        Ok(forge)
    }

    fn token(&self) -> Result<String> {
        let token = secret::read("RAYFORM_FORGE_TOKEN")?.or(secret::read("RAYFORM_GIT_TOKEN")?);
        token.or_else(|| self.token_in_url.clone()).ok_or_else(|| {
            Error::new("commit statuses need a token").hint("put one in RAYFORM_FORGE_TOKEN")
        })
    }

    pub(super) fn tell(&mut self, notice: &Notice) -> Result<()> {
        let Notice { environment, commit: Some(commit), standing, details } = notice else {
            return Ok(());
        };
        let state = match (standing, self.kind) {
            (Standing::Synced, _) => "success",
            (Standing::Held, _) => "pending",
            (_, Kind::Gitlab) => "failed",
            (_, Kind::Github | Kind::Gitea) => "failure",
        };
        let first = details.first().and_then(|detail| detail.lines().next());
        self.set(environment, commit, state, first.unwrap_or("in sync"))?;

        // On GitLab a status is a job, and a pending one keeps its pipeline running for good.
        let earlier = match (self.kind, standing) {
            (Kind::Gitlab, Standing::Held) => {
                self.pending.insert(environment.clone(), commit.clone())
            }
            _ => self.pending.remove(environment),
        };
        earlier.filter(|earlier| earlier != commit).map_or(Ok(()), |earlier| {
            self.set(environment, &earlier, "canceled", &format!("superseded by {commit:.8}"))
        })
    }

    fn set(&self, environment: &str, commit: &str, state: &str, description: &str) -> Result<()> {
        // GitHub takes 140 characters, and none that needs four bytes.
        let description = excerpt(description, 140).replace(|c| c > '\u{ffff}', "?");
        let context = format!("rayform/{environment}");
        let mut body = json!({"state": state, "context": context, "description": description});
        // Without it, GitLab picks the newest pipeline of any branch that has the commit.
        if let Some(branch) = self.feed.branch().filter(|_| self.kind == Kind::Gitlab) {
            body["ref"] = branch.into();
        }
        let (url, token) = (format!("{}/{commit}", self.statuses), self.token()?);
        match (Post { url: &url, token: Some(&token), body }).send() {
            // GitLab has only these words for a status that is pending already, as after a restart.
            Err(error) if error.message.contains("via :enqueue from :pending") => Ok(()),
            outcome => outcome,
        }
    }
}

/// Each state is sent once: GitLab refuses a repeat, and GitHub caps a commit's statuses.
pub fn is_news(before: Option<&Notice>, now: &Notice) -> bool {
    now.commit.is_some()
        && now.standing != Standing::WorkloadFailed
        && before.is_none_or(|it| (&it.commit, it.standing) != (&now.commit, now.standing))
}

fn statuses(kind: Kind, address: &Address, api: Option<&Url>) -> Option<String> {
    let (url, host, project) = (address.url()?, address.host()?, address.project()?);
    let site = match url.scheme() {
        "http" | "https" => url.origin().ascii_serialization(),
        // GitHub and GitLab offer SSH on port 443 under these names.
        _ => format!("https://{}", host.trim_start_matches("ssh.").trim_start_matches("altssh.")),
    };
    let api = match (api, kind) {
        (Some(api), _) => api.as_str().trim_end_matches('/').to_owned(),
        (None, Kind::Github) if site == "https://github.com" || site.ends_with(".ghe.com") => {
            site.replace("://", "://api.")
        }
        (None, Kind::Github) => format!("{site}/api/v3"),
        (None, Kind::Gitlab) => format!("{site}/api/v4"),
        (None, Kind::Gitea) => format!("{site}/api/v1"),
    };
    // A forge that is served under a path has it before both its API and its repositories.
    let root = api.strip_prefix(&format!("{site}/")).and_then(|path| path.rsplit_once("api/"));
    let root = root.filter(|_| url.scheme().starts_with("http")).map_or("", |(root, _)| root);
    let project = project.strip_prefix(root).unwrap_or(project);
    Some(match kind {
        Kind::Github | Kind::Gitea => format!("{api}/repos/{project}/statuses"),
        Kind::Gitlab => format!("{api}/projects/{}/statuses", project.replace('/', "%2F")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_follows_from_the_remote() {
        let api = |kind, remote| statuses(kind, &Address::parse(remote).unwrap(), None).unwrap();
        for remote in ["git@github.com:acme/ml.git", "ssh://git@ssh.github.com:443/acme/ml"] {
            assert_eq!(api(Kind::Github, remote), "https://api.github.com/repos/acme/ml/statuses");
        }
        assert_eq!(
            api(Kind::Github, "https://token@git.example:8443/acme/ml"),
            "https://git.example:8443/api/v3/repos/acme/ml/statuses"
        );
        assert_eq!(
            api(Kind::Gitlab, "ssh://git@git.example:2222/acme/team/ml.git"),
            "https://git.example/api/v4/projects/acme%2Fteam%2Fml/statuses"
        );
        assert_eq!(
            api(Kind::Gitea, "git@git.example:acme/ml.git"),
            "https://git.example/api/v1/repos/acme/ml/statuses"
        );
    }

    #[test]
    fn the_path_that_a_forge_is_served_under_is_no_part_of_a_project() {
        let api = "https://tools.example/lab/api/v4".parse().unwrap();
        for remote in ["https://tools.example/lab/lab/ml.git", "git@tools.example:lab/ml.git"] {
            let found = statuses(Kind::Gitlab, &Address::parse(remote).unwrap(), Some(&api));
            assert_eq!(found.unwrap(), format!("{api}/projects/lab%2Fml/statuses"));
        }
    }
}
