//! Keeps the tests' control planes running, so that each test run need not start its own.
//!
//!     cargo run --example planes -- DIR
//!     RAYFORM_TEST_PLANES=DIR cargo test

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::path::PathBuf;

use support::{Crds, Plane};

fn main() -> std::io::Result<()> {
    let folder: PathBuf = std::env::args_os().nth(1).expect("usage: planes DIR").into();
    std::fs::create_dir_all(&folder)?;
    let planes = Crds::ALL.map(Plane::start);
    for (crds, plane) in Crds::ALL.iter().zip(&planes) {
        let copy = folder.join(crds.name());
        // The copy holds an administrator's token, and a temporary file is its owner's alone.
        let file = tempfile::NamedTempFile::new_in(&folder)?;
        std::fs::write(&file, std::fs::read(plane.api.kubeconfig())?)?;
        file.persist(copy)?;
    }
    println!("Ready; Ctrl-C stops them.\nexport RAYFORM_TEST_PLANES={}", folder.display());
    loop {
        std::thread::park();
    }
}
