//! `rayform schema`: JSON Schemas, with which editors complete and check the files.

use std::path::{Path, PathBuf};

use super::args::AnyEnvironment;
use super::{Exit, output};
use crate::error::{Context, Result};
use crate::project::FileKind;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file
    #[arg(value_enum, default_value = "workload")]
    kind: FileKind,
    /// Write all three schemas to this folder, as KIND.json
    #[arg(long, value_name = "DIR", conflicts_with = "kind")]
    out_dir: Option<PathBuf>,
    #[command(flatten)]
    _environment: AnyEnvironment,
    /// Taken as by other commands, though a schema is always JSON
    #[arg(short = 'o', long = "output", value_parser = ["json"], hide = true)]
    _format: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    match &args.out_dir {
        Some(folder) => write_all(folder)?,
        None => output::json(&args.kind.schema())?,
    }
    Ok(Exit::Fine)
}

pub fn write_all(folder: &Path) -> Result<()> {
    FileKind::ALL.into_iter().try_for_each(|kind| {
        let path = folder.join(format!("{}.json", kind.as_str()));
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, format!("{}\n", kind.schema())))
            .context(|| format!("cannot write {}", path.display()))
    })
}
