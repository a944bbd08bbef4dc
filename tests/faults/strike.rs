//! One sync, with some of its requests spoilt.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::{Answer, Lab, Verdict, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// `kill -9`, with the request in flight.
    Kill,
    Cut,
    Status(u16),
}

#[derive(Clone, Copy, Debug)]
pub struct Strike {
    pub fault: Fault,
    /// Whether the server carries out the request first.
    pub committed: bool,
    /// Whether reads are counted and spoilt too.
    pub reads: bool,
    /// How many requests pass before it.
    pub after: usize,
    pub length: usize,
}

impl Strike {
    pub fn kill(after: usize, committed: bool) -> Self {
        Self { fault: Fault::Kill, committed, reads: false, after, length: usize::MAX }
    }

    pub fn random(rng: &mut fastrand::Rng) -> Self {
        let (fault, committed) = match rng.u8(..10) {
            0..4 => (Fault::Kill, rng.bool()),
            4..6 => (Fault::Cut, rng.bool()),
            // A server that times out or fails inside may have stored the write, or not.
            6..8 => (Fault::Status(rng.choice([500, 504]).unwrap()), rng.bool()),
            _ => (Fault::Status(rng.choice([403, 429, 503]).unwrap()), false),
        };
        let reads = rng.u8(..4) == 0;
        let length = if fault == Fault::Kill { usize::MAX } else { rng.usize(1..5) };
        Self { fault, committed, reads, after: rng.usize(..if reads { 24 } else { 11 }), length }
    }

    /// Tells whether the sync got far enough to be struck.
    pub fn sync(self, lab: &Lab) -> bool {
        let seen = Arc::new(AtomicUsize::new(0));
        let counter = seen.clone();
        lab.proxy.intercept(move |request| {
            let place = (self.reads || request.is_write()).then(|| counter.fetch_add(1, SeqCst));
            match place.and_then(|place| place.checked_sub(self.after)) {
                Some(0) if self.committed => Verdict::After(self.answer()),
                // A killed process sends no more.
                Some(_) if self.fault == Fault::Kill => Verdict::Instead(Answer::Hang),
                Some(past) if past < self.length && self.committed => Verdict::After(self.answer()),
                Some(past) if past < self.length => Verdict::Instead(self.answer()),
                _ => Verdict::Pass,
            }
        });
        let has_struck = || seen.load(SeqCst) > self.after;
        let mut sync = lab.spawn("sync");
        wait_until("the sync to end", || {
            self.fault == Fault::Kill && has_struck() || sync.process.status().is_some()
        });
        sync.kill().never_says("panicked");
        lab.proxy.heal();
        has_struck()
    }

    fn answer(self) -> Answer {
        match self.fault {
            Fault::Kill => Answer::Hang,
            Fault::Cut => Answer::Cut,
            Fault::Status(code) => Answer::Status(code, "injected".into()),
        }
    }
}

/// Spares a test the wait for a dead holder's Lease to run out.
pub fn expire_leases(lab: &Lab) {
    for lease in lab.ns.names("Lease") {
        lab.ns.delete("Lease", &lease);
    }
}
