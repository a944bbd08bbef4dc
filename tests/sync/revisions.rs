//! The order of revisions, approvals in commits, pins and pauses.

use serde_json::json;

use crate::support::Lab;
use crate::*;

#[test]
fn an_older_revision_is_skipped() {
    let lab = running("none", "dev", CLUSTER);
    lab.edit("dev", "replicas: 2", "replicas: 3").push().success();
    lab.rayform("sync --rev HEAD~1").success().says("skipped").wrote_nothing();
    lab.rayform("restart dev --rev HEAD~1").exits(2).wrote_nothing();
}

#[test]
fn a_dirty_tree_or_a_set_value_holds_its_disruptions_only() {
    let lab = running("none", "dev", CLUSTER);
    lab.rayform("sync --set image=ray:v2").exits(1).says("--set is not in git").wrote(&[]);
    lab.add("dev", "image: ray:v2").define("new", CLUSTER);
    lab.rayform("sync")
        .exits(1)
        .says("uncommitted changes")
        .says("commit your changes, or")
        .wrote(&["create rayclusters/new"]);
    lab.push().success().says("1 restarted");
}

#[test]
fn a_side_branch_holds_its_disruptions() {
    let lab = running("none", "dev", CLUSTER);
    lab.define("other", CLUSTER).push().success();
    lab.repo.git("checkout -q -b side HEAD~1");
    lab.add("dev", "labels: {a: b}")
        .push()
        .exits(1)
        .says("not known to follow")
        .wrote(&["update rayclusters/dev"]);
}

#[test]
fn a_trailer_approves_what_its_commit_caused_and_nothing_else() {
    let lab = Lab::new("none");
    lab.repo.append("rayform.yaml", "vars: {a: v1, b: v1}\n");
    for name in ["a", "b"] {
        lab.define(name, &format!("kind: RayCluster\nimage: ray:${{{{ vars.{name} }}}}\n"));
    }
    lab.push().success();
    lab.repo.edit("rayform.yaml", "a: v1", "a: v2").commit("a, not approved");
    lab.repo.edit("rayform.yaml", "b: v1", "b: v2").commit("b\n\nRayform-Approve: test");
    lab.rayform("sync").exits(1).wrote(&["delete rayclusters/b", "create rayclusters/b"]);

    lab.repo.edit("rayform.yaml", "b: v2", "b: v3").commit("b\n\nRayform-Approve: test");
    lab.repo.edit("rayform.yaml", "b: v3", "b: v4").commit("later\n\nRayform-Approve: prod");
    lab.rayform("sync").exits(1).says("held: 2 restarts").wrote(&[]);
}

#[test]
fn a_second_repository_with_the_same_project_is_refused() {
    let lab = running("none", "dev", CLUSTER);
    lab.repo.remove(".git").git("init -q -b main");
    lab.undefine("dev")
        .define("other", CLUSTER)
        .push()
        .exits(2)
        .says("another repository")
        .wrote_nothing();
}

#[test]
fn a_rollback_pins_until_resumed() {
    let lab = running("none", "dev", CLUSTER);
    lab.add("dev", "image: ray:bad").push().success();
    let is_bad = || lab.ns.get("RayCluster", "dev").to_string().contains("ray:bad");
    lab.rayform("rollback dev --to HEAD~1").success().says("1 restarted");
    lab.define("other", CLUSTER).push().success().wrote(&["create rayclusters/other"]);
    assert!(!is_bad());
    lab.rayform("status").says("pinned to");
    lab.rayform("rollback other --to HEAD~1").exits(2).says("no valid definition");
    lab.rayform("resume dev").success();
    lab.rayform("sync").success().says("1 restarted");
    assert!(is_bad());
}

#[test]
fn a_rollback_never_runs_or_prunes_a_job() {
    let lab = succeeded("none", JOB);
    lab.edit("train", "train.py", "next.py")
        .define("later", JOB)
        .define("dev", CLUSTER)
        .push()
        .success();
    for name in ["train", "later"] {
        lab.start("RayJob", name);
        lab.kuberay().succeed(name);
    }
    lab.rayform("rollback --all --to HEAD~1").success().wrote(&["delete rayclusters/dev"]);
    lab.rayform("rerun train").exits(2).says("pinned");
    lab.rayform("resume").success();
    lab.rayform("sync").success().wrote(&["create rayclusters/dev"]);
}

#[test]
fn a_pause_lets_hand_edits_stand() {
    let lab = running("none", "dev", CLUSTER);
    for names in ["", "dev"] {
        lab.rayform(&format!("pause {names}")).success();
        lab.ns.json_patch(
            "RayCluster",
            "dev",
            json!([{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 0}]),
        );
        lab.rayform("sync --approve").exits(1).says("paused").wrote_nothing();
        lab.rayform(&format!("resume {names}")).success();
        lab.rayform("sync").success().wrote(&["update rayclusters/dev"]);
    }
}

#[test]
fn history_lists_the_syncs_that_did_something() {
    let lab = Lab::new("none");
    let commit = lab.define("dev", CLUSTER).repo.commit("Add a cluster");
    lab.rayform("sync").success();
    lab.repo.write("README.md", "unrelated");
    lab.push().success().wrote(&[]);
    let syncs = lab.rayform("history -o json").json()["syncs"].clone();
    assert_eq!(syncs.as_array().unwrap().len(), 1);
    assert_eq!(
        (&syncs[0]["commit"], &syncs[0]["subject"]),
        (&json!(commit), &json!("Add a cluster"))
    );
}

#[test]
fn a_trailer_does_not_end_a_run_that_an_earlier_commit_waits_for() {
    let lab = running("none", "train", JOB);
    lab.add("train", "image: ray:v2").push().success();
    lab.repo
        .append("rayform.yaml", "  labels: {team: nlp}\n")
        .commit("Label\n\nRayform-Approve: test");
    let shallow = tempfile::tempdir().unwrap();
    lab.repo.git(&format!(
        "clone -q --depth 1 file://{} {}",
        lab.repo.path().display(),
        shallow.path().display()
    ));
    for line in [format!("diff -C {}", shallow.path().display()), "sync".into()] {
        lab.rayform(&line).says("waits for the current run").never_says("ends the current run");
    }
}

#[test]
fn a_cycle_made_by_a_pin_does_not_keep_a_sync_waiting() {
    let lab = Lab::new("none");
    lab.define("a", CLUSTER).add("a", "dependsOn: [b]").define("b", CLUSTER).repo.commit("first");
    lab.define("a", CLUSTER).add("b", "dependsOn: [a]").repo.commit("second");
    lab.rayform("rollback a --to HEAD~1 --wait").exits(1).wrote(&[]);
}
