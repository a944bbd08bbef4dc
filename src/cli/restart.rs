//! `restart`: gives a cluster new pods, once no job runs on it.

use super::Exit;
use super::rerun::Common;
use crate::error::Result;
use crate::plan::Again;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result<Exit> {
    args.common.run(Again::Clusters)
}
