use super::Exit;
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    Err(Error::new("`pause` is not built yet"))
}
