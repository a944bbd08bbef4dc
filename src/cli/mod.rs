//! The command line. Each command is one file, with its `Args` and its `run`.

pub mod args;
mod check;
mod completions;
mod daemon;
mod diff;
mod diff_base;
mod follow;
mod history;
mod hook;
mod import;
mod init;
mod install;
mod logs;
pub mod output;
mod pause;
mod plan_text;
mod render;
mod rerun;
mod restart;
mod resume;
mod rollback;
mod schema;
mod session;
mod status;
mod sync;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "rayform", version, about)]
#[command(
    after_help = "Exit codes: 0 fine; 1 the answer is no (differences, held changes, a failed job); 2 an error."
)]
pub struct Cli {
    /// The rayform repository, or any folder inside it
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<std::path::PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the manifests of an environment
    Render(render::Args),
    /// Check every workload in every environment
    Check(check::Args),
    /// Show what a sync would change, or what changed since a revision
    Diff(diff::Args),
    /// Make the cluster match the repository
    #[command(visible_alias = "apply")]
    Sync(sync::Args),
    /// Show the state of each workload
    Status(status::Args),
    /// Explain why a workload waits or failed
    Why(why::Args),
    /// Print a workload's output
    Logs(logs::Args),
    /// Run a job again
    Rerun(rerun::Args),
    /// Restart a cluster
    Restart(restart::Args),
    /// List past syncs and runs
    History(history::Args),
    /// Pin workloads to an earlier revision
    Rollback(rollback::Args),
    /// Stop reconciling
    Pause(pause::Args),
    /// Start reconciling again, and remove pins
    Resume(resume::Args),
    /// Keep clusters in step with a repository
    Daemon(daemon::Args),
    /// Deploy on `git push`, through hooks in a bare repository
    Hook(hook::Args),
    /// Print the manifests that run the daemon in a cluster
    Install(install::Args),
    /// Start a repository
    Init(init::Args),
    /// Turn manifests into short definitions
    Import(import::Args),
    /// Print JSON Schemas for editors
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Fine = 0,
    /// The answer is no: differences, held changes, a failed job.
    No = 1,
    /// Errors were met, and have been reported.
    Failed = 2,
}

pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Render(args) => render::run(args),
        Command::Check(args) => check::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Sync(args) => sync::run(args),
        Command::Status(args) => status::run(args),
        Command::Why(args) => why::run(args),
        Command::Logs(args) => logs::run(args),
        Command::Rerun(args) => rerun::run(args),
        Command::Restart(args) => restart::run(args),
        Command::History(args) => history::run(args),
        Command::Rollback(args) => rollback::run(args),
        Command::Pause(args) => pause::run(args),
        Command::Resume(args) => resume::run(args),
        Command::Daemon(args) => daemon::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Install(args) => install::run(args),
        Command::Init(args) => init::run(args),
        Command::Import(args) => import::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(args),
    };
    let exit = outcome.unwrap_or_else(|error| {
        output::error(&error);
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}
