//! rayform's own records are lost.

use crate::fleet::{Fleet, count, file};
use crate::support::Lab;

/// A fleet at work, with one job that ran and has gone, after the chosen ConfigMaps were deleted.
fn after_losing(mode: &str, is_lost: fn(&str) -> bool) -> Fleet {
    let fleet = Fleet::new(Lab::new(mode));
    fleet.converge();
    fleet.run();
    fleet.expire_job();
    fleet.converge();
    let mut lost = fleet.lab.ns.names("ConfigMap");
    lost.retain(|name| is_lost(name));
    assert!(!lost.is_empty());
    lost.iter().for_each(|name| fleet.lab.ns.delete("ConfigMap", name));
    fleet
}

fn is_shard(name: &str) -> bool {
    name.contains("-of-")
}

#[test]
fn lost_records_rerun_and_prune_nothing() {
    for (mode, is_lost) in [("appwrapper", is_shard as fn(&str) -> bool), ("kueue", |_| true)] {
        let fleet = after_losing(mode, is_lost);
        let lab = &fleet.lab;
        lab.repo.remove(&file("dropped")).commit("Remove a cluster");
        for _ in 0..2 {
            lab.rayform("sync").exits(1).says("expired").says("dropped").wrote(&[]);
        }
        lab.rayform("sync --approve dropped").wrote(&[match mode {
            "kueue" => "delete rayclusters/dropped",
            _ => "delete appwrappers/dropped",
        }]);
        assert_eq!(fleet.converge(), 0);
    }
}

#[test]
fn a_lost_head_is_rebuilt_from_the_records() {
    let fleet = after_losing("mcad", |name| !is_shard(name));
    fleet.lab.rayform("sync").success().wrote(&[]);
    assert_eq!(fleet.converge(), 0);
    assert_eq!(count(&fleet.lab, "create", "expired"), 1);
}
