//! `rollback`: pins workloads to an earlier revision, which no later sync undoes.

use super::args::{Output, Selection};
use super::follow::{self, Waiting};
use super::session::{Deployment, block_on};
use super::{Exit, output};
use crate::error::{Error, Result};
use crate::reconcile;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    /// The whole environment
    #[arg(long, conflicts_with_all = ["names", "selectors"], required_unless_present_any = ["names", "selectors"])]
    all: bool,
    /// The revision to go back to
    #[arg(long, value_name = "REV")]
    to: String,
    /// Do it even if that ends jobs, or disturbs many workloads
    #[arg(long)]
    approve: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    block_on(async {
        let mut session = args.deployment.open(args.selection, &[]).await?;
        let environment = session.request.desired.target.environment.clone();
        let source = session.request.source.at(&args.to)?;
        let commit = source
            .revision()?
            .commit
            .ok_or_else(|| Error::new(format!("`{}` is not a commit", args.to)))?;
        let earlier = reconcile::render(Some(source), &environment)?;
        let selection = &session.request.intent.selection;
        let ids: Vec<_> = earlier
            .workloads
            .iter()
            .filter(|it| selection.matches(it))
            .map(|it| it.id.clone())
            .collect();
        let known = earlier.workloads.iter().map(|it| (&it.id, it.lifecycle.matrix.as_deref()));
        if ids.is_empty()
            || selection.require_known(known).is_err()
            || (args.all && !earlier.is_complete())
        {
            super::args::print_diagnostics(&earlier.diagnostics);
            return Err(Error::new(format!(
                "{commit:.8} has no valid definition of that in {environment}"
            ))
            .hint("`rayform history` lists the revisions that were synced"));
        }

        // A sync refuses another repository's environment, and so must this.
        session.request.intent.selection = Selection::default();
        session.reconciler.plan(&session.request).await?;
        let pin = |head: &mut crate::ledger::Head| match args.all {
            true => {
                head.pinned = Some(commit.clone());
                head.exceptions.iter_mut().for_each(|exception| exception.pinned = None);
            }
            false => ids.iter().for_each(|id| head.except(id).pinned = Some(commit.clone())),
        };
        session.reconciler.amend(pin).await?;
        output::note(&format!(
            "pinned to {commit:.8} until `rayform resume`; a pinned job is neither run nor pruned"
        ));

        let intent = &mut session.request.intent;
        if !args.all {
            intent.selection = Selection::named(ids.iter().map(|id| id.path()));
        }
        intent.approve = args.approve.then(Selection::default);
        follow::sync(session, &args.waiting, args.output).await
    })
}
