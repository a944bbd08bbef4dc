//! The changes that every kind shares: creating, updating in place, adopting and suspending.

use serde_json::Value;

use super::subject::{Found, Subject};
use super::{Action, Change, Gate, Hold, Operation, Wait, words};
use crate::admission::Admission;
use crate::compare::{Comparison, Edit, Fingerprint, Ownership};
use crate::desired::{OnChange, Workload};
use crate::error::Error;
use crate::health::Phase;
use crate::json::Json;
use crate::live::Gap;
use crate::ray::RayKind;

const KUEUE_API_VERSION: &str = "kueue.x-k8s.io/v1beta2";

pub(super) fn write(object: &Value, whole: bool) -> Operation {
    Operation::Write { object: Json::new(object), whole }
}

/// The gate for a disturbance that the workload's own edit calls for.
pub(super) fn own_gate(workload: &Workload, otherwise: Gate) -> Gate {
    match workload.lifecycle.on_change {
        Some(OnChange::Hold) => Gate::Held(Hold::OnChange),
        Some(OnChange::Restart) => Gate::Go,
        Some(OnChange::Wait) | None => otherwise,
    }
}

impl<'a> Subject<'a> {
    pub fn plan_creation(&mut self, workload: &Workload) {
        let has_lived = self.has_record() && !self.id.is_job();
        let change = Change::new(
            Action::Create,
            Operation::Create,
            if has_lived { "missing from the cluster" } else { "new" },
        );
        self.changes.push(change.causing(words::start(workload)));
    }

    /// A companion is whatever git says, and an edit that the server refuses is an error.
    pub fn plan_companion(&mut self, workload: &Workload) -> Result<(), Gap> {
        let Some(object) = self.object else {
            self.plan_creation(workload);
            return Ok(());
        };
        if let Some(comparison) = self.compare(workload, object)? {
            let change =
                Change::new(Action::Update, write(&comparison.merged, true), "differs from git");
            self.changes.push(change);
        }
        Ok(())
    }

    /// An object of this name lives, and is not ours.
    pub fn plan_adoption(&mut self, workload: &Workload, object: Found<'a>) -> Result<(), Gap> {
        let meta = object.meta();
        let refusal = match (&meta.owner, &meta.controller) {
            (_, Some(_)) => Some("another object controls it".to_owned()),
            (Some((project, environment)), _) => {
                Some(format!("it belongs to environment {environment} of project {project}"))
            }
            (None, None) => None,
        };
        if let Some(why) = refusal {
            let error = Error::new(format!("{} already exists, and {why}", self.id));
            return Err(error
                .hint("rayform never touches such an object; rename the workload")
                .into());
        }
        self.summarise(object)?;
        let live = object.detail()?.json.parse();
        let comparison = Comparison::new(workload.manifest.parse(), live, &Ownership::default());
        let gate = if self.inputs.intent.adopt { Gate::Go } else { Gate::Held(Hold::Unowned) };
        let operation = write(&comparison.relabelled(), false);
        let change = Change::new(Action::Adopt, operation, "exists, but rayform did not create it");
        self.changes.push(change.causing("restarts nothing").gated(gate));
        Ok(())
    }

    pub fn own_edit(&self, workload: &Workload, current: &Fingerprint) -> Edit {
        let record = self.record();
        let is_rigid = self.id.is_job()
            || workload.admission != Admission::None
            || record.admission != Admission::None;
        let edit = |seen| current.edit_since(seen, record.applied.as_ref(), is_rigid);
        record.seen.as_ref().filter(|seen| *seen != current).map(edit).unwrap_or_default()
    }

    /// Whether the definition needs other pods than the one that the object was made from.
    pub fn is_redefined(&self, current: &Fingerprint) -> bool {
        self.record()
            .applied
            .as_ref()
            .is_some_and(|applied| current.rendered.needs_new_pods_since(applied))
    }

