//! What is known of the cluster: the planner's other input. Pure.
//!
//! Objects are listed by their metadata, and read in full only when the planner asks.

mod listing;
mod observed;
mod references;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use listing::Listing;
pub use observed::{Gap, Observed, Scope, Want};
pub use references::references;

use crate::admission;
use crate::desired::Target;
use crate::health::Health;
use crate::id::{ENVIRONMENT_LABEL, Id, PROJECT_LABEL};
use crate::json::{Digest, Json};
use crate::{ray, stamp};

#[derive(Clone, Debug, PartialEq)]
pub struct Live {
    pub meta: Meta,
    /// `None` until the object has been read in full.
    pub detail: Option<Detail>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "ObjectMeta")]
pub struct Meta {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub created: Option<Timestamp>,
    /// The project and the environment that it is labelled with.
    pub owner: Option<(String, String)>,
    /// The UID of the object that controls it.
    pub controller: Option<String>,
    pub is_terminating: bool,
    pub nonce: Option<String>,
    pub definition: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Detail {
    /// The object, without its `managedFields`.
    pub json: Json,
    /// The workload that it is, or that it wraps.
    pub id: Id,
    pub summary: Summary,
}

/// What other workloads' fates depend on. The ledger keeps a copy, to spare reading it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub health: Health,
    /// The existing cluster that a job runs on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The companions that it mounts or names, each as `Kind/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
}

impl Live {
    /// From a whole object as the server sent it.
    pub fn read(mut object: Value) -> Self {
        let health = Health::of(&object);
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        let inner = admission::unwrap(&object);
        let meta = Meta::of(&object);
        let namespace = crate::json::text(&object["metadata"]["namespace"]).into();
        let detail = Detail {
            id: Id { namespace, ..Id::of(inner) },
            summary: Summary {
                health,
                cluster: ray::selected_cluster(inner).map(str::to_owned),
                uses: references(&inner["spec"]),
            },
            json: Json::new(&object),
        };
        Self { meta, detail: Some(detail) }
    }

    pub fn parse(&self) -> Option<Value> {
        self.detail.as_ref().map(|detail| detail.json.parse())
    }
}

impl Meta {
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["metadata"]).unwrap_or_default()
    }

    pub fn belongs_to(&self, target: &Target) -> bool {
        self.owner.as_ref().is_some_and(|(project, environment)| {
            *project == target.project && *environment == target.environment
        })
    }
}

/// The little of `metadata` that is kept.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectMeta {
    name: String,
    uid: String,
    resource_version: String,
    creation_timestamp: Option<Timestamp>,
    labels: std::collections::BTreeMap<String, String>,
    annotations: std::collections::BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct OwnerReference {
    uid: String,
    controller: Option<bool>,
}

impl From<ObjectMeta> for Meta {
    fn from(mut meta: ObjectMeta) -> Self {
        let environment = meta.labels.remove(ENVIRONMENT_LABEL).unwrap_or_default();
        let controller = meta.owner_references.into_iter().find(|it| it.controller == Some(true));
        let definition = meta.annotations.remove(stamp::DEFINITION_ANNOTATION);
        Self {
            name: meta.name,
            uid: meta.uid,
            version: meta.resource_version,
            created: meta.creation_timestamp,
            owner: meta.labels.remove(PROJECT_LABEL).map(|project| (project, environment)),
            controller: controller.map(|owner| owner.uid),
            is_terminating: meta.deletion_timestamp.is_some(),
            nonce: meta.annotations.remove(stamp::NONCE_ANNOTATION),
            definition: definition.and_then(|digest| digest.try_into().ok()),
        }
    }
}
