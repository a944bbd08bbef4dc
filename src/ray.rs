//! What differs by Ray kind, said once.

use serde_json::Value;

use crate::json::items;

pub const GROUP: &str = "ray.io";
pub const API_VERSION: &str = "ray.io/v1";
/// The `clusterSelector` key of a RayJob, and the label of every Ray pod.
pub const CLUSTER_LABEL: &str = "ray.io/cluster";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RayKind {
    Cluster,
    Job,
    Service,
    CronJob,
}

impl RayKind {
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Job, Self::Service, Self::CronJob];
    /// A RayCronJob only makes jobs.
    pub const WITH_PODS: [Self; 3] = [Self::Cluster, Self::Job, Self::Service];

    pub fn named(kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.as_str() == kind)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cluster => "RayCluster",
            Self::Job => "RayJob",
            Self::Service => "RayService",
            Self::CronJob => "RayCronJob",
        }
    }

    /// Where the cluster spec sits in the object, as a JSON pointer.
    pub fn cluster_pointer(self) -> &'static str {
        match self {
            Self::Cluster => "/spec",
            Self::Job => "/spec/rayClusterSpec",
            Self::Service => "/spec/rayClusterConfig",
            Self::CronJob => "/spec/jobTemplate/rayClusterSpec",
        }
    }

    /// The cluster spec, which a job on an existing cluster lacks.
    pub fn cluster_spec(self, object: &Value) -> Option<&Value> {
        object.pointer(self.cluster_pointer())
    }

    /// The longest name that KubeRay accepts. The API server takes longer ones.
    pub fn name_limit(self) -> usize {
        match self {
            Self::Cluster => 53,
            Self::Job | Self::Service => 47,
            Self::CronJob => 36,
        }
    }
}

pub fn worker_groups(cluster_spec: &Value) -> &[Value] {
    items(&cluster_spec["workerGroupSpecs"])
}

pub fn autoscales(cluster_spec: &Value) -> bool {
    cluster_spec["enableInTreeAutoscaling"] == true
}

/// The existing cluster that a RayJob runs on, if it brings none of its own.
pub fn selected_cluster(job: &Value) -> Option<&str> {
    job["spec"]["clusterSelector"][CLUSTER_LABEL].as_str()
}
