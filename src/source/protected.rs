//! Limits on what a push can do: policy from a protected revision, and signed commits.

use std::path::PathBuf;
use std::sync::Arc;

use super::files::normal;
use super::{Entry, Listing, MARKER, Signers, Source, Tree};
use crate::error::Result;

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Guards {
    /// Read rayform.yaml, environments/ and templates/ from this branch or tag
    #[arg(long, value_name = "REF")]
    pub policy_ref: Option<String>,
    /// Refuse a commit that is not signed by one of the SSH keys in this file
    #[arg(long, value_name = "FILE")]
    pub signers: Option<PathBuf>,
}

impl Guards {
    pub fn apply(&self, source: Source) -> Result<Source> {
        let policy = self.policy_ref.as_deref().map(|rev| source.at(rev)).transpose()?;
        source.guarded(policy, self.load_signers()?.as_ref())
    }

    pub fn load_signers(&self) -> Result<Option<Arc<Signers>>> {
        self.signers.as_deref().map(|file| Signers::load(file).map(Arc::new)).transpose()
    }
}

/// A tree whose policy comes from another revision than its workloads.
pub struct Protected {
    pub policy: Arc<dyn Tree>,
    pub rest: Arc<dyn Tree>,
}

fn is_policy(path: &str) -> bool {
    matches!(path.split('/').next(), Some(MARKER | "environments" | "templates"))
}

impl Protected {
    fn holder(&self, path: &str) -> Result<&dyn Tree> {
        Ok(if is_policy(&normal(path)?) { &*self.policy } else { &*self.rest })
    }
}

impl Tree for Protected {
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        if !normal(folder)?.is_empty() {
            return self.holder(folder)?.list(folder);
        }
        let policy = self.policy.list("")?.into_iter().flatten().filter(|e| is_policy(&e.path));
        let rest = self.rest.list("")?.into_iter().flatten().filter(|e| !is_policy(&e.path));
        let mut entries: Vec<_> = policy.chain(rest).collect();
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(Some(entries))
    }

    fn listing(&self, folder: &str, earlier: &Listing) -> Result<Listing> {
        match normal(folder)?.is_empty() {
            true => Ok(Listing::flat("", &self.list("")?.unwrap_or_default())),
            false => self.holder(folder)?.listing(folder, earlier),
        }
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        self.holder(path)?.read(path, limit)
    }
}
