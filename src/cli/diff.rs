//! `diff`: what a sync would change, and what that would cost.

use serde::Serialize;

use super::args::{Format, Overrides, Selection};
use super::session::{Deployment, block_on};
use super::{Exit, output, plan_text};
use crate::error::Result;
use crate::plan::{Action, Gate, Step, words};
use crate::reconcile::Report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    overrides: Overrides,
    /// The form of the output
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Exit> {
    let Args { deployment, selection, overrides, format } = args;
    block_on(async {
        let mut session = deployment.open(selection, &overrides.sets).await?;
        let report = session.reconciler.plan(&session.request).await?;
        show(&report, format == Format::Json, true)?;
        Ok(session.conclude(&report.plan, report.plan.changes().next().is_some()))
    })
}

/// Shows what a sync would do, with or without the differences behind it.
pub(super) fn show(report: &Report, as_json: bool, with_hunks: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Entry<'a> {
        #[serde(flatten)]
        step: &'a Step,
        #[serde(skip_serializing_if = "String::is_empty")]
        diff: String,
    }
    let entries = report.plan.selected().map(|step| {
        let shows_in_object = |action| !matches!(action, Action::Release);
        let has_hunks =
            with_hunks && step.changes.iter().any(|change| shows_in_object(change.action));
        Entry { step, diff: if has_hunks { step.diff() } else { String::new() } }
    });
    if as_json {
        let Report { environment, cluster, revision, .. } = report;
        let workloads: Vec<_> = entries.collect();
        output::json(
            &serde_json::json!({"environment": environment, "cluster": cluster, "revision": revision, "workloads": workloads}),
        )?;
    } else {
        let mut text = String::new();
        for Entry { step, diff } in entries {
            text.extend(step.changes.iter().map(|change| plan_text::change(step, change)));
            if !diff.is_empty() {
                let name = format!("{}/{}", step.id.kind, step.id.name);
                text += &format!(
                    "{}\n",
                    plan_text::hunks(&format!("--- live/{name}\n+++ git/{name}\n{diff}"))
                );
            }
            plan_text::note(step).inspect(|note| output::note(note.trim_end()));
        }
        output::styled(&text)?;
    }

    let next = report.plan.changes().filter(|(_, it)| it.gate == Gate::Go).map(|(_, it)| it.action);
    let tally = words::tally(next, |action, count| format!("{count} to {}", action.as_str()));
    output::note(&format!(
        "{}: {}",
        plan_text::place(report),
        plan_text::summary(tally, &report.plan, 0)
    ));
    plan_text::approval_hint(report).inspect(|hint| output::note(hint));
    Ok(())
}
