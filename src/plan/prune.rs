//! Workloads that have left git.

use super::subject::Subject;
use super::{Action, Change, Gate, Hold, Inputs, Operation, Wait, words};
use crate::health::Phase;
use crate::live::Gap;

impl Subject<'_> {
    pub fn plan_removal(&mut self) -> Result<(), Gap> {
        let Inputs { desired, intent, .. } = self.inputs;
        if desired.invalid.contains(self.id) {
            self.note = Some("frozen until its definition is fixed".into());
            return Ok(());
        }
        let is_complete = desired.is_complete() && !intent.hold_prunes;
        let Some(object) = self.object.filter(|found| self.owns(found.meta())) else {
            self.object = None;
            if is_complete {
                self.close();
            }
            return Ok(());
        };
        if object.meta().is_terminating {
            return Ok(());
        }
        let holds_data = self.id.is_core("PersistentVolumeClaim")
            || self.id.is_core("PersistentVolume")
            || self.id.is_core("Namespace")
            || self.id.kind == "CustomResourceDefinition";
        if holds_data || self.record().parting.keep {
            let why = if holds_data {
                format!("a {} is never pruned", self.id.kind)
            } else {
                "prune is false".into()
            };
            self.note = Some(format!("no longer in git, but {why}"));
            return Ok(());
        }

        let live = object.detail()?.json.parse();
        let record = self.record();
        let is_running = record.has_open_run() && (self.has_started() || self.child.is_some());
        let consequence = match self.phase() {
            _ if is_running => String::new(),
            Phase::Starting | Phase::Running | Phase::Upgrading => {
                format!("stops {}", words::size(&live))
            }
            Phase::Queued | Phase::Preempted => "leaves the queue".into(),
            _ => String::new(),
        };
        let gate = match () {
            () if !is_complete => Gate::Waiting(Wait::CompleteRender),
            () if record.stray => Gate::Held(Hold::Stray),
            () if record.parting.hold => Gate::Held(Hold::OnChange),
            () if is_running => Gate::Waiting(Wait::Run),
            () => Gate::Go,
        };
        let change =
            Change::new(Action::Delete, Operation::Delete, "removed from git").causing(consequence);
        let disrupts = !record.parting.generated && is_complete;
        self.changes.push(Change { gate, disrupts, ..change });
        Ok(())
    }

    /// It has left both git and the cluster. Only a job's runs are worth remembering.
    fn close(&mut self) {
        let record = self.record();
        if record.runs.is_empty() {
            self.forget();
        } else if record.removed.is_none() {
            let now = self.inputs.now;
            let record = self.edit();
            (record.removed, record.deleting, record.requested, record.tick) =
                (Some(now), false, false, None);
        }
    }
}
