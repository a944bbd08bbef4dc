//! The verbs of the API, each with a deadline, and retried only where that is safe.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::failure::Attempt;
use super::{Cluster, Failure, Resource};
use crate::id::MANAGER;
use crate::json::text;
use crate::live::Meta;

/// For a read to start answering.
const READ_DEADLINE: Duration = Duration::from_secs(10);
/// The server gives up on a list after 60 seconds, and may need them for thousands of objects.
const LIST_DEADLINE: Duration = Duration::from_secs(65);
/// The server gives up on a write after 34 seconds, and a webhook may take 30 of them.
const WRITE_DEADLINE: Duration = Duration::from_secs(40);
const BODY_DEADLINE: Duration = Duration::from_secs(60);
const READ_TRIES: u32 = 3;
const THROTTLED_TRIES: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

const JSON: &str = "application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const OBJECTS_A_PAGE: usize = 1000;
const METADATA_A_PAGE: usize = 5000;

struct Call<'a> {
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<&'a Value>,
    deadline: Duration,
    attempt: Attempt<'a>,
}

impl<'a> Call<'a> {
    fn new(method: Method, path: String, attempt: Attempt<'a>) -> Self {
        let deadline = if method == Method::GET { READ_DEADLINE } else { WRITE_DEADLINE };
        Self { method, path, accept: JSON, body: None, deadline, attempt }
    }
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMeta,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(default, rename = "resourceVersion")]
    version: String,
    #[serde(rename = "continue")]
    next: Option<String>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Item {
    pub metadata: Meta,
}

