//! Clusters and services: work that stands until it is changed.

use super::subject::{Found, Subject};
use super::update::{own_gate, write};
use super::{Action, Change, Gate, Hold, Operation, words};
use crate::admission::Admission;
use crate::compare::{self, Comparison, ServiceEffect};
use crate::desired::{OnChange, Workload};
use crate::health::Phase;
use crate::live::Gap;
use crate::quota;
use crate::ray::RayKind;

impl<'a> Subject<'a> {
    pub fn plan_standing(&mut self, workload: &Workload) -> Result<(), Gap> {
        let Some(object) = self.object else {
            let reason = if self.has_record() { "missing from the cluster" } else { "new" };
            self.changes.push(self.creation(workload, reason));
            return Ok(());
        };
        let Some(current) = self.fingerprint(workload) else { return Ok(()) };
        let comparison = self.compare(workload, object)?;
        if self.record().requested {
            let consequence = words::restart(&object.detail()?.json.parse(), workload);
            let change = Change::new(Action::Restart, Operation::Supersede, "asked for");
            self.changes.push(change.causing(consequence).disruptive(Gate::Go));
            return Ok(());
        }
        let is_redefined = self.is_redefined(&current);
        let is_known = self.record().applied.is_some();
        // A rollback is as deliberate as an edit.
        let is_pinned = self.inputs.ledger.head.pin(self.id).is_some();
        let is_own = self.own_edit(workload, &current).fixed || (is_pinned && is_redefined);
        let Some(comparison) = comparison else {
            self.settle(&current);
            return self.plan_suspension(workload, object);
        };

        let has_no_pods = match self.phase() {
            Phase::Queued | Phase::Suspended => true,
            Phase::Failed | Phase::Unknown => object.is_wrapper() && self.child.is_none(),
            _ => false,
        };
        let is_service = self.id.ray_kind() == Some(RayKind::Service);

        if !comparison.needs_new_pods() {
            self.update_in_place(workload, object, &comparison, true);
        } else if has_no_pods {
            self.redefine_idle(workload, object, &comparison);
        } else if is_service
            && (is_known || is_own)
            && Self::ignores_template_edits(object, &comparison)
        {
            self.upgrade(workload, object, &comparison);
        } else if is_known && !is_redefined && Self::ignores_template_edits(object, &comparison) {
            let change =
                Change::new(Action::Update, write(&comparison.merged, true), "drifted from git");
            self.changes.push(change.causing("in place; its pods stay"));
        } else {
            let gate = match () {
                () if is_own => own_gate(workload, Gate::Go),
                () if is_redefined => Gate::Held(Hold::Inherited),
                () => Gate::Held(Hold::Drift),
            };
            let reason = if is_own || is_redefined { "changed in git" } else { "differs from git" };
            self.changes.push(restart(workload, object, &comparison, reason).disruptive(gate));
            self.update_in_place(workload, object, &comparison, false);
            if !is_own {
                self.see(&current);
            }
        }
        self.plan_suspension(workload, object)
    }

    /// KubeRay moves a service to a new cluster while the old one serves, which disturbs nothing.
    fn upgrade(&mut self, workload: &Workload, object: Found, comparison: &Comparison) {
        let Comparison { live, merged, .. } = comparison;
        let change =
            |action| Change::new(action, write(merged, true), self.cause(workload, object));
        let change = match compare::service_effect(live, merged) {
            ServiceEffect::Nothing => {
                change(Action::Update).causing("has no effect until its cluster is next replaced")
            }
            ServiceEffect::NewGroups => {
                change(Action::Update).causing("adds worker groups in place")
            }
            ServiceEffect::NewCluster => {
                let total =
                    |object| quota::total(&quota::pod_sets(object, quota::Measure::Initial));
                let mut peak = total(live);
                peak.add(&total(merged), 1);
                let peak = match peak.gpus() {
                    gpus if gpus.is_zero() => format!("{} CPUs", peak.get("cpu").rounded()),
                    gpus => format!("{} GPUs", gpus.rounded()),
                };
                let gate = match workload.lifecycle.on_change {
                    Some(OnChange::Hold) => Gate::Held(Hold::OnChange),
                    _ => Gate::Go,
                };
                change(Action::Upgrade)
                    .causing(format!("starts a second cluster and then moves traffic, so it needs {peak} at the peak"))
                    .gated(gate)
            }
        };
        let is_held = change.gate.is_held();
        self.changes.push(change);
        if is_held {
            self.update_in_place(workload, object, comparison, false);
        }
    }
}

fn restart(workload: &Workload, object: Found, comparison: &Comparison, reason: &str) -> Change {
    let Comparison { live, merged, is_misplaced, .. } = comparison;
    let is_plain = !object.is_wrapper() && !is_misplaced && Admission::of(live) == Admission::None;
    // Where KubeRay replaces the pods itself, the object and its Service can stay.
    let is_native = is_plain
        && (compare::recreates_pods(merged) || workload.id.ray_kind() == Some(RayKind::Service));
    let operation = if is_native { write(merged, true) } else { Operation::Supersede };
    Change::new(Action::Restart, operation, reason).causing(words::restart(live, workload))
}
