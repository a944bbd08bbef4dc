//! `rerun`: runs jobs again.

use super::Exit;
use super::args::{Output, Selection};
use super::follow::{self, Waiting};
use super::session::{Deployment, block_on};
use crate::error::{Error, Result};
use crate::plan::Again;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Only those whose last run failed; with no names, all such jobs
    #[arg(long)]
    failed: bool,
}

/// What `rerun` and `restart` share.
#[derive(clap::Args)]
pub(super) struct Common {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    /// Do it now, even if that ends a run under way
    #[arg(long)]
    approve: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    args.common.run(if args.failed { Again::FailedJobs } else { Again::Jobs })
}

impl Common {
    pub fn run(self, again: Again) -> Result<Exit> {
        let (kind, other) = match again {
            Again::Clusters => ("cluster or service", "a job is run again with `rayform rerun`"),
            Again::Jobs | Again::FailedJobs => {
                ("job", "a cluster is started afresh with `rayform restart`")
            }
        };
        if self.selection.is_everything() && again != Again::FailedJobs {
            return Err(Error::new(format!("name a {kind}, or select some with -l")));
        }
        block_on(async {
            let mut session = self.deployment.open(self.selection, &[]).await?;
            // Only these workloads are touched, whatever else has changed in the tree.
            let report = session.reconciler.plan(&session.request).await?;
            if let Some(newer) = &report.overtaken_by {
                return Err(Error::new(format!(
                    "this revision is older than {newer:.8}, which has been synced"
                ))
                .hint("pull, and try again"));
            }
            let fitting: Vec<_> = report
                .plan
                .selected()
                .filter(|step| step.workload.is_some() && again.fits(&step.id))
                .collect();
            if fitting.is_empty() && again != Again::FailedJobs {
                return Err(Error::new(format!("that selects no valid {kind} in git")).hint(other));
            }
            let head = &session.reconciler.ledger().head;
            if let Some(step) =
                fitting.iter().find(|step| step.id.is_job() && head.pin(&step.id).is_some())
            {
                return Err(Error::new(format!(
                    "{} is pinned, and a pinned job never runs",
                    step.id
                ))
                .hint("unpin it with `rayform resume`"));
            }
            let chosen: Vec<_> = fitting
                .iter()
                .filter(|step| again.applies(&step.id, step.phase()))
                .map(|step| &step.id)
                .collect();
            if chosen.is_empty() {
                super::output::note("no job has failed");
                return Ok(session.conclude(&report.plan, false));
            }
            let intent = &mut session.request.intent;
            intent.selection = Selection::named(chosen.iter().map(|id| id.path()));
            (intent.again, intent.approve) = (Some(again), self.approve.then(Selection::default));
            follow::sync(session, &self.waiting, self.output).await
        })
    }
}