impl Cluster {
    /// `None` if there is no such object.
    pub async fn get(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Failure> {
        found(self.call(self.prepare(Method::GET, "get", resource, namespace, name)).await)
    }

    /// The same for a kind that the cluster is known to have, where any other 404 is a failure.
    pub(super) async fn find(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Failure> {
        match self.call(self.prepare(Method::GET, "get", resource, namespace, name)).await {
            Err(failure) if failure.is_absence() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Any other document, such as discovery's. `None` if there is nothing at that path.
    pub async fn get_path(&self, path: &str) -> Result<Option<Value>, Failure> {
        let attempt =
            Attempt { cluster: &self.name, verb: "get", resource: path, namespace: "", name: "" };
        found(self.call(Call::new(Method::GET, path.into(), attempt)).await)
    }

    /// Every object, or those that `query` selects, as in `[("labelSelector", "a=b")]`.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Value>, Failure> {
        self.list_as(resource, namespace, query, |object| object).await
    }

    /// Converts each object as it is read, so that a long list is never all in memory as values.
    pub async fn list_as<T>(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        convert: impl Fn(Value) -> T,
    ) -> Result<Vec<T>, Failure> {
        let complete = |object: Box<serde_json::value::RawValue>| {
            // The items of a built-in kind's list leave these out.
            let mut object: Value = serde_json::from_str(object.get()).unwrap_or_default();
            if let Value::Object(fields) = &mut object {
                fields.insert("apiVersion".into(), resource.api_version.as_str().into());
                fields.insert("kind".into(), resource.kind.as_str().into());
            }
            convert(object)
        };
        Ok(self.pages(resource, namespace, query, (JSON, OBJECTS_A_PAGE), complete).await?.0)
    }

    /// With the `resourceVersion` of the list, from which a watch can go on.
    pub async fn list_metadata(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<(Vec<Meta>, String), Failure> {
        self.pages(resource, namespace, query, (METADATA_LIST, METADATA_A_PAGE), |item: Item| {
            item.metadata
        })
        .await
    }

    /// Sent once. Unless the failure is definite, the object may exist.
    pub async fn create(
        &self,
        resource: &Resource,
        object: &Value,
        dry_run: bool,
    ) -> Result<Value, Failure> {
        let (namespace, name) = address(object);
        let mut call = self.prepare(Method::POST, "create", resource, namespace, name);
        call.path = resource.path(namespace, "");
        self.write(call, object, dry_run).await
    }

    /// Replaces the object, provided that it still has the `resourceVersion` that it is sent with.
    pub async fn update(
        &self,
        resource: &Resource,
        object: &Value,
        dry_run: bool,
    ) -> Result<Value, Failure> {
        let (namespace, name) = address(object);
        self.write(self.prepare(Method::PUT, "update", resource, namespace, name), object, dry_run)
            .await
    }

    /// A JSON merge patch.
    pub async fn patch(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        patch: &Value,
        dry_run: bool,
    ) -> Result<Value, Failure> {
        self.write(self.prepare(Method::PATCH, "patch", resource, namespace, name), patch, dry_run)
            .await
    }

    /// Deletes that very version of that very object. In the `foreground`, it stays until its pods have gone.
    pub async fn delete(
        &self,
        resource: &Resource,
        namespace: &str,
        meta: &Meta,
        foreground: bool,
        dry_run: bool,
    ) -> Result<(), Failure> {
        let mut options = json!({
            "preconditions": {"uid": meta.uid, "resourceVersion": meta.version},
            "propagationPolicy": if foreground { "Foreground" } else { "Background" },
        });
        if dry_run {
            options["dryRun"] = json!(["All"]);
        }
        let call = self.prepare(Method::DELETE, "delete", resource, namespace, &meta.name);
        self.call::<serde::de::IgnoredAny>(Call { body: Some(&options), ..call }).await.map(drop)
    }

    fn prepare<'a>(
        &'a self,
        method: Method,
        verb: &'a str,
        resource: &'a Resource,
        namespace: &'a str,
        name: &'a str,
    ) -> Call<'a> {
        let namespace = if resource.is_namespaced { namespace } else { "" };
        let attempt =
            Attempt { cluster: &self.name, verb, resource: &resource.plural, namespace, name };
        Call::new(method, resource.path(namespace, name), attempt)
    }

    /// Strictly, as a field that the server dropped in silence would be an edit that did nothing.
    async fn write(&self, call: Call<'_>, body: &Value, dry_run: bool) -> Result<Value, Failure> {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = format!("{}?fieldManager={MANAGER}&fieldValidation=Strict{dry_run}", call.path);
        self.call(Call { path, body: Some(body), ..call })
            .await
            .map_err(|failure| failure.scrubbed(body))
    }

    async fn pages<I: DeserializeOwned, T>(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        (accept, size): (&'static str, usize),
        convert: impl Fn(I) -> T,
    ) -> Result<(Vec<T>, String), Failure> {
        let (mut all, mut next) = (Vec::new(), None::<String>);
        loop {
            let call = self.prepare(Method::GET, "list", resource, namespace, "");
            // A token names its own version.
            let query = query
                .iter()
                .filter(|(key, _)| next.is_none() || !key.starts_with("resourceVersion"));
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(query)
                .append_pair("limit", &size.to_string())
                .extend_pairs(next.iter().map(|token| ("continue", token)))
                .finish();
            let page: Page<I> = self
                .page(Call {
                    path: format!("{}?{query}", call.path),
                    accept,
                    deadline: LIST_DEADLINE,
                    ..call
                })
                .await?;
            all.extend(page.items.into_iter().flatten().map(&convert));
            next = page.metadata.next.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok((all, page.metadata.version));
            }
        }
    }

    /// A list may take long, but only from a server that shows that it is there.
    async fn page<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Failure> {
        let silence = async {
            sleep(READ_DEADLINE / 2).await;
            match timeout(READ_DEADLINE / 2, self.client.apiserver_version()).await {
                Ok(_) => std::future::pending().await,
                Err(_) => Failure::late(&self.name, READ_DEADLINE),
            }
        };
        tokio::select! {
            biased;
            page = self.call(call) => page,
            failure = silence => Err(failure),
        }
    }

    async fn call<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Failure> {
        let mut tries = 0;
        loop {
            tries += 1;
            let started = Instant::now();
            let (failure, retry_after) = match self.send(&call).await {
                Ok(answer) => return Ok(answer),
                Err(failed) => failed,
            };
            let may_retry = match failure.code {
                // The server has turned it away unread.
                Some(429) => tries < THROTTLED_TRIES,
                Some(500..) | None => {
                    call.method == Method::GET
                        && tries < READ_TRIES
                        && started.elapsed() < super::CONNECT_TIMEOUT / 2
                }
                Some(_) => false,
            };
            if !may_retry {
                return Err(failure);
            }
            let pause = retry_after.unwrap_or(Duration::from_millis(50 << tries));
            sleep(pause.min(LONGEST_PAUSE)).await;
        }
    }

    /// A failure comes with the pause that the server asks for.
    async fn send<T: DeserializeOwned>(
        &self,
        call: &Call<'_>,
    ) -> Result<T, (Failure, Option<Duration>)> {
        let unanswered = |cause: &(dyn std::error::Error + 'static)| {
            (Failure::unanswered(&self.name, cause), None)
        };
        let late = |limit| (Failure::late(&self.name, limit), None);
        let content_type =
            if call.method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        let body = call.body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = Request::builder().method(&call.method).uri(&call.path);
        let request = request.header(ACCEPT, call.accept).header(CONTENT_TYPE, content_type);
        let request = request.body(body.into()).map_err(|cause| unanswered(&cause))?;

        let deadline = call.deadline;
        let response = timeout(deadline, self.client.send(request)).await;
        let (head, body) =
            response.map_err(|_| late(deadline))?.map_err(|cause| unanswered(&cause))?.into_parts();
        let body = timeout(BODY_DEADLINE, body.collect()).await;
        let body =
            body.map_err(|_| late(BODY_DEADLINE))?.map_err(|cause| unanswered(&cause))?.to_bytes();
        tracing::debug!(method = %call.method, path = call.path, status = head.status.as_u16(), "request");
        if head.status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| {
                (Failure::silent(&self.name, "its answer is not Kubernetes JSON"), None)
            });
        }
        let seconds =
            head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err((
            Failure::answered(call.attempt, head.status.as_u16(), &body),
            seconds.map(Duration::from_secs),
        ))
    }
}

fn address(object: &Value) -> (&str, &str) {
    (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

fn found(answer: Result<Value, Failure>) -> Result<Option<Value>, Failure> {
    match answer {
        Err(failure) if failure.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
