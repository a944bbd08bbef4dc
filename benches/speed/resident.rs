//! What processes that stay running cost, from /proc.

use std::time::Duration;

use crate::support::wait_until;

/// Linux counts a process's CPU time in these.
const TICK: Duration = Duration::from_millis(10);

/// Their process ids.
pub struct Residents(pub Vec<u32>);

impl Residents {
    /// Waits until they have used next to no CPU time for a moment.
    pub fn settle(&self) {
        wait_until("the processes to rest", || {
            let before = self.cpu();
            std::thread::sleep(Duration::from_millis(150));
            self.cpu() == before
        });
    }

    pub fn cpu(&self) -> Duration {
        let ticks = |stat: &str| -> u64 {
            let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
            user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
        };
        TICK * self.sum("stat", ticks).try_into().unwrap()
    }

    /// A field of /proc/PID/status, in KiB.
    pub fn memory(&self, field: &str) -> u64 {
        self.sum("status", |status| {
            let line = status.lines().find(|line| line.starts_with(field)).unwrap();
            line.split_whitespace().nth(1).unwrap().parse().unwrap()
        })
    }

    fn sum(&self, file: &str, figure: impl Fn(&str) -> u64) -> u64 {
        let read = |id| std::fs::read_to_string(format!("/proc/{id}/{file}")).unwrap();
        self.0.iter().map(|id| figure(&read(id))).sum()
    }
}
