//! RayServices, which KubeRay upgrades itself.

use crate::*;

#[test]
fn the_serve_config_changes_in_place() {
    let lab = running("none", "api", SERVICE);
    lab.edit("api", "main:app", "other:app")
        .push()
        .success()
        .says("in place")
        .wrote(&["update rayservices/api"]);
}

#[test]
fn a_new_image_is_an_upgrade_with_its_peak_demand() {
    let lab = running("none", "api", SERVICE);
    lab.add("api", "image: ray:v2").repo.commit("v2");
    lab.rayform("diff").exits(1).says("needs 8 GPUs at the peak");
    lab.rayform("sync").success().wrote(&["update rayservices/api"]);
}

#[test]
fn edits_that_kuberay_ignores_are_named() {
    let lab = running("none", "api", SERVICE);
    lab.edit("api", "replicas: 4", "replicas: 5").push().success().says("no effect");
    lab.add("api", "tolerations: [{key: gpu, operator: Exists}]")
        .push()
        .success()
        .says("no effect");
    lab.add("api", "upgradeStrategy: None\nimage: ray:v2").push().success().says("no effect");
}

#[test]
fn waiting_ends_only_when_the_new_revision_serves() {
    let lab = running("none", "api", SERVICE);
    lab.add("api", "image: ray:v2").repo.commit("v2");
    let mut sync = lab.spawn("sync --wait");
    sync.wait_for("upgrading");
    lab.kuberay().begin_upgrade("api");
    sync.wait_for("serves while");
    lab.kuberay().serve("api");
    sync.finish().success().says("running");
}

#[test]
fn under_kueue_an_inherited_image_is_held() {
    let lab = support::Lab::new("kueue");
    lab.define("api", SERVICE).add("api", "admission: kueue").push().success();
    lab.start("RayService", "api");
    lab.rayform("sync").success().wrote_nothing();
    lab.bump_default_image().push().exits(1).says("inherited").wrote(&[]);
}

#[test]
fn the_files_of_the_cluster_that_serves_outlast_a_failed_upgrade() {
    let lab = support::Lab::new("none");
    lab.repo.write("code/main.py", "one");
    lab.define("api", SERVICE).add("api", "files: {/app: code}").push().success();
    lab.start("RayService", "api");
    lab.repo.write("code/main.py", "two");
    lab.push().success();
    lab.kuberay().begin_upgrade("api");
    let failed = serde_json::json!({"applicationStatuses": {"app": {"status": "DEPLOY_FAILED"}}});
    lab.ns.status("RayService", "api", serde_json::json!({"pendingServiceStatus": failed}));
    lab.rayform("sync").success().wrote(&[]);
    assert_eq!(lab.phase("api"), "failed");
}
