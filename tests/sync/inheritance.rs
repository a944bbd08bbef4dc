//! What is inherited disturbs nothing, even in the same commit as a harmless edit.

use crate::support::{Lab, Namespace};
use crate::*;

#[test]
fn a_harmless_edit_to_a_cluster_lets_no_inherited_restart_in() {
    let cluster = format!("autoscaling: {{idleTimeoutSeconds: 60}}\n{CLUSTER}")
        .replace("kind: RayCluster\n", "");
    let edits = [
        ("cpu: 1,", "cpu: 1000m,"),
        ("Seconds: 60", "Seconds: 90"),
        ("workers:", "workers:\n  more: {}"),
    ];
    for (from, to) in edits {
        let lab = running("none", "dev", &format!("kind: RayCluster\n{cluster}"));
        lab.bump_default_image()
            .edit("dev", from, to)
            .push()
            .exits(1)
            .says("inherited")
            .never_says("restarted");
    }
}

#[test]
fn a_harmless_edit_to_a_job_lets_no_inherited_rerun_in() {
    let lab = succeeded("none", &format!("{JOB}env: {{N: 1}}\n"));
    lab.bump_default_image().edit("train", "N: 1", "N: '1'").push().success().wrote(&[]);
}

#[test]
fn a_profile_of_its_own_choosing_is_its_own_edit() {
    let lab = Lab::new("none");
    lab.repo.append("rayform.yaml", "profiles: {old: {image: 'ray:v1'}, new: {image: 'ray:v2'}}\n");
    lab.define("dev", "kind: RayCluster\nhead: {profile: old}\n").push().success();
    lab.edit("dev", "old", "new").push().success().says("1 restarted");
}

#[test]
fn the_users_own_words_are_not_taken_for_keys() {
    let lab = succeeded("none", &format!("{JOB}nodeSelector: {{env: a}}\n"));
    lab.edit("train", "env: a", "env: b").push().success().wrote(&[]);
    let lab = running("none", "dev", "kind: RayCluster\nworkers: {serve: {cpu: 1}}\n");
    lab.edit("dev", "cpu: 1", "cpu: 3").push().success().says("1 restarted");
}

#[test]
fn an_inherited_deadline_does_not_end_a_run() {
    let lab = running("none", "train", JOB);
    lab.repo.append("rayform.yaml", "  deadline: 60\n");
    lab.push().success().says("1 outdated").wrote(&[]);
}

#[test]
fn an_inherited_namespace_neither_deletes_nor_reruns() {
    let lab = Lab::new("none");
    let (old, new) = (&lab.ns.name, Namespace::fresh(&lab.ns.api));
    lab.repo
        .append("environments/test.yaml", &format!("  namespaces: ['*']\nvars: {{ns: {old}}}\n"));
    let moving = "namespace: ${{ vars.ns }}";
    lab.define("dev", CLUSTER).add("dev", moving).define("marked", JOB).add("marked", moving);
    lab.define("kept", JOB).add("kept", moving).add("kept", "prune: false").repo.commit("start");
    lab.rayform("sync marked --mark-done").success();
    lab.rayform("sync").success();

    lab.repo.edit("environments/test.yaml", &format!("ns: {old}"), &format!("ns: {}", new.name));
    lab.push().exits(1).says("moved from namespace").wrote(&["create rayclusters/dev"]);
    lab.rayform("sync").exits(1).wrote_nothing();
    lab.rayform("sync --approve").success().says("2 created, 1 deleted");
}

#[test]
fn a_variable_neither_suspends_nor_shrinks_a_cluster() {
    for (line, value) in [
        ("suspend: ${{ vars.idle }}", "idle: true"),
        ("workers: {a: {replicas: '${{ vars.size }}'}}", "size: 0"),
    ] {
        let lab = Lab::new("none");
        lab.repo.append("rayform.yaml", "vars: {idle: false, size: 8}\n");
        lab.define("dev", &format!("kind: RayCluster\n{line}\n")).push().success();
        lab.repo.append("environments/test.yaml", &format!("vars: {{{value}}}\n"));
        lab.push().exits(1).says("inherited").wrote(&[]);
        lab.rayform("sync --approve").success().wrote(&["update rayclusters/dev"]);
    }
}
