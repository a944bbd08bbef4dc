//! The real parts that tests run against: a Kubernetes control plane, git and the binary.
//!
//! ```ignore
//! let lab = Lab::new("kueue");
//! lab.repo.write("workloads/train.yaml", "kind: RayJob\nentrypoint: python train.py");
//! lab.rayform("sync").success();
//! lab.start("RayJob", "train");
//! lab.rayform("sync").success().wrote_nothing();
//! ```
//!
//! Everything is synchronous, and panics with the cause when a step fails.

pub mod api;
pub mod command;
pub mod examples;
pub mod lab;
pub mod namespace;
pub mod plane;
pub mod process;
pub mod proxy;
pub mod repo;
pub mod standin;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use api::Api;
pub use command::{Output, Running};
pub use lab::Lab;
pub use namespace::Namespace;
pub use plane::{Crds, Plane};
pub use process::Process;
pub use proxy::{Answer, Proxy, Request, Verdict};
pub use repo::Repo;

/// How long anything may take before a test gives up. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(2), Duration::from_millis(300)));
    }
}

/// Polls until `holds` is true.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// The folder with the upstream projects' CRDs and samples, if the tests were given one.
pub fn upstream() -> Option<PathBuf> {
    path_variable("RAYFORM_TEST_UPSTREAM")
}

/// The path in an environment variable, unless that is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(std::path::absolute(value).unwrap())
}

/// A loopback port that is free now.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A random word that is valid in any name.
pub fn unique() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..10].to_owned()
}
