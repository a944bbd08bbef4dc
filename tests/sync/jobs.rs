//! RayJobs: each definition runs once.

use serde_json::json;

use crate::support::{Answer, Lab, Verdict};
use crate::*;

#[test]
fn admission_and_preemption_cause_no_write() {
    let lab = running("kueue", "train", JOB);
    lab.rayform("sync").success().wrote(&[]);
    lab.kueue().evict("RayJob", "train");
    lab.rayform("sync").success().wrote_nothing();
    assert_eq!(lab.phase("train"), "preempted");
    lab.edit("train", "train.py", "other.py")
        .push()
        .success()
        .says("waits for the current run")
        .wrote(&[]);
}

#[test]
fn a_queued_job_takes_the_new_definition_and_runs_once() {
    for mode in QUEUED_MODES {
        let lab = Lab::new(mode);
        lab.define("train", JOB).push().success();
        if mode == "kueue" {
            lab.kueue().queue("RayJob", "train");
        }
        assert_eq!(lab.phase("train"), "queued");
        lab.edit("train", "train.py", "other.py")
            .add("train", "run: 2")
            .bump_default_image()
            .push()
            .success();
        lab.start("RayJob", "train");
        assert_eq!(lab.ns.get("RayJob", "train")["spec"]["entrypoint"], "python other.py");
        lab.kuberay().succeed("train");
        assert_eq!(creations(&lab.rayform("sync").success(), "train"), 0, "{mode}");
        lab.rayform("diff").success();
    }
}

#[test]
fn an_edit_waits_for_the_run_and_then_runs_once() {
    for mode in MODES {
        let lab = running(mode, "train", JOB);
        lab.add("train", "image: ray:v2")
            .push()
            .success()
            .says("waits for the current run")
            .wrote(&[]);
        lab.kuberay().succeed("train");
        assert_eq!(creations(&lab.rayform("sync").success().says("1 rerun"), "train"), 1, "{mode}");
        lab.rayform("sync").success().wrote_nothing();
        let runs = lab.rayform("history train -o json").json()["runs"].clone();
        assert_eq!(
            (&runs[1]["outcome"]["phase"], runs[0].get("outcome")),
            (&json!("succeeded"), None),
            "{mode}"
        );
    }
}

#[test]
fn more_memory_reruns_a_failed_job_but_not_one_that_succeeded() {
    let lab = Lab::new("none");
    lab.define("good", JOB).define("bad", JOB).push().success();
    ["good", "bad"].iter().for_each(|name| lab.start("RayJob", name));
    lab.edit("good", "2Gi", "4Gi")
        .edit("bad", "2Gi", "4Gi")
        .push()
        .success()
        .says("only if this run fails")
        .wrote(&[]);
    lab.kuberay().succeed("good");
    lab.kuberay().fail("bad", "out of memory");
    lab.rayform("sync").success().wrote(&["delete rayjobs/bad", "create rayjobs/bad"]);
    assert_eq!(lab.state("good")["outdated"], true);
}

#[test]
fn each_input_and_the_run_token_rerun_a_succeeded_job_once() {
    let lab = Lab::new("none");
    lab.repo.write("code/main.py", "one");
    lab.define("train", &format!("{JOB}files: {{/app: code}}\n")).push().success();
    let edits: [&dyn Fn(); 6] = [
        &|| _ = lab.add("train", "image: ray:v2"),
        &|| _ = lab.edit("train", "train.py", "train.py --fast"),
        &|| _ = lab.add("train", "runtimeEnv: {pip: [torch]}"),
        &|| _ = lab.add("train", "env: {A: b}"),
        &|| _ = lab.repo.write("code/main.py", "two"),
        &|| _ = lab.add("train", "run: 2"),
    ];
    for (index, edit) in edits.iter().enumerate() {
        lab.start("RayJob", "train");
        lab.kuberay().succeed("train");
        edit();
        assert_eq!(creations(&lab.push().success(), "train"), 1, "edit {index}");
    }
    lab.start("RayJob", "train");
    lab.kuberay().succeed("train");
    lab.edit("train", "run: 2\n", "").push().success().wrote(&[]);
}

#[test]
fn what_a_finished_job_inherits_leaves_it_outdated() {
    for fails in [false, true] {
        let lab = running("none", "train", JOB);
        if fails {
            lab.kuberay().fail("train", "boom")
        } else {
            lab.kuberay().succeed("train")
        }
        lab.bump_default_image().push().success().says("1 outdated").wrote(&[]);
        lab.add("train", "labels: {a: b}").push().success().wrote(&["update rayjobs/train"]);
        lab.rayform("sync --approve").success().wrote_nothing();
        lab.rayform("diff").success().says("outdated");
    }
}

