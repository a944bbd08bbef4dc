//! `sync`: makes the cluster match the repository.

use super::args::{Output, Overrides, Selection};
use super::follow::{self, Waiting};
use super::session::{Deployment, block_on};
use super::{Exit, diff};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    overrides: Overrides,
    /// Have the server check each change, and write nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    waiting: Waiting,
    /// Release held and waiting actions: these workloads', or all
    #[arg(long, value_name = "NAME", num_args = 0..)]
    approve: Option<Vec<String>>,
    /// Take over live objects that rayform did not create, restarting nothing
    #[arg(long)]
    adopt: bool,
    /// Record jobs as already run, rather than run them
    #[arg(long)]
    mark_done: bool,
    /// After a move or a renaming, leave the old state behind and run every job again
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    block_on(async {
        let mut session = args.deployment.open(args.selection, &args.overrides.sets).await?;
        let intent = &mut session.request.intent;
        (intent.approve, intent.adopt, intent.mark_done) =
            (args.approve.map(Selection::named), args.adopt, args.mark_done);
        intent.fresh = args.fresh;
        if !args.dry_run {
            return follow::sync(session, &args.waiting, args.output).await;
        }
        let report = session.reconciler.rehearse(&session.request).await?;
        diff::show(&report, args.output.is_json(), false)?;
        super::output::note("dry run: nothing was written");
        Ok(session.conclude(&report.plan, report.plan.selected().any(|step| step.is_held())))
    })
}
