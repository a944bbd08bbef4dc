//! The last step for every object, short or full: ownership, admission, and what the planner needs.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::output::{Invalid, Outcome};
use super::steering::Steered;
use super::{Document, Item, Output, Purpose, Renderer, provenance};
use crate::admission::{self, Admission};
use crate::desired::{Labels, Workload};
use crate::id::{ENVIRONMENT_LABEL, Id, MANAGED_BY_LABEL, PROJECT_LABEL};
use crate::json::{Json, text};
use crate::project::dependencies::Need;
use crate::project::problem::{Problems, trace};
use crate::yaml::{Node, Origin};
use crate::{ray, validate};

/// The kinds without a namespace that are likely to be kept beside Ray workloads. Any other
/// kind whose name starts with `Cluster` is taken to be one too, unless it is given a namespace.
const CLUSTER_SCOPED: [&str; 25] = [
    "APIService",
    "AdmissionCheck",
    "CSIDriver",
    "ClusterQueue",
    "ClusterRole",
    "ClusterRoleBinding",
    "Cohort",
    "ComputeClass",
    "CustomResourceDefinition",
    "DeviceClass",
    "GatewayClass",
    "IngressClass",
    "MultiKueueCluster",
    "MultiKueueConfig",
    "Namespace",
    "NodePool",
    "PersistentVolume",
    "PriorityClass",
    "ProvisioningRequestConfig",
    "ResourceFlavor",
    "RuntimeClass",
    "StorageClass",
    "Topology",
    "VolumeSnapshotClass",
    "WorkloadPriorityClass",
];

fn is_cluster_scoped(Id { kind, group, namespace, .. }: &Id) -> bool {
    CLUSTER_SCOPED.contains(&kind.as_str())
        || (namespace.is_empty()
            && kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty()))
        || group == "admissionregistration.k8s.io"
        || (group == "scheduling.volcano.sh" && kind == "Queue")
}

/// An object that has been neither judged nor wrapped.
pub struct Object {
    pub value: Value,
    /// The same with places, to trace findings to.
    pub source: Node,
    pub own: Json,
    pub steered: Steered,
}

impl Renderer<'_> {
    /// Adds the workload to `output`, or if it has errors, its id.
    pub(super) fn finish(
        &self,
        object: Object,
        mut problems: Problems,
        document: &Document<'_>,
        output: &mut Output,
    ) {
        if self.purpose == Purpose::Previews {
            output.previews.push(object.value);
            return self.report(problems, None, document, output);
        }
        let need = |name: &Node| {
            let inherited = name.at.origin < Origin::Workload;
            Some(Need {
                name: name.as_str()?.into(),
                inherited,
                site: self.sources(document).site(name.at),
            })
        };
        let needs = object.steered.depends_on.items().iter().filter_map(need).collect();
        let cluster = ray::selected_cluster(&object.value).map(Into::into);
        let source = object.source.clone();
        let outcome = self.admit(object, document.place(), &mut problems);
        let item = Item { needs, cluster, ..Item::new(outcome, document.place()) };
        if self.purpose == Purpose::Provenance(item.id()) {
            output.provenance.extend(provenance::of(&source, &self.sources(document)));
        }
        self.report(problems, Some(&item), document, output);
        output.items.push(item);
    }

    pub(super) fn admit(
        &self,
        Object { mut value, source, own, steered }: Object,
        (file, line): (Arc<str>, usize),
        problems: &mut Problems,
    ) -> Outcome {
        let Steered { lifecycle, choices, chosen, .. } = steered;
        let target = &self.environment.target;
        let id = self.claim(&mut value);
        if id.is_core("Secret") {
            crate::redact::remember(&value);
        }
        let labels = validate::entries(&value["metadata"]["labels"]);
        let labels: Labels = labels.map(|(key, value)| (key, text(value))).collect();
        let admitted =
            admission::admit(value, &choices, &self.environment.policy, &target.namespace);

        let had_errors = problems.has_errors();
        for finding in admitted.findings {
            let is_choice = chosen.entry(finding.pointer.trim_start_matches('/')).is_some();
            let root = if is_choice { &chosen } else { &source };
            // What is missing or supplied by us may be so only because a value was refused above.
            let is_written =
                |value: &Node| value.as_str().is_none() || value.at.origin != Origin::Generated;
            if !had_errors || trace(root, &finding.pointer).value.is_some_and(is_written) {
                problems.finding(root, finding);
            }
        }
        if problems.has_errors() {
            return Err(Invalid { id, matrix: lifecycle.matrix }.into());
        }
        if admitted.admission == Admission::None {
            self.warn_of_unused(&chosen["queue"], problems);
        }
        let manifest = Json::new(&admitted.manifest);
        Ok(Arc::new(Workload {
            id,
            api_version: text(&admitted.manifest["apiVersion"]).into(),
            digest: manifest.digest(),
            manifest,
            admission: admitted.admission,
            own,
            labels,
            lifecycle,
            file,
            line,
        }))
    }

    /// With several environments there is no warning, as the queue may be meant for another.
    fn warn_of_unused(&self, queue: &Node, problems: &mut Problems) {
        if queue.at.origin >= Origin::Workload && self.environment.siblings.len() == 1 {
            problems
                .warning(queue.at, "`queue` has no effect: Kueue does not admit this workload here")
                .hint("`policy.admission` in the environment decides what is queued");
        }
    }

    /// Gives an object its namespace and its owner's labels. Metadata of the wrong shape is
    /// left for validation to report.
    fn claim(&self, object: &mut Value) -> Id {
        fn map_at<'m>(
            map: &'m mut Map<String, Value>,
            key: &str,
        ) -> Option<&'m mut Map<String, Value>> {
            map.entry(key).or_insert_with(|| Map::new().into()).as_object_mut()
        }
        let target = &self.environment.target;
        let mut id = Id::of(object);
        let Some(metadata) = object.as_object_mut().and_then(|it| map_at(it, "metadata")) else {
            return id;
        };
        if is_cluster_scoped(&id) {
            metadata.remove("namespace");
            id.namespace.clear();
        } else if metadata.get("namespace").is_none_or(|namespace| namespace == "") {
            metadata.insert("namespace".into(), target.namespace.as_str().into());
            id.namespace.clone_from(&target.namespace);
        }
        if let Some(labels) = map_at(metadata, "labels") {
            let owner = [
                (MANAGED_BY_LABEL, "rayform"),
                (PROJECT_LABEL, &target.project),
                (ENVIRONMENT_LABEL, &target.environment),
            ];
            labels.extend(owner.map(|(key, value)| (key.into(), value.into())));
        }
        id
    }
}
