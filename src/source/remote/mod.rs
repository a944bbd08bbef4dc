//! Remote repositories. One on this machine is read in place; any other is fetched into a
//! temporary cache, which is replaced whenever it is in doubt.

mod access;
mod address;
mod fetch;
mod known_hosts;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use git2::{Oid, Repository};

pub use self::access::authority;
pub use self::address::Address;
use self::fetch::{Advertised, Fetch};
use super::Source;
use super::files::normal;
use super::git::{Git, lock};
use super::history::History;
use super::open::no_revision;
use crate::error::{Error, Result};
use crate::source::secret::variable;

/// Each download adds a pack, and each pack slows every lookup a little.
const MAX_PACKS: usize = 100;

/// Clones share one cache.
#[derive(Clone)]
pub struct Remote {
    address: Address,
    headers: Vec<String>,
    /// Whether its branch is deployed for good, as by a daemon, rather than read just this once.
    pub(super) is_followed: bool,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    git: Option<Arc<Git>>,
    packs: usize,
    default_branch: Option<String>,
}

/// How long a fetch may take.
fn limit() -> Duration {
    let seconds = variable("RAYFORM_GIT_TIMEOUT").and_then(|text| seconds(&text));
    Duration::from_secs(seconds.unwrap_or(300).into())
}

/// Of `600`, `600s` or `10m`.
fn seconds(text: &str) -> Option<u32> {
    let spelled = || text.parse::<jiff::SignedDuration>().ok()?.as_secs().try_into().ok();
    text.parse().ok().or_else(spelled).filter(|seconds| *seconds > 0)
}

/// How long a server may say nothing.
pub fn silence() -> Duration {
    limit().min(Duration::from_secs(20))
}

