//! The temporary folders that remotes are fetched into.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const PREFIX: &str = "rayform-git-";
/// Tells our folders from one that merely has such a name. It is made once the lock is held,
/// and holds the label of a folder that is kept.
const MARK: &str = "rayform-disposable";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Unless it is kept, it is removed when it is dropped or, after a crash, when the next is made.
pub struct Scratch {
    path: PathBuf,
    /// The system frees this however the process ends.
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        for abandoned in marked().filter(|path| !is_kept(path)).filter_map(Self::claim) {
            drop(abandoned);
        }
        // A private repository stays private on a shared machine.
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?;
        let lock = File::open(&folder)?;
        // Where the file system has no locks, the folder goes unmarked and no one else touches it.
        if lock.lock().is_ok() {
            File::create(folder.path().join(MARK))?;
        }
        Ok(Self { path: folder.keep(), _lock: lock })
    }

    /// A folder that an earlier process of this user kept under this label.
    pub fn resume(label: &str) -> Option<Self> {
        // Anyone can make a folder here, and its git configuration would decide what is fetched.
        let user = tempfile::tempfile().ok()?.metadata().ok()?.uid();
        let is_own = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.uid() == user);
        let has_label =
            |path: &PathBuf| fs::read(path.join(MARK)).is_ok_and(|it| it == label.as_bytes());
        marked().filter(is_own).filter(has_label).find_map(Self::claim)
    }

    fn claim(path: PathBuf) -> Option<Self> {
        let lock = File::open(&path).ok()?;
        lock.try_lock().ok()?;
        Some(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the folder for [`Self::resume`] to find, for a week from now. A failure only costs that.
    pub fn keep(&self, label: &str) {
        let mark = File::options().write(true).open(self.path.join(MARK));
        let _ = mark.and_then(|mut mark| mark.write_all(label.as_bytes()));
    }

    /// Undoes [`Self::keep`].
    pub fn discard(&self) {
        let _ = File::options().write(true).truncate(true).open(self.path.join(MARK));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !is_kept(&self.path) {
            // What cannot be removed is another user's.
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

fn marked() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        .map(|entry| entry.path())
        .filter(|path| path.join(MARK).exists())
}

fn is_kept(folder: &Path) -> bool {
    let is_recent = |time| time + KEPT_FOR > SystemTime::now();
    let mark = folder.join(MARK).metadata();
    mark.is_ok_and(|mark| mark.len() > 0 && mark.modified().is_ok_and(is_recent))
}
