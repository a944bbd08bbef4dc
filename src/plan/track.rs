//! Brings a record up to date with what the cluster shows, before anything is decided.

use jiff::Timestamp;

use super::subject::{Found, Subject};
use crate::admission::Admission;
use crate::compare::{self, FINGERPRINT_VERSION, Fingerprint, Ownership};
use crate::desired::Workload;
use crate::health::{Health, Phase};
use crate::json::text;
use crate::ledger::{Parting, Run};
use crate::live::Gap;

impl<'a> Subject<'a> {
    pub fn track_present(&mut self, object: Found<'a>) -> Result<(), Gap> {
        let meta = object.meta();
        if self.record().uid.as_ref() != Some(&meta.uid) {
            match &self.record().claim {
                Some(claim) if meta.nonce.as_ref() == Some(&claim.nonce) => self.confirm(object)?,
                _ => self.take_over(object)?,
            }
        }
        self.summarise(object)?;
        if self.record().deleting && !meta.is_terminating {
            self.edit().deleting = false;
        }
        if self.id.is_job() {
            self.track_run(object);
            if self.record().deleting && self.record().has_open_run() {
                let now = self.inputs.now;
                self.edit().stop(now);
            }
        }
        let is_deactivated =
            self.record().deactivated && self.workload.is_none_or(|it| it.lifecycle.suspend);
        if meta.is_terminating && !self.phase().has_ended() {
            self.summary.health = Phase::Terminating.into();
        } else if is_deactivated && matches!(self.phase(), Phase::Queued | Phase::Preempted) {
            self.summary.health = Phase::Suspended.into();
        }
        Ok(())
    }

    /// A creation reached the server, though its answer never reached the ledger.
    fn confirm(&mut self, object: Found) -> Result<(), Gap> {
        let claimed = self.record().claim.as_ref().map(|claim| claim.manifest);
        let live = compare::flatten(object.detail()?.json.parse());
        let ownership = self.workload.filter(|it| Some(it.digest) == claimed).map(|workload| {
            let sent = compare::flatten(workload.manifest.parse());
            Ownership::default().after_write(&sent, &sent, &live, true)
        });
        let record = self.edit();
        (record.uid, record.claim) = (Some(object.meta().uid.clone()), None);
        record.ownership = ownership.unwrap_or(std::mem::take(&mut record.ownership));
        if let Some(run) = record.runs.last_mut().filter(|run| run.in_doubt) {
            (run.in_doubt, run.outcome, run.ended) = (false, None, None);
        }
        Ok(())
    }

    /// An object with our labels that the ledger does not know: adopted, restored, or its record
    /// lost. Nothing is known of what it was made from, so nothing counts as edited.
    fn take_over(&mut self, object: Found) -> Result<(), Gap> {
        let live = object.detail()?.json.parse();
        let (workload, is_job, now) = (self.workload, self.id.is_job(), self.inputs.now);
        let record = self.edit();
        record.api_version = text(&live["apiVersion"]).into();
        record.admission = Admission::of(&live);
        (record.uid, record.claim, record.deleting) =
            (Some(object.meta().uid.clone()), None, false);
        (record.applied, record.seen) = (None, None);
        if let Some(workload) = workload {
            record.ownership = Ownership::of(&compare::flatten(workload.manifest.parse()));
            record.token = workload.lifecycle.token();
        }
        if is_job {
            record.end_run(vanished(), now);
            let submitted = text(&live["metadata"]["creationTimestamp"]).parse().unwrap_or(now);
            record.add_run(Run { submitted, ..Run::default() });
        }
        Ok(())
    }

