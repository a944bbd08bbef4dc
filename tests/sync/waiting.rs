//! `sync --wait`.

use serde_json::json;

use crate::support::{Answer, Lab, Verdict, wait_until};
use crate::*;

#[test]
fn queueing_and_preemption_are_shown_and_are_no_failure() {
    let lab = Lab::new("kueue");
    lab.define("train", JOB).repo.commit("start");
    let mut sync = lab.spawn("sync --wait");
    sync.wait_for("queued");
    lab.start("RayJob", "train");
    sync.wait_for("running");
    lab.kueue().evict("RayJob", "train");
    sync.wait_for("preempted");
    lab.start("RayJob", "train");
    lab.kuberay().succeed("train");
    sync.finish().success().says("succeeded");
}

#[test]
fn waiting_starts_dependents_and_releases_wrappers() {
    let lab = Lab::new("appwrapper");
    lab.define("first", JOB)
        .define("second", JOB)
        .add("second", "dependsOn: [first]")
        .repo
        .commit("start");
    let sync = lab.spawn("sync --wait");
    for name in ["first", "second"] {
        lab.ns.wait_for("AppWrapper", name, |_| true);
        lab.start("RayJob", name);
        lab.kuberay().succeed(name);
    }
    sync.finish().success().says("2 created, 2 released");
}

#[test]
fn a_time_out_or_a_signal_deletes_nothing() {
    let lab = Lab::new("kueue");
    lab.define("train", JOB).repo.commit("start");
    lab.rayform("sync --wait --timeout 1")
        .exits(1)
        .says("timed out waiting for train")
        .wrote(&["create rayjobs/train"]);
    let mut sync = lab.spawn("sync --wait");
    sync.wait_for("queued");
    sync.stop().exits(2).says("interrupted");
    assert!(lab.ns.exists("RayJob", "train"));
}

#[test]
fn a_jobs_message_cannot_drive_the_terminal() {
    let lab = running("none", "train", JOB);
    lab.kuberay().fail("train", "before\u{1b}[2Jafter");
    let mut sync = lab.command("sync --wait");
    lab.run(sync.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1")).exits(1).says("beforeafter");
}

#[test]
fn waiting_watches_and_does_not_list_again() {
    let lab = running("none", "train", JOB);
    let mark = lab.proxy.mark();
    let sync = lab.spawn("sync --wait");
    let count =
        |request: &str| lab.proxy.since(mark).iter().filter(|it| it.to_string() == request).count();
    wait_until("several passes", || count("list configmaps/") > 5);
    lab.kuberay().succeed("train");
    sync.finish().success();
    assert_eq!((count("list rayjobs/"), count("watch rayjobs/")), (2, 1));
}

#[test]
fn a_wait_outlasts_an_outage() {
    for resource in ["configmaps", "rayjobs"] {
        let lab = running("none", "train", JOB);
        let mut sync = lab.spawn("sync --wait");
        sync.wait_for("running");
        lab.proxy.intercept(move |request| match request.resource == resource {
            true => Verdict::Instead(Answer::Cut),
            false => Verdict::Pass,
        });
        lab.kuberay().succeed("train");
        sync.wait_for("trying again");
        lab.proxy.heal();
        sync.finish().success().says("succeeded");
    }
}

#[test]
fn a_watch_that_lags_does_not_hide_a_job_from_a_restart() {
    let lab = running("none", "dev", CLUSTER);
    let (flags, mark) =
        (format!("--repo {} --interval 100ms", lab.repo.path().display()), lab.proxy.mark());
    lab.define("train", JOB).push().success();
    lab.proxy.intercept(|request| match request.verb == "watch" && request.resource == "rayjobs" {
        true => Verdict::Instead(Answer::Hang),
        false => Verdict::Pass,
    });
    let mut daemon = lab.spawn(&format!("daemon {flags} --listen 127.0.0.1:0"));
    daemon.wait_for("in sync");
    let spec = json!({"entrypoint": "x", "clusterSelector": {"ray.io/cluster": "dev"}});
    lab.ns.create(json!({"kind": "RayJob", "metadata": {"name": "theirs"}, "spec": spec}));
    lab.edit("dev", "cpu: 1,", "cpu: 3,").define("later", JOB).repo.commit("Edit");
    daemon.wait_for("1 created");
    assert!(lab.proxy.since(mark).iter().all(|request| request.verb != "delete"));
}
