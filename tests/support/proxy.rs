//! A loopback proxy before the API server, which records each request and can spoil it.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::StatusCode;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST};
use rayform::json::text;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Notify;

use super::api::{self, Api, RUNTIME};
use super::{unique, wait_until};

/// Shown as `create rayjobs/train`.
#[derive(Clone, Debug)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `apply` or `delete`.
    pub verb: &'static str,
    /// The plural, such as `rayjobs`; empty for discovery.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    pub body: Value,
    /// What the API server answered; 0 until it has, or if the request never reached it.
    pub code: u16,
}

impl Request {
    fn parse(head: &http::request::Parts, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
        let (namespace, target) = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => match rest {
                ["namespaces", namespace, target @ ..] if !target.is_empty() => {
                    (*namespace, target)
                }
                target => ("", target),
            },
            _ => ("", &[][..]),
        };
        let uri = head.uri.to_string();
        let applies = |format: &http::HeaderValue| format.to_str().unwrap().contains("apply-patch");
        let verb = match head.method.as_str() {
            "POST" => "create",
            "PUT" => "update",
            "DELETE" => "delete",
            "PATCH" if head.headers.get("content-type").is_some_and(applies) => "apply",
            "PATCH" => "patch",
            _ if uri.contains("watch=true") => "watch",
            _ if target.len() == 1 => "list",
            _ => "get",
        };
        let name = target.get(1).copied().unwrap_or(text(&body["metadata"]["name"])).into();
        let resource = target.first().copied().unwrap_or_default().into();
        Self { verb, resource, namespace: namespace.into(), name, uri, body, code: 0 }
    }

    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=All") || self.body["dryRun"][0] == "All"
    }

    /// Whether it tries to change something that is stored.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb, "get" | "list" | "watch")
            && !self.is_dry_run()
            && !self.resource.ends_with("reviews")
    }

    /// Whether it concerns rayform's own records, lock or events, and not a workload.
    pub fn is_bookkeeping(&self) -> bool {
        matches!(self.resource.as_str(), "leases" | "events")
            || self.resource == "configmaps" && self.name.starts_with("rayform")
    }

    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.verb, self.resource, self.name)
    }
}

/// What becomes of a request.
pub enum Verdict {
    Pass,
    /// It reaches the server with this body, as after a mutating webhook.
    Rewrite(Value),
    /// It never reaches the server.
    Instead(Answer),
    /// The server carries it out, but the client gets this.
    After(Answer),
}

pub enum Answer {
    /// A Kubernetes `Status` with this code and message.
    Status(u16, String),
    /// A gateway's page with this code.
    Page(u16),
    /// A watch's one event: its `resourceVersion` is too old.
    Expired,
    /// The connection breaks.
    Cut,
    /// Nothing, for ever.
    Hang,
}

type Judge = Arc<dyn Fn(&Request) -> Verdict + Send + Sync>;

struct Shared {
    client: kube::Client,
    token: String,
    judge: Mutex<Judge>,
    log: Mutex<Vec<Request>>,
    under_way: AtomicUsize,
    end_of_streams: Arc<Notify>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    server: tokio::task::AbortHandle,
    dir: TempDir,
}

