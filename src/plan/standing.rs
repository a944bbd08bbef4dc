//! Clusters and services: work that stands until it is changed.

use serde_json::Value;

use super::subject::{Found, Subject};
use super::update::{own_gate, write};
use super::{Action, Change, Gate, Hold, Operation, words};
use crate::admission::Admission;
use crate::compare::{self, Comparison, Fingerprint, ServiceEffect};
use crate::desired::Workload;
use crate::health::Phase;
use crate::live::Gap;
use crate::quota::{self, Measure};
use crate::ray::{self, RayKind};

/// Why new pods may be called for.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    OwnEdit,
    Inherited,
    /// The definition is the one that the object was made from.
    Drift,
    /// The object was taken over, so nobody knows what it was made from.
    Unknown,
}

impl<'a> Subject<'a> {
    pub fn plan_standing(&mut self, workload: &Workload) -> Result<(), Gap> {
        let Some(object) = self.object else {
            self.plan_creation(workload);
            return Ok(());
        };
        let Some(current) = self.fingerprint(workload) else { return Ok(()) };
        if self.record().requested {
            let change = restart(
                workload,
                &object.detail()?.json.parse(),
                Operation::Supersede,
                "asked for",
            );
            self.changes.push(change.disruptive(Gate::Go));
            return self.plan_suspension(workload, object);
        }

        let mut cause = self.judge(workload, &current);
        match self.compare(workload, object)? {
            Some(comparison) if comparison.needs_new_pods() => {
                // A `default` LocalQueue has taken it, so an edit that was to apply in place cannot.
                let is_captured =
                    workload.admission == Admission::None && !Self::is_plain(object, &comparison);
                if is_captured && cause == Cause::Drift && self.own_edit(workload, &current).spec {
                    cause = Cause::OwnEdit;
                }
                self.plan_new_pods(workload, object, &comparison, cause);
            }
            // Someone made the same edit by hand, which no pod has heard of.
            _ if matches!(cause, Cause::OwnEdit | Cause::Inherited)
                && self.keeps_stale_pods(object)? =>
            {
                let live = object.detail()?.json.parse();
                let change = restart(
                    workload,
                    &live,
                    Operation::Supersede,
                    "its pods are older than its definition",
                );
                self.changes.push(change.disruptive(gate(workload, cause)));
            }
            Some(comparison) if self.may_set_off_recreation(object, &comparison)? => {
                if self.own_edit(workload, &current).spec || self.is_pinned() {
                    cause = Cause::OwnEdit;
                } else if self.record().applied.as_ref().is_some_and(|it| *it != current.rendered) {
                    cause = Cause::Inherited;
                }
                let reason =
                    "with Recreate, KubeRay replaces pods that are older than the last edit";
                let change =
                    restart(workload, &comparison.live, write(&comparison.merged, true), reason);
                self.changes.push(change.disruptive(gate(workload, cause)));
            }
            Some(comparison) => {
                self.update_in_place(workload, object, &comparison, true);
                if self.inherits_fewer_pods(workload, object, &comparison, &current) {
                    self.changes
                        .iter_mut()
                        .for_each(|change| change.gate = Gate::Held(Hold::Inherited));
                }
            }
            None => self.settle(&current),
        }
        if cause != Cause::OwnEdit && self.changes.iter().any(|change| change.disrupts) {
            self.see(&current);
        }
        self.plan_suspension(workload, object)
    }

    fn judge(&self, workload: &Workload, current: &Fingerprint) -> Cause {
        match self.is_redefined(current) {
            _ if self.own_edit(workload, current).fixed => Cause::OwnEdit,
            true if self.is_pinned() => Cause::OwnEdit,
            true => Cause::Inherited,
            false if self.record().applied.is_some() => Cause::Drift,
            false => Cause::Unknown,
        }
    }

