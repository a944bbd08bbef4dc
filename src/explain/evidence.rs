//! All that is known about one workload.

use serde_json::Value;

use crate::desired::Desired;
use crate::diagnostic::Diagnostic;
use crate::json::text;
use crate::ledger::{Head, Run};
use crate::plan::Step;
use crate::queue::{Queues, Verdict};
use crate::ray::{self, RayKind};
use crate::reconcile::Report;
use crate::redact::Scrubber;
use crate::source::Revision;

/// What a pass found of the environment as a whole.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub report: &'a Report,
    pub desired: &'a Desired,
    pub head: &'a Head,
    pub queues: &'a Queues,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub step: Step,
    /// The shortest name that selects it and nothing else.
    pub handle: String,
    pub environment: String,
    pub revision: Revision,
    pub is_paused: bool,
    /// The errors in its definition.
    pub faults: Vec<Diagnostic>,
    /// The manifest that git asks for.
    pub desired: Option<Value>,
    /// The outermost live object.
    pub object: Option<Value>,
    /// The live Ray object, which is `object` unless that wraps it.
    pub ray: Option<Value>,
    /// Its Kueue Workloads, oldest first; `None` if they were not read.
    pub kueue: Option<Vec<Value>>,
    pub verdict: Option<Verdict>,
    pub place: Option<Place>,
    /// Oldest first; `None` if they were not read.
    pub pods: Option<Vec<Value>>,
    pub events: Vec<Value>,
    /// What it waits for.
    pub dependency: Option<Box<Evidence>>,
    pub unread: Vec<String>,
}

/// Where a Workload stands among those that wait.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Counted from 1.
    pub number: u64,
    /// Such as "ClusterQueue gpus".
    pub among: String,
}

impl Evidence {
    /// What is known without asking the cluster.
    pub fn new(setting: Setting, step: &Step) -> Self {
        let name = &step.id.name;
        let is_namesake = |other: &Step| {
            other.id != step.id && (other.id.name == *name || other.matrix() == Some(name))
        };
        let is_shared = setting.report.plan.steps.iter().any(is_namesake);
        Self {
            step: step.clone(),
            handle: if is_shared { step.id.path() } else { name.clone() },
            environment: setting.report.environment.clone(),
            revision: setting.report.revision.clone(),
            is_paused: setting.head.is_paused(&step.id),
            faults: super::overview::faults(setting.desired, &step.id).cloned().collect(),
            desired: step.workload.as_ref().map(|workload| workload.manifest.parse()),
            object: None,
            ray: None,
            kueue: None,
            verdict: None,
            place: None,
            pods: None,
            events: Vec::new(),
            dependency: None,
            unread: Vec::new(),
        }
    }

    pub fn last_run(&self) -> Option<&Run> {
        self.step.record.as_ref()?.last_run()
    }

    /// The one that counts: an elastic workload has several.
    pub fn kueue_workload(&self) -> Option<&Value> {
        self.kueue.as_ref()?.last()
    }

    pub fn pods(&self) -> &[Value] {
        self.pods.as_deref().unwrap_or_default()
    }

    /// The RayClusters that it runs on, the one that does the work first.
    pub fn clusters(&self) -> Vec<&str> {
        let Some(object) = &self.ray else { return Vec::new() };
        let status = &object["status"];
        let names = match self.step.id.ray_kind() {
            Some(RayKind::Cluster) => vec![super::name(object)],
            Some(RayKind::Job) => {
                vec![ray::selected_cluster(object).unwrap_or(text(&status["rayClusterName"]))]
            }
            Some(RayKind::Service) => ["activeServiceStatus", "pendingServiceStatus"]
                .map(|key| text(&status[key]["rayClusterName"]))
                .into(),
            Some(RayKind::CronJob) | None => Vec::new(),
        };
        names.into_iter().filter(|name| !name.is_empty()).collect()
    }

    /// Controllers and jobs may echo any secret that a manifest gave them.
    pub fn scrubber(&self) -> Scrubber {
        Scrubber::of(self.desired.iter().chain(&self.object))
    }

    /// The file to edit.
    pub(super) fn file(&self) -> &str {
        self.step.workload.as_ref().map_or("its definition", |workload| &workload.file)
    }

    /// A command for this workload, as in "`rayform rerun -e prod train`".
    pub(super) fn command(&self, words: &str) -> String {
        let (verb, flags) = words.split_at(words.find(' ').unwrap_or(words.len()));
        format!("`rayform {verb} -e {}{flags} {}`", self.environment, self.handle)
    }
}
