//! How the controllers beside rayform behave: the stand-ins always, the real ones on request.

#[path = "../support/mod.rs"]
pub mod support;

mod manifests;
mod real;
mod standin;
