//! A git repository that several threads can read.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use git2::{ErrorCode, ObjectFormat, Odb, Oid, Repository};

use super::scratch::Scratch;
use super::{remote, secret};
use crate::error::{Context, Error, Result};

const NO_FOLDER: &str = "cannot make a folder to fetch into";

pub struct Git {
    repository: Mutex<Repository>,
    /// Unlike a `Repository`, this serves several threads at once.
    objects: Odb<'static>,
    damaged: AtomicBool,
    /// The folder of a temporary repository, which lasts as long as its last reader.
    scratch: Option<Scratch>,
}

/// Starts libgit2. That sets environment variables, so a program that will look up hosts on
/// other threads should call this before it starts them.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let silence = remote::silence().as_millis() as i32;
        // SAFETY: these write libgit2's globals, and every use of it waits for this `Once`.
        // They fail only for a negative number.
        #[allow(unsafe_code)]
        unsafe {
            let _ = git2::opts::set_server_connect_timeout_in_milliseconds(silence);
            let _ = git2::opts::set_server_timeout_in_milliseconds(silence);
            // The defaults suit a short command: 256 MiB of objects, each commit that a walk has
            // passed, and every pack kept open.
            let _ = git2::opts::set_cache_max_size(8 << 20);
            let _ = git2::opts::set_cache_object_limit(git2::ObjectType::Commit, 0);
            let _ = git2::opts::set_mwindow_file_limit(256);
        }
    });
}

impl Git {
    pub fn open(path: &Path) -> Result<Self> {
        start();
        Self::new(Repository::open(path).map_err(|error| unopened(path, &error))?, None)
    }

    /// The repository at or above `path`.
    pub fn discover(path: &Path) -> Result<Self> {
        start();
        Self::new(Repository::discover(path).map_err(|error| unopened(path, &error))?, None)
    }

    /// An empty repository in a temporary folder.
    pub fn temporary(format: ObjectFormat) -> Result<Self> {
        Self::reopen(initialise(format)?)
    }

    /// A temporary repository that starts with all that a clone has, and `head` as its one
    /// reference, so that a fetch into it brings only the rest.
    pub fn extending(clone: &Self, head: Oid) -> Result<Self> {
        let (format, theirs) =
            clone.with(|it| Ok((it.object_format(), it.commondir().to_owned())))?;
        let folder = initialise(format)?;
        let ours = folder.path();
        let objects = theirs.join("objects").into_os_string().into_encoded_bytes();
        fs::write(ours.join("objects/info/alternates"), objects).context(|| NO_FOLDER)?;
        if clone.is_shallow() {
            fs::copy(theirs.join("shallow"), ours.join("shallow")).context(|| NO_FOLDER)?;
        }
        let git = Self::reopen(folder)?;
        git.with(|repository| repository.reference("refs/clone", head, true, "").map(drop))?;
        Ok(git)
    }

    /// The repository in a temporary folder, which is given up if it holds none.
    pub fn reopen(folder: Scratch) -> Result<Self> {
        start();
        let repository = Repository::open_bare(folder.path()).inspect_err(|_| folder.discard());
        Self::new(repository.map_err(plain).context(|| NO_FOLDER)?, Some(folder))
    }

    /// After a fetch into a shallow repository, whose edge libgit2 reads only when it is opened.
    pub fn reload(&self) -> Result<()> {
        let mut repository = lock(&self.repository);
        *repository = Repository::open_bare(repository.path()).map_err(plain)?;
        Ok(())
    }

    pub fn is_shallow(&self) -> bool {
        lock(&self.repository).is_shallow()
    }

    pub fn descends(&self, commit: Oid, ancestor: Oid) -> Result<bool> {
        self.with(|repository| repository.graph_descendant_of(commit, ancestor))
    }

    pub fn scratch(&self) -> Option<&Scratch> {
        self.scratch.as_ref()
    }

