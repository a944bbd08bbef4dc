//! Where the daemon's revisions come from: a remote, or a working folder. All of this blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Context, Result};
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
    pub remote: Remote,
    /// A branch or tag.
    pub branch: String,
    pub folder: String,
    pub guards: Guards,
}

/// The repository as it stood at one fetch.
#[derive(Clone)]
pub struct Delivery {
    pub revision: Revision,
    /// Equal for equal commits. A folder has none, since anything in it may have changed.
    pub mark: Option<Digest>,
    /// Not checked for signatures yet, and neither is `policy`.
    tip: Source,
    policy: Option<Source>,
    signers: Option<Arc<Signers>>,
}

impl Feed {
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

    pub fn fetch(&self) -> Result<Delivery> {
        let Tracking { remote, branch, folder, guards } = match self {
            Self::Remote(tracking) => &**tracking,
            Self::Folder(root) => {
                let tip = Source::open_root(root)?;
                let revision = tip.revision()?;
                return Ok(Delivery { revision, mark: None, tip, policy: None, signers: None });
            }
        };
        let signers = guards.load_signers()?;
        let names: Vec<_> = [&**branch].into_iter().chain(guards.policy_ref.as_deref()).collect();
        let mut tips = remote.fetch(&names, folder)?;
        let mut mark = Digest::default();
        for tip in &tips {
            mark = mark.and(tip.revision()?.commit.unwrap_or_default());
        }
        let (tip, policy) = (tips.remove(0), tips.pop());
        Ok(Delivery { revision: tip.revision()?, mark: Some(mark), tip, policy, signers })
    }
}

impl Delivery {
    /// The files to deploy. A folder is opened afresh.
    pub fn source(&self) -> Result<Source> {
        self.guarded(self.tip.root().map_or_else(|| Ok(self.tip.clone()), Source::open_root)?)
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
