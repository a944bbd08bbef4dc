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
pub mod desired;
pub mod diagnostic;
pub mod error;
pub mod id;
pub mod json;
pub mod ray;
pub mod source;
