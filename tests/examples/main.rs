//! What a newcomer meets first: the examples in this repository, and `init`.

#[path = "../support/mod.rs"]
pub mod support;

mod accepted;
mod new_user;