impl Proxy {
    /// Requests reach the server with the rights of `api`.
    pub fn to(api: &Api) -> Self {
        let shared = Arc::new(Shared {
            client: api.client.clone(),
            token: format!("token-{}", unique()),
            judge: Mutex::new(Arc::new(|_| Verdict::Pass)),
            log: Mutex::default(),
            under_way: AtomicUsize::new(0),
            end_of_streams: Arc::default(),
        });
        let router = axum::Router::new().fallback(serve).with_state(shared.clone());
        let listener = api::block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let cluster = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| {
            let _ = stream.set_nodelay(true);
        });
        let server = RUNTIME.spawn(axum::serve(listener, router).into_future()).abort_handle();
        let proxy = Self { shared, server, dir: TempDir::new().unwrap() };
        api::write_kubeconfig(&proxy.kubeconfig(), &cluster, proxy.token());
        proxy
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("kubeconfig")
    }

    /// The credential in [`Self::kubeconfig`].
    pub fn token(&self) -> &str {
        &self.shared.token
    }

    /// Asks `judge` about each request from now on. It may block, so it can also stage a race by
    /// writing to the cluster before it lets a request pass.
    pub fn intercept(&self, judge: impl Fn(&Request) -> Verdict + Send + Sync + 'static) {
        *self.shared.judge.lock().unwrap() = Arc::new(judge);
    }

    /// Lets everything pass again, and waits for the server to answer what has reached it.
    pub fn heal(&self) {
        self.intercept(|_| Verdict::Pass);
        wait_until("requests to end", || self.shared.under_way.load(Ordering::SeqCst) == 0);
    }

    /// Ends every open watch, as the server does from time to time.
    pub fn end_watches(&self) {
        self.shared.end_of_streams.notify_waiters();
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.since(0)
    }

    /// Drops the bodies from the record, which a long test has no room for.
    pub fn forget_bodies(&self) {
        let mut log = self.shared.log.lock().unwrap();
        log.iter_mut().filter(|request| !request.is_dry_run()).for_each(|it| it.body = Value::Null);
    }

    /// A place in the record, for [`Self::since`].
    pub fn mark(&self) -> usize {
        self.shared.log.lock().unwrap().len()
    }

    pub fn since(&self, mark: usize) -> Vec<Request> {
        self.shared.log.lock().unwrap()[mark..].to_vec()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(State(shared): State<Arc<Shared>>, incoming: axum::extract::Request) -> Response {
    let (head, body) = incoming.into_parts();
    if head
        .headers
        .get(AUTHORIZATION)
        .is_none_or(|given| *given != format!("Bearer {}", shared.token))
    {
        return answer(Answer::Status(401, "Unauthorized".into())).await;
    }
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return answer(Answer::Cut).await;
    };
    // In its own task, so that a request which has arrived is carried out though the client dies.
    shared.under_way.fetch_add(1, Ordering::SeqCst);
    let task = tokio::spawn(async move {
        let outcome = relay(&shared, head, body.into()).await;
        shared.under_way.fetch_sub(1, Ordering::SeqCst);
        outcome
    });
    match task.await.unwrap() {
        Ok(response) => response,
        Err(spoilt) => answer(spoilt).await,
    }
}

async fn relay(
    shared: &Shared,
    mut head: http::request::Parts,
    body: Vec<u8>,
) -> Result<Response, Answer> {
    let request = Request::parse(&head, &body);
    let end = (request.verb == "watch").then(|| shared.end_of_streams.clone().notified_owned());
    let index = {
        let mut log = shared.log.lock().unwrap();
        log.push(request.clone());
        log.len() - 1
    };
    let judge = shared.judge.lock().unwrap().clone();
    let (body, spoilt) = match tokio::task::spawn_blocking(move || judge(&request)).await.unwrap() {
        Verdict::Pass => (body, None),
        Verdict::Rewrite(body) => (body.to_string().into(), None),
        Verdict::Instead(answer) => return Err(answer),
        Verdict::After(answer) => (body, Some(answer)),
    };
    for header in [AUTHORIZATION, CONTENT_LENGTH, HOST] {
        head.headers.remove(header);
    }
    let outgoing = http::Request::from_parts(head, body.into());
    let response = shared.client.send(outgoing).await.map_err(|_| Answer::Cut)?;
    shared.log.lock().unwrap()[index].code = response.status().as_u16();
    let response = response.map(Body::new).map(|body| match end {
        Some(end) => Body::from_stream(body.into_data_stream().take_until(end)),
        None => body,
    });
    spoilt.map_or(Ok(response), Err)
}

async fn answer(answer: Answer) -> Response {
    match answer {
        Answer::Status(code, message) => {
            (StatusCode::from_u16(code).unwrap(), axum::Json(failure(code, &message)))
                .into_response()
        }
        Answer::Expired => {
            let event =
                json!({"type": "ERROR", "object": failure(410, "too old resource version")});
            format!("{event}\n").into_response()
        }
        Answer::Cut => {
            let broken = futures::stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("cut"))]);
            Response::new(Body::from_stream(broken))
        }
        Answer::Page(code) => Response::builder().status(code).body("<html>".into()).unwrap(),
        Answer::Hang => std::future::pending().await,
    }
}

fn failure(code: u16, message: &str) -> Value {
    let reason = match code {
        410 => "Expired".into(),
        422 => "Invalid".into(),
        500 => "InternalError".into(),
        504 => "Timeout".into(),
        _ => StatusCode::from_u16(code).unwrap().canonical_reason().unwrap().replace(' ', ""),
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    })
}
