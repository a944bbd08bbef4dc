//! State that a release stored opens, whole, in every later one.
//!
//! `format-1/` is a repository and the cluster that release 0.1.0 made of it. Never edit it: a new
//! format gets a folder of its own, and these tests stay.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayform::desired::Desired;
use rayform::json::text;
use rayform::ledger::format::{self, HeadDocument, ShardDocument};
use rayform::plan::Intent;
use rayform::project::Project;
use rayform::source::Memory;
use serde_json::{Value, json};

use crate::Simulation;

const WORKLOADS: &str = include_str!("format-1/workloads/all.yaml");

fn render(workloads: &str) -> Arc<Desired> {
    let tree = Memory::from([
        ("rayform.yaml", include_str!("format-1/rayform.yaml")),
        ("environments/sim.yaml", include_str!("format-1/environments/sim.yaml")),
        ("workloads/all.yaml", workloads),
    ]);
    Arc::new(Project::load(&tree).unwrap().render("sim", &[]).unwrap())
}

fn objects() -> Vec<(String, Value)> {
    serde_json::from_str(include_str!("format-1/cluster.json")).unwrap()
}

fn restored() -> Simulation {
    let simulation = Simulation::new(0);
    let named = |(plural, object): (String, Value)| {
        ((plural, text(&object["metadata"]["name"]).to_owned()), object)
    };
    simulation.world().objects.stored = objects().into_iter().map(named).collect();
    simulation
}

#[test]
fn nothing_is_dropped_in_reading() {
    let state: Vec<_> =
        objects().into_iter().filter(|(_, it)| it["data"]["ledger.json"].is_string()).collect();
    assert_eq!(state.len(), 2);
    for (_, object) in state {
        let (name, stored) =
            (text(&object["metadata"]["name"]), text(&object["data"]["ledger.json"]));
        let read = match name.contains("-of-") {
            true => json!(format::decode::<ShardDocument>(name, "1", stored).unwrap()),
            false => json!(format::decode::<HeadDocument>(name, "1", stored).unwrap()),
        };
        assert_eq!(read, serde_json::from_str::<Value>(stored).unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_sync_finds_everything_as_it_was_left() {
    let mut simulation = restored();
    let report = simulation.sync_to(render(WORKLOADS), Intent::default()).await.unwrap();
    assert_eq!(report.tally(), "");
    let found: BTreeMap<_, _> = report
        .plan
        .selected()
        .map(|it| (it.id.name.as_str(), (it.phase().as_str(), it.is_held())))
        .collect();
    let expected = [
        ("doubted", ("unknown", true)),
        ("failed", ("failed", false)),
        ("gone", ("succeeded", false)),
        ("held", ("starting", true)),
        ("nightly", ("absent", false)),
        ("pinned", ("succeeded", false)),
        ("settings", ("applied", false)),
        ("wrapped", ("starting", false)),
    ];
    assert_eq!(found, expected.into());
}

#[tokio::test(start_paused = true)]
async fn edits_are_still_measured_from_it() {
    let edited = WORKLOADS
        .replace("gone.py", "gone.py --again")
        .replace("500m", "0.5")
        .replace(", b: \"2\"", "");
    let mut simulation = restored();
    let report = simulation.sync_to(render(&edited), Intent::default()).await.unwrap();
    assert_eq!(report.tally(), "1 updated, 1 rerun");
    assert_eq!(
        simulation.world().objects.get("configmaps", "settings").unwrap()["data"],
        json!({"a": "1"})
    );
}
