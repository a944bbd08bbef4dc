//! The decision on one workload: bring its record up to date, and hand it to the rules for its case.

use super::subject::Subject;
use super::{Gate, Wait};
use crate::desired::Workload;
use crate::live::Gap;
use crate::ray::RayKind;

impl Subject<'_> {
    pub fn decide(&mut self) -> Result<(), Gap> {
        self.locate()?;
        match self.object {
            Some(object) if self.owns(object.meta()) => self.track_present(object)?,
            _ => self.track_absent(),
        }
        if let Some(error) = self.inputs.intent.failed.get(self.id) {
            self.problem = Some(error.clone());
            return Ok(());
        }
        let pin = self.inputs.ledger.head.pin(self.id);
        match (self.workload, self.object) {
            _ if pin.is_some() && self.id.is_job() => {}
            (None, _) => self.plan_removal()?,
            (Some(workload), Some(object))
                if !self.owns(object.meta()) && !object.meta().is_terminating =>
            {
                self.plan_adoption(workload, object)?;
            }
            (Some(workload), _) => self.plan_wanted(workload)?,
        }
        if let Some(commit) = pin {
            self.note = Some(format!("pinned to {commit:.8}"));
        }
        self.plan_release();
        Ok(())
    }

    fn plan_wanted(&mut self, workload: &Workload) -> Result<(), Gap> {
        self.note_request();
        // What is on its way out is planned for as if gone, and then waited for.
        let going = self.object.take_if(|object| object.meta().is_terminating);
        let is_blocked =
            going.is_some() || (self.object.is_none() && self.is_name_in_use(workload)?);
        match self.id.ray_kind() {
            Some(RayKind::Job) => self.plan_job(workload)?,
            Some(RayKind::Cluster | RayKind::Service) => self.plan_standing(workload)?,
            Some(RayKind::CronJob) | None => self.plan_companion(workload)?,
        }
        self.track_definition(workload);
        self.object = self.object.or(going);
        for change in self.changes.iter_mut().filter(|change| is_blocked && !change.gate.is_held())
        {
            change.gate = Gate::Waiting(Wait::Deletion);
        }
        Ok(())
    }

    /// A deleted wrapper's child may linger, and a workload of another kind may have its wrapper's name.
    fn is_name_in_use(&self, workload: &Workload) -> Result<bool, Gap> {
        let wrappers = self.wrapper_listing()?.filter(|_| workload.admission.wraps());
        let wrapper = wrappers.map(|listing| listing.find(&self.id.name)).transpose()?.flatten();
        Ok(self.child.is_some() || wrapper.is_some())
    }

    fn note_request(&mut self) {
        if self.selected
            && self.inputs.intent.again.is_some_and(|it| it.applies(self.id, self.phase()))
        {
            self.edit().requested = true;
        }
    }
}
