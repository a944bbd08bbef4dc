//! RayClusters, beside the autoscaler and Kueue.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::standin::{self, KubeRay};
use crate::support::{Answer, Lab, Verdict};
use crate::*;

const SCALING: &str = "kind: RayCluster
autoscaling: true
workers:
  a: {minReplicas: 0, maxReplicas: 10}
  b: {minReplicas: 0, maxReplicas: 4}
";

fn groups(lab: &Lab) -> Value {
    lab.ns.get("RayCluster", "dev")["spec"]["workerGroupSpecs"].clone()
}

#[test]
fn the_autoscaler_owns_the_count() {
    for mode in ["none", "kueue"] {
        let lab = running(mode, "dev", SCALING);
        lab.kuberay().autoscale("dev", "a", 7, &["dev-a-worker-1"]);
        (0..3).for_each(|_| _ = lab.rayform("sync").success().wrote_nothing());
    }
}

#[test]
fn without_autoscaling_git_owns_the_count() {
    let lab = running("none", "dev", CLUSTER);
    lab.kuberay().autoscale("dev", "gpu", 7, &[]);
    lab.rayform("diff").exits(1).says("drifted from git");
    lab.rayform("sync").success().wrote(&["update rayclusters/dev"]);
    assert_eq!(groups(&lab)[0]["replicas"], 2);
}

#[test]
fn new_bounds_keep_the_order_and_a_count_scaled_meanwhile() {
    let lab = running("none", "dev", SCALING);
    lab.kuberay().autoscale("dev", "a", 5, &[]);
    lab.kuberay().autoscale("dev", "b", 2, &["dev-b-worker-1"]);
    let (autoscaler, has_raced) = (KubeRay::new(&lab.ns), AtomicBool::new(false));
    lab.proxy.intercept(move |request| {
        if request.resource == "rayclusters"
            && request.is_write()
            && !has_raced.swap(true, Ordering::Relaxed)
        {
            autoscaler.autoscale("dev", "a", 6, &[]);
        }
        Verdict::Pass
    });
    let reordered = "kind: RayCluster\nautoscaling: true\nworkers:\n  b: {minReplicas: 0, maxReplicas: 8}\n  a: {minReplicas: 0, maxReplicas: 10}\n";
    lab.define("dev", reordered).push().success().wrote(&["update rayclusters/dev"; 2]);

    let [a, b] = [0, 1].map(|index| groups(&lab)[index].clone());
    assert_eq!((&a["groupName"], &a["replicas"]), (&json!("a"), &json!(6)));
    assert_eq!((&b["replicas"], &b["maxReplicas"]), (&json!(2), &json!(8)));
    assert_eq!(b["scaleStrategy"]["workersToDelete"], json!(["dev-b-worker-1"]));
}

#[test]
fn an_update_keeps_what_kueue_wrote() {
    let lab = running("kueue", "dev", SCALING);
    let mut expected = lab.ns.get("RayCluster", "dev")["spec"].clone();
    assert!(expected["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"].is_object());
    lab.edit("dev", "maxReplicas: 10", "maxReplicas: 12")
        .push()
        .success()
        .wrote(&["update rayclusters/dev"]);
    expected["workerGroupSpecs"][0]["maxReplicas"] = 12.into();
    assert_eq!(lab.ns.get("RayCluster", "dev")["spec"], expected);
}

#[test]
fn an_own_edit_restarts_by_dry_run_foreground_delete_and_create() {
    for mode in MODES {
        let lab = running(mode, "dev", CLUSTER);
        let uid = lab.outer_uid("RayCluster", "dev");
        let output = lab.add("dev", "image: ray:v2").push().success().says("1 restarted");
        let writes: Vec<_> =
            output.requests.iter().filter(|it| it.name == "dev" && it.verb != "get").collect();
        let verbs: Vec<_> = writes.iter().map(|it| (it.verb, it.is_dry_run())).collect();
        assert_eq!(verbs, [("create", true), ("delete", false), ("create", false)], "{mode}");
        assert_eq!(writes[1].body["propagationPolicy"], "Foreground");
        assert_ne!(lab.outer_uid("RayCluster", "dev"), uid);
        lab.rayform("sync").success().wrote_nothing();
    }
}

