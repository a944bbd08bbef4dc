//! `sync --wait`.

use crate::support::Lab;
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
