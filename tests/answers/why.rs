//! What git, holds, dependencies and the record of a run explain.

use serde_json::json;

use crate::scene::{CLUSTER, JOB, SECRET, synced, write};
use crate::support::Lab;

const TRACEBACK: &str = "Job entrypoint command failed with exit code 1, last available logs:\n\
    Traceback (most recent call last):\n  File \"train.py\", line 7\n\u{1b}[31mKeyError: 'label'\u{1b}[0m\n";

#[test]
fn a_running_job_is_traced_from_its_commit_to_its_pods_under_every_admission() {
    let modes = [
        ("none", vec!["git", "run", "ray", "pods"]),
        ("kueue", vec!["git", "run", "queue", "ray", "pods"]),
        ("appwrapper", vec!["git", "run", "wrapper", "queue", "ray", "pods"]),
        ("mcad", vec!["git", "run", "wrapper", "ray", "pods"]),
    ];
    for (admission, expected) in modes {
        let lab = synced(admission, &[("train", JOB)]);
        lab.start("RayJob", "train");
        let answer = lab.rayform("why train -o json").success().wrote_nothing().json();
        let why = &answer["workloads"][0];
        let chain = why["chain"].as_array().unwrap();
        let mut stages: Vec<_> = chain.iter().map(|link| link["stage"].as_str().unwrap()).collect();
        stages.dedup();
        assert_eq!(stages, expected, "{why:#}");
        assert_eq!(why["conclusion"], "train is running.");
        assert_eq!(why["unread"], json!([]));
    }
}

#[test]
fn a_failure_is_told_even_after_the_job_has_gone() {
    let lab = synced("none", &[("train", JOB)]);
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", TRACEBACK);
    lab.rayform("sync");
    lab.ns.delete("RayJob", "train");
    (lab.rayform("why train").exits(1))
        .says("RayJob has gone; its run is on record as failed")
        .says("File \"train.py\", line 7")
        .says("ago: KeyError: 'label'.\nNext: fix workloads/train.yaml and sync")
        .says("`rayform rerun -e test train`");
    lab.rayform("why train -o json").never_says("\\u001b");

    lab.repo.edit("workloads/train.yaml", "train.py", "fixed.py").commit("Fix it");
    lab.rayform("why train").says("Next: it is rerun by the next sync");
}

#[test]
fn a_hold_names_its_cause_and_the_command_that_releases_it() {
    let lab = synced("none", &[("notebook", CLUSTER)]);
    lab.start("RayCluster", "notebook");
    lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Upgrade Ray");
    (lab.rayform("why notebook").exits(1))
        .says("\"Upgrade Ray\" by Test")
        .says("notebook is running, and its restart is held: the change is inherited")
        .says("`rayform sync -e test --approve notebook`");
    lab.rayform("sync -e test --approve notebook").success();
    lab.rayform("why notebook").success();
}

#[test]
fn a_suggested_command_never_takes_in_a_namesake() {
    let lab = synced("none", &[("train", JOB), ("other", &format!("{CLUSTER}name: train\n"))]);
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", "KeyError");
    lab.rayform("why rayjob/train").says(&format!("rerun -e test RayJob/{}/train`", lab.ns.name));
}

#[test]
fn dependencies_are_followed_to_the_one_that_is_stuck() {
    let after = |name| format!("{JOB}dependsOn: [{name}]\n");
    let lab =
        synced("none", &[("fetch", JOB), ("train", &after("fetch")), ("eval", &after("train"))]);
    lab.start("RayJob", "fetch");
    lab.rayform("why eval")
        .success()
        .says("eval waits for train, which waits for fetch, which is running.");
    lab.kuberay().fail("fetch", "no such bucket");
    (lab.rayform("why eval").exits(1))
        .says("which waits for fetch, which failed")
        .says("no such bucket")
        .says("fix workloads/fetch.yaml");
}

#[test]
fn what_is_not_synced_invalid_or_unknown_is_said_to_be() {
    let lab = Lab::new("none");
    write(&lab, &[("train", JOB)]);
    lab.rayform("why train").success().says("train has not been synced yet.");
    lab.rayform("why trian").exits(2).says("there is no workload `trian`").says("`train`");
    write(&lab, &[("broken", &format!("{JOB}head: {{cpu: lots}}\n"))]);
    let output = lab.rayform("why broken").exits(2);
    assert!(output.stdout.contains("broken is frozen by an error in its definition"), "{output}");
    assert!(output.stdout.contains("Next: fix workloads/broken.yaml:3"), "{output}");
}

#[test]
fn a_matrix_gets_a_sentence_for_each_point_and_no_name_means_all_that_is_stuck() {
    let sweep = format!(
        "{JOB}matrix: {{seed: [1, 2]}}\nmaxParallel: 1\nenv: {{S: \"${{{{ matrix.seed }}}}\"}}\n"
    );
    let lab = synced("none", &[("sweep", &sweep)]);
    lab.start("RayJob", "sweep-seed-1");
    (lab.rayform("why sweep").success())
        .says("sweep-seed-1 is running.")
        .says("sweep-seed-2 waits for its turn: maxParallel is 1.");
    lab.rayform("why").success().says("sweep-seed-2 waits").never_says("sweep-seed-1");
}

#[test]
fn values_name_their_files_with_no_cluster_and_no_secret() {
    let lab = Lab::new("none");
    write(&lab, &[("train", &format!("{JOB}env: {{HF_TOKEN: marker-41d8c0ffee}}\n"))]);
    let output = lab.repo.rayform("why train --values").success().never_says("marker-41d8");
    let line = |text: &str| output.stdout.lines().find(|line| line.contains(text)).unwrap();
    assert!(line("rayproject/ray:2.52.0").starts_with("rayform.yaml:3"), "{output}");
    assert!(line("spec.entrypoint").starts_with("workloads/train.yaml:2"), "{output}");
}

#[test]
fn a_failure_that_quotes_a_secret_of_the_repository_is_shown_and_stored_without_it() {
    let lab = synced("none", &[("train", JOB), ("db", SECRET)]);
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", "cannot connect to Marker-of-a-Secret");
    for line in ["status", "status -o json", "why train", "sync -o json", "history"] {
        lab.rayform(line).says("cannot connect to ***").never_says("Marker");
    }
    assert!(!json!(lab.ns.list("ConfigMap")).to_string().contains("Marker"));

    lab.repo.edit("workloads/train.yaml", "train.py", "fixed.py");
    lab.rayform("why train").says("Next: commit your changes and sync");
}

#[test]
fn an_invalid_name_stays_on_its_line() {
    let lab = Lab::new("none");
    write(&lab, &[("odd", &format!("{CLUSTER}name: \"one\\ntwo\"\n"))]);
    for (line, expected) in [("status", "one two  RayCluster"), ("why", "/one two: absent")] {
        let output = lab.rayform(line).exits(2);
        assert!(output.stdout.contains(expected), "{output}");
    }
}
