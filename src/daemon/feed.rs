//! Where the daemon's revisions come from: a remote, or a working folder. All of this blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Context, Error, Result};
use crate::json::Digest;
use crate::project::Project;
use crate::source::{Address, Guards, MARKER, Remote, Revision, Signers, Source};

/// How far back to look for a commit that says where the clusters are.
const ANCESTORS: usize = 50;

pub enum Feed {
    Remote(Box<Tracking>),
    Folder(PathBuf),
}

/// What to follow in a remote.
pub struct Tracking {
    remote: Remote,
    /// A branch or tag.
    branch: String,
    folder: String,
    guards: Guards,
}

/// The repository as it stood at one fetch.
#[derive(Clone)]
pub struct Delivery {
    pub revision: Revision,
    /// Equal for equal commits. A folder has none, since anything in it may have changed.
    pub mark: Option<Digest>,
    /// Set if this is only what the cache remembers, to why there is nothing better.
    pub outage: Option<Error>,
    /// Not checked for signatures yet, and neither is `policy`.
    tip: Source,
    policy: Option<Source>,
    signers: Option<Arc<Signers>>,
}

impl Feed {
    pub fn remote(url: &str, branch: &str, folder: &Path, guards: Guards) -> Result<Self> {
        guards.load_signers()?;
        let remote = Remote::new(url)?.kept(&followed(branch, &guards));
        let (branch, folder) = (branch.into(), folder.to_string_lossy().into_owned());
        Ok(Self::Remote(Box::new(Tracking { remote, branch, folder, guards })))
    }

    /// The rayform repository at or above `dir`.
    pub fn folder(dir: &Path) -> Result<Self> {
        // `dir` may be a symlink that a tool such as git-sync moves to each new checkout.
        let found = Source::open(dir, None)?;
        let dir = &std::path::absolute(dir).context(|| "cannot find the current folder")?;
        Ok(Self::Folder(found.root().filter(|_| !dir.join(MARKER).exists()).unwrap_or(dir).into()))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Remote(tracking) => tracking.remote.address().to_string(),
            Self::Folder(root) => root.display().to_string(),
        }
    }

    pub fn address(&self) -> Option<Address> {
        match self {
            Self::Remote(tracking) => Some(tracking.remote.address().clone()),
            Self::Folder(root) => Source::open_root(root).ok()?.address(),
        }
    }

    /// The short name of the branch or tag that is followed.
    pub fn branch(&self) -> Option<String> {
        let Self::Remote(tracking) = self else { return None };
        let name = match &*tracking.branch {
            "HEAD" => tracking.remote.default_branch().ok()?,
            name => name.into(),
        };
        Some(name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/").into())
    }

    pub fn fetch(&self) -> Result<Delivery> {
        let Tracking { remote, branch, folder, guards } = match self {
            Self::Remote(tracking) => &**tracking,
            Self::Folder(root) => {
                return Delivery::of(vec![Source::open_root(root)?], &Guards::default());
            }
        };
        let tips = remote.fetch(&followed(branch, guards), folder)?;
        let mut mark = Digest::default();
        for tip in &tips {
            mark = mark.and(tip.revision()?.commit.unwrap_or_default());
        }
        Ok(Delivery { mark: Some(mark), ..Delivery::of(tips, guards)? })
    }

    /// What the cache holds, for a daemon that has not been able to fetch since it started.
    pub fn recall(&self, outage: &Error) -> Option<Delivery> {
        let Self::Remote(tracking) = self else { return None };
        let Tracking { remote, branch, folder, guards } = &**tracking;
        let recalled =
            Delivery::of(remote.recall(&followed(branch, guards), folder, ANCESTORS)?, guards);
        // Nothing is known of the tip, so nothing is said of it.
        let (revision, outage) = (Revision::default(), Some(outage.clone()));
        Some(Delivery { revision, outage, ..recalled.ok()? })
    }
}

/// The deployed branch, and then the policy's.
fn followed<'a>(branch: &'a str, guards: &'a Guards) -> Vec<&'a str> {
    [branch].into_iter().chain(guards.policy_ref.as_deref()).collect()
}

impl Delivery {
    fn of(mut tips: Vec<Source>, guards: &Guards) -> Result<Self> {
        let (tip, policy, signers) = (tips.remove(0), tips.pop(), guards.load_signers()?);
        Ok(Self { revision: tip.revision()?, mark: None, outage: None, tip, policy, signers })
    }

    /// The files to deploy. A folder is opened afresh. A remembered tip is never deployed,
    /// since it may have been taken back; only a commit that a cluster has recorded is.
    pub fn source(&self) -> Result<Source> {
        match (&self.outage, self.tip.root()) {
            (Some(outage), _) => Err(outage.clone()),
            (None, Some(root)) => self.guarded(Source::open_root(root)?),
            (None, None) => self.guarded(self.tip.clone()),
        }
    }

    /// The files of an earlier commit, to deploy.
    pub fn earlier(&self, commit: &str) -> Result<Source> {
        self.guarded(self.tip.at(commit)?)
    }

    fn guarded(&self, source: Source) -> Result<Source> {
        source.guarded(self.policy.clone(), self.signers.as_ref())
    }

    /// The source, if it is a working folder.
    pub fn folder(&self) -> Option<&Source> {
        self.tip.root().map(|_| &self.tip)
    }

    /// Asks the commit, then its ancestors, until one has an answer. They may be unsigned,
    /// so the answer can tell where to look, but never what to deploy.
    pub fn consult<T>(&self, ask: impl Fn(&Project<'_>) -> Option<T>) -> Option<T> {
        self.tip.ancestry().take(ANCESTORS).find_map(|commit| {
            let source = self.tip.at(&commit).ok()?.guarded(self.policy.clone(), None).ok()?;
            ask(&Project::load(source.tree()).ok()?)
        })
    }
}
