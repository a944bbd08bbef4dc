//! What identifies a workload, and the labels that say whose it is.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::text;
use crate::ray::{self, RayKind};

/// rayform's name in `managedFields`.
pub const MANAGER: &str = "rayform";
/// Set to `rayform` on everything rendered, wrappers and the objects inside them alike.
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const PROJECT_LABEL: &str = "rayform.dev/project";
pub const ENVIRONMENT_LABEL: &str = "rayform.dev/environment";

/// A workload is its kind, namespace and name, whatever wraps it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    /// Empty for a kind that is not namespaced.
    pub namespace: String,
    pub name: String,
    pub kind: String,
    /// The API group; empty for the core group.
    pub group: String,
}

impl Id {
    pub fn ray(kind: RayKind, namespace: &str, name: &str) -> Self {
        Self::new(ray::GROUP, kind.as_str(), namespace, name)
    }

    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            kind: kind.into(),
            group: group.into(),
        }
    }

    pub fn of(manifest: &Value) -> Self {
        let group = group_of(text(&manifest["apiVersion"]));
        let metadata = &manifest["metadata"];
        Self::new(
            group,
            text(&manifest["kind"]),
            text(&metadata["namespace"]),
            text(&metadata["name"]),
        )
    }

    /// The name that selects this workload and no other.
    pub fn path(&self) -> String {
        format!("{}/{}/{}", self.kind, self.namespace, self.name)
    }

    pub fn ray_kind(&self) -> Option<RayKind> {
        RayKind::named(&self.kind).filter(|_| self.group == ray::GROUP)
    }

    pub fn is_job(&self) -> bool {
        self.ray_kind() == Some(RayKind::Job)
    }

    /// Whether this is the core kind of that name, such as `Secret`.
    pub fn is_core(&self, kind: &str) -> bool {
        self.group.is_empty() && self.kind == kind
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}
