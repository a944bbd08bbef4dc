//! The least rights that the daemon needs for some environments.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::admission::{Admission, WRAPPER_GROUP};
use crate::desired::Desired;
use crate::policy::Policy;
use crate::ray;

const KUEUE: &str = "kueue.x-k8s.io";
const VISIBILITY: &str = "visibility.kueue.x-k8s.io";
const READ: &[&str] = &["get", "list"];
const MANAGE: &[&str] = &["get", "list", "watch", "create", "update", "delete"];

/// The verbs for each API group and resource, in each namespace. The empty one is the cluster.
#[derive(Default)]
pub struct Rights(BTreeMap<String, BTreeMap<(String, String), BTreeSet<&'static str>>>);

impl Rights {
    /// Covers any Ray workload that the policy allows, and the other kinds that are in use.
    pub fn cover(&mut self, desired: &Desired, policy: &Policy, reads_cluster_queues: bool) {
        let ruled = policy.rules.iter().filter_map(|rule| rule.admission);
        let allowed = policy.allow.admission.iter().copied();
        let modes: Vec<_> = ruled.chain(allowed).chain([policy.admission]).collect();
        let is_queued =
            modes.iter().any(|mode| matches!(mode, Admission::Kueue | Admission::AppWrapper));

        let named =
            policy.namespaces.0.iter().map(|word| &word.0).filter(|name| !name.contains('*'));
        let ray_ids =
            desired.workloads.iter().map(|it| &it.id).filter(|id| id.ray_kind().is_some());
        let used = ray_ids.map(|id| &id.namespace);
        for namespace in BTreeSet::from_iter(named.chain(used).chain([&desired.target.namespace])) {
            self.add(namespace, ray::GROUP, &["rayclusters", "rayjobs", "rayservices"], MANAGE);
            self.add(namespace, "", &["configmaps"], MANAGE);
            self.add(namespace, "", &["events"], &["create"]);
            // To explain why a workload waits or failed.
            self.add(namespace, "", &["events", "pods"], READ);
            self.add(namespace, "", &["pods/log"], &["get"]);
            if modes.iter().any(|mode| mode.wraps()) {
                self.add(namespace, WRAPPER_GROUP, &["appwrappers"], MANAGE);
            }
            if is_queued {
                self.add(namespace, KUEUE, &["workloads"], &["get", "list", "watch", "patch"]);
                self.add(namespace, KUEUE, &["localqueues"], READ);
                self.add(namespace, VISIBILITY, &["localqueues/pendingworkloads"], &["get"]);
            }
        }
        if is_queued && reads_cluster_queues {
            let shared = ["clusterqueues", "cohorts", "resourceflavors", "workloadpriorityclasses"];
            self.add("", KUEUE, &shared, READ);
        }
        for id in desired.workloads.iter().map(|workload| &workload.id) {
            let plural =
                ApiResource::from_gvk(&GroupVersionKind::gvk(&id.group, "", &id.kind)).plural;
            self.add(&id.namespace, &id.group, &[&plural], MANAGE);
        }
        let state = &desired.target.state_namespace;
        self.add(state, "", &["configmaps"], &["get", "list", "create", "update", "delete"]);
        self.add(state, "", &["events"], &["create"]);
        let verbs = &["get", "list", "watch", "create", "update", "patch"];
        self.add(state, "coordination.k8s.io", &["leases"], verbs);
    }

    fn add(&mut self, namespace: &str, group: &str, resources: &[&str], verbs: &[&'static str]) {
        let granted = self.0.entry(namespace.into()).or_default();
        for resource in resources {
            granted.entry((group.into(), resource.to_string())).or_default().extend(verbs);
        }
    }

    /// Each namespace's rules, with resources that need the same verbs in one rule.
    pub(super) fn rules(&self) -> impl Iterator<Item = (&str, Vec<Value>)> {
        self.0.iter().map(|(namespace, granted)| {
            let mut alike = BTreeMap::<_, Vec<_>>::new();
            for ((group, resource), verbs) in granted {
                alike.entry((group, verbs)).or_default().push(resource);
            }
            let rule = |((group, verbs), resources)| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
            (namespace.as_str(), alike.into_iter().map(rule).collect())
        })
    }
}
