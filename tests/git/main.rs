//! Sources, against real git: folders, commits, servers over HTTP and SSH, and hooks.

#[path = "../support/mod.rs"]
pub mod support;

mod ci;
mod files;
mod history;
mod hooks;
mod http;
pub mod server;
mod ssh;
mod trust;

use rayform::source::{Source, Tree};
use support::Repo;

/// A repository with one committed workload, `first`.
fn project() -> Repo {
    let repo = Repo::new();
    repo.write("rayform.yaml", "project: demo\ndefaults: {image: \"rayproject/ray:2.52.0\"}\n");
    repo.write("environments/test.yaml", "namespace: ml\n");
    repo.write("workloads/first.yaml", "kind: RayCluster\n").commit("Start");
    repo
}

fn open(repo: &Repo, rev: Option<&str>) -> Source {
    Source::open(repo.path(), rev).unwrap()
}

fn paths(tree: &dyn Tree, folder: &str) -> Vec<String> {
    tree.list(folder).unwrap().into_iter().flatten().map(|entry| entry.path).collect()
}

fn text(tree: &dyn Tree, path: &str) -> Option<String> {
    tree.read(path, 1 << 20).unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
}

#[track_caller]
fn refusal<T>(result: rayform::error::Result<T>) -> String {
    result.err().expect("expected an error").message
}