    fn track_run(&mut self, object: Found) {
        let Some(run) = self.record().last_run() else { return };
        let (phase, now) = (self.phase(), self.inputs.now);
        if let Some(outcome) = &run.outcome {
            // A wrapper may lose its child, or MCAD make another; the first outcome stands.
            self.summary.health = outcome.clone();
            return;
        }
        if run.started.is_some() && phase == Phase::Queued {
            self.summary.health.phase = Phase::Preempted;
        }
        let is_news = phase.has_ended()
            || (!self.has_started() && !matches!(phase, Phase::Queued | Phase::Suspended));
        if !is_news {
            return;
        }
        let job = self.child.unwrap_or(object).live.parse().unwrap_or_default();
        let time = |field: &str| text(&job["status"][field]).parse::<Timestamp>().unwrap_or(now);
        let health = self.summary.health.clone();
        let Some(run) = self.edit().runs.last_mut() else { return };
        run.started.get_or_insert(time("startTime"));
        if phase.has_ended() {
            self.edit().end_run(health, time("endTime"));
        }
    }

    pub fn has_started(&self) -> bool {
        self.record().last_run().is_some_and(|run| run.started.is_some())
    }

    pub fn track_absent(&mut self) {
        if self.record().has_open_run() {
            self.end_absent_run();
        }
        if self.record().uid.is_some() {
            let record = self.edit();
            (record.uid, record.memo, record.ownership) = (None, None, Ownership::default());
        }
        if let Some(outcome) = self.record().last_run().and_then(|run| run.outcome.as_ref()) {
            self.summary.health = outcome.clone();
        }
    }

    fn end_absent_run(&mut self) {
        let (has_started, now) = (self.has_started(), self.inputs.now);
        let record = self.edit();
        let doubt = match (&record.uid, record.deleting) {
            (None, _) => "its submission was never confirmed, and it is not there",
            (_, false) => return record.end_run(vanished(), now),
            (_, true) if has_started => return record.stop(now),
            // If the deletion was never sent, it may have left the queue, run and gone.
            (_, true) => "it was to be deleted from the queue, but that was never confirmed",
        };
        record.end_run(Health::new(Phase::Unknown, doubt), now);
        record.runs.last_mut().into_iter().for_each(|run| run.in_doubt = true);
        record.deleting = false;
    }

    /// Notes what the definition says for later, and that it is in git.
    pub fn track_definition(&mut self, workload: &Workload) {
        let (record, parting) = (self.record(), Parting::of(workload));
        if self.has_record()
            && (record.parting != parting || record.stray || record.removed.is_some())
        {
            let record = self.edit();
            (record.parting, record.stray, record.removed) = (parting, false, None);
        }
    }

    /// The definition's fingerprint. A record with none to compare it to starts from this one.
    pub fn fingerprint(&mut self, workload: &Workload) -> Option<Fingerprint> {
        let kind = self.id.ray_kind()?;
        let seen = self.record().seen.as_ref().filter(|seen| seen.version == FINGERPRINT_VERSION);
        let current = match seen {
            Some(seen) if seen.content == workload.content() => seen.clone(),
            _ => Fingerprint::of(workload, kind),
        };
        if seen.is_none() {
            let record = self.edit();
            (record.seen, record.applied) = (Some(current.clone()), None);
        }
        // The object's stamp outlives a crash between a write and the note of it.
        let is_stamped =
            self.object.is_some_and(|it| it.meta().definition == Some(workload.digest));
        if is_stamped && self.record().applied.as_ref() != Some(&current.rendered) {
            self.edit().applied = Some(current.rendered.clone());
        }
        Some(current)
    }

    /// Makes `current` the definition that later edits are measured from.
    pub fn see(&mut self, current: &Fingerprint) {
        if self.record().seen.as_ref() != Some(current) {
            self.edit().seen = Some(current.clone());
        }
    }

    /// Notes that the object is as `current` says, though nothing may have been written.
    pub fn settle(&mut self, current: &Fingerprint) {
        self.see(current);
        if self.record().applied.as_ref() != Some(&current.rendered) {
            self.edit().applied = Some(current.rendered.clone());
        }
    }
}

fn vanished() -> Health {
    Health::new(Phase::Unknown, "it was deleted before its outcome was seen")
}
