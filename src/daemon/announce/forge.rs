//! Commit statuses on GitHub and GitLab.

use serde_json::json;
use url::Url;

use super::{Notice, Post, Standing, excerpt};
use crate::error::{Error, Result};
use crate::source::{Address, secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Github,
    Gitlab,
}

pub struct Forge {
    kind: Kind,
    /// The URL that a commit's hash is added to.
    statuses: String,
    token_in_url: Option<String>,
}

impl Forge {
    /// `api` is the root of the forge's API, where that is not the usual one for the address.
    pub fn new(kind: Kind, address: Option<&Address>, api: Option<&Url>) -> Result<Self> {
        let forge = address.and_then(|address| {
            let token_in_url = address.secret().map(String::from);
            Some(Self { kind, statuses: statuses(kind, address, api)?, token_in_url })
        });
        let forge =
            forge.ok_or_else(|| Error::new("commit statuses need a repository on a forge"))?;
        forge.token()?;
        Ok(forge)
    }

    fn token(&self) -> Result<String> {
        let token = secret::read("RAYFORM_FORGE_TOKEN")?.or(secret::read("RAYFORM_GIT_TOKEN")?);
        token.or_else(|| self.token_in_url.clone()).ok_or_else(|| {
            Error::new("commit statuses need a token").hint("put one in RAYFORM_FORGE_TOKEN")
        })
    }

    pub(super) fn post(&self, notice: &Notice) -> Result<Post> {
        let state = match (notice.standing, self.kind) {
            (Standing::Synced, _) => "success",
            (Standing::Held, _) => "pending",
            (_, Kind::Github) => "failure",
            (_, Kind::Gitlab) => "failed",
        };
        let first = notice.details.first().and_then(|detail| detail.lines().next());
        // GitHub takes 140 characters, and none that needs four bytes.
        let description = excerpt(first.unwrap_or("in sync"), 140).replace(|c| c > '\u{ffff}', "?");
        let context = format!("rayform/{}", notice.environment);
        Ok(Post {
            url: format!("{}/{}", self.statuses, notice.commit.as_deref().unwrap_or_default()),
            token: Some(self.token()?),
            body: json!({"state": state, "context": context, "description": description}),
        })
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
    };
    Some(match kind {
        Kind::Github => format!("{api}/repos/{project}/statuses"),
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
    }
}
