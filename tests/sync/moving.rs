//! An environment whose namespace, project or name changes, and with it the place of its state.

use crate::support::{Answer, Lab, Namespace, Output, Verdict};
use crate::*;

/// Moves the environment of a lab whose job has succeeded, and gives the new namespace.
fn move_away(lab: &Lab) -> Namespace {
    let new = Namespace::fresh(&lab.ns.api);
    lab.repo.edit("environments/test.yaml", &lab.ns.name, &new.name);
    new
}

#[test]
fn a_new_namespace_does_not_leave_the_state_behind_and_rerun_every_job() {
    let lab = succeeded("none", JOB);
    let _new = move_away(&lab);
    let remedy = format!("stateNamespace: {}", lab.ns.name);
    lab.rayform("sync").exits(2).says(&remedy).wrote_nothing();
    lab.push().exits(2).says(&remedy).wrote_nothing();
    lab.rayform("diff").exits(2).says(&remedy);
    lab.repo.append("environments/test.yaml", &format!("{remedy}\n"));
    lab.push().exits(1).says("moved from namespace").wrote(&[]);
}

#[test]
fn the_state_is_left_behind_only_when_that_is_asked_for() {
    let lab = succeeded("none", JOB);
    let _new = move_away(&lab);
    lab.repo.commit("Move");
    lab.rayform("sync --fresh").success().wrote(&["create rayjobs/train"]);
    lab.rayform("sync").success().wrote_nothing();
    assert!(lab.ns.find("RayJob", "train").is_some());
}

#[test]
fn a_new_name_for_the_project_or_the_environment_reruns_nothing() {
    let lab = succeeded("appwrapper", JOB);
    lab.repo.edit("rayform.yaml", "demo", "renamed");
    lab.push().exits(2).says("keep `project: demo`").wrote_nothing();
    lab.repo.edit("rayform.yaml", "renamed", "demo");
    lab.repo.git("mv environments/test.yaml environments/staging.yaml");
    lab.push().exits(2).says("keep the environment's name, test").wrote_nothing();
}

#[test]
fn neither_a_variable_nor_one_job_marked_as_done_leaves_the_state_behind() {
    let lab = succeeded("none", JOB);
    let _new = move_away(&lab);
    lab.define("other", JOB).repo.commit("Move");
    for line in ["sync --set vars.tag=abc", "sync other --mark-done", "pause"] {
        lab.rayform(line).exits(2).says("stateNamespace").wrote_nothing();
    }
    lab.rayform("sync --mark-done").success().wrote(&[]);
}

#[test]
fn a_copy_that_is_placed_with_a_variable_is_no_move() {
    let lab = Lab::new("none");
    let (usual, own) = (&lab.ns.name, Namespace::fresh(&lab.ns.api));
    let environment = format!("namespace: ${{{{ vars.ns }}}}\nvars: {{ns: {usual}}}\n");
    lab.repo.write("environments/test.yaml", environment);
    lab.define("train", JOB).push().success();
    lab.rayform(&format!("sync --set vars.ns={}", own.name)).success().says("1 created");
}

#[test]
fn an_old_namespace_that_may_not_be_read_is_not_taken_for_empty() {
    let lab = succeeded("none", JOB);
    let (old, _new) = (lab.ns.name.clone(), move_away(&lab));
    lab.proxy.intercept(move |request| match request.uri.contains(&old) {
        true => Verdict::Instead(Answer::Status(403, "it cannot get".into())),
        false => Verdict::Pass,
    });
    lab.push().exits(2).says("may have left it behind").says("--fresh").wrote_nothing();
}

/// Commits, and runs a command in a clone of depth 1 that `git` has been run in.
fn in_a_shallow_clone(lab: &Lab, git: &str, line: &str) -> Output {
    lab.repo.commit("Change");
    let clone = tempfile::tempdir().unwrap();
    let (origin, folder) = (lab.repo.path().display(), clone.path().display());
    lab.repo.git(&format!("clone -q --depth 1 file://{origin} {folder}"));
    lab.repo.git(&format!("-C {folder} {git}"));
    lab.rayform(&format!("{line} -C {folder}"))
}

#[test]
fn a_shallow_clone_finds_the_state_that_it_left_behind_or_says_that_it_cannot_tell() {
    let lab = Lab::new("none");
    lab.define("train", JOB);
    in_a_shallow_clone(&lab, "status", "sync").success();
    lab.repo.edit("rayform.yaml", "demo", "renamed");
    in_a_shallow_clone(&lab, "status", "sync").exits(2).says("project: demo").wrote_nothing();
    lab.define("other", JOB);
    in_a_shallow_clone(&lab, "remote remove origin", "sync")
        .exits(2)
        .says("has no remote")
        .wrote_nothing();
}