#[test]
fn run_can_follow_a_variable() {
    let lab = Lab::new("none");
    lab.repo.append("rayform.yaml", "vars: {tag: v1}\n");
    let job = format!("{JOB}image: ray:${{{{ vars.tag }}}}\n");
    lab.define("stays", &job)
        .define("follows", &job)
        .add("follows", "run: ${{ vars.tag }}")
        .push()
        .success();
    for name in ["stays", "follows"] {
        lab.start("RayJob", name);
        lab.kuberay().succeed(name);
    }
    lab.repo.edit("rayform.yaml", "tag: v1", "tag: v2");
    lab.push().success().wrote(&["delete rayjobs/follows", "create rayjobs/follows"]);
}

#[test]
fn a_deleted_job_stays_gone_whether_or_not_its_end_was_seen() {
    let seen = succeeded("none", JOB);
    let unseen = running("none", "train", JOB);
    for (lab, phase) in [(seen, "succeeded"), (unseen, "unknown")] {
        lab.ns.delete("RayJob", "train");
        lab.ns.wait_gone("RayJob", "train");
        lab.rayform("sync --approve").success().wrote(&[]);
        assert_eq!(lab.phase("train"), phase);
        lab.add("train", "run: again").push().success().wrote(&["create rayjobs/train"]);
    }
}

#[test]
fn a_wrapped_job_is_recorded_and_then_released() {
    for mode in ["appwrapper", "mcad"] {
        let lab = running(mode, "train", JOB);
        lab.kuberay().succeed("train");
        if mode == "appwrapper" {
            lab.appwrapper().notice_shutdown("train")
        } else {
            lab.mcad().notice_shutdown("train")
        }
        let output =
            lab.rayform("sync").success().says("1 released").wrote(&["delete appwrappers/train"]);
        let position = |verb, text| {
            output
                .requests
                .iter()
                .position(|it| it.verb == verb && it.body.to_string().contains(text))
        };
        assert!(position("update", "succeeded").unwrap() < position("delete", "").unwrap());
        lab.ns.wait_gone("RayJob", "train");
        lab.rayform("sync").success().wrote_nothing();
        assert_eq!(lab.phase("train"), "succeeded");
    }
}

#[test]
fn a_child_that_vanished_unseen_is_unknown_and_not_failed() {
    let lab = running("appwrapper", "train", JOB);
    lab.kuberay().succeed("train");
    lab.appwrapper().notice_shutdown("train");
    lab.appwrapper().expire("train");
    lab.rayform("sync").success().wrote(&["delete appwrappers/train"]);
    assert_eq!(lab.phase("train"), "unknown");
    lab.rayform("rerun --failed").success().wrote_nothing();
    lab.edit("train", "2Gi", "4Gi")
        .push()
        .exits(1)
        .says("outcome of its last run is unknown")
        .wrote(&[]);
}

#[test]
fn a_failure_keeps_its_message_after_the_object_has_gone() {
    let lab = running("appwrapper", "train", JOB);
    lab.kuberay().fail("train", "ValueError: bad shape");
    lab.rayform("sync").success();
    lab.ns.wait_gone("RayJob", "train");
    lab.rayform("status").exits(1).says("ValueError: bad shape");
    lab.rayform("history").success().says("ValueError: bad shape");
}

#[test]
fn a_job_that_kuberay_rejects_has_failed() {
    let lab = Lab::new("none");
    lab.define("train", JOB).push().success();
    lab.kuberay().reject("train", "the name is too long");
    lab.rayform("sync --wait").exits(1).says("the name is too long");
}

#[test]
fn rerun_runs_once_with_a_new_run_id() {
    let lab = Lab::new("none");
    lab.define("good", JOB).define("bad", JOB).define("dev", CLUSTER).push().success();
    ["good", "bad"].iter().for_each(|name| lab.start("RayJob", name));
    let run_id = || {
        lab.ns.get("RayJob", "good")["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
            ["containers"][0]["env"][0]
            .clone()
    };
    let first = run_id();
    assert_eq!(first["name"], "RAYFORM_RUN_ID");
    lab.kuberay().fail("bad", "boom");
    lab.rayform("rerun good").success().says("waits for the current run").wrote(&[]);
    lab.rayform("rerun --failed").success().wrote(&["delete rayjobs/bad", "create rayjobs/bad"]);
    lab.kuberay().succeed("good");
    lab.rayform("sync").success().wrote(&["delete rayjobs/good", "create rayjobs/good"]);
    assert_ne!(run_id(), first);
    lab.rayform("rerun dev").exits(2).says("rayform restart");
    lab.rayform("rerun").exits(2).says("name a job");
}

#[test]
fn a_deadline_changes_in_place_under_a_running_job() {
    let lab = running("kueue", "train", JOB);
    lab.add("train", "deadline: 600").push().success().wrote(&["update rayjobs/train"]);
    assert_eq!(lab.ns.get("RayJob", "train")["spec"]["activeDeadlineSeconds"], 600);
    lab.kuberay().fail("train", "boom");
    lab.rayform("sync").success().wrote(&[]);
}

#[test]
fn on_change_restart_and_approval_end_a_run() {
    let lab = running("none", "train", JOB);
    lab.add("train", "image: ray:v2").push().success().wrote(&[]);
    lab.rayform("sync --approve train").success().says("1 rerun");
    lab.add("train", "onChange: restart")
        .edit("train", "2Gi", "4Gi")
        .push()
        .success()
        .says("ends the current run");
    lab.rayform("history train").success().says("stopped");
}

#[test]
fn marked_jobs_never_run() {
    let lab = Lab::new("none");
    lab.define("old", JOB).define("new", JOB).repo.commit("start");
    lab.rayform("sync old --mark-done").success().wrote(&[]);
    lab.rayform("sync").success().wrote(&["create rayjobs/new"]);
    assert_eq!(lab.phase("old"), "succeeded");
}

#[test]
fn a_fixed_job_id_is_sent_and_not_reused_on_its_cluster() {
    let lab = Lab::new("none");
    lab.define("train", "kind: RayJob\ncluster: shared\nentrypoint: a\njobId: mine\n")
        .push()
        .success();
    assert_eq!(lab.ns.get("RayJob", "train")["spec"]["jobId"], "mine");
    lab.ns.status(
        "RayJob",
        "train",
        json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}),
    );
    lab.edit("train", "entrypoint: a", "entrypoint: b").push().exits(1).says("jobId").wrote(&[]);
    lab.edit("train", "mine", "next").push().success().says("1 rerun");
}

