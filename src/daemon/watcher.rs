//! Notices changes to a working folder.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::source::{Source, is_dropping};

/// An editor's save is several events: a write, a rename or two, a change of mode.
const QUIET: Duration = Duration::from_millis(100);
const MAX_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Watcher {
    changes: Arc<Notify>,
    /// The folder by path and inode, since a watch does not survive the folder being replaced.
    watched: Option<(PathBuf, u64)>,
    watch: Option<RecommendedWatcher>,
}

impl Watcher {
    /// Makes sure that this source's folder is the one being watched.
    pub fn follow(&mut self, source: &Source) {
        let Some(root) = source.root() else { return };
        let folder = root.metadata().ok().map(|found| (root.to_owned(), found.ino()));
        if folder == self.watched {
            return;
        }
        self.watched = folder;
        let checkout = root.ancestors().nth(Path::new(source.folder()).components().count());
        self.watch = watch(root, checkout.unwrap_or(root), self.changes.clone())
            .inspect_err(|error| {
                tracing::warn!("cannot watch the folder, so it is read at each interval: {error}");
            })
            .ok();
    }

    /// Waits for a change, and then for the folder to fall quiet.
    pub async fn changed(&self) {
        self.changes.notified().await;
        let quiet = async { while timeout(QUIET, self.changes.notified()).await.is_ok() {} };
        let _ = timeout(MAX_WAIT, quiet).await;
    }
}

fn watch(root: &Path, checkout: &Path, changes: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let top = checkout.to_owned();
    let handler = move |event: notify::Result<Event>| {
        let counts = |path: &PathBuf| matters(path.strip_prefix(&top).unwrap_or(path));
        // An error, or an event with no path, means that events were lost.
        if !event.is_ok_and(|event| !event.paths.is_empty() && !event.paths.iter().any(counts)) {
            changes.notify_one();
        }
    };
    // Our own reading must not count as a change.
    let config =
        Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
    let mut watcher = RecommendedWatcher::new(handler, config)?;
    watcher.watch(root, RecursiveMode::Recursive)?;
    if checkout != root {
        watcher.watch(&checkout.join(".git"), RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

/// A commit changes none of the files, but it does release what a dirty tree held.
fn matters(path: &Path) -> bool {
    path.starts_with(".git/HEAD.lock")
        || !path.iter().any(|part| is_dropping(&part.to_string_lossy()))
}