    /// Scaling down takes pods from under their tasks. With autoscaling, git gives only bounds.
    fn inherits_fewer_pods(
        &self,
        workload: &Workload,
        object: Found,
        comparison: &Comparison,
        current: &Fingerprint,
    ) -> bool {
        let pods = |cluster| quota::pod_count(&quota::pod_sets(cluster, Measure::Initial));
        let is_fixed_cluster = self.id.ray_kind() == Some(RayKind::Cluster)
            && !ray::autoscales(&comparison.merged["spec"]);
        let is_asked = self.own_edit(workload, current).spec || self.is_pinned();
        is_fixed_cluster
            && pods(&comparison.in_place) < pods(&comparison.live)
            && self.record().applied.as_ref() != Some(&current.rendered)
            && !is_asked
            && !self.has_no_pods(object)
    }

    /// Turning `Recreate` on makes KubeRay act on every edit since the pods were made.
    fn may_set_off_recreation(&self, object: Found, comparison: &Comparison) -> Result<bool, Gap> {
        let Comparison { live, merged, .. } = comparison;
        Ok(compare::recreates_pods(merged)
            && !compare::recreates_pods(live)
            && !self.has_no_pods(object)
            && object.detail()?.json.parse()["metadata"]["generation"] != 1)
    }

    /// A rollback is as deliberate as an edit.
    pub fn is_pinned(&self) -> bool {
        self.inputs.ledger.head.pin(self.id).is_some()
    }

    fn keeps_stale_pods(&self, object: Found) -> Result<bool, Gap> {
        if self.id.ray_kind() != Some(RayKind::Cluster)
            || self.record().applied.is_none()
            || self.has_no_pods(object)
        {
            return Ok(false);
        }
        let live = object.detail()?.json.parse();
        Ok(Admission::of(&live) == Admission::None && !compare::recreates_pods(&live))
    }

    fn has_no_pods(&self, object: Found) -> bool {
        match self.phase() {
            Phase::Queued | Phase::Suspended => true,
            Phase::Failed => object.is_wrapper() && self.child.is_none(),
            _ => false,
        }
    }

    fn plan_new_pods(
        &mut self,
        workload: &Workload,
        object: Found,
        comparison: &Comparison,
        cause: Cause,
    ) {
        if self.has_no_pods(object) {
            return self.redefine_idle(workload, object, comparison);
        }
        let Comparison { live, merged, .. } = comparison;
        let is_plain = Self::is_plain(object, comparison);
        let is_service = self.id.ray_kind() == Some(RayKind::Service);
        let reason = self.difference(workload, object);
        let update = |action| Change::new(action, write(merged, true), reason);

        let change = match cause {
            // KubeRay moves a service to a new cluster while the old one serves, which disturbs nothing.
            _ if is_plain && is_service => match (compare::service_effect(live, merged), cause) {
                (ServiceEffect::NewCluster, Cause::Unknown) => {
                    update(Action::Upgrade).gated(Gate::Held(Hold::Drift))
                }
                (ServiceEffect::NewCluster, _) => {
                    update(Action::Upgrade).gated(own_gate(workload, Gate::Go))
                }
                _ => update(Action::Update),
            }
            .causing(words::service_update(live, merged)),
            Cause::Drift if is_plain && !compare::recreates_pods(live) => {
                update(Action::Update).causing("in place; its pods stay")
            }
            _ => {
                // Where KubeRay replaces the pods itself, the object and its Service can stay.
                let is_native =
                    is_plain && compare::recreates_pods(live) && compare::recreates_pods(merged);
                let operation = if is_native { write(merged, true) } else { Operation::Supersede };
                restart(workload, live, operation, reason).disruptive(gate(workload, cause))
            }
        };
        let may_not_go = change.action != Action::Update;
        self.changes.push(change);
        if may_not_go {
            self.update_in_place(workload, object, comparison, false);
        }
    }
}

fn gate(workload: &Workload, cause: Cause) -> Gate {
    match cause {
        Cause::OwnEdit => own_gate(workload, Gate::Go),
        Cause::Inherited => Gate::Held(Hold::Inherited),
        Cause::Drift | Cause::Unknown => Gate::Held(Hold::Drift),
    }
}

fn restart(workload: &Workload, live: &Value, operation: Operation, reason: &str) -> Change {
    Change::new(Action::Restart, operation, reason).causing(words::restart(live, workload))
}
