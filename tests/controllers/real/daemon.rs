//! The daemon among the real controllers, with only the rights that `install` prints.

use rayform::json::items;

use super::Real;
use super::jobs::{SIZE, job};
use crate::support::wait_until;

#[test]
#[ignore = "needs real controllers"]
fn the_daemon_sees_work_through_and_fights_nobody() {
    for admission in ["kueue", "appwrapper"] {
        let mut real = Real::new(admission, 5);
        real.repo.write("workloads/c.yaml", format!("kind: RayCluster\n{SIZE}"));
        real.repo.write("workloads/first.yaml", job("sleep 1"));
        real.repo.write("workloads/second.yaml", job("sleep 1") + "dependsOn: [first]");
        real.repo.commit("Start");

        let line =
            format!("install --repo https://example.com/demo.git -n {} -o json", real.ns.name);
        let installation = real.repo.rayform(&line).success().json();
        let namespaced = ["ServiceAccount", "Role", "RoleBinding"];
        for object in items(&installation["items"]) {
            if namespaced.iter().any(|kind| object["kind"] == *kind) {
                real.ns.create(object.clone());
            }
        }
        let account = real.ns.sign_in(&real.ns.names("ServiceAccount").pop().unwrap());
        let jobs = real.ns.api.collection("RayJob", None, &real.ns.name);
        wait_until("the rights", || account.get(&jobs).is_ok());
        real.0.act_as(&account);

        // Only its watches can wake it.
        let mut daemon = real.spawn("daemon --listen 127.0.0.1:0 --interval 24h");
        daemon.wait_for("second succeeded");
        real.await_ready("c");
        real.await_charge("2");
        daemon.stop().success();
        real.assert_runs("first", 1);
        real.assert_runs("second", 1);
        let requests = real.proxy.requests().into_iter();
        let mut writes = requests.filter(|request| request.is_write() && !request.is_bookkeeping());
        assert!(writes.all(|request| matches!(request.verb, "create" | "delete")));
        real.rayform("sync").success().wrote(&[]);
    }
}
