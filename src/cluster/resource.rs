//! Where a kind lives in the API.

use serde_json::Value;

use super::{Cluster, Failure};
use crate::admission::{WRAPPER_GROUP, WRAPPER_KIND};
use crate::id::group_of;
use crate::json::{items, text};
use crate::ray;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

impl Resource {
    /// A namespaced kind whose plural is its name and an "s".
    pub fn regular(api_version: &str, kind: &str) -> Self {
        let plural = format!("{}s", kind.to_lowercase());
        Self { api_version: api_version.into(), kind: kind.into(), plural, is_namespaced: true }
    }

    /// The URL path of a collection, or with a `name`, of one object.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let mut path = version_path(&self.api_version);
        if self.is_namespaced && !namespace.is_empty() {
            path = format!("{path}/namespaces/{namespace}");
        }
        let separator = if name.is_empty() { "" } else { "/" };
        format!("{path}/{}{separator}{name}", self.plural)
    }
}

fn version_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

impl Cluster {
    /// The resource of a kind. The usual kinds are not looked up, so they may turn out missing.
    pub async fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, Failure> {
        let is_usual = match group_of(api_version) {
            ray::GROUP => ray::RayKind::named(kind).is_some(),
            WRAPPER_GROUP => kind == WRAPPER_KIND,
            "" => matches!(
                kind,
                "ConfigMap" | "Secret" | "Service" | "ServiceAccount" | "Pod" | "Event"
            ),
            _ => false,
        };
        if is_usual {
            Ok(Some(Resource::regular(api_version, kind)))
        } else {
            self.discover(api_version, kind).await
        }
    }

    /// The resource of a kind in whichever version of its group has it, the preferred one first.
    pub async fn resource_in_group(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<Resource>, Failure> {
        if group.is_empty() {
            return self.discover("v1", kind).await;
        }
        let found = self.describe(&format!("/apis/{group}")).await?;
        for version in items(&found["versions"]) {
            if let Some(resource) = self.discover(text(&version["groupVersion"]), kind).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// For when a request has shown that what was discovered no longer holds.
    pub(super) fn forget_resources(&self) {
        self.resources.lock().expect("no panic under the lock").clear();
    }

    async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, Failure> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.resources.lock().expect("no panic under the lock").get(&key) {
            return Ok(Some(known.clone()));
        }
        let found = self.describe(&version_path(api_version)).await?;
        let mut resources = self.resources.lock().expect("no panic under the lock");
        for resource in
            items(&found["resources"]).iter().filter(|it| !text(&it["name"]).contains('/'))
        {
            let resource = Resource {
                api_version: api_version.into(),
                kind: text(&resource["kind"]).into(),
                plural: text(&resource["name"]).into(),
                is_namespaced: resource["namespaced"] == true,
            };
            resources.insert((api_version.into(), resource.kind.clone()), resource);
        }
        Ok(resources.get(&key).cloned())
    }

    async fn describe(&self, path: &str) -> Result<Value, Failure> {
        Ok(self.get_path(path).await?.unwrap_or_default())
    }
}
