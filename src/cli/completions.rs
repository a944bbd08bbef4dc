//! `rayform completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, output};
use crate::error::Result;

#[derive(clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc: source <(rayform completions bash)")]
pub struct Args {
    #[arg(value_enum)]
    shell: Shell,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rayform", &mut script);
    output::data(&script)?;
    Ok(Exit::Fine)
}
