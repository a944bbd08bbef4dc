//! Admission, policy, upstream's rules, quota, queues, `import` and `diff --base`.

#[path = "../support/mod.rs"]
pub mod support;

mod admission;
mod checks;
mod fixtures;
mod fuzz;
mod import;
mod policy;
mod queues;
mod quota;
mod review;
mod samples;
