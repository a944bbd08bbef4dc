//! `status`: the state of each workload.

use super::args::{Output, Selection};
use super::session::{Deployment, block_on};
use super::{Exit, output, plan_text};
use crate::error::Result;
use crate::health::Phase;
use crate::plan::Step;
use crate::reconcile::Report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    block_on(async {
        let mut session = args.deployment.open(args.selection, &[]).await?;
        let report = session.reconciler.plan(&session.request).await?;
        if args.output.is_json() {
            output::json(&report)?
        } else {
            output::styled(&table(&report))?
        }
        output::note(&plan_text::place(&report));
        let is_no =
            report.plan.selected().any(|step| step.is_held() || step.phase() == Phase::Failed);
        Ok(session.conclude(&report.plan, is_no))
    })
}

fn table(report: &Report) -> String {
    let rows = report.plan.selected().filter(|step| !step.is_generated()).map(|step| {
        let id = &step.id;
        [
            id.name.clone(),
            id.kind.clone(),
            id.namespace.clone(),
            step.admission.as_str().into(),
            step.phase().to_string(),
            detail(step),
        ]
    });
    output::table(["NAME", "KIND", "NAMESPACE", "ADMISSION", "STATE", "DETAIL"], rows)
}

fn detail(step: &Step) -> String {
    let changes =
        step.changes.iter().map(|change| format!("to {}: {change}", change.action.as_str()));
    let parts =
        [step.health().message.clone()].into_iter().chain(changes).chain(plan_text::remark(step));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}
