//! Syncs that are struck at seeded points.
//!
//! `RAYFORM_TEST_ROUNDS` sets how many rounds run, and `RAYFORM_TEST_SEED` the first one's seed.

use crate::fleet::{CLUSTER, Fleet, JOB, MODES, NEW_IMAGE, assert_has, count, file};
use crate::setting;
use crate::strike::{Strike, expire_leases};
use crate::support::Lab;

#[test]
fn random_faults_lose_and_repeat_nothing() {
    let (first, rounds) = (setting("RAYFORM_TEST_SEED", 0), setting("RAYFORM_TEST_ROUNDS", 8));
    let (mut struck, mut held) = (0, 0);
    for seed in first..first + rounds {
        let mode = MODES[seed as usize % MODES.len()];
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut strike = |fleet: &Fleet| {
            // A second strike hits the recovery from the first.
            for _ in 0..rng.u8(1..3) {
                let strike = Strike::random(&mut rng);
                println!("seed {seed}, {mode}: {strike:?}");
                expire_leases(&fleet.lab);
                struck += usize::from(strike.sync(&fleet.lab));
                fleet.expire_job();
            }
            held += fleet.converge();
        };

        let mut fleet = Fleet::new(Lab::new(mode));
        strike(&fleet);
        fleet.run();
        fleet.change();
        strike(&fleet);
        fleet.assert_changed();
        fleet.finish();
        strike(&fleet);
        fleet.assert_finished();
    }
    println!("{rounds} rounds, {struck} syncs struck, {held} submissions held for approval");
    assert!(struck > 0, "no fault was injected");
}

/// Runs `scenario` with a kill before, and then after, each write of a sync in turn.
fn kill_at_every_write(scenario: impl Fn(Strike) -> bool) {
    let points = (0..).map(|point| Strike::kill(point / 2, point % 2 == 1));
    let struck =
        points.inspect(|strike| println!("{strike:?}")).take_while(|s| scenario(*s)).count();
    assert!(struck >= 6, "a replacement takes a claim, a deletion and a creation at least");
}

#[test]
fn a_clusters_replacement_survives_a_kill_at_any_write() {
    kill_at_every_write(|strike| {
        let lab = Lab::new("appwrapper");
        lab.repo.write(&file("c"), CLUSTER);
        lab.rayform("sync").success();
        lab.start("RayCluster", "c");
        lab.repo.append(&file("c"), &format!("image: {NEW_IMAGE}"));
        let struck = strike.sync(&lab);

        expire_leases(&lab);
        lab.rayform("sync").success();
        assert_has(&lab, "RayCluster", "c", NEW_IMAGE);
        assert_eq!(count(&lab, "create", "c"), 2);
        lab.rayform("sync").success().wrote_nothing();
        struck
    });
}

#[test]
fn a_rerun_survives_a_kill_at_any_write() {
    kill_at_every_write(|strike| {
        let lab = Lab::new("kueue");
        lab.repo.write(&file("train"), JOB);
        lab.rayform("sync").success();
        lab.start("RayJob", "train");
        lab.kuberay().fail("train", "the first run's message");
        lab.repo.edit(&file("train"), "one.py", "two.py");
        let struck = strike.sync(&lab);

        expire_leases(&lab);
        let report = lab.rayform("sync");
        if count(&lab, "create", "train") == 1 {
            report.exits(1).says("train");
            lab.rayform("sync --approve train").success();
        }
        assert_has(&lab, "RayJob", "train", "two.py");
        lab.rayform("sync").success().wrote_nothing();
        assert_eq!(count(&lab, "create", "train"), 2);
        lab.rayform("history train").success().says("the first run's message");
        struck
    });
}

#[test]
fn the_lease_of_a_killed_sync_runs_out() {
    let lab = Lab::new("none");
    lab.repo.write(&file("c"), CLUSTER);
    assert!(Strike::kill(0, true).sync(&lab));
    assert_eq!(lab.ns.list("Lease").len(), 1);
    lab.rayform("sync").success().wrote(&["create rayclusters/c"]);
}
