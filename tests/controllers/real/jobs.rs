//! Jobs: what generic tools get wrong, done through rayform.

use serde_json::json;

use super::Real;
use crate::support::wait_until;

const FILE: &str = "workloads/j.yaml";
pub const SIZE: &str = "\
head: {cpu: 1, memory: 2Gi}
workers:
  cpu: {cpu: 1, memory: 1Gi, replicas: 1}
";

pub fn job(entrypoint: &str) -> String {
    format!("kind: RayJob\nentrypoint: {entrypoint}\n{SIZE}")
}

fn assert_succeeded_once(real: &Real) {
    real.await_charge("0");
    real.rayform("status").success().says("succeeded");
    real.rayform("sync").success().wrote(&[]);
    real.assert_runs("j", 1);
}

#[test]
#[ignore = "needs real controllers"]
fn a_job_runs_once_succeeds_and_frees_its_quota() {
    for admission in ["none", "kueue", "appwrapper"] {
        let real = Real::new(admission, 8);
        real.repo.write(FILE, job("sleep 2"));
        real.rayform("sync --wait").success();
        assert_succeeded_once(&real);
    }
}

#[test]
#[ignore = "needs real controllers"]
fn a_success_is_read_from_a_wrapper_that_failed_while_nobody_watched() {
    let real = Real::new("appwrapper", 8);
    real.repo.write(FILE, job("sleep 2") + "annotations:");
    // rayform has the wrapper wait for a day before it judges.
    for period in ["admission", "warmup", "failure"] {
        let key = format!("workload.codeflare.dev.appwrapper/{period}GracePeriodDuration");
        real.repo.append(FILE, &format!("  {key}: 30s"));
    }
    real.rayform("sync").success();
    real.ns.wait_for("AppWrapper", "j", |wrapper| wrapper["status"]["phase"] == "Failed");
    real.rayform("status").success().says("succeeded");
    real.rayform("sync").success();
    real.ns.wait_gone("AppWrapper", "j");
    assert_succeeded_once(&real);
}

#[test]
#[ignore = "needs real controllers"]
fn a_wrapped_job_that_keeps_its_cluster_does_not_keep_its_quota() {
    let real = Real::new("appwrapper", 8);
    real.repo.write(FILE, job("sleep 2") + "shutdownAfterJobFinishes: false");
    real.rayform("sync --wait").success();
    assert_succeeded_once(&real);
}

#[test]
#[ignore = "needs real controllers"]
fn a_failure_keeps_its_message_and_an_edit_runs_the_job_again() {
    for admission in ["kueue", "appwrapper"] {
        let real = Real::new(admission, 8);
        real.repo.write(FILE, job("sleep 1 && exit 1"));
        real.rayform("sync --wait").exits(1);
        real.await_charge("0");
        real.rayform("status").says("failed").says("exit code 1");

        real.repo.write(FILE, job("sleep 1"));
        real.rayform("sync --wait").success();
        real.assert_runs("j", 2);
    }
}

#[test]
#[ignore = "needs real controllers"]
fn the_longest_name_runs_and_a_longer_one_is_never_sent() {
    for admission in ["kueue", "appwrapper"] {
        let real = Real::new(admission, 8);
        real.repo.write(FILE, job("sleep 1") + "name: " + &"n".repeat(48));
        real.rayform("sync").exits(2).says("47").wrote(&[]);
        real.repo.write(FILE, job("sleep 1") + "name: " + &"n".repeat(47));
        real.rayform("sync --wait").success();
    }
}

#[test]
#[ignore = "needs real controllers"]
fn a_job_runs_on_a_queued_cluster() {
    for admission in ["kueue", "appwrapper"] {
        let real = Real::new(admission, 8);
        real.repo.write("workloads/c.yaml", format!("kind: RayCluster\n{SIZE}"));
        real.repo.write(FILE, "kind: RayJob\nentrypoint: sleep 1\ncluster: c");
        real.rayform("sync --wait").success();
        assert_eq!(real.ns.get("RayJob", "j")["status"]["jobStatus"], "SUCCEEDED");
        real.await_charge("2");
    }
}

#[test]
#[ignore = "needs real controllers"]
fn the_submitter_is_charged_only_when_labelled() {
    for (admission, charge) in [("kueue", "2500m"), ("appwrapper", "2")] {
        let real = Real::new(admission, 8);
        real.repo.write(FILE, job("sleep 600"));
        real.rayform("sync").success();
        real.await_job("j", "Running");
        real.await_charge(charge);
        real.rayform("sync").success().wrote(&[]);
    }
}

#[test]
#[ignore = "needs real controllers"]
fn a_queued_job_takes_an_edit() {
    for admission in ["kueue", "appwrapper"] {
        let real = Real::new(admission, 4);
        real.repo.write(FILE, job("sleep 1").replace("replicas: 1", "replicas: 9"));
        real.rayform("sync").success();
        wait_until("its Workload", || !real.ns.list("Workload").is_empty());
        real.repo.write(FILE, job("sleep 1"));
        real.rayform("sync --wait").success();
        assert_succeeded_once(&real);
    }
}

#[test]
#[ignore = "needs real controllers"]
fn a_preempted_job_is_neither_failed_nor_replaced() {
    for (admission, kind) in [("kueue", "RayJob"), ("appwrapper", "AppWrapper")] {
        let real = Real::new(admission, 3);
        real.repo.write(FILE, job("sleep 600"));
        real.rayform("sync").success();
        real.await_job("j", "Running");
        // No sync has seen it run, so only the cluster can tell that it did.
        let uid = real.ns.uid(kind, "j");
        let mut urgent = real.ns.list("Workload").remove(0)["spec"].take();
        urgent["priority"] = 1000.into();
        real.ns.create(json!({"kind": "Workload", "metadata": {"name": "urgent"}, "spec": urgent}));
        wait_until("its cluster to go", || real.ns.list("RayCluster").is_empty());

        real.rayform("status").says("preempted");
        real.repo.write(FILE, job("sleep 601"));
        real.rayform("sync").wrote(&[]);
        real.ns.delete("Workload", "urgent");
        real.await_job("j", "Running");
        real.rayform("sync").wrote(&[]);
        assert_eq!(real.ns.uid(kind, "j"), uid);
    }
}
