//! Wall time, CPU time and peak memory of a command.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::peers;

/// A command is repeated for this long, within these counts. The API server's garbage collector
/// doubles some times, so a median needs more than a few.
const BUDGET: Duration = Duration::from_secs(8);
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 15;
/// A command that takes longer runs once.
const SLOW: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub struct Sample {
    pub wall: Duration,
    /// User and system time, to 10 ms.
    pub cpu: Duration,
    pub peak_kib: u64,
}

/// One run, for work that cannot be repeated.
pub fn once(command: &Command, exit: i32) -> Sample {
    // A child of ours would report our own peak as its own, so a small program stands between.
    let (report, mut timed) = (NamedTempFile::new().unwrap(), Command::new(peers::program("time")));
    timed.args(["--quiet", "--format=%U %S %M", "--output"]).arg(report.path());
    timed.arg(command.get_program()).args(command.get_args()).stdin(Stdio::null()).env_clear();
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(command.get_current_dir().expect("every command has a folder"));
    let wall = wall_time(&mut timed, exit);
    let report = std::fs::read_to_string(report).unwrap();
    let figures: Vec<f64> = report.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let cpu = Duration::from_secs_f64(figures[0] + figures[1]);
    Sample { wall, cpu, peak_kib: figures[2] as u64 }
}

/// The median wall time of several runs, and the first one's CPU time and memory.
pub fn repeatedly(command: &mut Command, exit: i32) -> Sample {
    let (started, first) = (Instant::now(), once(command, exit));
    let mut times = vec![first.wall];
    let fewest = if first.wall > SLOW { 1 } else { FEWEST_RUNS };
    while times.len() < fewest || (times.len() < MOST_RUNS && started.elapsed() < BUDGET) {
        times.push(wall_time(command, exit));
    }
    Sample { wall: median(times), ..first }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn wall_time(command: &mut Command, exit: i32) -> Duration {
    let errors = NamedTempFile::new().unwrap();
    command.stdout(Stdio::null()).stderr(errors.reopen().unwrap());
    let started = Instant::now();
    let code = command.status().unwrap().code();
    let wall = started.elapsed();
    let errors = std::fs::read_to_string(errors).unwrap();
    assert!(code == Some(exit), "{command:?} gave {code:?}:\n{errors:.4000}");
    wall
}
