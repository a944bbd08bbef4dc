//! `hook install`, driven by real pushes.

use std::os::unix::fs::PermissionsExt;

use crate::project;
use crate::ssh::key;
use crate::support::command::run;
use crate::support::{Lab, Output, Repo};
use crate::trust::sign;

/// A lab with one committed cluster, and an empty bare repository as its origin.
fn lab() -> Lab {
    let lab = Lab::new("none");
    lab.repo.write("workloads/first.yaml", "kind: RayCluster\n").commit("Start");
    add_origin(&lab.repo);
    lab
}

fn add_origin(repo: &Repo) {
    repo.git("init -q --bare --template= -b main '../the server.git'");
    repo.git("remote add origin '../the server.git'");
}

/// With no KUBECONFIG, as over SSH.
fn push(repo: &Repo, what: &str) -> Output {
    run(&mut repo.program("git", &format!("push origin {what}")))
}

fn script(repo: &Repo, name: &str, text: &str) {
    let path = format!("../the server.git/hooks/{name}");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(repo.write(&path, text).path().join(&path), executable).unwrap();
}

#[test]
fn a_push_is_checked_and_then_deployed() {
    let lab = lab();
    lab.rayform("hook install '../the server.git'").success().says("A push to main is checked");
    push(&lab.repo, "main").success().says("remote: Deploying main to test").says("first");
    assert!(lab.ns.exists("RayCluster", "first"));

    let good = lab.repo.git("rev-parse HEAD");
    lab.repo.write("workloads/second.yaml", "kind: RayCluster\nworkerz: {}\n").commit("Typo");
    push(&lab.repo, "main").exits(1).says("workloads/second.yaml:2").says("the push is refused");
    assert_eq!(lab.repo.git("-C '../the server.git' rev-parse main"), good);

    push(&lab.repo, "main:draft").success().never_says("Deploying");
    lab.repo.write("workloads/second.yaml", "kind: RayCluster\n").commit("Fix");
    push(&lab.repo, "main").success();
    assert!(lab.ns.exists("RayCluster", "second"));
}

#[test]
fn main_is_deployed_though_git_named_master_the_default() {
    let lab = lab();
    lab.repo.git("-C '../the server.git' symbolic-ref HEAD refs/heads/master");
    lab.run(lab.command("hook install").current_dir(lab.repo.home().join("the server.git")))
        .success();
    push(&lab.repo, "main:draft").success().never_says("Deploying");
    lab.repo.append("workloads/first.yaml", "workerz: {}").commit("Typo");
    push(&lab.repo, "main").exits(1).says("the push is refused");
    push(&lab.repo, "main~1:refs/heads/main").success().says("Deploying main to test");
    assert!(lab.ns.exists("RayCluster", "first"));
    push(&lab.repo, "main~1:refs/heads/master").success().never_says("Deploying");
}

#[test]
fn earlier_hooks_keep_working_and_come_back() {
    let repo = project();
    add_origin(&repo);
    let dispatcher = "#!/bin/sh\nexec \"$(dirname \"$0\")/$(basename \"$0\").d/rule\"\n";
    script(&repo, "pre-receive", dispatcher);
    script(&repo, "pre-receive.d/rule", "#!/bin/sh\n! grep forbidden\n");
    script(&repo, "post-receive", "echo earlier hook saw $(cut -d' ' -f3)\n");
    let install = || repo.rayform("-C '../the server.git' hook install --branch release");
    install().success().says("Your pre-receive hook");
    install().success().never_says("Your pre-receive hook");
    push(&repo, "main:forbidden").exits(1);
    push(&repo, "main").success().says("earlier hook saw refs/heads/main");

    repo.rayform("hook uninstall '../the server.git'").success();
    assert_eq!(repo.read("../the server.git/hooks/pre-receive"), dispatcher);
    assert!(!repo.home().join("the server.git/hooks.kept").exists());
    assert!(!repo.read("../the server.git/config").contains("environment"));

    install().success();
    script(&repo, "pre-receive", "#!/bin/sh\n# newer\n");
    install().exits(2).says("merge the two");
    assert_eq!(repo.read("../the server.git/hooks.kept/pre-receive"), dispatcher);
    repo.rayform("hook install").exits(2).says("not a bare repository");
}

#[test]
fn signatures_and_the_protected_policy_are_enforced() {
    let lab = lab();
    let repo = &lab.repo;
    key(repo, "key", "-t ed25519");
    lab.rayform(
        "hook install '../the server.git' -e test --policy-ref policy --signers ../key.pub",
    )
    .success();
    push(repo, "main main:policy").exits(1).says("is not signed");
    sign(repo, "key", "Signed");
    push(repo, "main main:policy").success();
    assert!(lab.ns.exists("RayCluster", "first"));

    repo.append("environments/test.yaml", "  namespaces: ['*']");
    repo.write("workloads/far.yaml", "kind: RayCluster\nnamespace: elsewhere\n");
    sign(repo, "key", "Overreach");
    push(repo, "main").exits(1).says("elsewhere");
}

#[test]
fn hooks_that_repositories_share_outlast_one_uninstall() {
    let lab = lab();
    let repo = &lab.repo;
    repo.git("init -q --bare --template= -b main ../other.git");
    for server in ["'../the server.git'", "../other.git"] {
        repo.git(&format!("-C {server} config core.hooksPath ../shared-hooks"));
        lab.rayform(&format!("hook install {server}")).success();
    }
    lab.rayform("hook uninstall ../other.git").success().says("other repositories");
    run(&mut repo.program("git", "push ../other.git main")).success().never_says("Deploying");
    push(repo, "main").success().says("Deploying main to test");
}
