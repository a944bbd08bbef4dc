//! The planner's clock: scheduled jobs, and the windows for disruptions.

use jiff::Timestamp;

use super::subject::Subject;
use crate::desired::{Schedule, Window, Workload};
use crate::json::Digest;
use crate::ledger::Tick;

impl Schedule {
    /// The first tick after `time`.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = self
            .cron
            .find_next_occurrence(&time.to_zoned_datetime(self.zone.clone()), false)
            .ok()?;
        Some(next.timestamp())
    }

    fn digest(&self) -> Digest {
        Digest::of(self.cron.pattern.to_string()).and(self.zone.iana_name().unwrap_or_default())
    }
}

/// `Ok` while disruptions may happen; otherwise when they next may.
pub(super) fn window(windows: &[Window], now: Timestamp) -> Result<(), Option<Timestamp>> {
    let is_open = |window: &Window| {
        let earliest = now.checked_sub(window.lasts).unwrap_or(Timestamp::MIN);
        window.opens.after(earliest).is_some_and(|opened| opened <= now)
    };
    if windows.is_empty() || windows.iter().any(is_open) {
        return Ok(());
    }
    Err(windows.iter().filter_map(|window| window.opens.after(now)).min())
}

impl Subject<'_> {
    /// Whether a tick is due. However many were missed, they are one tick; one that comes while
    /// a run is under way, or while the job is suspended, is skipped.
    pub fn follow_schedule(&mut self, workload: &Workload) -> bool {
        let Some(schedule) = &workload.lifecycle.schedule else {
            if self.record().tick.is_some() {
                self.edit().tick = None;
            }
            return false;
        };
        let now = self.inputs.now;
        let until_now = Tick { schedule: schedule.digest(), until: now };
        let Some(tick) = self.record().tick.filter(|tick| tick.schedule == until_now.schedule)
        else {
            self.edit().tick = Some(until_now);
            self.edit().token = workload.lifecycle.token();
            self.note = schedule.after(now).map(|next| format!("next run at {next}"));
            return false;
        };

        let has_ticked = schedule.after(tick.until).is_some_and(|next| next <= now);
        let is_due = has_ticked && !self.record().has_open_run() && !workload.lifecycle.suspend;
        if has_ticked && !is_due && self.inputs.intent.run_schedules {
            self.edit().tick = Some(until_now);
        }
        self.note = match is_due && !self.inputs.intent.run_schedules {
            true => Some("a scheduled run is due, and the daemon starts it".into()),
            false => schedule.after(now).map(|next| format!("next run at {next}")),
        };
        is_due && self.inputs.intent.run_schedules
    }
}
