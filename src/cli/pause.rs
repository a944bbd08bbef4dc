//! `pause`: stops reconciling, so that hand edits stay.

use super::args::{Output, Selection};
use super::session::{Deployment, block_on};
use super::{Exit, output};
use crate::error::Result;
use crate::id::Id;
use crate::ledger::Head;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    /// The whole environment, as when no names are given
    #[arg(long, conflicts_with_all = ["names", "selectors"])]
    all: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    args.amend("paused", "nothing is written to it until `rayform resume`", |head, ids| match ids {
        Some(ids) => ids.iter().for_each(|id| head.except(id).paused = true),
        None => head.paused = true,
    })
}

impl Args {
    /// Changes the head for the selected workloads, or with `None`, for the whole environment.
    pub(super) fn amend(
        self,
        verb: &str,
        effect: &str,
        change: impl FnOnce(&mut Head, Option<&[Id]>),
    ) -> Result<Exit> {
        block_on(async {
            let mut session = self.deployment.open(self.selection, &[]).await?;
            let ids = session.selected_ids().await?;
            session.reconciler.amend(|head| change(head, ids.as_deref())).await?;

            let environment = &session.request.desired.target.environment;
            let head = &session.reconciler.ledger().head;
            if self.output.is_json() {
                let (paused, pinned, exceptions) = (head.paused, &head.pinned, &head.exceptions);
                output::json(
                    &serde_json::json!({"environment": environment, "paused": paused, "pinned": pinned, "exceptions": exceptions}),
                )?;
            }
            let names = ids.as_ref().map(|ids| ids.iter().map(Id::to_string).collect::<Vec<_>>());
            let what = names
                .map_or_else(|| environment.clone(), |names| crate::plan::words::some_of(&names));
            output::note(&format!(
                "{verb} {what} on {}: {effect}",
                session.reconciler.cluster().name()
            ));
            if ids.is_some() && (head.paused || head.pinned.is_some()) {
                output::warning(&format!(
                    "all of {environment} is paused or pinned until `rayform resume` with no names"
                ));
            }
            Ok(Exit::Fine)
        })
    }
}
