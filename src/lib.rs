//! rayform deploys Ray workloads from git.
//!
//! Data flows one way, and only the two ends do I/O:
//!
//! ```text
//! source -> project -> render -> admission -> validate --+
//!                                                        +-> plan -> execute
//!                                 observe, state store --+
//! ```

pub mod admission;
pub mod cli;
pub mod cluster;
pub mod compare;
pub mod daemon;
pub mod desired;
pub mod diagnostic;
mod duration;
pub mod error;
pub mod explain;
pub mod health;
pub mod hook;
pub mod id;
pub mod import;
pub mod install;
pub mod json;
pub mod ledger;
pub mod live;
pub mod plan;
pub mod policy;
pub mod project;
pub mod quantity;
pub mod queue;
pub mod quota;
pub mod ray;
pub mod reconcile;
pub mod redact;
pub mod render;
pub mod review;
mod signals;
pub mod source;
pub mod stamp;
pub mod validate;
pub mod web;
pub mod yaml;
