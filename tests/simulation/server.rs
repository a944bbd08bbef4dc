//! An API server in memory, which can fail or kill its client at any call.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http::{Method, Request, Response};
use kube::client::Body;
use rayform::cluster::Cluster;
use rayform::json::text;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::world::World;

/// Objects by plural and name, all in one namespace.
#[derive(Default)]
pub struct Objects {
    pub stored: BTreeMap<(String, String), Value>,
    clock: u64,
}

impl Objects {
    pub fn get(&self, plural: &str, name: &str) -> Option<&Value> {
        self.stored.get(&(plural.into(), name.into()))
    }

    pub fn remove(&mut self, plural: &str, name: &str) -> Option<Value> {
        self.stored.remove(&(plural.into(), name.into()))
    }

    /// Stores an object under a new `resourceVersion`.
    pub fn put(&mut self, plural: &str, mut object: Value) -> Value {
        self.clock += 1;
        let name = text(&object["metadata"]["name"]).to_owned();
        let before = self.get(plural, &name).unwrap_or_default();
        let generation = before["metadata"]["generation"].as_i64().unwrap_or(0)
            + i64::from(before["spec"] != object["spec"]);
        let uid =
            before["metadata"]["uid"].as_str().map_or(format!("uid-{}", self.clock), str::to_owned);
        let metadata = &mut object["metadata"];
        (metadata["uid"], metadata["generation"]) = (uid.into(), generation.into());
        metadata["resourceVersion"] = self.clock.to_string().into();
        self.stored.insert((plural.into(), name), object.clone());
        object
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The client dies before the server sees the call.
    CrashBefore,
    CrashAfter,
    /// The server answers 504, having done nothing.
    ErrorBefore,
    ErrorAfter,
    Refusal,
}

/// A client of the world. `crashed` is notified when it is to die.
pub fn connect(world: Arc<Mutex<World>>, crashed: Arc<Notify>) -> Cluster {
    let is_dead = Arc::new(Mutex::new(false));
    let service = tower::service_fn(move |request: Request<Body>| {
        let (world, crashed, is_dead) = (world.clone(), crashed.clone(), is_dead.clone());
        async move {
            let (head, body) = request.into_parts();
            let body =
                serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
            let answer = if *is_dead.lock().unwrap() {
                None
            } else {
                attend(&mut world.lock().unwrap(), &head, body)
            };
            let Some((code, answer)) = answer else {
                *is_dead.lock().unwrap() = true;
                crashed.notify_one();
                return std::future::pending().await;
            };
            Ok::<_, Infallible>(
                Response::builder()
                    .status(code)
                    .body(Body::from(answer.to_string().into_bytes()))
                    .unwrap(),
            )
        }
    });
    Cluster::new(kube::Client::new(service, "default"), "simulation")
}

fn attend(world: &mut World, head: &http::request::Parts, body: Value) -> Option<(u16, Value)> {
    let fault = world.before_call();
    let answer = match fault {
        Some(Fault::CrashBefore) => return None,
        Some(Fault::ErrorBefore) => return Some(status(504, "Timeout")),
        Some(Fault::Refusal) => return Some(status(403, "Forbidden")),
        _ => serve(world, head, body),
    };
    match fault {
        Some(Fault::CrashAfter) => None,
        Some(Fault::ErrorAfter) => Some(status(504, "Timeout")),
        _ => Some(answer),
    }
}

fn status(code: u16, reason: &str) -> (u16, Value) {
    (code, json!({"kind": "Status", "code": code, "reason": reason, "message": reason}))
}

fn serve(world: &mut World, head: &http::request::Parts, mut body: Value) -> (u16, Value) {
    let Some((api, rest)) = head.uri.path().split_once("/namespaces/sim/") else {
        return status(404, "NotFound");
    };
    let (plural, name) = rest.split_once('/').unwrap_or((rest, ""));
    if plural == "appwrappers" && !api.ends_with(world.wrapper.wrapper_api_version().unwrap()) {
        return status(404, "NotFound");
    }
    let query = head.uri.query().unwrap_or_default();
    let name =
        if head.method == Method::POST { text(&body["metadata"]["name"]) } else { name }.to_owned();
    let found = world.objects.get(plural, &name).cloned();
    let is_at = |found: &Value, version: &Value| found["metadata"]["resourceVersion"] == *version;
    world.writes += usize::from(head.method != Method::GET);

    match (&head.method, found) {
        (&Method::GET, _) if name.is_empty() => {
            let is_listed = |object: &Value| {
                !query.contains("labelSelector")
                    || object["metadata"]["labels"]["rayform.dev/state"].is_string()
            };
            let objects = world
                .objects
                .stored
                .iter()
                .filter(|((kind, _), object)| kind == plural && is_listed(object));
            (
                200,
                json!({"metadata": {}, "items": objects.map(|(_, object)| object).collect::<Vec<_>>()}),
            )
        }
        (&Method::POST, Some(_)) => status(409, "AlreadyExists"),
        (&Method::POST, None) if query.contains("dryRun") => (201, body),
        (&Method::POST, None) => (201, world.create(plural, body)),
        (_, None) => status(404, "NotFound"),
        (&Method::GET, Some(found)) => (200, found),
        (&Method::PUT, Some(found)) if is_at(&found, &body["metadata"]["resourceVersion"]) => {
            body["metadata"]["managedFields"] = found["metadata"]["managedFields"].clone();
            world.check_update(&found, &body);
            (200, world.objects.put(plural, body))
        }
        (&Method::DELETE, Some(found))
            if is_at(&found, &body["preconditions"]["resourceVersion"]) =>
        {
            world.delete(plural, found, body["propagationPolicy"] == "Foreground");
            status(200, "")
        }
        _ => status(409, "Conflict"),
    }
}
