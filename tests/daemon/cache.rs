//! The folder that the daemon fetches into, and what a restart makes of it.

use crate::harness::{Daemon, add, appears, repairs_drift, served};
use crate::server::Mode;
use crate::support::Lab;
use crate::support::process::checked;

/// The mode of each cache.
fn caches(lab: &Lab) -> String {
    let find = ".. -maxdepth 1 -name 'rayform-git-*' ! -name '*-notes' -printf '%m '";
    checked(&mut lab.repo.program("find", find))
}

#[test]
fn the_cache_heals() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    let damage = [
        ("removed", "rm -r ../rayform-git-*"),
        ("emptied", "rm ../rayform-git-*/objects/pack/*"),
        (
            "garbled",
            "for it in ../rayform-git-*/HEAD ../rayform-git-*/refs/heads/*; do echo x > $it; done",
        ),
        (
            "unpacked",
            "for it in ../rayform-git-*/objects/pack/*.idx; do rm $it; echo x > $it; done",
        ),
    ];
    for (name, script) in damage {
        checked(lab.repo.program("sh", "-c").arg(script));
        let commit = add(&lab, name);
        daemon.webhook();
        daemon.says_of(&commit, "in sync");
    }
    daemon.running.stop().success();
    assert_eq!(caches(&lab), "700");
}

#[test]
fn a_restart_after_a_crash_takes_over_at_once_and_a_cache_lasts_a_week() {
    let (lab, server) = served("none");
    lab.repo.write("../rayform-git-notes/mine", "not a cache");
    let render = || {
        lab.run(lab.command("render --repo").arg(server.url())).success();
        caches(&lab)
    };
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    assert_eq!(render(), "700");
    daemon.running.kill();
    assert_eq!(render(), "700");

    server.served();
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    assert!(server.served().iter().all(|(method, _)| method == "GET"), "it downloaded again");
    daemon.running.stop().success().never_says("standing by");
    assert_eq!(render(), "700");

    let age = "touch -d '8 days ago' ../rayform-git-*/rayform-disposable";
    checked(lab.repo.program("sh", "-c").arg(age));
    assert_eq!(render(), "");
    assert_eq!(lab.repo.read("../rayform-git-notes/mine"), "not a cache");
}

#[test]
fn a_restart_with_the_remote_away_keeps_the_recorded_commit_in_force() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    server.set(Mode::Down);
    for is_crash in [false, true] {
        drop(if is_crash { daemon.running.kill() } else { daemon.running.stop().success() });
        daemon = Daemon::following(&lab, &server);
        daemon.says("the last good revision stays in force");
        repairs_drift(&lab, "first");
        daemon.measures("rayform_errors", 0.0);
        assert_eq!(daemon.get("/readyz").0, 200);
    }
    add(&lab, "second");
    server.set(Mode::Open);
    daemon.webhook();
    appears(&lab, "RayCluster", "second");
}

#[test]
fn a_cached_commit_that_was_taken_back_is_not_deployed_again() {
    let (lab, server) = served("none");
    let (start, mistake) = (lab.repo.git("rev-parse HEAD"), add(&lab, "mistake"));
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says_of(&mistake, "in sync");
    daemon.running.stop().success();
    lab.repo.git(&format!("reset -q --hard {start}"));
    lab.rayform(&format!("sync --repo {}", server.url())).success();
    lab.ns.wait_gone("RayCluster", "mistake");

    server.set(Mode::Down);
    let mut daemon = Daemon::following(&lab, &server);
    repairs_drift(&lab, "first");
    assert_eq!(lab.ns.names("RayCluster"), ["first"]);

    // Nor does the cache undo what someone syncs from a clone meanwhile.
    let newer = lab.repo.edit("workloads/first.yaml", "one", "two").commit("Edit");
    lab.rayform("sync").success();
    daemon.says(&format!("the newer commit {newer:.8} has been synced"));
    assert_eq!(lab.ns.get("RayCluster", "first")["metadata"]["labels"]["tier"], "two");
}

#[test]
fn a_restart_on_a_commit_with_no_project_keeps_the_recorded_one_in_force() {
    let (lab, server) = served("none");
    lab.rayform("sync").success();
    lab.repo.remove("rayform.yaml").commit("Oops");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("there is no rayform.yaml");
    repairs_drift(&lab, "first");
}
