//! Where a remote is.

use std::fmt;
use std::path::{Path, PathBuf};

use url::Url;

use crate::error::{Error, Result};

/// A git URL in any of its spellings. It prints without credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    place: Place,
    /// The user name and password that an HTTP URL was written with.
    pub(super) login: Option<(String, Option<String>)>,
}

#[derive(Clone, PartialEq, Eq)]
enum Place {
    Local(PathBuf),
    /// `written` keeps `host:path`, whose path is relative where that of `ssh://` is not.
    Network {
        url: Url,
        written: String,
    },
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        // The text may hold a token, so the message does not repeat it.
        let invalid = |why: &dyn fmt::Display| {
            Error::new(format!("the repository's URL is not valid: {why}"))
                .hint("write https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or a folder")
        };
        let text = text.trim();
        let short = text.split_once(':').filter(|(host, _)| !host.contains('/'));
        let (mut url, written) = match short {
            None if text.is_empty() => return Err(invalid(&"it is empty")),
            None => return Ok(Self::local(Path::new(text))),
            Some((_, rest)) if rest.starts_with("//") => (Url::parse(text), None),
            // Read as SSH, `USER:TOKEN@HOST/PATH` would have its token printed as a path.
            Some((_, path)) if has_login(path) => {
                return Err(invalid(&"it has a password, but does not start with https://"));
            }
            Some((host, path)) => (Url::parse(&format!("ssh://{host}/{path}")), Some(text)),
        };
        let url = url.as_mut().map_err(|error| invalid(error))?;
        let mut login = None;
        match url.scheme() {
            "file" => {
                let path = url.to_file_path().map_err(|()| invalid(&"it names no folder here"))?;
                return Ok(Self::local(&path));
            }
            _ if url.host_str().is_none() => return Err(invalid(&"it names no host")),
            "http" | "https" => {
                if !url.username().is_empty() || url.password().is_some() {
                    login = Some((decoded(url.username()), url.password().map(decoded)));
                }
                // Setting these fails only without a host.
                let _ = url.set_username("");
            }
            "ssh" | "git" => {}
            other => return Err(invalid(&format_args!("{other}:// is not supported"))),
        }
        let _ = url.set_password(None);
        let written = written.unwrap_or(url.as_str()).into();
        Ok(Self { place: Place::Network { url: url.clone(), written }, login })
    }

    pub(super) fn local(path: &Path) -> Self {
        Self { place: Place::Local(path.into()), login: None }
    }

    pub fn folder(&self) -> Option<&Path> {
        match &self.place {
            Place::Local(path) => Some(path),
            Place::Network { .. } => None,
        }
    }

    /// The address as a URL with no password; `None` for a folder.
    pub fn url(&self) -> Option<&Url> {
        match &self.place {
            Place::Local(_) => None,
            Place::Network { url, .. } => Some(url),
        }
    }

    pub fn host(&self) -> Option<&str> {
        self.url()?.host_str()
    }

    /// The repository's name on its forge, such as `acme/platform`.
    pub fn project(&self) -> Option<&str> {
        Some(bare_name(self.url()?.path()).trim_start_matches('/'))
    }

    /// The token or password that the URL was written with.
    pub fn secret(&self) -> Option<&str> {
        self.login.as_ref().map(|(user, password)| password.as_ref().unwrap_or(user).as_str())
    }

    /// Alike for every spelling of one repository.
    pub fn identity(&self) -> String {
        match self.host().zip(self.project()) {
            Some((host, project)) => format!("{host}/{project}").to_lowercase(),
            None => bare_name(&self.to_string()).into(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Local(path) => path.display().fmt(f),
            Place::Network { written, .. } => f.write_str(written),
        }
    }
}

fn has_login(path: &str) -> bool {
    path.trim_start_matches('/').split('/').next().is_some_and(|first| first.contains('@'))
}

fn bare_name(path: &str) -> &str {
    path.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/')
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_one_identity() {
        for text in [
            "https://GitHub.com/Acme/ml.git",
            "https://user:t%40ken@github.com/acme/ml/",
            "git@github.com:acme/ml.git",
            "ssh://git@github.com:2222/acme/ml",
        ] {
            assert_eq!(Address::parse(text).unwrap().identity(), "github.com/acme/ml", "{text}");
        }
        for text in ["/srv/ml.git", "file:///srv/ml", "/srv/ml/.git/"] {
            assert_eq!(Address::parse(text).unwrap().identity(), "/srv/ml", "{text}");
        }
    }

    #[test]
    fn no_arrangement_of_parts_panics_or_prints_a_password() {
        let parts = [
            "https://", "ssh://", "file://", "git@", "host", ":", "/", "[::1]", "%", "é", "@",
            ".git",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5_000 {
            let text: String = (0..random.usize(..7)).map(|_| parts[random.usize(..12)]).collect();
            for text in [format!("https://user:marker@{text}"), text] {
                let shown = Address::parse(&text).map(|it| format!("{it} {}", it.identity()));
                assert!(!format!("{shown:?}").contains("marker"), "{text}: {shown:?}");
            }
        }
    }

    #[test]
    fn credentials_are_never_printed() {
        for text in ["https://user:t%40ken@host/ml", "https://t%40ken@host/ml"] {
            let address = Address::parse(text).unwrap();
            assert_eq!(address.to_string(), "https://host/ml");
            assert_eq!(address.secret(), Some("t@ken"));
        }
        for text in ["https://u:t0ken@host:port/ml", "u:t0ken@host/ml", "https:/u:t0ken@host/ml"] {
            let error = Address::parse(text).err().unwrap();
            assert!(!error.message.contains("t0ken"), "{error}");
        }
    }
}
