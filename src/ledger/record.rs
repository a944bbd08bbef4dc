//! What is remembered of one workload.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::admission::Admission;
use crate::compare::{Fingerprint, Ownership, Rendered};
use crate::desired::{OnChange, Workload};
use crate::health::{Health, Phase, shorten};
use crate::json::Digest;
use crate::live::{Live, Meta, Summary};
use crate::stamp;

/// How many of a job's runs are kept.
const RUNS_KEPT: usize = 10;
/// How much of its message a run keeps once there is a later one.
const OLD_MESSAGE: usize = 160;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// Of the outermost object that was last sent.
    pub api_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub admission: Admission,
    /// The live object, from when its creation is confirmed until it is seen to be gone.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ownership: Ownership,
    /// A creation that may or may not have reached the server.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: Option<Claim>,
    /// Set before a job is deleted, so that its end is not taken for a loss.
    #[serde(skip_serializing_if = "is_default")]
    pub deleting: bool,

    /// The definition that the object or the last run was made from; unknown if it was taken over.
    #[serde(skip_serializing_if = "is_default")]
    pub applied: Option<Rendered>,
    /// The latest definition that called for no restart or run. Own edits are measured from it.
    #[serde(skip_serializing_if = "is_default")]
    pub seen: Option<Fingerprint>,
    /// The digest of the last value of `run` that was run.
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<Digest>,
    /// Oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "is_default")]
    pub tick: Option<Tick>,

    /// Someone asked for a rerun or a restart.
    #[serde(skip_serializing_if = "is_default")]
    pub requested: bool,
    /// The content that was approved.
    #[serde(skip_serializing_if = "is_default")]
    pub approved: Option<Digest>,
    /// The content that was held as one of too many disruptions. It stays held when the rest go.
    #[serde(skip_serializing_if = "is_default")]
    pub held: Option<Digest>,
    /// rayform has deactivated its Kueue Workload.
    #[serde(skip_serializing_if = "is_default")]
    pub deactivated: bool,

    /// What the definition said, for when it has left git.
    #[serde(skip_serializing_if = "is_default")]
    pub parting: Parting,
    /// Found alive with no record, and not in git.
    #[serde(skip_serializing_if = "is_default")]
    pub stray: bool,
    /// When a finished job left git. Its record stays for a while, so that a revert reruns nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub removed: Option<Timestamp>,

    #[serde(skip_serializing_if = "is_default")]
    pub memo: Option<Memo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub nonce: String,
    /// The digest of the manifest that is sent under it.
    pub manifest: Digest,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    /// Its `RAYFORM_RUN_ID`; empty if rayform did not submit it.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    /// The `jobId` that it used up on a cluster that outlives it.
    #[serde(skip_serializing_if = "is_default")]
    pub job_id: Option<String>,
    pub submitted: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Timestamp>,
    /// `None` while it is under way.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Health>,
    /// It may never have been submitted, so it waits for someone to say whether to run it.
    #[serde(skip_serializing_if = "is_default")]
    pub in_doubt: bool,
}

/// How far a schedule has been served.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    pub schedule: Digest,
    pub until: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parting {
    #[serde(skip_serializing_if = "is_default")]
    pub keep: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hold: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub generated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub matrix: Option<String>,
}

/// What was learnt from the object at one `resourceVersion`. It is true for as long as that
/// version lives, so it can be out of use but never wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memo {
    pub versions: Digest,
    /// The manifest that the object was found to match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub matches: Option<Digest>,
    #[serde(flatten)]
    pub summary: Summary,
}

impl Memo {
    pub fn versions(object: &Meta, child: Option<&Meta>) -> Digest {
        Digest::of(&object.uid).and(&object.version).and(child.map_or("", |child| &child.version))
    }
}

impl Parting {
    pub fn of(workload: &Workload) -> Self {
        let lifecycle = &workload.lifecycle;
        Self {
            keep: lifecycle.keep,
            hold: lifecycle.on_change == Some(OnChange::Hold),
            generated: lifecycle.generated,
            matrix: lifecycle.matrix.clone(),
        }
    }
}

