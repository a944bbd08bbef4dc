//! `why`: the chain from a commit to the pods, and what to do next.

use std::fmt::Write;

use anstyle::Style;
use jiff::Timestamp;
use serde::Serialize;

use super::args::{Output, Selection};
use super::output::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW};
use super::session::{Deployment, block_on};
use super::status::Survey;
use super::{Exit, plan_text};
use crate::error::{Error, Result};
use crate::explain::{Explanation, Tone, explain, gather, one_line};
use crate::project::{Project, Provenance};

/// Each explanation takes several requests.
const MOST_EXPLAINED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    /// Show which file set each value, instead; needs no cluster
    #[arg(long)]
    values: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    if args.values {
        return values(&args);
    }
    block_on(async {
        let is_everything = args.selection.is_everything();
        let mut session = args.deployment.open(args.selection, &[]).await?;
        let survey = Survey::take(&mut session).await?;
        let mut rows = survey.subjects();
        rows.retain(|row| !is_everything || row.tone != Tone::Fine);
        rows.sort_by_key(|row| row.urgency());

        let (cluster, setting) = (session.reconciler.cluster(), survey.setting());
        let shown = rows.iter().take(MOST_EXPLAINED).map(|row| &row.step);
        let all = gather::evidence_of_all(cluster, setting, shown).await;
        let explanations: Vec<_> = all.iter().map(|it| explain(it, Timestamp::now())).collect();
        let omitted = rows.len() - explanations.len();
        match &explanations[..] {
            _ if args.output.is_json() => {
                output::json(&serde_json::json!({"workloads": explanations, "omitted": omitted}))?
            }
            [] if is_everything => output::note("nothing waits, and nothing has failed"),
            [] => return Err(Error::new("that selects no workload")),
            [only] => output::styled(&format!(
                "{}\n{}",
                chain(only),
                conclusions(std::slice::from_ref(only))
            ))?,
            several => output::styled(&conclusions(several))?,
        }
        if omitted > 0 {
            output::note(&format!("and {omitted} more; name one to see its chain"));
        }
        let unread = explanations.iter().flat_map(|it| &it.unread);
        for gap in std::collections::BTreeSet::from_iter(unread) {
            output::warning(&format!("the answer may be incomplete: {gap}"));
        }
        let is_no = explanations.iter().any(|it| it.tone.needs_a_person());
        Ok(session.conclude(&survey.report.plan, is_no))
    })
}

pub(super) fn look(tone: Tone) -> (Style, char) {
    match tone {
        Tone::Fine => (GREEN, '✓'),
        Tone::Waiting => (CYAN, '…'),
        Tone::Warning | Tone::Held => (YELLOW, '!'),
        Tone::Problem => (RED, '✗'),
    }
}

fn chain(explanation: &Explanation) -> String {
    let Explanation { id, phase, chain, .. } = explanation;
    let (id, style) = (one_line(&id.to_string()), plan_text::phase_style(*phase));
    let mut text = format!("{BOLD}{id}{BOLD:#}: {style}{phase}{style:#}\n");
    let width = chain.iter().map(|link| link.stage.len()).max().unwrap_or(0);
    for link in chain {
        let (style, mark) = look(link.tone);
        let lines = link.text.replace('\n', &format!("\n{:1$}", "", width + 6));
        let _ =
            writeln!(text, "  {style}{mark}{style:#} {DIM}{:width$}{DIM:#}  {lines}", link.stage);
    }
    text
}

/// A next step that several in a row share is given once, after the last of them.
pub(super) fn conclusions(explanations: &[Explanation]) -> String {
    let mut text = String::new();
    for alike in explanations.chunk_by(|a, b| a.next == b.next) {
        for Explanation { tone, conclusion, .. } in alike {
            let style = look(*tone).0.bold();
            let _ = writeln!(text, "{style}{conclusion}{style:#}");
        }
        if let Some(next) = &alike[0].next {
            let _ = writeln!(text, "{BOLD}Next{BOLD:#}: {next}");
        }
    }
    text
}

fn values(args: &Args) -> Result<Exit> {
    #[derive(Serialize)]
    struct Values<'a> {
        #[serde(flatten)]
        id: &'a crate::id::Id,
        values: Vec<Provenance>,
    }
    let source = args.deployment.repository.open()?;
    let project = Project::load(source.tree())?;
    let environment = args.deployment.environment.choose(&project)?;
    let desired = project.render(environment, &[])?;
    super::args::print_diagnostics(&desired.diagnostics);
    super::args::vet_selection(&args.selection, &project, &desired)?;
    let valid = desired.workloads.iter().map(|it| (&it.id, it.lifecycle.matrix.as_deref()));
    args.selection.require_known(valid.chain(desired.invalid.iter().map(|id| (id, None))))?;

    let selected = desired.workloads.iter().filter(|it| args.selection.matches(it));
    let selected: Vec<_> = selected.filter(|it| !it.lifecycle.generated).collect();
    if selected.len() > MOST_EXPLAINED {
        return Err(Error::new(format!("that selects {} workloads", selected.len()))
            .hint(format!("name one, such as {}", selected[0].id.name)));
    }
    let mut all = Vec::new();
    for workload in selected {
        all.push(Values {
            id: &workload.id,
            values: project.provenance(environment, &[], workload)?,
        });
    }
    if args.output.is_json() {
        output::json(&serde_json::json!({"workloads": all}))?;
    } else {
        let tables = all.iter().map(|it| format!("{BOLD}{}{BOLD:#}\n{}", it.id, table(&it.values)));
        output::styled(&tables.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(if desired.has_errors() { Exit::Failed } else { Exit::Fine })
}

fn table(values: &[Provenance]) -> String {
    let rows = values.iter().map(|Provenance { path, value, file, line }| {
        let origin = file.as_ref().map_or("(rayform)".into(), |file| format!("{file}:{line}"));
        [origin, format!("{path} = {value}")]
    });
    output::table(["SET BY", "VALUE"], rows)
}
