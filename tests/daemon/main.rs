//! The daemon, end to end: real git over HTTP, and a real API server.

#[path = "../git/server.rs"]
pub mod server;
#[path = "../support/mod.rs"]
pub mod support;

mod cache;
mod clusters;
mod folder;
mod harness;
mod install;
mod operations;
mod pod;
mod push;
mod replicas;
mod resilience;
mod schedules;
mod statuses;
