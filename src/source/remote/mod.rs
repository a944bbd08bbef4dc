//! Remote repositories. One on this machine is read in place; any other is fetched into a
//! temporary cache.

mod access;
mod address;
mod cache;
mod fetch;
mod known_hosts;

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use git2::{Oid, Repository};

pub use self::access::authority;
pub use self::address::Address;
use self::cache::Cache;
use self::fetch::{Advertised, Fetch};
use super::Source;
use super::files::normal;
use super::git::{Git, lock};
use super::history::History;
use super::open::no_revision;
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::source::secret::variable;

const TIMEOUT: &str = "RAYFORM_GIT_TIMEOUT";
const SILENCE: Duration = Duration::from_secs(20);
/// How many commits to add to a shallow clone, to cover a usual push.
pub const USUAL_DEPTH: i32 = 50;

/// Clones share one cache.
#[derive(Clone)]
pub struct Remote {
    address: Address,
    headers: Vec<String>,
    /// Whether its branch is deployed for good, as by a daemon, rather than read just this once.
    pub(super) is_followed: bool,
    cache: Arc<Mutex<Cache>>,
    default_branch: Arc<OnceLock<String>>,
}

/// How long a fetch may take.
fn limit() -> Result<Duration> {
    let Some(text) = variable(TIMEOUT) else { return Ok(Duration::from_secs(300)) };
    let limit = crate::duration::parse(&text).ok().filter(|limit| !limit.is_zero());
    limit.ok_or_else(|| {
        Error::new(format!("{TIMEOUT} is `{text}`, which is no time limit"))
            .hint("write it like 90s or 10m")
    })
}

/// How long a server may say nothing.
pub fn silence() -> Duration {
    limit().unwrap_or(SILENCE).min(SILENCE)
}

impl Remote {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self::at(Address::parse(url)?))
    }

    pub(super) fn local(path: &Path) -> Self {
        Self::at(Address::local(path))
    }

    fn at(address: Address) -> Self {
        let (headers, cache, default_branch) = Default::default();
        Self { address, headers, is_followed: false, cache, default_branch }
    }

    /// Keeps the cache of these branches or tags for the next process, and takes up the last one's.
    #[must_use]
    pub fn kept(self, names: &[&str]) -> Self {
        let label = names.iter().fold(Digest::of(self.address.to_string()), |all, it| all.and(it));
        Self { cache: Arc::new(Cache::resume(label.to_string()).into()), ..self }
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

    /// What [`Self::fetch`] gave last, or would have but for up to `reach` commits that have no
    /// rayform.yaml. The remote is not asked.
    pub fn recall(&self, names: &[&str], folder: &str, reach: usize) -> Option<Vec<Source>> {
        let followed = Self { is_followed: true, ..self.clone() };
        let (git, folder) = (lock(&self.cache).git.clone()?, normal(folder).ok()?);
        let recall = |name: &&str| {
            let tip = followed.history(&git, git.resolve(name)?, &folder);
            tip.ancestry()
                .take(reach)
                .find_map(|head| Source::of(History { head, ..tip.clone() }, name).ok())
        };
        names.iter().map(recall).collect()
    }

    /// A repository with what a clone of this remote has, and the history of `commit` too.
    /// `depth` bounds that for a shallow clone.
    pub(super) fn extend(&self, clone: &History, commit: Oid, depth: i32) -> Result<Arc<Git>> {
        let commit = commit.to_string();
        if let Some(path) = self.address.folder() {
            let git = Git::open(path)?;
            git.commit(&commit).ok_or_else(|| no_revision(&commit))?;
            return Ok(git.into());
        }
        let git = Arc::new(Git::extending(&clone.git, clone.head)?);
        let depth = if git.is_shallow() { depth } else { 0 };
        let fetch = Fetch { depth, ..self.request(vec![commit])? };
        fetch.run(&git).map_err(|failure| self.failed(failure.error))?;
        git.reload()?;
        Ok(git)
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
            None => self.download(vec!["refs/heads/*".into(), "refs/tags/*".into()])?.0,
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
    pub fn default_branch(&self) -> Result<String> {
        if let Some(known) = self.default_branch.get() {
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
        Ok(self.default_branch.get_or_init(|| default).clone())
    }

    fn advertised(&self) -> Result<Advertised> {
        let nothing = self.request(vec!["refs/rayform/nothing".into()])?;
        let asked = cache::afresh(&Fetch { limit: silence(), ..nothing });
        Ok(asked.map_err(|error| self.failed(error))?.1)
    }

    fn download(&self, references: Vec<String>) -> Result<(Arc<Git>, Advertised)> {
        lock(&self.cache).download(&self.request(references)?).map_err(|error| self.failed(error))
    }

    fn request(&self, references: Vec<String>) -> Result<Fetch> {
        let (address, headers) = (self.address.clone(), self.headers.clone());
        Ok(Fetch { address, headers, references, depth: 0, limit: limit()? })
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