#[test]
fn an_edit_made_by_hand_first_still_reaches_the_pods() {
    let lab = running("none", "dev", "kind: RayCluster\nimage: ray:v1\n");
    lab.ns.by("kubectl-edit").edit("RayCluster", "dev", |it| {
        it["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "ray:v2".into()
    });
    lab.edit("dev", "v1", "v2").push().success().says("1 restarted");
}

#[test]
fn a_replacement_waits_out_finalizers_and_is_finished_by_a_later_sync() {
    let lab = running("appwrapper", "dev", CLUSTER);
    standin::hold(&lab.ns, "AppWrapper", "dev");
    lab.edit("dev", "4Gi", "8Gi").repo.commit("more memory");
    lab.rayform("sync --timeout 1s")
        .exits(1)
        .says("waits for the old object to go")
        .wrote(&["delete appwrappers/dev"]);
    standin::release(&lab.ns, "AppWrapper", "dev");
    lab.rayform("sync").success().wrote(&["create appwrappers/dev"]);
}

#[test]
fn a_definition_that_the_server_refuses_deletes_nothing() {
    let lab = running("none", "dev", CLUSTER);
    lab.proxy.intercept(|request| match request.is_dry_run() {
        true => Verdict::Instead(Answer::Status(422, "spec is invalid".into())),
        false => Verdict::Pass,
    });
    lab.add("dev", "image: ray:v2").push().exits(2).says("spec is invalid").wrote(&[]);
}

#[test]
fn an_inherited_change_is_held_and_a_harmless_own_edit_does_not_release_it() {
    for mode in MODES {
        let lab = running(mode, "dev", CLUSTER);
        let uid = lab.outer_uid("RayCluster", "dev");
        lab.bump_default_image()
            .add("dev", "labels: {a: b}")
            .push()
            .exits(1)
            .says("held: the change is inherited")
            .says("1 updated");
        lab.add("dev", "# a comment\nprune: true")
            .edit("dev", "cpu: 1,", "cpu: 1000m,")
            .push()
            .exits(1)
            .wrote(&[]);
        assert_eq!(lab.outer_uid("RayCluster", "dev"), uid);
        lab.rayform("sync --approve dev").success().says("1 restarted");
        assert!(lab.outer("RayCluster", "dev").to_string().contains("mirror/rayproject"));
    }
}

#[test]
fn a_queued_cluster_takes_any_new_definition() {
    for mode in QUEUED_MODES {
        let lab = Lab::new(mode);
        lab.define("dev", CLUSTER).push().success();
        if mode == "kueue" {
            lab.kueue().queue("RayCluster", "dev");
        }
        lab.bump_default_image().push().success().says(if mode == "kueue" {
            "1 updated"
        } else {
            "1 replaced"
        });
        assert!(lab.outer("RayCluster", "dev").to_string().contains("mirror/rayproject"));
    }
}

#[test]
fn a_count_changes_in_place_unless_a_queue_would_take_the_pods() {
    for (mode, outcome) in
        [("none", "1 updated"), ("kueue", "1 restarted"), ("appwrapper", "1 restarted")]
    {
        running(mode, "dev", CLUSTER)
            .edit("dev", "replicas: 2", "replicas: 3")
            .push()
            .success()
            .says(outcome);
    }
}

#[test]
fn a_new_group_joins_in_place_and_a_removed_one_takes_a_restart() {
    let lab = running("none", "dev", CLUSTER);
    lab.add("dev", "  cpu: {replicas: 1}").push().success().wrote(&["update rayclusters/dev"]);
    lab.define("dev", CLUSTER).push().success().says("1 restarted");
    assert_eq!(groups(&lab).as_array().unwrap().len(), 1);
}

#[test]
fn kuberay_recreates_the_pods_where_it_was_asked_to() {
    let lab = running(
        "none",
        "dev",
        &format!("{CLUSTER}patch: {{spec: {{upgradeStrategy: {{type: Recreate}}}}}}\n"),
    );
    lab.add("dev", "image: ray:v2")
        .push()
        .success()
        .says("1 restarted")
        .wrote(&["update rayclusters/dev"]);
}

#[test]
fn a_restart_waits_for_anyones_job_on_the_cluster() {
    let lab = running("none", "dev", CLUSTER);
    let spec = json!({"entrypoint": "x", "clusterSelector": {"ray.io/cluster": "dev"}});
    lab.ns.create(json!({"kind": "RayJob", "metadata": {"name": "theirs"}, "spec": spec}));
    lab.kuberay().start("theirs");
    lab.add("dev", "image: ray:v2")
        .push()
        .success()
        .says("waits for 1 job on it: theirs")
        .wrote(&[]);
    lab.rayform("restart dev").success().says("waits for 1 job").wrote(&[]);
    lab.kuberay().succeed("theirs");
    lab.rayform("sync").success().says("1 restarted");
    lab.rayform("sync").success().wrote_nothing();
}

#[test]
fn on_change_overrides_the_timing() {
    let lab = running("none", "dev", &format!("{CLUSTER}onChange: hold\n"));
    lab.add("dev", "image: ray:v2").push().exits(1).says("held: onChange is hold").wrote(&[]);
    lab.edit("dev", "onChange: hold", "onChange: restart").push().success().says("1 restarted");
}

#[test]
fn drift_is_repaired_unless_that_would_take_the_pods() {
    let edit = |lab: &Lab| {
        lab.ns.by("kubectl-edit").edit("RayCluster", "dev", |it| {
            it["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["image"] =
                "hotfix".into()
        })
    };
    let plain = running("none", "dev", CLUSTER);
    edit(&plain);
    plain.rayform("sync").success().says("drifted from git").wrote(&["update rayclusters/dev"]);
    assert!(!plain.ns.get("RayCluster", "dev").to_string().contains("hotfix"));

    let queued = running("kueue", "dev", CLUSTER);
    edit(&queued);
    queued.rayform("sync").exits(1).says("held: its definition has not changed").wrote(&[]);
}

#[test]
fn a_new_mode_or_queue_is_a_replacement() {
    let lab = running("none", "dev", CLUSTER);
    lab.repo.edit(
        "environments/test.yaml",
        "admission: none",
        "admission: appwrapper\n  queue: main\n  allow: {admission: [kueue], queue: [urgent]}",
    );
    lab.push().exits(1).says("inherited").wrote(&[]);
    lab.rayform("sync --approve")
        .success()
        .wrote(&["delete rayclusters/dev", "create appwrappers/dev"]);
    lab.start("RayCluster", "dev");
    lab.add("dev", "admission: kueue")
        .push()
        .success()
        .wrote(&["delete appwrappers/dev", "create rayclusters/dev"]);
    lab.start("RayCluster", "dev");
    lab.add("dev", "queue: urgent")
        .push()
        .success()
        .wrote(&["delete rayclusters/dev", "create rayclusters/dev"]);
}

#[test]
fn a_plain_cluster_is_suspended_and_explicitly_resumed() {
    let lab = running("none", "dev", CLUSTER);
    lab.add("dev", "suspend: true").push().success().says("1 suspended");
    assert_eq!(lab.phase("dev"), "suspended");
    lab.define("dev", CLUSTER).push().success().says("1 resumed");
    assert_eq!(lab.ns.get("RayCluster", "dev")["spec"]["suspend"], false);
    lab.repo.append("rayform.yaml", "  suspend: true\n");
    lab.push().exits(1).says("inherited").wrote(&[]);
}

#[test]
fn queued_work_is_suspended_through_its_workload() {
    for (mode, kind) in [("kueue", "RayCluster"), ("appwrapper", "AppWrapper")] {
        let lab = running(mode, "dev", CLUSTER);
        let before = lab.outer("RayCluster", "dev");
        lab.add("dev", "suspend: true").push().success().says("1 suspended");
        assert_eq!(lab.kueue().workload(kind, "dev")["spec"]["active"], false);
        assert_eq!(lab.outer("RayCluster", "dev"), before);
        lab.rayform("sync").success().wrote_nothing();
        lab.define("dev", CLUSTER).push().success().says("1 resumed");
        assert_eq!(lab.kueue().workload(kind, "dev")["spec"]["active"], true);
    }
    let lab = running("mcad", "dev", CLUSTER);
    lab.add("dev", "suspend: true").push().success().wrote(&["delete appwrappers/dev"]);
    assert_eq!(lab.phase("dev"), "suspended");
    lab.ns.wait_gone("RayCluster", "dev");
    lab.define("dev", CLUSTER).push().success().wrote(&["create appwrappers/dev"]);
}

#[test]
fn adopting_restarts_nothing_and_other_peoples_objects_are_left_alone() {
    let lab = Lab::new("none");
    lab.define("dev", CLUSTER).repo.commit("start");
    let mut manifest = lab.rayform("render -o json").json()["items"][0].clone();
    manifest["metadata"] = json!({"name": "dev"});
    manifest["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] =
        "older".into();
    let theirs = lab.ns.by("kubectl").create(manifest.clone());
    lab.rayform("sync").exits(1).says("--adopt").wrote(&[]);
    lab.rayform("sync --approve").exits(1).wrote(&[]);
    lab.rayform("sync --adopt")
        .exits(1)
        .says("1 adopted")
        .says("held")
        .wrote(&["update rayclusters/dev"]);
    assert_eq!(lab.ns.get("RayCluster", "dev")["spec"], theirs["spec"]);

    manifest["metadata"] = json!({"name": "other", "labels": {"rayform.dev/project": "x", "rayform.dev/environment": "test"}});
    lab.ns.create(manifest);
    lab.define("other", CLUSTER).repo.commit("clash");
    lab.rayform("sync other --adopt").exits(2).says("project x").wrote(&[]);
}

#[test]
fn a_resize_that_has_to_wait_does_not_slip_in_through_the_bounds() {
    let lab = running("kueue", "dev", &format!("{CLUSTER}onChange: hold\n"));
    lab.edit("dev", "replicas: 2", "replicas: 8").push().exits(1).wrote(&[]);
}

#[test]
fn a_plain_cluster_that_a_default_queue_took_is_treated_as_queued() {
    let lab = Lab::new("none");
    lab.define("dev", CLUSTER).push().success();
    lab.ns.by("kueue").patch(
        "RayCluster",
        "dev",
        json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "default"}}}),
    );
    lab.start("RayCluster", "dev");
    lab.rayform("sync").success().wrote_nothing();
    lab.edit("dev", "replicas: 2", "replicas: 3").push().success().says("1 restarted");
}

#[test]
fn a_pending_restart_does_not_hide_a_suspension() {
    let lab = running("kueue", "dev", CLUSTER);
    lab.add("dev", "suspend: true").repo.commit("suspend");
    lab.rayform("restart dev").success().says("1 suspended");
}

#[test]
fn turning_recreate_on_for_an_edited_cluster_is_a_restart() {
    const RECREATE: &str = "patch: {spec: {upgradeStrategy: {type: Recreate}}}";
    let lab = running("none", "new", CLUSTER);
    lab.add("new", RECREATE).push().success().says("1 updated");
    let lab = running("none", "dev", CLUSTER);
    lab.edit("dev", "workers:", "workers:\n  more: {}").push().success().says("1 updated");
    lab.repo.append("rayform.yaml", &format!("  {RECREATE}\n"));
    lab.push().exits(1).says("inherited").wrote(&[]);
    lab.rayform("sync --approve").success().says("1 restarted").wrote(&["update rayclusters/dev"]);
    lab.rayform("sync").success().wrote_nothing();
}
