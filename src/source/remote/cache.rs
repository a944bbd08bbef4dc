//! The repository that a remote is fetched into. It is replaced whenever it is in doubt.

use std::sync::Arc;

use git2::ObjectFormat;

use super::fetch::{Advertised, Fault, Fetch};
use crate::error::Result;
use crate::source::git::Git;
use crate::source::scratch::Scratch;

/// Each download adds a pack, and each pack slows every lookup a little.
const MAX_PACKS: usize = 100;

#[derive(Default)]
pub struct Cache {
    pub git: Option<Arc<Git>>,
    /// Under which it is kept for a later process, if it is.
    label: Option<String>,
}

impl Cache {
    /// Goes on from where the last process with this label stopped.
    pub fn resume(label: String) -> Self {
        let git = Scratch::resume(&label).and_then(|folder| Git::reopen(folder).ok());
        Self { git: git.map(Arc::new), label: Some(label) }
    }

    pub fn download(&mut self, fetch: &Fetch) -> Result<(Arc<Git>, Advertised)> {
        let (git, advertised) = match self.git.clone().filter(|git| !git.is_damaged()) {
            None => afresh(fetch)?,
            Some(git) => match fetch.run(&git) {
                // A worn cache is replaced at a quiet moment, not while a push waits.
                Ok(advertised) if !advertised.downloaded && packs(&git) >= MAX_PACKS => {
                    afresh(fetch).unwrap_or((git, advertised))
                }
                Ok(advertised) => (git, advertised),
                Err(failure) if failure.fault == Fault::Server => return Err(failure.error),
                Err(_) => afresh(fetch)?,
            },
        };
        if let Some((label, folder)) = self.label.as_ref().zip(git.scratch()) {
            folder.keep(label);
        }
        let replaced = self.git.replace(git.clone()).filter(|old| !Arc::ptr_eq(old, &git));
        replaced.as_deref().and_then(Git::scratch).inspect(|folder| folder.discard());
        Ok((git, advertised))
    }
}

/// Fetches into a new repository. Only the server can tell which hash that must use.
pub fn afresh(fetch: &Fetch) -> Result<(Arc<Git>, Advertised)> {
    let mut git = Arc::new(Git::temporary(ObjectFormat::Sha1)?);
    let mut outcome = fetch.run(&git);
    if let Err(Fault::Format(format)) = outcome.as_ref().map_err(|failure| failure.fault) {
        git = Arc::new(Git::temporary(format)?);
        outcome = fetch.run(&git);
    }
    Ok((git, outcome.map_err(|failure| failure.error)?))
}

fn packs(git: &Git) -> usize {
    let files = git.scratch().and_then(|folder| folder.path().join("objects/pack").read_dir().ok());
    // Each has an index beside it.
    files.map_or(0, |files| files.count() / 2)
}
