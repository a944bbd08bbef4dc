//! Whatever goes wrong: no run is submitted twice, nothing running is deleted, nothing is dropped
//! unreported, and the cluster converges.

#[path = "../git/server.rs"]
pub mod git_server;
#[path = "../support/mod.rs"]
pub mod support;

mod daemon;
mod fleet;
mod rounds;
mod secrets;
mod server;
mod soak;
mod state;
mod strike;

/// How much of a long test to run.
fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}
