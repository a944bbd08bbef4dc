//! The daemon's read-only page and JSON API. It does no work until someone asks.

mod access;
mod api;
mod page;
mod timeline;
mod view;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use tokio::sync::watch;

use self::access::Access;
use crate::daemon::Overview;
use crate::error::Result;
use crate::source::secret;

const TOKEN_VARIABLE: &str = "RAYFORM_DASHBOARD_TOKEN";

/// `/`, `/assets` and `/api`, for a server that listens on `address`.
pub fn routes(overview: watch::Receiver<Overview>, address: SocketAddr) -> Result<Router> {
    let access = Arc::new(Access::new(address, secret::read(TOKEN_VARIABLE)?.as_deref()));
    let api = api::routes(overview).route_layer(from_fn_with_state(access, access::guard));
    Ok(page::routes().merge(api).route_layer(map_response(page::harden)))
}
