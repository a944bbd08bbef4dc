//! `resume`: ends pauses and pins.

use super::Exit;
pub use super::pause::Args;
use crate::error::Result;

pub fn run(args: Args) -> Result<Exit> {
    args.amend("resumed", "the next sync follows git again", |head, ids| match ids {
        Some(ids) => head.exceptions.retain(|exception| !ids.contains(&exception.id)),
        None => (head.paused, head.pinned, head.exceptions) = Default::default(),
    })
}
