//! The definition language, from files to manifests. None of this needs a cluster.

#[path = "../support/mod.rs"]
pub mod support;

mod cache;
mod commands;
mod dependencies;
mod docs;
mod errors;
mod expressions;
mod files;
mod fixture;
mod fuzz;
mod guesses;
mod jobs;
mod layers;
mod limits;
mod manifests;
mod matrix;
mod patches;
mod pods;
mod templates;
