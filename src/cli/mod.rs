//! The command line. Each command is one file, with its `Args` and its `run`.

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "rayform", version, about)]
pub struct Cli {}

/// How a command that met no error ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Fine = 0,
    /// The answer is no: differences, held changes, a failed job.
    No = 1,
    /// Errors were met, and have been reported.
    Failed = 2,
}

pub fn run() -> ExitCode {
    Cli::parse();
    ExitCode::from(Exit::Fine as u8)
}
