//! What every command that talks to a cluster starts with.

use std::sync::Arc;

use super::args::{Environment, Repository, Selection, print_diagnostics, vet_selection};
use super::{Exit, output};
use crate::cluster::Connection;
use crate::desired::Target;
use crate::error::{Context, Error, Result};
use crate::id::Id;
use crate::plan::{Intent, Plan};
use crate::project::{Project, Set};
use crate::reconcile::{Reconciler, Request};
use crate::source;

/// The repository, the environment and the cluster.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Deployment {
    #[command(flatten)]
    pub repository: Repository,
    #[command(flatten)]
    pub environment: Environment,
    #[command(flatten)]
    pub connection: Connection,
}

pub struct Session {
    pub request: Request,
    pub reconciler: Reconciler,
    connection: Connection,
}

impl Deployment {
    /// Renders the environment, shows what is wrong in it, and meanwhile looks at the cluster.
    pub async fn open(&self, selection: Selection, sets: &[Set]) -> Result<Session> {
        self.open_with(selection, sets, |connection, target| async move {
            // This must not run beside the lookup of a host.
            source::start_git();
            let mut reconciler = connect(connection, target.clone()).await?;
            reconciler.look_ahead(target).await.map(|()| reconciler)
        })
        .await
    }

    /// The same for a command that needs no live objects.
    pub async fn open_for_ledger(&self, selection: Selection) -> Result<Session> {
        self.open_with(selection, &[], connect).await
    }

    async fn open_with<F: Future<Output = Result<Reconciler>> + Send + 'static>(
        &self,
        selection: Selection,
        sets: &[Set],
        prepare: impl Fn(Connection, Target) -> F,
    ) -> Result<Session> {
        let source = self.repository.open()?;
        let project = Project::load(source.tree())?;
        let environment = self.environment.choose(&project)?;
        let start = |target| tokio::spawn(prepare(self.connection.clone(), target));
        // `--set` may change where the environment is.
        let early = sets.is_empty().then(|| project.target(environment)).transpose()?.map(start);
        let desired = Arc::new(project.render(environment, sets)?);
        print_diagnostics(&desired.diagnostics);
        vet_selection(&selection, &project, &desired)?;
        let preparing = early.unwrap_or_else(|| start(desired.target.clone()));
        // The source keeps git's answer, for which there may be a whole working tree to compare.
        let _ = source.revision();
        let reconciler = preparing.await.context(|| "cannot look at the cluster")??;
        drop(project);
        let intent = Intent { selection, ..Intent::default() };
        Ok(Session {
            request: Request { source, desired, intent },
            reconciler,
            connection: self.connection.clone(),
        })
    }
}

async fn connect(connection: Connection, target: Target) -> Result<Reconciler> {
    Ok(Reconciler::new(connection.open(target.context.as_deref()).await?, &target))
}

impl Session {
    /// Reads the kubeconfig again, and forgets all that was seen of the cluster.
    pub async fn reconnect(&mut self) -> Result<()> {
        self.reconciler =
            connect(self.connection.clone(), self.request.desired.target.clone()).await?;
        Ok(())
    }

    /// The workloads that the names and labels select; `None` if there are none of either.
    pub async fn selected_ids(&mut self) -> Result<Option<Vec<Id>>> {
        let report = self.reconciler.plan(&self.request).await?;
        let ids: Vec<Id> = report
            .plan
            .steps
            .iter()
            .filter(|step| step.selected)
            .map(|step| step.id.clone())
            .collect();
        match self.request.intent.selection.is_everything() {
            true => Ok(None),
            false if ids.is_empty() => Err(Error::new("that selects no workload")),
            false => Ok(Some(ids)),
        }
    }

    /// Shows the plan's problems, and gives the exit code that `is_no` and they add up to.
    pub fn conclude(&self, plan: &Plan, is_no: bool) -> Exit {
        let problems = plan.problems();
        problems.iter().for_each(|problem| output::error(problem));
        match () {
            () if !problems.is_empty() || self.request.desired.has_errors() => Exit::Failed,
            () if is_no => Exit::No,
            () => Exit::Fine,
        }
    }
}

pub fn block_on(command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new().context(|| "cannot start")?;
    let exit = runtime.block_on(command);
    runtime.shutdown_background();
    exit
}
