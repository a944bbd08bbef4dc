//! A watched working folder.

use std::fs;

use crate::harness::{CLUSTER, Daemon, appears};
use crate::support::Lab;

fn watching(lab: &Lab) -> Daemon {
    let mut daemon = Daemon::start(&mut Daemon::command(lab, "--interval 1h"));
    daemon.says("in sync");
    daemon
}

#[test]
fn saves_are_applied_and_a_half_written_tree_prunes_nothing() {
    let lab = Lab::new("none");
    lab.repo
        .remove(".git")
        .write("workloads/first.yaml", CLUSTER)
        .write("workloads/second.yaml", CLUSTER);
    let _daemon = watching(&lab);
    let path = |name: &str| lab.repo.path().join("workloads").join(name);
    let uid = lab.ns.uid("RayCluster", "first");

    // As an editor saves, but slowly enough that a pass sees the file missing.
    fs::rename(path("first.yaml"), path("first.yaml~")).unwrap();
    lab.repo.write("workloads/new/third.yaml", CLUSTER);
    appears(&lab, "RayCluster", "third");
    lab.repo.write("workloads/first.yaml", CLUSTER.replace("one", "two"));
    lab.ns.wait_for("RayCluster", "first", |it| it["metadata"]["labels"]["tier"] == "two");
    assert_eq!(lab.ns.uid("RayCluster", "first"), uid);

    lab.repo.remove("workloads/second.yaml");
    lab.ns.wait_gone("RayCluster", "second");
    assert_eq!(lab.ns.names("RayCluster"), ["first", "third"]);
}

#[test]
fn in_a_checkout_a_removal_waits_for_its_commit() {
    let lab = Lab::new("none");
    let repo = &lab.repo;
    repo.write("workloads/first.yaml", CLUSTER).write("workloads/second.yaml", CLUSTER);
    fs::create_dir(repo.path().join("deploy")).unwrap();
    for name in ["rayform.yaml", "environments", "workloads"] {
        fs::rename(repo.path().join(name), repo.path().join("deploy").join(name)).unwrap();
    }
    repo.commit("Start");
    let mut daemon = Daemon::start(&mut Daemon::command(&lab, "--interval 1h -C deploy"));
    daemon.says("in sync");
    repo.remove("deploy/workloads/second.yaml");
    daemon.says("uncommitted changes");
    assert!(lab.ns.exists("RayCluster", "second"));
    repo.commit("Remove");
    lab.ns.wait_gone("RayCluster", "second");
}

#[test]
fn a_folder_that_is_replaced_is_watched_again() {
    let lab = Lab::new("none");
    lab.repo.remove(".git").write("workloads/first.yaml", CLUSTER);
    let mut daemon = watching(&lab);
    let (folder, old) = (lab.repo.path(), lab.repo.home().join("old"));
    fs::rename(folder, &old).unwrap();
    daemon.says("cannot open");
    fs::create_dir(folder).unwrap();
    for name in ["environments", "workloads", "rayform.yaml"] {
        fs::rename(old.join(name), folder.join(name)).unwrap();
    }
    daemon.says("can be read again");
    lab.repo.write("workloads/second.yaml", CLUSTER);
    appears(&lab, "RayCluster", "second");
    assert!(lab.ns.exists("RayCluster", "first"));
}
