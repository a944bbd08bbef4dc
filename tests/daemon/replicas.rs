//! Several daemons on one repository.

use crate::harness::{Daemon, add, appears, repairs_drift, served};
use crate::support::{Namespace, wait_until};

#[test]
fn a_standby_relays_webhooks_and_takes_over() {
    let (lab, server) = served("none");
    let mut first = Daemon::following(&lab, &server);
    first.says("in sync");
    let mut second = Daemon::following(&lab, &server);
    second.says("standing by");
    second.measures("rayform_environment_owned", 0.0);

    let relayed = add(&lab, "relayed");
    second.webhook();
    first.says_of(&relayed, "in sync");

    // The owner alone hears of this one, so the standby is behind when it takes over.
    let missed = add(&lab, "missed");
    first.webhook();
    first.says_of(&missed, "in sync");
    let uid = lab.ns.uid("RayCluster", "missed");
    first.running.stop().success();
    second.says_of(&missed, "in sync");
    assert_eq!(lab.ns.uid("RayCluster", "missed"), uid);

    let mut third = Daemon::following(&lab, &server);
    third.says("standing by");
    second.running.kill();
    add(&lab, "after-crash");
    appears(&lab, "RayCluster", "after-crash");
    repairs_drift(&lab, "first");
}

#[test]
fn environments_spread_over_replicas() {
    let (lab, server) = served("none");
    let others = ["a", "b", "c"].map(|name| {
        let namespace = Namespace::fresh(&lab.ns.api);
        lab.repo
            .write(&format!("environments/{name}.yaml"), format!("namespace: {}", namespace.name));
        namespace
    });
    lab.repo.commit("More");
    let owned = |daemon: &Daemon| {
        let (_, metrics) = daemon.get("/metrics");
        metrics.lines().filter(|it| it.starts_with("rayform_workloads{")).count()
    };
    let first = Daemon::following(&lab, &server);
    wait_until("one replica to own all", || owned(&first) == 4);
    let second = Daemon::following(&lab, &server);
    wait_until("an even share", || (owned(&first), owned(&second)) == (2, 2));

    add(&lab, "second");
    first.webhook();
    for namespace in others.iter().chain([&lab.ns]) {
        wait_until("the push", || namespace.exists("RayCluster", "second"));
    }
    first.running.stop().success();
    wait_until("the other to own all", || owned(&second) == 4);
}
