//! How a Ray object reaches the cluster: plain, labelled for Kueue, or inside a wrapper.

mod appwrapper;
mod edit;
mod kueue;
mod mcad;
mod parts;
mod plain;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::edit::take_metadata;
pub use self::parts::{Part, is_wrapper, take_apart};
use crate::diagnostic::Finding;
use crate::id::group_of;
use crate::json::text;
use crate::policy::{Choices, Placement, Policy};
use crate::quota;
use crate::ray::{self, RayKind};
use crate::validate::{self, Report};

pub const WRAPPER_GROUP: &str = "workload.codeflare.dev";
pub const WRAPPER_KIND: &str = "AppWrapper";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub const ELASTIC_ANNOTATION: &str = "kueue.x-k8s.io/elastic-job";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Admission {
    /// A plain Ray object, which starts at once.
    #[default]
    None,
    /// A Ray object with Kueue's queue label.
    Kueue,
    /// Inside an AppWrapper v1beta2.
    AppWrapper,
    /// Inside an AppWrapper v1beta1, queued by MCAD.
    Mcad,
}

impl Admission {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Kueue => "kueue",
            Self::AppWrapper => "appwrapper",
            Self::Mcad => "mcad",
        }
    }

    /// How a rendered or live manifest is admitted, judged by its looks.
    pub fn of(manifest: &Value) -> Self {
        let wraps_as = |mode: &Self| {
            manifest["kind"] == WRAPPER_KIND
                && manifest["apiVersion"].as_str() == mode.wrapper_api_version()
        };
        match [Self::AppWrapper, Self::Mcad].into_iter().find(wraps_as) {
            Some(mode) => mode,
            None if manifest["metadata"]["labels"][QUEUE_LABEL].is_string() => Self::Kueue,
            None => Self::None,
        }
    }

    pub fn wraps(self) -> bool {
        self.wrapper_api_version().is_some()
    }

    pub const fn wrapper_api_version(self) -> Option<&'static str> {
        match self {
            Self::None | Self::Kueue => None,
            Self::AppWrapper => Some("workload.codeflare.dev/v1beta2"),
            Self::Mcad => Some("workload.codeflare.dev/v1beta1"),
        }
    }

    /// Where the Ray object sits in a manifest that rayform rendered, as a JSON pointer.
    pub fn inner_pointer(self) -> &'static str {
        match self {
            Self::None | Self::Kueue => "",
            Self::AppWrapper => "/spec/components/0/template",
            Self::Mcad => "/spec/resources/GenericItems/0/generictemplate",
        }
    }
}

/// The object inside a wrapper, or the manifest itself if it is not one.
pub fn unwrap(manifest: &Value) -> &Value {
    manifest.pointer(Admission::of(manifest).inner_pointer()).unwrap_or(manifest)
}

/// What [`admit`] made of an object.
#[derive(Clone, Debug)]
pub struct Admitted {
    /// What to send, unless a finding is an error.
    pub manifest: Value,
    pub admission: Admission,
    pub findings: Vec<Finding>,
}

/// Judges a final, unwrapped object by upstream's rules and the policy, and dresses it for its
/// admission mode. `home_namespace` is the environment's own.
///
/// Findings point into `object`, or at `/admission`, `/queue`, `/priority` or `/instanceType`.
pub fn admit(
    mut object: Value,
    choices: &Choices,
    policy: &Policy,
    home_namespace: &str,
) -> Admitted {
    let group = group_of(text(&object["apiVersion"]));
    let kind = RayKind::named(text(&object["kind"])).filter(|_| group == ray::GROUP);
    let mut report = Report::new(&object);
    validate::object(kind, policy, &mut report);
    policy.judge_bounds(kind, home_namespace, &mut report);
    let placement = match kind {
        Some(kind) => {
            let placement = policy.place(kind, choices, &mut report);
            check(kind, &placement, choices, policy, &mut report);
            placement
        }
        None => {
            policy.judge_companion_labels(&mut report);
            Placement::default()
        }
    };
    let verdict = report.finish();
    let admission = placement.admission;
    if verdict.has_errors() {
        return Admitted { manifest: object, admission, findings: verdict.findings };
    }
    for (pointer, value) in verdict.repairs {
        if let Some(place) = object.pointer_mut(&pointer) {
            *place = value;
        }
    }
    let manifest = match (kind, admission) {
        (None, _) => object,
        (Some(_), Admission::None) => plain::dress(object),
        (Some(kind), Admission::Kueue) => kueue::dress(kind, object, &placement),
        (Some(kind), Admission::AppWrapper) => appwrapper::dress(kind, object, &placement),
        (Some(kind), Admission::Mcad) => mcad::dress(kind, object, &placement, choices, policy),
    };
    Admitted { manifest, admission, findings: verdict.findings }
}

fn check(
    kind: RayKind,
    placement: &Placement,
    choices: &Choices,
    policy: &Policy,
    report: &mut Report,
) {
    let object = report.object();
    let mode = placement.admission.as_str();
    match placement.admission {
        Admission::None => return,
        _ if kind == RayKind::CronJob => {
            let message =
                format!("the jobs of a RayCronJob would skip the queue under `admission: {mode}`");
            return report.error(&object["kind"], message).hint("use a RayJob with `schedule`");
        }
        Admission::Kueue => kueue::check(kind, placement, policy, report),
        Admission::AppWrapper => appwrapper::check(kind, policy, report),
        Admission::Mcad => mcad::check(kind, placement, choices, policy, report),
    }
    let spec = &object["spec"];
    if kind == RayKind::Job && quota::selects_cluster(spec) && kind.cluster_spec(object).is_some() {
        let message = "a queued job cannot have both `clusterSelector` and `rayClusterSpec`";
        report.error(&spec["clusterSelector"], message).hint("remove one of them");
    }
    if let Some(owners) = object["metadata"].get("ownerReferences") {
        report
            .error(owners, "an object with an owner would skip the queue")
            .hint("remove `ownerReferences`");
    }
}
