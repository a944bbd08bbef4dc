//! A blocking client for the API server that a kubeconfig names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use rayform::json::{items, text};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub const JSON: &str = "application/json";

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Unlike `Runtime::block_on`, this may also be called from an async test.
pub(super) fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await) });
    receiver.recv().expect("the task panicked")
}

/// An answer that is not a success. The code is 0 when the server could not be reached.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

pub type Reply = Result<Value, Refusal>;

struct Resource {
    api_version: String,
    plural: String,
    namespaced: bool,
}

#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    kubeconfig: PathBuf,
    kinds: Arc<OnceLock<HashMap<String, Resource>>>,
}

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", kubeconfig.display()));
        let client = block_on(async {
            let options = KubeConfigOptions::default();
            let mut config = Config::from_custom_kubeconfig(file, &options).await.unwrap();
            config.default_retry = false;
            config.disable_compression = true;
            kube::Client::try_from(config).unwrap()
        });
        Self { client, kubeconfig: kubeconfig.into(), kinds: Arc::default() }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Any request. An answer that is not JSON comes back as a string.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: Vec<u8>) -> Reply {
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", content_type).body(body.into()).unwrap();
        let client = self.client.clone();
        let (status, bytes) = block_on(async move {
            let response = client.send(request).await?;
            Ok((response.status(), response.into_body().collect_bytes().await?))
        })
        .map_err(|error: kube::Error| Refusal { code: 0, message: error.to_string() })?;
        let body: Value = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        if status.is_success() {
            return Ok(body);
        }
        let message = body["message"].as_str().map_or_else(|| body.to_string(), str::to_owned);
        Err(Refusal { code: status.as_u16(), message })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, JSON, Vec::new())
    }

    /// The path of a kind's objects. `namespace` is ignored for a kind that has none.
    #[track_caller]
    pub fn collection(&self, kind: &str, api_version: Option<&str>, namespace: &str) -> String {
        let resource = self.resource(kind);
        let base = base_path(api_version.unwrap_or(&resource.api_version));
        if resource.namespaced {
            format!("{base}/namespaces/{namespace}/{}", resource.plural)
        } else {
            format!("{base}/{}", resource.plural)
        }
    }

    /// The version of a kind that the server prefers.
    #[track_caller]
    pub fn api_version(&self, kind: &str) -> &str {
        &self.resource(kind).api_version
    }

    #[track_caller]
    fn resource(&self, kind: &str) -> &Resource {
        let known = self.kinds.get_or_init(|| self.discover()).get(kind);
        known.unwrap_or_else(|| panic!("this cluster has no kind {kind}"))
    }

    fn discover(&self) -> HashMap<String, Resource> {
        let groups = self.get("/apis").unwrap_or_else(|refusal| {
            panic!("cannot reach the cluster of {}: {refusal:?}", self.kubeconfig.display())
        });
        let preferred =
            items(&groups["groups"]).iter().map(|g| text(&g["preferredVersion"]["groupVersion"]));
        let mut kinds = HashMap::new();
        for api_version in std::iter::once("v1").chain(preferred) {
            // An aggregated API may be down, and no test needs one.
            let list = self.get(&base_path(api_version)).unwrap_or_default();
            for entry in items(&list["resources"]) {
                let plural = text(&entry["name"]);
                if !plural.contains('/') {
                    kinds.entry(text(&entry["kind"]).to_owned()).or_insert_with(|| Resource {
                        api_version: api_version.into(),
                        plural: plural.into(),
                        namespaced: entry["namespaced"] == true,
                    });
                }
            }
        }
        kinds
    }
}

fn base_path(api_version: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{root}/{api_version}")
}

/// Writes a kubeconfig with one context, named `test`.
pub fn write_kubeconfig(path: &Path, cluster: &Value, token: &str) {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    std::fs::write(path, config.to_string()).unwrap();
}

/// The `cluster` entry of a kubeconfig's current context.
pub fn cluster_of(kubeconfig: &Path) -> Value {
    let config = serde_json::to_value(Kubeconfig::read_from(kubeconfig).unwrap()).unwrap();
    let named = |list: &str, name: &Value| {
        items(&config[list]).iter().find(|entry| entry["name"] == *name).unwrap()
    };
    let context = named("contexts", &config["current-context"]);
    named("clusters", &context["context"]["cluster"])["cluster"].clone()
}