impl Run {
    pub fn phase(&self) -> Option<Phase> {
        self.outcome.as_ref().map(|outcome| outcome.phase)
    }

    /// A run that is known only by its outcome.
    pub fn noted(outcome: Health, now: Timestamp) -> Self {
        Self { submitted: now, ended: Some(now), outcome: Some(outcome), ..Self::default() }
    }
}

impl Record {
    pub fn new(workload: &Workload) -> Self {
        Self {
            api_version: workload.api_version.clone(),
            admission: workload.admission,
            ..Self::default()
        }
    }

    /// A copy of a shared record, to change; a new one if there was none.
    pub fn edit<'a>(
        record: &'a mut Option<Arc<Self>>,
        workload: Option<&Workload>,
    ) -> &'a mut Self {
        Arc::make_mut(
            record.get_or_insert_with(|| Arc::new(workload.map(Self::new).unwrap_or_default())),
        )
    }

    pub fn last_run(&self) -> Option<&Run> {
        self.runs.last()
    }

    pub fn has_open_run(&self) -> bool {
        self.last_run().is_some_and(|run| run.outcome.is_none())
    }

    pub fn add_run(&mut self, run: Run) {
        if let Some(outcome) = self.runs.last_mut().and_then(|last| last.outcome.as_mut()) {
            outcome.message = shorten(&outcome.message, OLD_MESSAGE);
        }
        self.runs.push(run);
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
    }

    /// Gives the run under way, if there is one, its outcome.
    pub fn end_run(&mut self, outcome: Health, at: Timestamp) {
        if let Some(run) = self.runs.last_mut().filter(|run| run.outcome.is_none()) {
            (run.outcome, run.ended) = (Some(outcome), Some(at));
        }
    }

    pub fn stop(&mut self, at: Timestamp) {
        self.end_run(Health::new(Phase::Stopped, "deleted by rayform before it ended"), at);
    }

    /// Takes `workload` as what now runs, or has run. Nothing is pending after this.
    pub fn accept(&mut self, workload: &Workload) {
        self.seen = workload.id.ray_kind().map(|kind| Fingerprint::of(workload, kind));
        self.applied = self.seen.as_ref().map(|seen| seen.rendered.clone());
        self.token = workload.lifecycle.token().or(self.token);
        self.parting = Parting::of(workload);
        (self.requested, self.approved, self.held) = (false, None, None);
    }

    /// Written before the object is created, so that no crash can lead to a second creation.
    pub fn claim(
        &mut self,
        workload: &Workload,
        nonce: &str,
        commit: Option<&str>,
        now: Timestamp,
    ) {
        self.accept(workload);
        self.api_version = workload.api_version.clone();
        self.admission = workload.admission;
        self.claim = Some(Claim { nonce: nonce.into(), manifest: workload.digest });
        (self.uid, self.memo, self.deleting, self.deactivated) = (None, None, false, false);
        if let Some(tick) = &mut self.tick {
            tick.until = now;
        }
        if workload.id.is_job() {
            self.add_run(Run {
                id: stamp::run_id(&workload.id, nonce),
                commit: commit.map(str::to_owned),
                job_id: workload.shared_job_id(),
                submitted: now,
                ..Run::default()
            });
        }
    }

    /// Notes the server's answer to a write, and the manifest that the object now `matches`.
    pub fn confirm(&mut self, answer: &Live, matches: Option<Digest>) {
        (self.uid, self.claim) = (Some(answer.meta.uid.clone()), None);
        self.memo = answer.detail.as_ref().map(|detail| Memo {
            versions: Memo::versions(&answer.meta, None),
            matches,
            summary: detail.summary.clone(),
        });
    }

    /// Whether the two differ in anything that could not be read from the cluster again.
    pub fn differs_in_substance(&self, other: &Self) -> bool {
        let substance = |record: &Self| Self { memo: None, ..record.clone() };
        substance(self) != substance(other)
    }
}
