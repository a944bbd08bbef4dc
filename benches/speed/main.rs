//! Times rayform, and its peers on the same work, and prints the tables of docs/performance.md.

#[path = "../../tests/git/server.rs"]
pub mod server;
#[path = "../../tests/support/mod.rs"]
pub mod support;

mod argo;
mod commands;
mod daemon;
mod delay;
mod fleet;
mod inputs;
mod measure;
mod peers;
mod push;
mod render;
mod resident;
mod site;
mod sync;
mod table;
mod wire;

use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
pub struct Bench {
    /// By default, all
    scenarios: Vec<Scenario>,
    /// The rayform to time, rather than the one that cargo has just built
    #[arg(long, value_name = "FILE", default_value_os_t = support::command::binary())]
    binary: PathBuf,
    /// How many workloads; `render` also takes a hundredth of it, and it and `inputs` ten times
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(100..))]
    size: u16,
    /// How long to watch the idle daemon. Its default interval is 60
    #[arg(long, value_name = "SECONDS", default_value_t = 61, value_parser = clap::value_parser!(u64).range(1..))]
    idle: u64,
    /// Only write the fleet's repository to this new folder, for a profiler
    #[arg(long, value_name = "DIR")]
    generate: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    /// Against Helm and Kustomize
    Render,
    /// First and unchanged syncs, against kubectl and bare requests
    Sync,
    /// The same with the server 30 ms away
    Distant,
    /// Push to applied, drift repair and memory against Argo CD; the page and idle CPU
    Daemon,
    /// Offline commands on inputs of other shapes
    Inputs,
    /// Syncs under each admission mode, and of other shapes
    Fleets,
    /// The other commands that use a cluster
    Commands,
}

fn main() {
    let mut bench = Bench::parse();
    bench.binary = std::path::absolute(&bench.binary).unwrap();
    if let Some(folder) = &bench.generate {
        let repo = fleet::Fleet::of(bench.size()).repository();
        let mut clone = repo.program("git", "clone --quiet .");
        support::process::checked(clone.arg(std::path::absolute(folder).unwrap()));
        return;
    }
    let all = Scenario::value_variants();
    for scenario in if bench.scenarios.is_empty() { all } else { &bench.scenarios } {
        let started = Instant::now();
        let table = match scenario {
            Scenario::Render => render::run(&bench),
            Scenario::Sync => sync::near(&bench),
            Scenario::Distant => sync::distant(&bench),
            Scenario::Daemon => daemon::run(&bench),
            Scenario::Inputs => inputs::run(&bench),
            Scenario::Fleets => sync::fleets(&bench),
            Scenario::Commands => commands::run(&bench),
        };
        println!("## {scenario:?}\n\n{table}");
        eprintln!("{scenario:?} took {:.0?}\n", started.elapsed());
    }
}

impl Bench {
    fn size(&self) -> usize {
        self.size.into()
    }

    fn rayform(&self, repo: &support::Repo, line: &str) -> std::process::Command {
        repo.program(&self.binary, line)
    }
}
