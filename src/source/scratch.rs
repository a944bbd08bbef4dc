//! The temporary folders that remotes are fetched into.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "rayform-git-";
/// Tells our folders from one that merely has such a name. It is written once the lock is held.
const MARK: &str = "rayform-disposable";

/// Removed when it is dropped or, after a crash, when the next one is made.
pub struct Scratch {
    folder: TempDir,
    /// The system frees this however the process ends.
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        remove_abandoned();
        // A private repository stays private on a shared machine.
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?;
        let lock = File::open(&folder)?;
        // Where the file system has no locks, the folder goes unmarked and no one else removes it.
        if lock.lock().is_ok() {
            File::create(folder.path().join(MARK))?;
        }
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let folder = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && folder.join(MARK).exists()
            && File::open(&folder).is_ok_and(|it| it.try_lock().is_ok())
        {
            // What cannot be removed is another user's.
            let _ = fs::remove_dir_all(folder);
        }
    }
}
