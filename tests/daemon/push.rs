//! What makes the daemon act, and what it then writes.

use serde_json::json;

use crate::harness::{
    CLUSTER, Daemon, SECRET, add, appears, logs, repairs_drift, served, stall_creations,
};
use crate::support::{Lab, Verdict, wait_until};

fn writes_since(lab: &Lab, mark: usize) -> Vec<String> {
    let requests = lab.proxy.since(mark).into_iter();
    requests.filter(|it| it.is_write() && !it.is_bookkeeping()).map(|it| it.to_string()).collect()
}

#[test]
fn a_push_costs_one_fetch_and_one_write() {
    let (lab, server) = served("none");
    for index in 0..30 {
        lab.repo.write(&format!("workloads/other-{index}.yaml"), CLUSTER);
    }
    let start = lab.repo.commit("Many");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says_of(&start, "in sync");
    assert_eq!(lab.ns.names("RayCluster").len(), 31);

    let (mark, _) = (lab.proxy.mark(), server.served());
    let edit = lab.repo.edit("workloads/first.yaml", "one", "two").commit("Edit");
    daemon.webhook();
    daemon.says_of(&edit, "in sync");
    assert_eq!(writes_since(&lab, mark), ["update rayclusters/first"]);
    assert_eq!(server.served().iter().filter(|(method, _)| method == "GET").count(), 1);

    let mark = lab.proxy.mark();
    let unrelated = lab.repo.write("README.md", "notes").commit("Unrelated");
    daemon.webhook();
    daemon.says_of(&unrelated, "in sync");
    assert_eq!(writes_since(&lab, mark), [""; 0]);
    daemon.running.stop().success();
}

#[test]
fn the_interval_alone_deploys_and_idle_passes_write_nothing() {
    let (lab, server) = served("none");
    let flags = format!("--repo {} --branch main --interval 200ms", server.url());
    let mut daemon =
        Daemon::start(Daemon::command(&lab, &flags).env_remove("RAYFORM_WEBHOOK_SECRET"));
    assert_eq!(daemon.post("", "{}"), 404);
    daemon.says("in sync");
    let commit = add(&lab, "second");
    daemon.says_of(&commit, "in sync");

    let passes = || daemon.metric("rayform_sync_duration_seconds_count").unwrap();
    let (mark, before) = (lab.proxy.mark(), passes());
    wait_until("more passes", || passes() > before + 5.0);
    let is_state = |it: &crate::support::Request| {
        it.is_write() && it.resource != "events" && !it.name.ends_with("-owner")
    };
    assert_eq!(lab.proxy.since(mark).into_iter().find(is_state).map(|it| it.to_string()), None);
}

#[test]
fn a_burst_during_a_sync_is_answered_and_merged() {
    let (lab, server) = served("none");
    let closed = stall_creations(&lab, "rayclusters");
    let mut daemon = Daemon::following(&lab, &server);
    wait_until("the sync to begin", || !writes_since(&lab, 0).is_empty());
    let mut newest = String::new();
    for index in 0..50 {
        newest = lab
            .repo
            .write("workloads/first.yaml", CLUSTER.replace("one", &format!("v{index}")))
            .commit("Edit");
        daemon.webhook();
    }
    daemon.says_of(&newest, "fetched");
    drop(closed);
    daemon.says_of(&newest, "in sync");
    assert_eq!(writes_since(&lab, 0), ["create rayclusters/first", "update rayclusters/first"]);
    assert_eq!(lab.ns.get("RayCluster", "first")["metadata"]["labels"]["tier"], "v49");
}

