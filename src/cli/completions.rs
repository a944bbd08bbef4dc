//! `rayform completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::args::{AnyEnvironment, Output};
use super::{Cli, Exit, output};
use crate::error::Result;

#[derive(clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc: source <(rayform completions bash)")]
pub struct Args {
    /// The shell to complete in
    #[arg(value_enum)]
    shell: Shell,
    #[command(flatten)]
    _environment: AnyEnvironment,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rayform", &mut script);
    match args.output.is_json() {
        true => output::json(&serde_json::json!({
            "shell": args.shell.to_string(),
            "script": String::from_utf8_lossy(&script),
        }))?,
        false => output::data(&script)?,
    }
    Ok(Exit::Fine)
}
