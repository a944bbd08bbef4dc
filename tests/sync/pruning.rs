//! What leaves git, and the guards on that.

use serde_json::json;

use crate::support::{Answer, Lab, Verdict};
use crate::*;

fn fleet(size: usize) -> Lab {
    let lab = Lab::new("none");
    (0..size).for_each(|index| _ = lab.define(&format!("c{index}"), "kind: RayCluster\n"));
    lab.push().success();
    lab
}

#[test]
fn a_removed_job_goes_once_its_run_has_ended_and_a_revert_reruns_nothing() {
    for mode in MODES {
        let lab = running(mode, "train", JOB);
        lab.define("dev", CLUSTER).push().success();
        lab.undefine("train").push().success().says("waits for the current run").wrote(&[]);
        lab.kuberay().succeed("train");
        lab.rayform("sync").success().says("1 deleted");
        lab.ns.wait_gone("RayJob", "train");
        lab.rayform("status").never_says("train");
        lab.define("train", JOB).push().success().wrote(&[]);
    }
}

#[test]
fn a_removed_cluster_waits_for_the_jobs_on_it() {
    let lab = running("none", "dev", CLUSTER);
    lab.define("train", "kind: RayJob\ncluster: dev\nentrypoint: x\n").push().success();
    lab.kuberay().start("train");
    lab.undefine("dev").push().success().says("waits for 1 job on it").wrote(&[]);
    lab.kuberay().succeed("train");
    lab.rayform("sync").success().wrote(&["delete rayclusters/dev"]);
}

#[test]
fn claims_kept_workloads_and_mounted_config_maps_stay() {
    let lab = Lab::new("none");
    let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    lab.define("data", claim)
        .define("kept", CLUSTER)
        .add("kept", "prune: false")
        .define("other", CLUSTER);
    lab.define("settings", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n");
    lab.define("dev", CLUSTER)
        .add("dev", "volumes: {/etc/app: {configMap: settings}}")
        .push()
        .success();
    lab.undefine("data").undefine("kept").undefine("settings").push().success().wrote(&[]);
    lab.rayform("diff")
        .success()
        .says("never pruned")
        .says("prune is false")
        .says("RayCluster dev uses it");
    lab.undefine("dev")
        .push()
        .success()
        .wrote(&["delete rayclusters/dev", "delete configmaps/settings"]);
}

#[test]
fn old_files_stay_under_a_running_job() {
    let lab = Lab::new("none");
    lab.repo.write("code/main.py", "one");
    lab.define("train", &format!("{JOB}files: {{/app: code}}\n")).push().success();
    lab.start("RayJob", "train");
    let files = || lab.ns.select("ConfigMap", "rayform.dev/project").len();
    lab.repo.write("code/main.py", "two");
    lab.push().success();
    assert_eq!(files(), 2);
    lab.kuberay().succeed("train");
    lab.rayform("sync").success().says("1 rerun");
    assert_eq!(files(), 1);
}

#[test]
fn a_broken_missing_or_empty_tree_deletes_nothing() {
    let lab = fleet(3);
    lab.undefine("c0").define("c1", "kind: RayCluster\nhead: [\n").define("new", CLUSTER);
    lab.push().exits(2).wrote(&["create rayclusters/new"]);
    lab.define("c1", "").push().wrote(&[]);
    lab.repo.remove("workloads");
    lab.push().exits(1).says("it would remove every workload").wrote(&[]);
    lab.repo.remove("environments");
    lab.push().exits(2).wrote_nothing();
}

#[test]
fn too_many_deletions_are_held_and_the_rest_is_done() {
    let lab = fleet(8);
    (0..6).for_each(|index| _ = lab.undefine(&format!("c{index}")));
    lab.define("new", CLUSTER)
        .push()
        .exits(1)
        .says("held: 6 deletions")
        .wrote(&["create rayclusters/new"]);
    lab.rayform("sync c0").exits(1).wrote_nothing();
    // Approving some must not bring the others under the limit.
    lab.rayform("sync --approve c0 c1").exits(1).says("2 deleted").says("held: 4 deletions");
    lab.undefine("c7").push().exits(1).wrote(&["delete rayclusters/c7"]);
    lab.rayform("sync --approve").success().says("4 deleted");
}

#[test]
fn a_matrix_counts_once() {
    let lab = fleet(1);
    lab.define("sweep", "kind: RayCluster\nmatrix: {seed: [1, 2, 3, 4, 5, 6, 7]}\n")
        .push()
        .success();
    lab.undefine("sweep").push().success().says("7 deleted");
}

#[test]
fn a_refused_list_never_means_absent() {
    let lab = succeeded("none", JOB);
    lab.define("dev", CLUSTER).push().success();
    lab.proxy.intercept(|request| match request.resource.as_str() {
        "rayjobs" => Verdict::Instead(Answer::Status(403, "forbidden".into())),
        _ => Verdict::Pass,
    });
    lab.undefine("dev")
        .define("other", JOB)
        .push()
        .exits(2)
        .says("may not list rayjobs")
        .wrote(&[]);
    lab.proxy.heal();
    assert_eq!(lab.phase("train"), "succeeded");
}

#[test]
fn pruning_an_object_with_no_namespace_looks_into_no_other() {
    let lab = fleet(1);
    let flavor = format!(
        "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {{name: {}}}\n",
        lab.ns.name
    );
    lab.repo.append("environments/test.yaml", "  kinds: [ResourceFlavor]\n");
    lab.define("flavor", &flavor).push().success().says("1 created");
    let output = lab.undefine("flavor").push().success().says("1 deleted");
    assert!(
        output
            .requests
            .iter()
            .all(|it| !it.resource.starts_with("ray") || it.namespace == lab.ns.name)
    );
}

#[test]
fn a_removed_cron_job_waits_for_the_jobs_that_it_made() {
    let lab = fleet(1);
    let template = "{entrypoint: x, clusterSelector: {ray.io/cluster: other}}";
    let cron = format!(
        "apiVersion: ray.io/v1\nkind: RayCronJob\nmetadata: {{name: cron}}\nspec: {{schedule: 0 3 * * *, jobTemplate: {template}}}\n"
    );
    lab.define("cron", &cron).push().success();
    let owner = json!({"apiVersion": "ray.io/v1", "kind": "RayCronJob", "name": "cron", "uid": lab.ns.uid("RayCronJob", "cron"), "controller": true});
    lab.ns.create(json!({"kind": "RayJob", "metadata": {"name": "cron-1", "ownerReferences": [owner]}, "spec": {"entrypoint": "x"}}));
    lab.undefine("cron").push().success().says("waits for 1 job").wrote(&[]);
}
