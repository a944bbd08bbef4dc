//! Whatever goes wrong: no run is submitted twice, nothing running is deleted, nothing is dropped
//! unreported, and the cluster converges.

#[path = "../support/mod.rs"]
pub mod support;

mod fleet;
mod rounds;
mod server;
mod state;
mod strike;