#[test]
fn bad_webhooks_are_refused_and_fetch_nothing() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    server.served();
    assert_eq!(daemon.post("wrong", "{}"), 401);
    assert_eq!(daemon.post(SECRET, r#"{"ref": "refs/he"#), 400);
    assert_eq!(daemon.post(SECRET, &" ".repeat((5 << 20) + 1)), 413);
    assert_eq!(daemon.get("/webhook").0, 405);
    daemon.measures(r#"rayform_webhooks_total{status="401"}"#, 1.0);
    repairs_drift(&lab, "first");
    assert_eq!(server.served(), []);
}

#[test]
fn watches_repair_drift_and_record_outcomes() {
    let (lab, server) = served("none");
    lab.repo.write("workloads/train.yaml", "kind: RayJob\nentrypoint: python train.py\n");
    lab.repo.write("workloads/after.yaml", format!("{CLUSTER}dependsOn: [train]\n")).commit("Job");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    repairs_drift(&lab, "first");
    lab.start("RayJob", "train");
    assert!(!lab.ns.exists("RayCluster", "after"));
    lab.kuberay().succeed("train");
    appears(&lab, "RayCluster", "after");

    lab.ns.delete("RayJob", "train");
    repairs_drift(&lab, "first");
    daemon.running.stop().success();
    Daemon::following(&lab, &server).says("in sync");
    assert!(!lab.ns.exists("RayJob", "train"));
}

#[test]
fn pause_and_resume_reach_a_running_daemon() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    lab.rayform("pause").success();
    let commit = add(&lab, "second");
    daemon.webhook();
    daemon.says_of(&commit, "paused");
    assert!(!lab.ns.exists("RayCluster", "second"));
    lab.rayform("resume").success();
    daemon.says_of(&commit, "in sync");
    assert!(lab.ns.exists("RayCluster", "second"));
}

#[test]
fn a_newer_commit_that_ci_synced_is_not_undone() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    let (mark, newer) =
        (lab.proxy.mark(), lab.repo.edit("workloads/first.yaml", "one", "two").commit("Edit"));
    lab.rayform("sync").success();
    daemon.says_of(&newer, "in sync");
    assert_eq!(writes_since(&lab, mark), ["update rayclusters/first"]);
}

#[test]
fn a_force_push_is_followed() {
    let (lab, server) = served("none");
    let (start, second) = (lab.repo.git("rev-parse HEAD"), add(&lab, "second"));
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says_of(&second, "in sync");
    lab.repo.git("reset -q --hard HEAD~1");
    daemon.webhook();
    daemon.says_of(&start, "in sync");
    lab.ns.wait_gone("RayCluster", "second");
}

#[test]
fn a_tag_is_followed_when_it_moves() {
    let (lab, server) = served("none");
    lab.repo.git("tag -a release -m First");
    let (first, second) = (lab.repo.git("rev-parse HEAD"), add(&lab, "second"));
    let flags = format!("--repo {} --branch release --interval 1h", server.url());
    let mut daemon = Daemon::start(&mut Daemon::command(&lab, &flags));
    daemon.says_of(&first, "in sync");
    assert_eq!(lab.ns.names("RayCluster"), ["first"]);
    lab.repo.git("tag -fa release -m Second");
    daemon.webhook();
    daemon.says_of(&second, "in sync");
    assert!(lab.ns.exists("RayCluster", "second"));
}

#[test]
fn the_manager_that_multikueue_sets_is_respected() {
    const MULTIKUEUE: &str = "kueue.x-k8s.io/multikueue";
    let (lab, server) = served("kueue");
    lab.proxy.intercept(|request| {
        if request.verb != "create" || request.resource != "rayclusters" {
            return Verdict::Pass;
        }
        let mut body = request.body.clone();
        body["spec"]["managedBy"] = json!(MULTIKUEUE);
        Verdict::Rewrite(body)
    });
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    let uid = lab.ns.uid("RayCluster", "first");
    repairs_drift(&lab, "first");
    assert_eq!(lab.ns.get("RayCluster", "first")["spec"]["managedBy"], MULTIKUEUE);
    assert_eq!(lab.ns.uid("RayCluster", "first"), uid);
    assert!(logs(&daemon.running.stop()).iter().all(|line| line["level"] == "info"));
}

#[test]
fn a_local_remote_is_followed_on_its_first_branch_with_no_home() {
    let (lab, _) = served("none");
    let (start, second) = (lab.repo.git("rev-parse HEAD"), add(&lab, "second"));
    let flags = format!("--repo {} --interval 1h", lab.repo.path().display());
    let mut daemon = Daemon::start(Daemon::command(&lab, &flags).env_remove("HOME"));
    daemon.says_of(&second, "in sync");

    // The commit that is taken back lives on in a branch, which is even checked out.
    lab.repo.git("checkout -qb draft");
    add(&lab, "draft");
    lab.repo.git(&format!("branch -f main {start}"));
    assert_eq!(daemon.post(SECRET, ""), 202);
    daemon.says_of(&start, "in sync");
    lab.ns.wait_gone("RayCluster", "second");
    assert_eq!(lab.ns.names("RayCluster"), ["first"]);
}
