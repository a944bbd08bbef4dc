//! A server before the API server, which answers for kubelets, Ray and Kueue's visibility API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Request;
use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::{Value, json};

use crate::support::api::{JSON, write_kubeconfig};
use crate::support::{Lab, Namespace, Output, command};

/// The log of the pod `chatty`.
pub const CHATTER: &[u8] =
    b"using marker-of-env\n\xff 50%\r401 for Marker-of-a-Secret\r\nDB_PASSWORD=marker-of-the-cluster";

/// Any other container's log is the request for it. A Ray job prints a line whenever it is asked about,
/// and ends with its third. Six Workloads of other namespaces are ahead in every queue.
pub struct Nodes {
    pub lab: Lab,
    _runtime: tokio::runtime::Runtime,
}

impl Nodes {
    pub fn before(lab: Lab) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let cluster = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
        write_kubeconfig(&lab.repo.home().join("nodes"), &cluster, "none");
        let (ns, asked) = (lab.ns.clone(), Arc::new(AtomicUsize::new(0)));
        let serve = move |request: Request| async move {
            let uri = request.uri().clone();
            tokio::task::spawn_blocking(move || answer(&ns, &uri, &asked)).await.unwrap()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { lab, _runtime: runtime }
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        self.lab.repo.command(&format!("{line} --kubeconfig ../nodes"))
    }

    pub fn logs(&self, line: &str) -> Output {
        command::run(&mut self.command(&format!("logs {line}")))
    }
}

fn answer(ns: &Namespace, uri: &http::Uri, asked: &AtomicUsize) -> axum::response::Response {
    let (code, body) = match uri.path() {
        path if path.ends_with("/chatty/log") => return CHATTER.into_response(),
        path if path.ends_with("/log") => return format!("{uri}\nno newline").into_response(),
        path if path.ends_with("/logs") => {
            let lines = (1..=asked.load(Ordering::SeqCst)).map(|step| format!("step {step}\n"));
            (200, json!({"logs": lines.collect::<String>()}))
        }
        path if path.contains(":8265/proxy/api/jobs/") => {
            let is_last = asked.fetch_add(1, Ordering::SeqCst) >= 2;
            (200, json!({"status": if is_last { "SUCCEEDED" } else { "RUNNING" }}))
        }
        path if path.starts_with("/apis/visibility.kueue.x-k8s.io/v1beta2/")
            && path.ends_with("/localqueues/main/pendingworkloads") =>
        {
            let workloads = ns.list("Workload").into_iter().enumerate();
            let place = |(index, it): (usize, Value)| json!({"metadata": it["metadata"], "positionInClusterQueue": 6 + index});
            (200, json!({"items": workloads.map(place).collect::<Value>()}))
        }
        _ => match ns.api.send("GET", &uri.to_string(), JSON, Vec::new()) {
            Ok(body) => (200, body),
            Err(refusal) => (refusal.code, json!({"message": refusal.message})),
        },
    };
    (StatusCode::from_u16(code).unwrap(), axum::Json(body)).into_response()
}
