//! What comes before what.

use crate::support::{Answer, Lab, Verdict};
use crate::*;

#[test]
fn a_workload_starts_when_its_job_has_succeeded_or_its_cluster_is_ready() {
    let lab = Lab::new("none");
    lab.define("dev", CLUSTER).define("train", "kind: RayJob\ncluster: dev\nentrypoint: x\n");
    lab.define("api", SERVICE).add("api", "dependsOn: [train]");
    lab.push().success().says("waits for RayCluster").wrote(&["create rayclusters/dev"]);
    lab.rayform("sync --approve").success().wrote(&[]);
    lab.kuberay().ready("dev");
    lab.rayform("sync").success().wrote(&["create rayjobs/train"]);
    lab.kuberay().start("train");
    lab.kuberay().fail("train", "boom");
    lab.rayform("sync --wait").exits(1).says("which failed").wrote(&[]);
    lab.rayform("rerun train").success();
    lab.kuberay().start("train");
    lab.kuberay().succeed("train");
    lab.rayform("sync").success().wrote(&["create rayservices/api"]);
}

#[test]
fn a_cycle_is_an_error() {
    let lab = Lab::new("none");
    lab.define("a", JOB).add("a", "dependsOn: [b]").define("b", JOB).add("b", "dependsOn: [a]");
    lab.push().exits(2).wrote(&[]);
}

#[test]
fn a_companion_comes_first_and_its_failure_stops_its_users() {
    let lab = Lab::new("none");
    lab.define("zz", "apiVersion: v1\nkind: Secret\nmetadata: {name: zz}\nstringData: {k: v}\n");
    lab.define("train", JOB).add("train", "env: {T: {secret: zz, key: k}}");
    lab.proxy.intercept(|request| match (request.verb, request.resource.as_str()) {
        ("create", "secrets") => Verdict::Instead(Answer::Status(422, "no".into())),
        _ => Verdict::Pass,
    });
    lab.push().exits(2).says("waits for Secret").wrote(&["create secrets/zz"]);
    lab.proxy.heal();
    lab.rayform("sync").success().wrote(&["create secrets/zz", "create rayjobs/train"]);
}

#[test]
fn max_parallel_bounds_the_runs_and_a_new_point_reruns_nothing() {
    let lab = Lab::new("none");
    lab.define("sweep", JOB).add("sweep", "matrix: {seed: [1, 2, 3]}\nmaxParallel: 2");
    lab.push().success().says("2 created").says("maxParallel is 2");
    lab.start("RayJob", "sweep-seed-1");
    lab.kuberay().succeed("sweep-seed-1");
    lab.edit("sweep", "2, 3]", "2, 3, 4]").push().success().wrote(&["create rayjobs/sweep-seed-3"]);
}

#[test]
fn a_restart_waits_for_its_window() {
    let lab = running("none", "dev", CLUSTER);
    let tomorrow = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12);
    let window = format!(
        "safety: {{windows: [{{schedule: '0 {} * * *', duration: 1h}}]}}\n",
        tomorrow.strftime("%-H")
    );
    lab.repo.append("environments/test.yaml", &window);
    lab.add("dev", "image: ray:v2").define("new", CLUSTER);
    lab.push()
        .success()
        .says("waits for the window that opens at")
        .wrote(&["create rayclusters/new"]);
    lab.repo.edit("environments/test.yaml", "duration: 1h", "duration: 20h");
    lab.push().success().says("1 restarted");
}

#[test]
fn a_namespace_in_git_is_created_before_the_state_that_lives_in_it() {
    let lab = Lab::new("none");
    let namespace = format!("{}-own", lab.ns.name);
    lab.repo.write(
        "environments/test.yaml",
        format!("namespace: {namespace}\npolicy: {{kinds: [Namespace]}}\n"),
    );
    lab.define(
        "ns",
        &format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {namespace}}}\n"),
    )
    .define("train", JOB);
    lab.repo.commit("start");
    lab.rayform("sync --dry-run").success();
    assert_eq!(creations(&lab.rayform("sync").success(), "train"), 1);
    lab.rayform("sync").success().wrote_nothing();
}
