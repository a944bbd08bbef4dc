//! `status`: the state of each workload, and the use of each queue.

mod table;
mod watch;

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::args::{Output, Selection};
use super::session::{Deployment, Session, block_on};
use super::{Exit, output};
use crate::desired::Desired;
use crate::error::Result;
use crate::explain::Setting;
use crate::explain::overview::{self, Row};
use crate::ledger::Head;
use crate::queue::{self, Queues, Use};
use crate::reconcile::Report;
use crate::source::Revision;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    /// Keep showing it as it changes, until interrupted
    #[arg(short = 'w', long)]
    watch: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    block_on(async {
        let mut session = args.deployment.open(args.selection, &[]).await?;
        if args.watch {
            return watch::run(session, &args.deployment, args.output).await;
        }
        let survey = Survey::take(&mut session).await?;
        if args.output.is_json() {
            output::json(&survey.as_json())?;
        } else {
            let width = table::terminal().map(|(_, columns)| columns);
            output::styled(&table::draw(
                &survey.rows,
                &survey.queues.uses(),
                width,
                Timestamp::now(),
            ))?;
        }
        output::note(&table::summary(&survey));
        let is_no = survey.rows.iter().any(|row| row.tone.needs_a_person());
        Ok(session.conclude(&survey.report.plan, is_no))
    })
}

/// One look at an environment, which `why` and `logs` also start from.
pub(super) struct Survey {
    pub report: Report,
    rows: Vec<Row>,
    desired: Arc<Desired>,
    head: Head,
    queues: Queues,
}

#[derive(Serialize)]
struct Status<'a> {
    environment: &'a str,
    cluster: &'a str,
    revision: &'a Revision,
    workloads: &'a [Row],
    queues: Vec<Use>,
}

impl Survey {
    pub async fn take(session: &mut Session) -> Result<Self> {
        let Session { request, reconciler, .. } = session;
        let report = reconciler.plan(request).await?;
        let queues = queue::read(reconciler.cluster(), overview::namespaces(&report)).await;
        let (desired, head) = (request.desired.clone(), reconciler.ledger().head.clone());
        let mut survey = Self { report, rows: Vec::new(), desired, head, queues };
        survey.rows = overview::rows(survey.setting(), &request.intent.selection, Timestamp::now());
        Ok(survey)
    }

    pub fn setting(&self) -> Setting<'_> {
        let Self { report, desired, head, queues, .. } = self;
        Setting { report, desired, head, queues }
    }

    /// The rows that a name means: a Ray workload rather than a Secret that shares its name.
    pub fn subjects(&self) -> Vec<&Row> {
        let is_ray = |row: &&Row| row.step.id.ray_kind().is_some();
        let has_ray = self.rows.iter().any(|row| is_ray(&row));
        let is_meant = |row: &&Row| is_ray(row) || !has_ray || row.tone.needs_a_person();
        self.rows.iter().filter(is_meant).collect()
    }

    fn as_json(&self) -> Status<'_> {
        let Report { environment, cluster, revision, .. } = &self.report;
        Status { environment, cluster, revision, workloads: &self.rows, queues: self.queues.uses() }
    }
}