    /// Why the object differs from git.
    pub fn difference(&self, workload: &Workload, object: Found) -> &'static str {
        match object.meta().definition {
            Some(digest) if digest == workload.digest => "drifted from git",
            _ if self.is_pinned() => "rolled back",
            Some(_) => "changed in git",
            None => "differs from git",
        }
    }

    /// Applies what upstream applies with no new pods. `whole` says that this is all there is.
    pub fn update_in_place(
        &mut self,
        workload: &Workload,
        object: Found,
        comparison: &Comparison,
        whole: bool,
    ) {
        let Comparison { live, in_place, .. } = comparison;
        if in_place == live {
            return;
        }
        let change =
            Change::new(Action::Update, write(in_place, whole), self.difference(workload, object));
        let is_suspended = |object: &Value| object["spec"]["suspend"] == true;
        self.changes.push(match (is_suspended(live), is_suspended(in_place)) {
            (false, true) => Change { action: Action::Suspend, ..change }
                .causing(format!("stops {}", words::size(live)))
                .gated(suspension_gate(workload)),
            (true, false) => {
                Change { action: Action::Resume, ..change }.causing(words::start(workload))
            }
            _ if self.id.ray_kind() == Some(RayKind::Service) => {
                change.causing(words::service_update(live, in_place))
            }
            _ => change.causing(words::resizing(live, in_place)),
        });
    }

    /// Work with no pods and no progress to lose takes any new definition.
    pub fn redefine_idle(&mut self, workload: &Workload, object: Found, comparison: &Comparison) {
        let reason = self.difference(workload, object);
        let has_ended = self.phase().has_ended();
        self.changes.push(
            if comparison.is_misplaced || (object.is_wrapper() && comparison.needs_new_pods()) {
                let consequence = match has_ended {
                    true => words::start(workload),
                    false => "it has not started, but loses its place in the queue".into(),
                };
                Change::new(Action::Replace, Operation::Supersede, reason).causing(consequence)
            } else {
                Change::new(Action::Update, write(&comparison.merged, true), reason)
                    .causing("in place, as it is not running")
            },
        );
    }

    /// Whether no queue has a say in the object, now or as git has it.
    pub fn is_plain(object: Found, comparison: &Comparison) -> bool {
        !object.is_wrapper()
            && !comparison.is_misplaced
            && Admission::of(&comparison.live) == Admission::None
    }

    /// Queued work is suspended through its Kueue Workload: `spec.suspend` is Kueue's own.
    pub fn plan_suspension(&mut self, workload: &Workload, object: Found<'a>) -> Result<(), Gap> {
        let suspend = workload.lifecycle.suspend;
        if (!suspend && !self.record().deactivated) || self.phase().has_ended() {
            return Ok(());
        }
        let live = object.detail()?.json.parse();
        let suspension = |operation| {
            let stops = matches!(self.phase(), Phase::Starting | Phase::Running | Phase::Upgrading);
            let consequence = if stops {
                format!("stops {}", words::size(&live))
            } else {
                "leaves the queue".into()
            };
            let gate = if stops { suspension_gate(workload) } else { Gate::Go };
            Change::new(Action::Suspend, operation, "suspend is set")
                .causing(consequence)
                .gated(gate)
        };
        match Admission::of(&live) {
            Admission::None => return Ok(()),
            // MCAD has no Workload. Work that is not there is not created while it is suspended.
            Admission::Mcad => {
                let change = suspension(Operation::Delete);
                self.changes.insert(0, change);
                return Ok(());
            }
            Admission::Kueue | Admission::AppWrapper => {}
        }

        self.decide_again();
        let listing =
            self.inputs.observed.listing(KUEUE_API_VERSION, "Workload", &self.id.namespace)?;
        let owned = listing.details(|meta| meta.controller.as_ref() == Some(&object.meta().uid))?;
        let is_wrong = |detail: &crate::live::Detail| {
            (detail.json.parse()["spec"]["active"] == false) != suspend
        };
        let names: Vec<String> = owned
            .iter()
            .filter(|(_, detail)| is_wrong(detail))
            .map(|(meta, _)| meta.name.clone())
            .collect();
        let is_done = names.is_empty() && !(suspend && owned.is_empty());
        let operation =
            Operation::Activate { scope: listing.served_scope(), names, active: !suspend };
        match (suspend, is_done) {
            (_, true) if self.record().deactivated == suspend => {}
            (_, true) => self.edit().deactivated = suspend,
            (true, false) if owned.is_empty() => {
                let change = suspension(operation).gated(Gate::Waiting(Wait::KueueWorkload));
                self.changes.push(change);
            }
            (true, false) => {
                let change = suspension(operation);
                self.changes.push(change);
            }
            (false, false) => {
                let change = Change::new(Action::Resume, operation, "suspend is no longer set");
                self.changes.push(change.causing("queues again"));
            }
        }
        Ok(())
    }
}

/// Suspending stops pods, so like any disturbance it must come from the workload's own document.
fn suspension_gate(workload: &Workload) -> Gate {
    let own = workload.own.parse();
    let places = [
        &own["suspend"],
        &own["spec"]["suspend"],
        &own["patch"]["spec"]["suspend"],
        &own["metadata"]["annotations"]["rayform.dev/suspend"],
    ];
    let is_literal = |place: &&Value| !place.is_null() && !place.to_string().contains("${{");
    if places.iter().any(is_literal) {
        own_gate(workload, Gate::Go)
    } else {
        Gate::Held(Hold::Inherited)
    }
}