impl Remote {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self::at(Address::parse(url)?))
    }

    pub(super) fn local(path: &Path) -> Self {
        Self::at(Address::local(path))
    }

    fn at(address: Address) -> Self {
        Self { address, headers: Vec::new(), is_followed: false, cache: Arc::default() }
    }

    /// The remote that a clone follows, with the headers by which CI jobs authenticate to it.
    pub(super) fn of_clone(repository: &Repository) -> Option<Self> {
        let first = || repository.find_remote(repository.remotes().ok()?.get(0).ok()??).ok();
        let origin = repository.find_remote("origin").ok().or_else(first)?;
        let mut remote = Self::new(origin.url().ok()?).ok()?;
        if let Some(folder) = remote.address.folder() {
            return Some(Self::local(
                &repository.workdir().unwrap_or(repository.path()).join(folder),
            ));
        }
        let (config, url) = (repository.config().ok()?, format!("{}/", remote.address));
        let entries = config.entries(Some(r"^http\.(.*\.)?extraheader$")).ok()?;
        let collect = |entry: &git2::ConfigEntry<'_>| {
            let name = entry.name().unwrap_or_default().trim_end_matches(".extraheader");
            let covers =
                |scope: &str| url.starts_with(&format!("{}/", scope.trim_end_matches('/')));
            if name.strip_prefix("http.").is_none_or(covers) && entry.has_value() {
                remote.headers.extend(entry.value().map(String::from));
            }
        };
        entries.for_each(collect).ok()?;
        Some(remote)
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The tips of branches or tags to follow, in one fetch. `HEAD` is the default branch.
    pub fn fetch(&self, names: &[&str], folder: &str) -> Result<Vec<Source>> {
        let followed = Self { is_followed: true, ..self.clone() };
        let found = followed.tips(names, folder)?.into_iter().zip(names);
        found.map(|(tip, name)| Source::of(tip.ok_or_else(|| self.lacks(name))?, name)).collect()
    }

    /// Any revision, such as a commit's hash or `main~1`.
    pub fn revision(&self, rev: &str, folder: &str) -> Result<Source> {
        let is_name = git2::Reference::is_valid_name(&format!("refs/heads/{rev}"));
        let tip = if is_name { self.tips(&[rev], folder)?.pop().flatten() } else { None };
        Source::of(tip.map_or_else(|| self.search(rev, folder), Ok)?, rev)
    }

    fn tips(&self, names: &[&str], folder: &str) -> Result<Vec<Option<History>>> {
        let folder = normal(folder)?;
        let mut names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        for name in names.iter_mut().filter(|name| *name == "HEAD") {
            *name = self.default_branch()?;
        }
        if let Some(path) = self.address.folder() {
            let git = Arc::new(Git::open(path)?);
            let tip = |name: &String| Some(self.history(&git, git.resolve(name)?, &folder));
            return Ok(names.iter().map(tip).collect());
        }
        let (git, advertised) = self.download(names.iter().flat_map(|n| meanings(n)).collect())?;
        let tip = |name: &String| {
            let (head, reference) = advertised.find(name)?;
            Some(self.history(&git, (head, Some(reference)), &folder))
        };
        Ok(names.iter().map(tip).collect())
    }

    /// Looks for a revision among all branches and tags.
    pub(super) fn search(&self, rev: &str, folder: &str) -> Result<History> {
        let git = match self.address.folder() {
            Some(path) => Arc::new(Git::open(path)?),
            None => {
                let (git, advertised) =
                    self.download(vec!["refs/heads/*".into(), "refs/tags/*".into()])?;
                if let Some(default) = advertised.default {
                    git.with(|repository| repository.set_head(&default))?;
                }
                git
            }
        };
        let found = git.resolve(rev).ok_or_else(|| no_revision(rev))?;
        Ok(self.history(&git, found, &normal(folder)?))
    }

    /// Where a branch or tag points at this moment.
    pub(super) fn tip(&self, name: &str) -> Result<Oid> {
        let found = match self.address.folder() {
            Some(path) => Git::open(path)?.resolve(name).map(|(tip, _)| tip),
            None => self.advertised()?.find(name).map(|(tip, _)| tip),
        };
        found.ok_or_else(|| self.lacks(name))
    }

    /// Asked once: a daemon should not change branches because a forge's setting did, or because
    /// someone checked out another one in a local remote.
    fn default_branch(&self) -> Result<String> {
        if let Some(known) = &lock(&self.cache).default_branch {
            return Ok(known.clone());
        }
        let default = match self.address.folder() {
            Some(path) => Git::open(path)?.resolve("HEAD").and_then(|(_, name)| name),
            None => self.advertised()?.default,
        };
        let default = default.ok_or_else(|| {
            Error::new(format!("{} has no commit on its default branch", self.address))
                .hint("name a branch, with --rev or --branch")
        })?;
        Ok(lock(&self.cache).default_branch.insert(default).clone())
    }

    fn advertised(&self) -> Result<Advertised> {
        let nothing = self.request(vec!["refs/rayform/nothing".into()], silence());
        nothing.run(&Arc::new(Git::cache()?)).map_err(|failure| self.failed(failure.error))
    }

    fn download(&self, references: Vec<String>) -> Result<(Arc<Git>, Advertised)> {
        let mut cache = lock(&self.cache);
        let fetch = |git: &Arc<Git>| self.request(references.clone(), limit()).run(git);
        if let Some(git) = cache.git.clone().filter(|git| !git.is_damaged()) {
            match fetch(&git) {
                // A worn cache is replaced at a quiet moment, not while a push waits.
                Ok(advertised) if advertised.downloaded || cache.packs < MAX_PACKS => {
                    cache.packs += usize::from(advertised.downloaded);
                    return Ok((git, advertised));
                }
                Err(failure) if !failure.maybe_local => return Err(self.failed(failure.error)),
                _ => {}
            }
        }
        let git = Arc::new(Git::cache()?);
        let advertised = fetch(&git).map_err(|failure| self.failed(failure.error))?;
        (cache.git, cache.packs) = (Some(git.clone()), 1);
        Ok((git, advertised))
    }

    fn request(&self, references: Vec<String>, limit: Duration) -> Fetch {
        Fetch { address: self.address.clone(), headers: self.headers.clone(), references, limit }
    }

    fn history(&self, git: &Arc<Git>, tip: (Oid, Option<String>), folder: &str) -> History {
        let (head, reference) = tip;
        let remote = Some(self.clone());
        History { git: git.clone(), head, reference, folder: folder.into(), remote }
    }

    fn failed(&self, error: Error) -> Error {
        Error { message: format!("cannot fetch {}: {}", self.address, error.message), ..error }
    }

    fn lacks(&self, name: &str) -> Error {
        Error::new(format!("{} has no branch or tag `{name}`", self.address))
    }
}

impl Advertised {
    fn find(&self, name: &str) -> Option<(Oid, String)> {
        meanings(name).into_iter().find_map(|full| Some((*self.tips.get(&full)?, full)))
    }
}

/// The references that a name may stand for. A branch beats a tag.
fn meanings(name: &str) -> Vec<String> {
    if name == "HEAD" || name.starts_with("refs/") {
        return vec![name.into()];
    }
    vec![format!("refs/heads/{name}"), format!("refs/tags/{name}")]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_limit_may_have_a_unit() {
        assert_eq!(["600", "600s", "10m"].map(super::seconds), [Some(600); 3]);
    }
}
