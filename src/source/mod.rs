//! Where a repository's files come from: a folder, or a commit read with no checkout.

mod approvals;
mod commit;
mod files;
mod folder;
mod git;
mod history;
mod index;
mod listing;
mod memory;
mod open;
mod order;
mod protected;
mod remote;
mod scratch;
pub mod secret;
mod signature;
mod wire;

use serde::{Deserialize, Serialize};

pub use self::files::is_dropping;
pub use self::git::{plain, start as start_git};
pub use self::listing::{Changes, Listing};
pub use self::memory::Memory;
pub use self::open::Source;
pub use self::protected::Guards;
pub use self::remote::{Address, Remote, authority};
pub use self::signature::Signers;
use crate::error::Result;
use crate::json::Digest;

/// The file that marks the root of a rayform repository.
pub const MARKER: &str = "rayform.yaml";

/// The files of a rayform repository. Paths are relative to the folder of `rayform.yaml`,
/// with `/` between parts, and neither they nor symlinks lead outside the repository.
pub trait Tree: Send + Sync {
    /// Every file under `folder`, at any depth, sorted by path. `None` if there is no such
    /// folder or, since git has no empty folders, if it holds no file. The path of a file gives
    /// that one entry.
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>>;

    /// The files that `list` gives for a folder, to compare with an `earlier` listing of it, from
    /// any tree. What is known to be the same in both need not be looked at.
    fn listing(&self, folder: &str, _earlier: &Listing) -> Result<Listing> {
        Ok(Listing::flat(folder, &self.list(folder)?.unwrap_or_default()))
    }

    /// `None` if there is no such file. A file of more than `limit` bytes is an error.
    fn read(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: String,
    /// Equal only for equal content, where the tree knows that without reading the file.
    pub version: Option<Digest>,
    pub executable: bool,
}

/// The commit that a tree was read from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// `None` outside git, or before the first commit.
    pub commit: Option<String>,
    /// Whether the files differ from the commit's.
    pub dirty: bool,
    pub subject: String,
    pub author: String,
}

/// How a revision stands to one that was synced before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Same,
    Newer,
    Older,
    /// Neither descends from the other as far as this clone can tell: after a force-push,
    /// in a shallow clone or on another branch. `tip` says that it is the deployed branch's tip.
    Unproved {
        tip: bool,
    },
}

/// What tells one repository from another with the same `project`. Stored in clusters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// The first commit, which a shallow clone does not know.
    pub root_commit: Option<String>,
    /// The remote's host and path, alike for SSH and HTTPS, with no credentials.
    pub remote: Option<String>,
    /// The folder of `rayform.yaml` within the git repository.
    pub folder: String,
}
