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
        self.decide_again();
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::desired::Desired;
    use crate::health::Phase;
    use crate::ledger::{Ledger, Record};
    use crate::live::Observed;
    use crate::plan::{Intent, Plan, forecast::plan_offline};
    use crate::project::Project;
    use crate::source::Memory;

    /// A daemon with one job, due at 02:30 in Berlin, which is 01:30 UTC in winter.
    struct Daemon {
        desired: Desired,
        ledger: Ledger,
    }

    impl Daemon {
        fn new(extra: &str) -> Self {
            let job = format!(
                "kind: RayJob\nentrypoint: x\nschedule: 30 2 * * *\ntimeZone: Europe/Berlin\n{extra}"
            );
            let tree = Memory::from([
                ("rayform.yaml", "project: p\ndefaults: {image: ray}"),
                ("environments/e.yaml", "namespace: n"),
                ("workloads/nightly.yaml", job.as_str()),
            ]);
            Self {
                desired: Project::load(&tree).unwrap().render("e", &[]).unwrap(),
                ledger: Ledger::default(),
            }
        }

        /// Whether a pass at that time starts a run. The run ends at once.
        fn starts_at(&mut self, time: &str) -> bool {
            let (now, plan) = self.plan(time);
            let (step, workload) = (&plan.steps[0], &self.desired.workloads[0]);
            let mut record = Record::clone(step.record.as_ref().unwrap());
            if step.next().is_some() {
                record.claim(workload, "nonce", None, now);
                record.runs.last_mut().unwrap().outcome = Some(Phase::Succeeded.into());
            }
            self.ledger.records.insert(step.id.clone(), Arc::new(record));
            step.next().is_some()
        }

        fn plan(&self, time: &str) -> (Timestamp, Plan) {
            let (now, intent) =
                (time.parse().unwrap(), Intent { run_schedules: true, ..Intent::default() });
            (
                now,
                plan_offline(
                    &self.desired,
                    Observed::default(),
                    |_, _| None,
                    &self.ledger,
                    &intent,
                    now,
                ),
            )
        }
    }

    #[test]
    fn a_job_runs_once_a_tick_from_when_it_is_first_seen() {
        let mut daemon = Daemon::new("");
        assert!(!daemon.starts_at("2027-01-01T12:00Z"));
        assert_eq!(daemon.plan("2027-01-01T12:00Z").1.wake_at, "2027-01-02T01:30Z".parse().ok());
        assert!(!daemon.starts_at("2027-01-02T01:29:59Z"));
        assert!(daemon.starts_at("2027-01-02T01:30:00.2Z"));
        assert!(!daemon.starts_at("2027-01-02T01:30:00.7Z"));
        assert!(daemon.starts_at("2027-01-03T01:30Z"));
    }

    #[test]
    fn missed_ticks_are_caught_up_once() {
        let mut daemon = Daemon::new("");
        daemon.starts_at("2027-01-01T12:00Z");
        assert!(daemon.starts_at("2027-01-09T12:00Z"));
        assert!(!daemon.starts_at("2027-01-09T12:01Z"));
    }

    #[test]
    fn the_hour_that_comes_twice_in_autumn_is_one_tick() {
        let mut daemon = Daemon::new("");
        daemon.starts_at("2027-10-30T12:00Z");
        let times = ["00:30", "00:45", "01:00", "01:15", "01:30", "02:30"];
        assert_eq!(
            times.iter().filter(|time| daemon.starts_at(&format!("2027-10-31T{time}Z"))).count(),
            1
        );
    }

    #[test]
    fn an_edit_starts_nothing_and_ticks_pass_while_it_is_suspended() {
        let mut daemon = Daemon::new("");
        daemon.starts_at("2027-01-01T12:00Z");
        daemon.starts_at("2027-01-02T01:30Z");
        daemon.desired = Daemon::new("suspend: true").desired;
        assert!(!daemon.starts_at("2027-01-03T01:30Z"));
        daemon.desired = Daemon::new("image: other").desired;
        assert!(!daemon.starts_at("2027-01-03T09:00Z"));
        assert!(daemon.starts_at("2027-01-04T01:30Z"));
    }
}
