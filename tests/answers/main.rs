//! `why`, `logs`, `status` and the daemon's page, against a real API server and a real browser.

#[path = "../daemon/harness.rs"]
pub mod harness;
#[path = "../git/server.rs"]
pub mod server;
#[path = "../support/mod.rs"]
pub mod support;

mod api;
mod browser;
mod fuzz;
mod logs;
mod nodes;
mod page;
mod pods;
mod queues;
mod real;
mod scene;
mod status;
mod why;
