//! One test's namespace, and its objects as JSON values.

use std::path::PathBuf;
use std::sync::Arc;

use rayform::json::{items, text};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::{self, Api, JSON, Reply};
use super::{unique, wait_for, wait_until};

const MERGE_PATCH: &str = "application/merge-patch+json";

/// Objects are named by kind, as in `ns.get("RayJob", "train")`. Kinds that have no namespace
/// work too, but other tests see them: give those a [`unique`] name.
#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub api: Api,
    manager: String,
    files: Arc<TempDir>,
}

impl Namespace {
    pub fn fresh(api: &Api) -> Self {
        Self::named(api, &format!("test-{}", unique()))
    }

    /// Creates the namespace of that name.
    pub fn named(api: &Api, name: &str) -> Self {
        let files = Arc::new(TempDir::new().unwrap());
        let namespace = Self { name: name.into(), api: api.clone(), manager: "test".into(), files };
        namespace.create(json!({"kind": "Namespace", "metadata": {"name": name}}));
        namespace
    }

    /// The same namespace, written to as another field manager.
    pub fn by(&self, manager: &str) -> Self {
        Self { manager: manager.into(), ..self.clone() }
    }

    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        unless(404, self.api.get(&self.path(kind, name)))
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        accepted(self.api.get(&self.path(kind, name)))
    }

    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> bool {
        self.find(kind, name).is_some()
    }

    /// What tells an object from a later one of the same name.
    #[track_caller]
    pub fn uid(&self, kind: &str, name: &str) -> String {
        text(&self.get(kind, name)["metadata"]["uid"]).into()
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.select(kind, "")
    }

    /// The objects that match a label selector, such as `a=b,c`.
    #[track_caller]
    pub fn select(&self, kind: &str, labels: &str) -> Vec<Value> {
        let collection = self.api.collection(kind, None, &self.name);
        let list = accepted(self.api.get(&format!("{collection}?labelSelector={labels}")));
        items(&list["items"]).to_vec()
    }

    /// The names of a kind's objects, sorted.
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| text(&object["metadata"]["name"]).into()).collect()
    }

    /// `apiVersion` may be left out. Unknown fields are refused.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        accepted(self.try_create(object, ""))
    }

    /// `query` is added to the request, such as `dryRun=All`.
    #[track_caller]
    pub fn try_create(&self, object: Value, query: &str) -> Reply {
        let (collection, object) = self.locate(object);
        self.write("POST", &collection, query, JSON, &object)
    }

    /// A server-side apply, with force.
    #[track_caller]
    pub fn apply(&self, object: Value) -> Value {
        accepted(self.try_apply(object, "force=true"))
    }

    #[track_caller]
    pub fn try_apply(&self, object: Value, query: &str) -> Reply {
        let (collection, object) = self.locate(object);
        let path = format!("{collection}/{}", text(&object["metadata"]["name"]));
        self.write("PATCH", &path, query, "application/apply-patch+yaml", &object)
    }

    /// A JSON merge patch: maps merge, `null` removes, and a list is replaced whole.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        accepted(self.write("PATCH", &self.path(kind, name), "", MERGE_PATCH, &patch))
    }

    /// A JSON patch: a list of operations.
    #[track_caller]
    pub fn json_patch(&self, kind: &str, name: &str, operations: Value) -> Value {
        let content_type = "application/json-patch+json";
        accepted(self.write("PATCH", &self.path(kind, name), "", content_type, &operations))
    }

    /// Merges into `status`.
    #[track_caller]
    pub fn status(&self, kind: &str, name: &str, status: Value) -> Value {
        let path = self.path(kind, name) + "/status";
        accepted(self.write("PATCH", &path, "", MERGE_PATCH, &json!({"status": status})))
    }

    /// Reads, changes and writes back the whole object, as `kubectl edit` does.
    #[track_caller]
    pub fn edit(&self, kind: &str, name: &str, change: impl Fn(&mut Value)) -> Value {
        wait_for("an update without a conflict", || {
            let mut object = self.get(kind, name);
            change(&mut object);
            unless(409, self.write("PUT", &self.path(kind, name), "", JSON, &object))
        })
    }

    /// Sends the merge patch that `patch` derives from the object, on condition that the object
    /// has not changed since.
    #[track_caller]
    pub fn patch_from(&self, kind: &str, name: &str, patch: impl Fn(&Value) -> Value) -> Value {
        wait_for("a patch without a conflict", || {
            let object = self.get(kind, name);
            let mut patch = patch(&object);
            patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
            unless(409, self.write("PATCH", &self.path(kind, name), "", MERGE_PATCH, &patch))
        })
    }

    /// Deletes as `kubectl delete --wait=false` does; what the object owns goes shortly after.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        assert!(self.discard(kind, name), "there is no {kind} {name}");
    }

    /// The same for an object that may be gone already. Tells whether it was there.
    #[track_caller]
    pub fn discard(&self, kind: &str, name: &str) -> bool {
        let options = json!({"propagationPolicy": "Background"}).to_string();
        unless(404, self.api.send("DELETE", &self.path(kind, name), JSON, options.into())).is_some()
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        wait_until(&format!("{kind} {name} to go"), || !self.exists(kind, name));
    }

    /// Waits until the object exists and `holds` of it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{kind} {}/{name}", self.name), || self.find(kind, name).filter(&holds))
    }

    /// A new ServiceAccount with these RBAC rules, in this namespace only.
    #[track_caller]
    pub fn account(&self, rules: Value) -> Api {
        let name = format!("account-{}", unique());
        let metadata = json!({"name": name});
        self.create(json!({"kind": "ServiceAccount", "metadata": metadata}));
        self.create(json!({"kind": "Role", "metadata": metadata, "rules": rules}));
        self.create(json!({
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.name}],
        }));
        let account = self.sign_in(&name);
        // The authoriser learns of a binding a moment after it is stored.
        wait_until("the rights to take effect", || {
            let review = json!({"spec": {"namespace": self.name}}).to_string();
            let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
            let review = accepted(account.send("POST", path, JSON, review.into()));
            items(&rules)
                .iter()
                .all(|rule| items(&review["status"]["resourceRules"]).contains(rule))
        });
        account
    }

    /// The cluster as an existing ServiceAccount of this namespace sees it.
    #[track_caller]
    pub fn sign_in(&self, account: &str) -> Api {
        let path = self.path("ServiceAccount", account) + "/token";
        let issued = accepted(self.api.send("POST", &path, JSON, br#"{"spec": {}}"#.into()));
        let file: PathBuf = self.files.path().join(account);
        let cluster = api::cluster_of(self.api.kubeconfig());
        api::write_kubeconfig(&file, &cluster, text(&issued["status"]["token"]));
        Api::new(&file)
    }

    #[track_caller]
    fn path(&self, kind: &str, name: &str) -> String {
        format!("{}/{name}", self.api.collection(kind, None, &self.name))
    }

    #[track_caller]
    fn locate(&self, mut object: Value) -> (String, Value) {
        let kind = text(&object["kind"]).to_owned();
        if object["apiVersion"].is_null() {
            object["apiVersion"] = self.api.api_version(&kind).into();
        }
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.name);
        (self.api.collection(&kind, object["apiVersion"].as_str(), namespace), object)
    }

    fn write(&self, method: &str, path: &str, query: &str, format: &str, body: &Value) -> Reply {
        let path = format!("{path}?fieldManager={}&fieldValidation=Strict&{query}", self.manager);
        self.api.send(method, &path, format, body.to_string().into())
    }
}

#[track_caller]
fn accepted(reply: Reply) -> Value {
    match reply {
        Ok(value) => value,
        Err(refusal) => panic!("the API server answered {}: {}", refusal.code, refusal.message),
    }
}

#[track_caller]
fn unless(code: u16, reply: Reply) -> Option<Value> {
    match reply {
        Err(refusal) if refusal.code == code => None,
        reply => Some(accepted(reply)),
    }
}