fn answering_creations(lab: &Lab, verdict: fn() -> Verdict) {
    lab.proxy.intercept(move |it| {
        if it.verb == "create" && it.resource == "rayjobs" { verdict() } else { Verdict::Pass }
    });
}

#[test]
fn a_creation_whose_answer_is_lost_is_found_by_its_nonce() {
    let lab = Lab::new("none");
    answering_creations(&lab, || Verdict::After(Answer::Status(504, "timeout".into())));
    lab.define("train", JOB).push().success().wrote(&["create rayjobs/train"]);
    lab.rayform("sync").success().wrote_nothing();
}

#[test]
fn a_creation_of_unknown_fate_is_held_and_a_refused_one_is_not() {
    let lab = Lab::new("none");
    answering_creations(&lab, || {
        Verdict::Instead(Answer::Status(500, "failed calling webhook \"kueue\"".into()))
    });
    lab.define("train", JOB).push().exits(2);
    answering_creations(&lab, || Verdict::Instead(Answer::Cut));
    lab.rayform("sync").exits(2).wrote(&["create rayjobs/train"]);
    lab.proxy.heal();
    lab.rayform("sync").exits(1).says("may have run already").wrote(&[]);
    lab.rayform("rerun train").success().wrote(&["create rayjobs/train"]);
}

#[test]
fn more_workers_rerun_a_job_that_then_fails() {
    let lab = running("none", "train", &format!("{JOB}workers: {{gpu: {{replicas: 1}}}}\n"));
    lab.edit("train", "replicas: 1", "replicas: 4")
        .push()
        .success()
        .says("only if this run fails")
        .wrote(&[]);
    lab.kuberay().fail("train", "too slow");
    lab.rayform("sync").success().says("1 rerun");
}

#[test]
fn an_approval_says_that_it_ends_the_run() {
    let lab = running("none", "train", JOB);
    lab.edit("train", "2Gi", "4Gi").repo.commit("more memory");
    lab.rayform("sync --approve").success().says("ends the current run").never_says("only if");
}

#[test]
fn a_job_that_was_fixed_while_suspended_resumes_as_fixed() {
    for mode in ["none", "kueue"] {
        let lab = running(mode, "train", JOB);
        lab.add("train", "suspend: true").push().success();
        if mode == "kueue" {
            lab.kueue().evict("RayJob", "train");
        }
        lab.edit("train", "train.py", "fixed.py").push().success().never_says("waits");
        lab.edit("train", "suspend: true\n", "").push().success().never_says("waits");
        assert_eq!(
            lab.ns.get("RayJob", "train")["spec"]["entrypoint"],
            "python fixed.py",
            "{mode}"
        );
    }
}

#[test]
fn the_run_id_stays_first_in_every_pod_through_an_update() {
    let lab = Lab::new("kueue");
    lab.define("train", JOB).add("train", "env: {OUT: /ckpt/$(RAYFORM_RUN_ID)}").push().success();
    lab.edit("train", "env: {", "env: {A: b, ")
        .add("train", "workers: {gpu: {}}")
        .push()
        .success()
        .says("1 updated");
    let cluster = lab.ns.get("RayJob", "train")["spec"]["rayClusterSpec"].clone();
    for group in [&cluster["headGroupSpec"], &cluster["workerGroupSpecs"][0]] {
        assert_eq!(group["template"]["spec"]["containers"][0]["env"][0]["name"], "RAYFORM_RUN_ID");
    }
}
