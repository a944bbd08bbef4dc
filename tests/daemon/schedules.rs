//! The runs that the daemon starts by the clock.

use rayform::json::text;
use serde_json::json;

use crate::harness::{Daemon, appears, served};
use crate::support::{Lab, wait_until};

const JOB: &str = "kind: RayJob\nentrypoint: python tick.py\n";

#[test]
fn a_schedule_wakes_the_daemon() {
    let (lab, server) = served("none");
    lab.repo.write("workloads/tick.yaml", format!("{JOB}schedule: '* * * * *'")).commit("Schedule");
    let _daemon = Daemon::following(&lab, &server);
    appears(&lab, "RayJob", "tick");
}

/// Moves the stored time of the last tick back, as if the daemon had been down for years.
fn miss_ticks(lab: &Lab) {
    const FIELD: &str = r#""until":""#;
    let ledgers = lab.ns.list("ConfigMap").into_iter().filter_map(|map| {
        let (before, time) = text(&map["data"]["ledger.json"]).split_once(FIELD)?;
        Some((
            text(&map["metadata"]["name"]).to_owned(),
            format!("{before}{FIELD}2020{}", &time[4..]),
        ))
    });
    let [(name, ledger)] = &ledgers.collect::<Vec<_>>()[..] else {
        panic!("no one tick is stored")
    };
    lab.ns.patch("ConfigMap", name, json!({"data": {"ledger.json": ledger}}));
}

#[test]
fn missed_ticks_are_one_run_and_none_overlaps_another_in_any_mode() {
    for admission in ["none", "kueue", "appwrapper", "mcad"] {
        let (lab, server) = served(admission);
        lab.repo
            .write("workloads/tick.yaml", format!("{JOB}schedule: 0 0 29 2 *"))
            .commit("Schedule");
        lab.rayform("sync").success();
        let submissions = || {
            let requests = lab.proxy.requests().into_iter();
            requests.filter(|it| it.verb == "create" && it.is_write() && it.name == "tick").count()
        };
        let restart_finds = |runs| {
            let mut daemon = Daemon::following(&lab, &server);
            daemon.says("in sync");
            wait_until("the run", || submissions() >= runs);
            daemon.running.stop().success();
            assert_eq!(submissions(), runs, "{admission}");
        };
        restart_finds(0);
        miss_ticks(&lab);
        restart_finds(1);
        lab.start("RayJob", "tick");
        miss_ticks(&lab);
        restart_finds(1);
        lab.kuberay().succeed("tick");
        restart_finds(1);
        miss_ticks(&lab);
        restart_finds(2);
    }
}
