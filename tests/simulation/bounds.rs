//! The state stays bounded however many runs it has seen.

use std::sync::Arc;

use rayform::ledger::REMOVED_JOBS_KEPT;
use rayform::plan::Intent;
use rayform::project::Project;
use rayform::source::Memory;

use crate::Simulation;

/// Runs `same` jobs again and again, and beside them `new` ones that leave git a round later.
/// Returns the size of the state after each round.
async fn state_sizes(rounds: usize, same: usize, new: usize) -> Vec<usize> {
    let mut simulation = Simulation::new(0);
    let mut sizes = Vec::new();
    for round in 0..rounds {
        let mut tree = Memory::default();
        tree.insert("rayform.yaml", "project: sim\ndefaults: {image: \"ray:1\"}\n");
        tree.insert("environments/sim.yaml", "namespace: sim\nsafety: {maxDisruptions: 10}\n");
        for (name, size) in [("same".into(), same), (format!("new-{round}"), new)] {
            let points: Vec<_> = (0..size).collect();
            let sweep = format!(
                "kind: RayJob\nentrypoint: work\nrun: r{round}\nmatrix: {{point: {points:?}}}\n"
            );
            (size > 0).then(|| tree.insert(format!("workloads/{name}.yaml"), sweep));
        }
        let desired = Arc::new(Project::load(&tree).unwrap().render("sim", &[]).unwrap());
        for _ in 0..2 {
            simulation
                .sync_to(desired.clone(), Intent::default())
                .await
                .expect("a calm sync succeeds");
            simulation.world().calm();
        }
        let world = &mut *simulation.world();
        assert_eq!(
            world.lives.values().filter(|life| life.outcome.is_some()).count(),
            (same + new) * (round + 1)
        );
        let state = world.objects.stored.iter().filter(|((plural, _), _)| plural == "configmaps");
        let each: Vec<usize> = state.map(|(_, object)| object["data"].to_string().len()).collect();
        assert!(each.iter().all(|size| *size < 1 << 20), "a ConfigMap holds 1 MiB: {each:?}");
        sizes.push(each.iter().sum());
    }
    sizes
}

fn assert_flat(sizes: &[usize]) {
    let (full, last) = (sizes[0], sizes[sizes.len() - 1]);
    println!("{full} bytes when full, {last} at the end");
    assert!(last < full + full / 20, "the state grew from {full} to {last} bytes");
}

#[tokio::test(start_paused = true)]
async fn only_the_last_runs_and_syncs_are_kept() {
    assert_flat(&state_sizes(80, 2, 0).await[50..]);
}

/// `RAYFORM_TEST_RUNS=100000` makes it long; use `--release` then.
#[tokio::test(start_paused = true)]
async fn jobs_that_left_git_are_forgotten_in_the_end() {
    let runs: usize = std::env::var("RAYFORM_TEST_RUNS").map_or(2000, |runs| runs.parse().unwrap());
    let new = REMOVED_JOBS_KEPT / 2;
    let sizes = state_sizes(runs / new, 0, new).await;
    assert_flat(&sizes[sizes.len() / 2..]);
}
