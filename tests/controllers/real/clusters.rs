//! Clusters and services: what generic tools get wrong, done through rayform.

use std::sync::Once;

use rayform::json::items;
use serde_json::Value;

use super::{PLACEMENT, Real};
use crate::support::lab::IMAGE;
use crate::support::standin::KubeRay;
use crate::support::{Verdict, wait_until};

const FILE: &str = "workloads/c.yaml";
const CLUSTER: &str = "\
kind: RayCluster
head: {cpu: 0.5, memory: 2048Mi}
workers:
  cpu: {cpu: 1, memory: 1Gi, replicas: 1}
";
const NEWER: &str = "rayproject/ray:2.52.1";

fn running(admission: &str, definition: &str) -> Real {
    let real = Real::new(admission, 20);
    real.repo.write(FILE, definition);
    real.rayform("sync --wait").success();
    real.await_ready("c");
    real
}

fn is_placed(real: &Real) -> bool {
    let worker = &real.ns.get("RayCluster", "c")["spec"]["workerGroupSpecs"][0];
    worker["template"]["spec"]["nodeSelector"][PLACEMENT] == "linux"
}

fn images(real: &Real) -> Vec<Value> {
    real.pods("c").iter().map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect()
}

#[test]
#[ignore = "needs real controllers"]
fn an_admitted_cluster_is_left_alone_and_takes_a_label_in_place() {
    for admission in ["none", "kueue"] {
        let real = running(admission, CLUSTER);
        let pods = real.pod_names("c");
        real.rayform("diff").success();
        real.rayform("sync").success().wrote_nothing();

        real.repo.append(FILE, "labels: {team: nlp}");
        real.rayform("sync").success();
        assert_eq!(real.ns.get("RayCluster", "c")["metadata"]["labels"]["team"], "nlp");
        real.rayform("sync --wait").success().wrote_nothing();
        assert_eq!(is_placed(&real), admission == "kueue");
        assert_eq!(real.pod_names("c"), pods);
    }
}

#[test]
#[ignore = "needs real controllers"]
fn new_bounds_keep_placement_pods_and_a_scaling_that_races_the_write() {
    let elastic =
        CLUSTER.replace("replicas: 1", "minReplicas: 1, maxReplicas: 4") + "autoscaling: true";
    let real = running("kueue", &elastic);
    let pods = real.pod_names("c");
    let (autoscaler, once) = (KubeRay::new(&real.ns), Once::new());
    real.proxy.intercept(move |request| {
        if request.is_write() && request.resource == "rayclusters" {
            once.call_once(|| autoscaler.autoscale("c", "cpu", 3, &[]));
        }
        Verdict::Pass
    });

    real.repo.edit(FILE, "maxReplicas: 4", "maxReplicas: 8");
    real.rayform("sync").success();
    let worker = &real.ns.get("RayCluster", "c")["spec"]["workerGroupSpecs"][0];
    assert_eq!((&worker["replicas"], &worker["maxReplicas"]), (&3.into(), &8.into()));
    real.await_charge("4");
    wait_until("the new workers", || real.pods("c").len() == 4);
    assert!(is_placed(&real));
    assert!(pods.iter().all(|pod| real.ns.exists("Pod", pod)));
    real.rayform("sync").success().wrote_nothing();
}

#[test]
#[ignore = "needs real controllers"]
fn an_inherited_image_is_held_and_an_own_one_reaches_the_pods() {
    for admission in ["none", "kueue", "appwrapper"] {
        let real = running(admission, CLUSTER);
        let pods = real.pod_names("c");
        real.repo.edit("rayform.yaml", IMAGE, "rayproject/ray:2.53.0");
        real.rayform("sync").exits(1).wrote(&[]);
        assert_eq!(real.pod_names("c"), pods, "{admission}");

        real.repo.append(FILE, &format!("image: {NEWER}"));
        real.rayform("diff").exits(1).says("restart");
        real.rayform("sync --wait").success();
        assert_eq!(images(&real), [NEWER; 2], "{admission}");
        real.rayform("sync").success().wrote_nothing();
    }
}

#[test]
#[ignore = "needs real controllers"]
fn an_admitted_wrapper_is_left_alone() {
    let real = running("appwrapper", CLUSTER);
    real.rayform("diff").success();
    real.rayform("sync").success().wrote_nothing();
    assert!(is_placed(&real));
}

#[test]
#[ignore = "needs real controllers"]
fn a_second_cluster_has_no_pods_until_the_first_is_removed() {
    for admission in ["kueue", "appwrapper"] {
        let real = Real::new(admission, 2);
        real.repo.write("workloads/first.yaml", CLUSTER);
        real.rayform("sync --wait").success();
        real.repo.write("workloads/second.yaml", CLUSTER);
        real.rayform("sync").success();
        wait_until("Kueue to make the second wait", || {
            let workloads = real.ns.list("Workload");
            let mut conditions = workloads.iter().flat_map(|w| items(&w["status"]["conditions"]));
            conditions.any(|c| c["message"].to_string().contains("insufficient unused quota"))
        });
        real.rayform("status second").says("queued");
        real.rayform("sync").success().wrote(&[]);
        assert_eq!((real.pods("first").len(), real.pods("second").len()), (2, 0));

        real.repo.remove("workloads/first.yaml");
        real.rayform("sync --wait").success();
        assert_eq!((real.pods("first").len(), real.pods("second").len()), (0, 2));
    }
}

#[test]
#[ignore = "needs real controllers"]
fn suspend_frees_pods_and_quota_and_is_undone() {
    for admission in ["none", "kueue", "appwrapper"] {
        let real = running(admission, CLUSTER);
        real.repo.append(FILE, "suspend: true");
        real.rayform("sync").success();
        wait_until("the pods to go", || real.pods("c").is_empty());
        real.await_charge("0");
        real.rayform("sync").success().wrote(&[]);

        real.repo.write(FILE, CLUSTER);
        let resumed = real.rayform("sync --wait").success();
        assert_eq!(real.pods("c").len(), 2, "{admission}: {resumed}");
    }
}

#[test]
#[ignore = "needs real controllers"]
fn a_service_is_done_only_when_its_new_revision_serves() {
    let real = Real::new("none", 0);
    let serve = "serve: {applications: [{name: app, import_path: 'ray.serve._private.test_utils:get_pid_entrypoint'}]}";
    real.repo.write(FILE, CLUSTER.replace("RayCluster", "RayService") + serve);
    let active =
        || real.ns.get("RayService", "c")["status"]["activeServiceStatus"]["rayClusterName"].take();
    real.rayform("sync --wait").success();
    real.rayform("sync").success().wrote_nothing();
    let (first, uid) = (active(), real.ns.uid("RayService", "c"));

    real.repo.append(FILE, &format!("image: {NEWER}"));
    real.rayform("sync --wait").success();
    assert_ne!(active(), first);
    assert_eq!(real.ns.uid("RayService", "c"), uid);
    real.rayform("sync").success().wrote_nothing();
}