    fn new(repository: Repository, scratch: Option<Scratch>) -> Result<Self> {
        let objects = Odb::new_ext(repository.object_format()).map_err(plain)?;
        let folder = repository.commondir().join("objects");
        objects.add_disk_alternate(&folder.to_string_lossy()).map_err(plain)?;
        // Until the pre-receive hook has passed a push, git keeps its objects apart.
        if let Some(pushed) = secret::variable("GIT_QUARANTINE_PATH").filter(|_| scratch.is_none())
        {
            objects.add_disk_alternate(&pushed).map_err(plain)?;
            repository.odb().and_then(|own| own.add_disk_alternate(&pushed)).map_err(plain)?;
        }
        Ok(Self { repository: repository.into(), objects, damaged: false.into(), scratch })
    }

    pub fn with<T>(&self, work: impl FnOnce(&Repository) -> Result<T, git2::Error>) -> Result<T> {
        work(&lock(&self.repository)).map_err(|error| self.failed(error))
    }

    pub fn size(&self, object: Oid) -> Result<u64> {
        Ok(self.objects.read_header(object).map_err(|error| self.failed(error))?.0 as u64)
    }

    pub fn content(&self, object: Oid) -> Result<Vec<u8>> {
        Ok(self.objects.read(object).map_err(|error| self.failed(error))?.data().to_vec())
    }

    /// Whether a read has failed, after which a cache is not worth keeping.
    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    fn failed(&self, error: git2::Error) -> Error {
        self.damaged.store(true, Ordering::Relaxed);
        Error::new(format!("cannot read the git repository: {}", error.message()))
    }

    /// The commit with this full hash, if the repository has it.
    pub fn commit(&self, hash: &str) -> Option<Oid> {
        let repository = lock(&self.repository);
        let id = Oid::from_str_ext(hash, repository.object_format()).ok()?;
        repository.find_commit(id).is_ok().then_some(id)
    }

    /// The commit that a revision names, and the full name of the branch or tag if it is one.
    pub fn resolve(&self, rev: &str) -> Option<(Oid, Option<String>)> {
        if let Some(commit) = self.commit(rev) {
            return Some((commit, None));
        }
        let repository = lock(&self.repository);
        // git would prefer a tag, but anyone may be able to push one named like a protected branch.
        let (object, reference) = (repository.revparse_ext(&format!("refs/heads/{rev}")))
            .or_else(|_| repository.revparse_ext(rev))
            .ok()?;
        let name = reference.and_then(|found| Some(found.resolve().ok()?.name().ok()?.to_owned()));
        Some((object.peel_to_commit().ok()?.id(), name))
    }
}

fn initialise(format: ObjectFormat) -> Result<Scratch> {
    start();
    let folder = Scratch::new().context(|| NO_FOLDER)?;
    let mut options = git2::RepositoryInitOptions::new();
    options.bare(true).external_template(false).object_format(format);
    Repository::init_opts(folder.path(), &options).map_err(plain).context(|| NO_FOLDER)?;
    Ok(folder)
}

/// As a commit names them. libgit2 shows none at the edge of a shallow clone.
pub fn parents(commit: &git2::Commit<'_>) -> Vec<String> {
    let header = String::from_utf8_lossy(commit.raw_header_bytes());
    header.lines().filter_map(|line| line.strip_prefix("parent ")).map(String::from).collect()
}

/// None of this module's locks guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// libgit2's message, without its class and code.
pub fn plain(error: git2::Error) -> Error {
    Error::new(error.message())
}

fn unopened(path: &Path, error: &git2::Error) -> Error {
    let path = path.display();
    match error.code() {
        ErrorCode::NotFound => Error::new(format!("{path} is not a git repository")),
        ErrorCode::Owner => Error::new(error.message())
            .hint(format!("if you trust it: git config --global --add safe.directory {path}")),
        _ => Error::new(format!("cannot open the git repository {path}: {}", error.message())),
    }
}
