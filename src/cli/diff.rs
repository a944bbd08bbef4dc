//! `diff`: what a sync would change, and what that would cost.

use std::collections::BTreeMap;

use serde::Serialize;

use super::args::{Overrides, Selection};
use super::diff_base::{self, Format};
use super::output::{DIM, YELLOW};
use super::session::{Deployment, block_on};
use super::{Exit, output, plan_text};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::plan::{Action, Gate, Step, words};
use crate::queue::{self, Verdict};
use crate::reconcile::Report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    overrides: Overrides,
    /// Compare with this git revision rather than the cluster, in every environment
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The form of the output
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Exit> {
    let Args { deployment, selection, overrides, base, format } = args;
    if let Some(base) = &base {
        let (repository, environment) =
            (&deployment.repository, deployment.environment.name.as_deref());
        return diff_base::run(repository, base, environment, &overrides.sets, &selection, format);
    }
    if format == Format::Markdown {
        return Err(Error::new("-o markdown compares two revisions")
            .hint("add --base REV, such as --base origin/main"));
    }
    block_on(async {
        let mut session = deployment.open(selection, &overrides.sets).await?;
        let report = session.reconciler.plan(&session.request).await?;
        let verdicts = queue::judge_plan(session.reconciler.cluster(), &report.plan).await;
        show_with(&report, &verdicts, format == Format::Json, true)?;
        Ok(session.conclude(&report.plan, report.plan.changes().next().is_some()))
    })
}

/// Shows what a sync would do, with or without the differences behind it.
pub(super) fn show(report: &Report, as_json: bool, with_hunks: bool) -> Result<()> {
    show_with(report, &BTreeMap::new(), as_json, with_hunks)
}

fn show_with(
    report: &Report,
    verdicts: &BTreeMap<Id, Verdict>,
    as_json: bool,
    with_hunks: bool,
) -> Result<()> {
    #[derive(Serialize)]
    struct Entry<'a> {
        #[serde(flatten)]
        step: &'a Step,
        #[serde(skip_serializing_if = "String::is_empty")]
        diff: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        fit: Option<&'a Verdict>,
    }
    let entries = report.plan.selected().map(|step| {
        let shows_in_object = |action| !matches!(action, Action::Release);
        let has_hunks =
            with_hunks && step.changes.iter().any(|change| shows_in_object(change.action));
        let diff = if has_hunks { step.diff() } else { String::new() };
        Entry { step, diff, fit: verdicts.get(&step.id) }
    });
    if as_json {
        let Report { environment, cluster, revision, .. } = report;
        let workloads: Vec<_> = entries.collect();
        output::json(
            &serde_json::json!({"environment": environment, "cluster": cluster, "revision": revision, "workloads": workloads}),
        )?;
    } else {
        let mut text = String::new();
        for Entry { step, diff, fit } in entries {
            text.extend(step.changes.iter().map(|change| plan_text::change(step, change)));
            text.extend(fit.map(verdict));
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

/// A line to go under a change, in line with the workload's name.
fn verdict(Verdict { fit, message, hint, .. }: &Verdict) -> String {
    let (style, label) = if fit.is_problem() { (YELLOW, "warning") } else { (DIM, "queue") };
    let hint = hint.as_ref().map(|hint| format!(": {hint}")).unwrap_or_default();
    format!("{style}{label:>9} it {message}{hint}{style:#}\n")
}
