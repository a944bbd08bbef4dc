//! The daemon among restarts, rivals, expired watches and a full disk.

use std::collections::HashSet;
use std::process::Command;
use std::sync::Mutex;

use serde_json::json;

use crate::fleet::{CLUSTER, Fleet, JOB, count, file, live};
use crate::git_server::Server;
use crate::support::process::checked;
use crate::support::{Answer, Crds, Lab, Plane, Running, Verdict, wait_until};

pub const ANY_PORT: &str = "--listen 127.0.0.1:0";

/// A daemon that follows the lab's commits.
pub fn command(lab: &Lab, options: &str) -> Command {
    let remote = lab.repo.path().display();
    lab.command(&format!("daemon --repo 'file://{remote}' {ANY_PORT} {options}"))
}

fn polling(lab: &Lab) -> Running {
    Running::spawn(&mut command(lab, "--interval 200ms"))
}

#[test]
fn two_daemons_and_a_person_submit_each_run_once() {
    for mode in ["kueue", "appwrapper"] {
        let mut fleet = Fleet::new(Lab::new(mode));
        let mut daemons = vec![polling(&fleet.lab), polling(&fleet.lab)];
        let race = |fleet: &Fleet| {
            for sync in [fleet.lab.spawn("sync"), fleet.lab.spawn("sync")] {
                sync.finish().success();
            }
            fleet.await_creations();
        };
        race(&fleet);
        fleet.run();
        fleet.change();
        race(&fleet);
        fleet.assert_changed();
        daemons.remove(0).stop().success();
        fleet.finish();
        race(&fleet);
        fleet.assert_finished();
        daemons.remove(0).stop().success();
        assert_eq!(fleet.converge(), 0);
    }
}

#[test]
fn a_restart_of_the_api_server_is_ridden_out() {
    let mut plane = Plane::start(Crds::Standard);
    let mut fleet = Fleet::new(Lab::on(&plane.api, "kueue"));
    let mut daemon = polling(&fleet.lab);
    fleet.await_creations();
    fleet.run();

    plane.crash();
    fleet.change();
    fleet.lab.rayform("sync").exits(2);
    daemon.wait_for("cannot reach");
    plane.recover();

    fleet.await_creations();
    fleet.assert_changed();
    fleet.finish();
    fleet.await_creations();
    fleet.assert_finished();
    daemon.stop().success();
    assert_eq!(fleet.converge(), 0);
}

#[test]
fn what_happened_while_a_watch_was_expired_is_noticed() {
    let lab = Lab::new("appwrapper");
    lab.repo
        .write(&file("train"), JOB)
        .write(&file("c"), format!("{CLUSTER}labels: {{team: nlp}}"));
    lab.repo.commit("First");
    // Only a watch can wake it.
    let daemon = Running::spawn(&mut command(&lab, "--interval 24h"));
    wait_until("the wrappers", || lab.ns.list("AppWrapper").len() == 2);
    lab.start("RayJob", "train");
    lab.start("RayCluster", "c");

    lab.proxy.intercept(|request| match request.verb {
        "watch" | "list" => Verdict::Instead(Answer::Cut),
        _ => Verdict::Pass,
    });
    lab.proxy.end_watches();
    lab.kuberay().succeed("train");
    lab.ns.patch("AppWrapper", "c", json!({"metadata": {"labels": {"team": "other"}}}));

    // Each watch stays expired until its kind has been listed again.
    let listed = Mutex::new(HashSet::new());
    lab.proxy.intercept(move |request| {
        let mut listed = listed.lock().unwrap();
        match request.verb {
            "list" => drop(listed.insert(request.resource.clone())),
            "watch" if !listed.contains(&request.resource) => {
                return Verdict::Instead(Answer::Expired);
            }
            _ => {}
        }
        Verdict::Pass
    });
    lab.ns.wait_gone("AppWrapper", "train");
    lab.ns.wait_for("AppWrapper", "c", |wrapper| wrapper["metadata"]["labels"]["team"] == "nlp");
    daemon.stop().success();
    lab.rayform("status train").says("succeeded");
    assert_eq!((count(&lab, "create", "train"), count(&lab, "create", "c")), (1, 1));
}

#[test]
fn a_full_disk_keeps_the_last_revision_in_force() {
    let mut fleet = Fleet::new(Lab::new("none"));
    // A limit on file size fails writes as a full disk does, and needs no privilege to set.
    let remote = Server::of(&fleet.lab.repo);
    let plain =
        fleet.lab.command(&format!("daemon --repo {} {ANY_PORT} --interval 200ms", remote.url()));
    let mut limited = fleet.lab.repo.program("sh", r#"-c 'trap "" XFSZ; exec "$@"' sh"#);
    limited.arg(plain.get_program()).args(plain.get_args());
    let mut daemon = Running::spawn(limited.env("KUBECONFIG", fleet.lab.proxy.kubeconfig()));
    let pid = format!("--pid={}", daemon.process.id());
    let limit =
        |size: &str| checked(Command::new("prlimit").args([&pid, &format!("--fsize={size}:")]));
    fleet.await_creations();
    fleet.run();

    limit("500000");
    let mut rng = fastrand::Rng::with_seed(1);
    fleet.lab.repo.write("data.bin", (0..1_000_000).map(|_| rng.u8(..)).collect::<Vec<_>>());
    fleet.change();
    daemon.wait_for("File too large");
    assert!(live(&fleet.lab, "RayCluster", "dropped").is_some());
    fleet.lab.ns.delete("RayCluster", "steady");
    wait_until("drift to be repaired", || fleet.lab.ns.exists("RayCluster", "steady"));
    fleet.expect_creation("steady");

    limit("unlimited");
    fleet.await_creations();
    fleet.assert_changed();
    daemon.stop().success();
}
