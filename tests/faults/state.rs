//! rayform's own records are lost.

use crate::fleet::{Fleet, MODES, count, file};
use crate::support::Lab;

#[test]
fn losing_any_part_of_the_state_reruns_and_prunes_nothing() {
    // Each record by itself, and then all of them.
    for (round, mode) in MODES.into_iter().enumerate() {
        let fleet = Fleet::new(Lab::new(mode));
        let lab = &fleet.lab;
        fleet.converge();
        fleet.run();
        fleet.expire_job();
        fleet.converge();

        let records = lab.ns.names("ConfigMap");
        assert!(!records.is_empty());
        for lost in records.get(round..=round).unwrap_or(&records) {
            println!("{mode}: losing {lost}");
            lab.ns.delete("ConfigMap", lost);
        }
        lab.repo.remove(&file("leaving")).commit("Remove a running job");
        for _ in 0..2 {
            lab.rayform("sync").exits(1).says("leaving").wrote(&[]);
        }
        assert_eq!(fleet.converge(), 0);
        assert_eq!(count(lab, "delete", "leaving"), 0);
    }
}
