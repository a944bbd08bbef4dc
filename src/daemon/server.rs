//! The daemon's HTTP endpoints.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use super::Overview;
use super::metrics::{self, Metrics};
use super::webhook::{self, Webhooks};

/// Leaves most of the usual 1,024 file descriptors to git and the clusters.
const MAX_CONNECTIONS: usize = 256;

pub fn routes(
    overview: watch::Receiver<Overview>,
    metrics: Arc<Metrics>,
    webhooks: Arc<Webhooks>,
) -> Router {
    let current = overview.clone();
    // A failing environment leaves the daemon ready: the fix for it arrives by webhook.
    let ready = async move || {
        let Overview { fetched, environments, .. } = &*current.borrow();
        match fetched.is_some() || !environments.is_empty() {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "the repository has not been read yet\n"),
        }
    };
    let scrape =
        async move || ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics.encode(&overview.borrow()));
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .route("/webhook", post(webhook::receive).with_state(webhooks))
}

/// Unlike `axum::serve`, this bounds how many clients there are and how long one may idle.
pub async fn serve(listener: TcpListener, routes: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let _ = socket.set_nodelay(true);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(Duration::from_secs(10))
            .max_buf_size(64 << 10)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move { (connection.await, place).0 });
    }
}
