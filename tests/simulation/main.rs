//! Drives the whole reconciler through random edits, admissions, evictions, completions and
//! deletions, with a crash or a failure possible between any two calls.
//!
//! `RAYFORM_TEST_SEEDS=0..5000` runs other seeds.

mod bounds;
mod lease;
mod repository;
mod server;
mod stored;
mod world;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rayform::health::Phase;
use rayform::plan::{Again, Intent};
use rayform::project::Selection;
use rayform::reconcile::{Reconciler, Report, Request};
use rayform::source::Source;
use repository::{NAMES, Repository};
use tokio::sync::Notify;
use world::World;

const STEPS: usize = 60;
/// A wrapper is admitted and deleted between two reads.
const TELLING_SEEDS: [u64; 1] = [151];

struct Simulation {
    world: Arc<Mutex<World>>,
    repository: Repository,
    source: Source,
    _folder: tempfile::TempDir,
    /// The process, for as long as it lives, and the signal of its death.
    process: Option<(Reconciler, Arc<Notify>)>,
    /// The outcome that the ledger has shown for each run.
    reported: BTreeMap<String, Phase>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("rayform.yaml"), "project: sim\n").unwrap();
        let mut world = World::new(seed);
        Self {
            repository: Repository::new(any_admission(&mut world)),
            world: Arc::new(Mutex::new(world)),
            source: Source::open(folder.path(), None).unwrap(),
            _folder: folder,
            process: None,
            reported: BTreeMap::new(),
        }
    }

    fn world(&self) -> std::sync::MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// `None` if it crashed or failed.
    async fn sync(&mut self, intent: Intent) -> Option<Report> {
        self.sync_to(self.repository.render(), intent).await
    }

    async fn sync_to(
        &mut self,
        desired: Arc<rayform::desired::Desired>,
        intent: Intent,
    ) -> Option<Report> {
        let request = Request { source: self.source.clone(), desired, intent };
        let (mut reconciler, crashed) = self.process.take().unwrap_or_else(|| {
            let crashed = Arc::new(Notify::new());
            (
                Reconciler::new(
                    server::connect(self.world.clone(), crashed.clone()),
                    &request.desired.target,
                ),
                crashed,
            )
        });
        let report = tokio::select! {
            biased;
            () = crashed.notified() => return None,
            report = reconciler.sync(&request, &|_| {}) => report.ok(),
        };
        let runs = reconciler.ledger().records.values().flat_map(|record| &record.runs);
        self.reported.extend(runs.filter_map(|run| Some((run.id.clone(), run.phase()?))));
        // Half the time it is a daemon, and half the time a command that ends.
        if self.world().random.bool() {
            self.process = Some((reconciler, crashed));
        }
        report
    }

    /// What a person does next; `Some` if that is to sync.
    fn act(&mut self) -> Option<Intent> {
        let world = &mut *self.world.lock().unwrap();
        let name = world.random.choice(NAMES).unwrap();
        let definition = self.repository.definitions.get_mut(name).unwrap();
        let mut intent = None;
        let (what, again, anything) = match world.random.u8(..30) {
            0 | 1 => (count(&mut definition.input, "edits the input of"), 1, 1),
            2 | 3 => (count(&mut definition.memory, "edits the memory of"), 0, 1),
            4 => (count(&mut definition.label, "edits a label of"), 0, 0),
            5 => (count(&mut definition.token, "bumps `run` of"), 1, 1),
            6 | 7 => {
                definition.is_removed ^= true;
                ("removes or restores", 0, 1)
            }
            8 | 9 => (count(&mut self.repository.image, "edits the default image, and so"), 0, 0),
            10 => {
                self.repository.admission = any_admission(world);
                ("changes the admission mode, and so", 0, 0)
            }
            11 => {
                let again = if name.starts_with("job") { Again::Jobs } else { Again::Clusters };
                intent = Some(Intent {
                    again: Some(again),
                    selection: Selection::named([name]),
                    ..Intent::default()
                });
                ("reruns or restarts", 1, 1)
            }
            12 => {
                intent =
                    Some(Intent { approve: Some(Selection::named([name])), ..Intent::default() });
                world.asked.entry(name.into()).or_default().approvals += 1;
                ("approves", 1, 1)
            }
            13..21 => {
                (0..3).for_each(|_| world.stir());
                return None;
            }
            _ => {
                world.log.push("sync".into());
                return Some(Intent::default());
            }
        };
        let asked = world.asked.entry(name.into()).or_default();
        (asked.again, asked.anything) = (asked.again + again, asked.anything + anything);
        world.log.push(format!("someone {what} {name}"));
        intent
    }

    async fn run(&mut self) {
        self.world().turbulence = 0.04;
        for _ in 0..STEPS {
            if let Some(intent) = self.act() {
                self.sync(intent).await;
            }
        }
        self.world().turbulence = 0.0;
        self.world().log.push("calm".into());
        for _ in 0..5 {
            self.world().calm();
            self.sync(Intent::default()).await;
        }

        self.process = None;
        let writes = self.world().writes;
        let report = self.sync(Intent::default()).await.expect("a calm sync succeeds");
        let world = &mut *self.world.lock().unwrap();
        if world.writes != writes {
            world.violations.push("it does not settle".into());
        }
        for step in report.plan.selected().filter(|step| !step.is_held()) {
            if step.problem.is_some() || !step.changes.is_empty() || step.phase() == Phase::Absent {
                world
                    .violations
                    .push(format!("{} is stuck: {:?} {:?}", step.id, step.changes, step.problem));
            }
        }
        for life in world.lives.values().filter(|life| life.id.is_job() && life.has_started) {
            match self.reported.get(&life.run) {
                Some(Phase::Unknown | Phase::Stopped) => {}
                reported if reported.is_some() && reported == life.outcome.as_ref() => {}
                reported => world.violations.push(format!(
                    "{} ended as {:?}, reported as {reported:?}",
                    life.run, life.outcome
                )),
            }
        }
    }
}

fn count(edits: &mut u32, what: &'static str) -> &'static str {
    *edits += 1;
    what
}

fn any_admission(world: &mut World) -> &'static str {
    world.random.choice(["none", "kueue", world.wrapper.as_str(), world.wrapper.as_str()]).unwrap()
}

#[tokio::test(start_paused = true)]
async fn no_run_is_repeated_lost_or_cut_short_and_it_settles() {
    let seeds = std::env::var("RAYFORM_TEST_SEEDS").unwrap_or("0..40".into());
    let (first, end) = seeds.split_once("..").expect("RAYFORM_TEST_SEEDS is a range");
    let mut runs = 0;
    for seed in (first.parse().unwrap()..end.parse().unwrap()).chain(TELLING_SEEDS) {
        let mut simulation = Simulation::new(seed);
        simulation.run().await;
        let world = simulation.world();
        assert!(
            world.violations.is_empty(),
            "seed {seed}:\n{}\n{:#?}",
            world.log.join("\n"),
            world.violations
        );
        runs += world.lives.values().filter(|life| life.outcome.is_some()).count();
    }
    println!("{runs} runs ended");
    assert!(runs > 0, "the simulation ran no job to its end");
}
