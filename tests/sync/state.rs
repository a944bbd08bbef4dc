//! The state in the cluster: lost, newer, grown, and shared between syncs.

use serde_json::json;

use crate::support::Lab;
use crate::*;

fn name(object: &serde_json::Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

#[test]
fn lost_state_adopts_what_lives_and_holds_absent_jobs_and_prunes() {
    let losses: [fn(&str) -> bool; 2] = [|_| true, |name| name.contains("-of-")];
    for (mode, is_lost) in [("none", losses[0]), ("appwrapper", losses[1])] {
        let lab = succeeded(mode, JOB);
        lab.define("dev", CLUSTER).define("old", CLUSTER).define("busy", JOB).push().success();
        lab.start("RayJob", "busy");
        lab.ns.find("RayJob", "train").inspect(|_| lab.ns.delete("RayJob", "train"));
        lab.ns.wait_gone("RayJob", "train");
        state_maps(&lab)
            .iter()
            .map(name)
            .filter(|it| is_lost(it))
            .for_each(|it| lab.ns.delete("ConfigMap", it));

        lab.undefine("old")
            .push()
            .exits(1)
            .says("may have run already")
            .says("record of it was lost")
            .wrote(&[]);
        lab.rayform("sync").exits(1).wrote_nothing();
        assert_eq!(lab.phase("busy"), "running");
        assert_eq!(creations(&lab.define("new", JOB).push(), "new"), 1);
        lab.rayform("sync train --mark-done").success();
        lab.rayform("sync --approve").success().says("1 deleted").never_says("created");
    }
}

#[test]
fn a_loss_that_leaves_no_object_behind_is_noticed_too() {
    let lab = succeeded("appwrapper", JOB);
    lab.ns.wait_gone("RayJob", "train");
    state_maps(&lab).iter().for_each(|it| lab.ns.delete("ConfigMap", name(it)));
    lab.rayform("sync").exits(1).says("may have run already").wrote(&[]);
}

#[test]
fn a_newer_or_damaged_state_is_refused_and_left_as_it_is() {
    let lab = running("none", "dev", CLUSTER);
    let shard = state_maps(&lab).pop().unwrap();
    lab.ns.patch("ConfigMap", name(&shard), json!({"data": {"format": "2"}}));
    lab.define("new", CLUSTER).push().exits(2).says("format 2").wrote_nothing();
    lab.ns.patch("ConfigMap", name(&shard), json!({"data": {"format": "1", "ledger.json": "{"}}));
    lab.rayform("sync").exits(2).says("damaged").wrote_nothing();
}

#[test]
fn shards_split_as_the_inventory_grows_and_lose_nothing() {
    let lab = succeeded("appwrapper", JOB);
    let maps: Vec<_> = (0..300)
        .map(|index| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: m{index}}}\n"))
        .collect();
    lab.define("maps", &maps.join("---\n")).push().success().says("300 created");
    assert_eq!(state_maps(&lab).len(), 1 + 4);
    lab.rayform("sync").success().says("301 unchanged").wrote_nothing();
}

#[test]
fn syncs_at_once_submit_each_job_once() {
    let lab = Lab::new("none");
    lab.define("sweep", JOB)
        .add("sweep", "matrix: {seed: [1, 2, 3, 4, 5, 6]}")
        .repo
        .commit("start");
    let syncs: Vec<_> = (0..3).map(|_| lab.spawn("sync")).collect();
    syncs.into_iter().for_each(|sync| _ = sync.finish().success());
    assert_eq!(
        lab.proxy
            .requests()
            .iter()
            .filter(|it| it.verb == "create" && it.resource == "rayjobs")
            .count(),
        6
    );
}

#[test]
fn a_silent_holders_lease_is_waited_out_whatever_its_clock_says() {
    let lab = running("none", "dev", CLUSTER);
    let lease = lab.ns.list("Lease").pop().unwrap();
    let spec = json!({"holderIdentity": "elsewhere", "leaseDurationSeconds": 1, "renewTime": "2099-01-01T00:00:00.000000Z"});
    lab.ns.patch("Lease", name(&lease), json!({"spec": spec}));
    lab.define("new", CLUSTER).push().success().says("waiting for another sync, by elsewhere");
}

#[test]
fn history_shows_an_outcome_that_no_sync_has_recorded() {
    let lab = running("none", "train", JOB);
    lab.kuberay().succeed("train");
    lab.rayform("history").success().says("succeeded").never_says("under way").wrote_nothing();
}

#[test]
fn a_copy_made_by_hand_is_no_sign_of_lost_state_and_is_left_alone() {
    let lab = succeeded("none", JOB);
    let mut copy = lab.ns.get("RayJob", "train");
    let kept = &copy["metadata"];
    copy["metadata"] =
        json!({"name": "try", "labels": kept["labels"], "annotations": kept["annotations"]});
    lab.ns.create(copy);
    lab.define("new", JOB).push().success().wrote(&["create rayjobs/new"]);
    lab.rayform("sync --approve").success().wrote_nothing();
}
