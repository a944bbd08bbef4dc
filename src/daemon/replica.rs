//! This replica among the others: its share of the environments, and who a Lease's holder is.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use tokio::time::Instant;

use crate::cluster::lease::RENEWAL;

/// How many environments this replica owns.
#[derive(Default)]
pub struct Load {
    owned: AtomicUsize,
    last_shed: Mutex<Option<Instant>>,
}

impl Load {
    pub fn get(&self) -> usize {
        self.owned.load(Ordering::Relaxed)
    }

    pub fn gain(&self) {
        self.owned.fetch_add(1, Ordering::Relaxed);
    }

    pub fn lose(&self) {
        self.owned.fetch_sub(1, Ordering::Relaxed);
    }

    /// Whether to give up an environment. One at a time, so the standby can tell its new load.
    pub fn sheds_to(&self, standby: usize) -> bool {
        let mut last = self.last_shed.lock().unwrap_or_else(PoisonError::into_inner);
        let sheds = self.get() > standby.saturating_add(1)
            && last.is_none_or(|last| last.elapsed() > RENEWAL);
        *last = sheds.then(Instant::now).or(*last);
        sheds
    }
}

/// The process of a holder on this host. An identity is a host, a process and a random part.
fn local_process(holder: &str) -> Option<u32> {
    let host = gethostname::gethostname();
    let rest = holder.strip_prefix(&*host.to_string_lossy())?.strip_prefix('/')?;
    rest.split('/').next()?.parse().ok()
}

pub fn is_this_process(holder: &str) -> bool {
    local_process(holder) == Some(std::process::id())
}

/// Whether a holder that this replica finds at its start ran on this host, and has ended.
/// A container that is restarted gives its new process the number of the old one.
pub fn is_predecessor(holder: &str) -> bool {
    let processes = Path::new("/proc");
    let has_ended = |process: u32| {
        processes.join("self").exists() && !processes.join(process.to_string()).exists()
    };
    is_this_process(holder) || local_process(holder).is_some_and(has_ended)
}
