//! The manual is true: its examples run, its links lead somewhere, and its reference is current.

#[path = "../support/mod.rs"]
pub mod support;

mod examples;
mod links;
mod reference;

use std::path::{Path, PathBuf};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
}
