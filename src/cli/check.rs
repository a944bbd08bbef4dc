//! `rayform check`: every workload in every environment, and all problems at once.

use std::collections::HashSet;

use serde::Serialize;

use super::args::{Environment, Overrides, Repository, Selection, print_diagnostics};
use super::output::{BOLD, GREEN, RED};
use super::{Exit, output};
use crate::desired::Desired;
use crate::diagnostic::{self, Broken, Diagnostic};
use crate::error::Result;
use crate::project::Project;
use crate::queue;

/// Environments that share one reading of the files, and are in memory together.
const ENVIRONMENTS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    environment: Environment,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    overrides: Overrides,
    /// The form of the report [default: text, and in GitHub Actions, github]
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Text, and on stdout the commands that annotate a pull request
    Github,
}

#[derive(Default, Serialize)]
struct Report {
    environments: Vec<String>,
    /// Counted once for each environment that they are in.
    workloads: usize,
    errors: usize,
    warnings: usize,
    diagnostics: Vec<Diagnostic>,
}

pub fn run(args: Args) -> Result<Exit> {
    let source = args.repository.open()?;
    let mut report = match Project::load(source.tree()) {
        Ok(project) => check(&project, &args)?,
        Err(Broken(diagnostics)) => Report { diagnostics, ..Report::default() },
    };
    diagnostic::consolidate(&mut report.diagnostics);
    report.errors = report.diagnostics.iter().filter(|found| found.is_error()).count();
    report.warnings = report.diagnostics.len() - report.errors;

    let in_actions = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let format = args.format.unwrap_or(if in_actions { Format::Github } else { Format::Text });
    if format == Format::Json {
        output::json(&report)?;
    } else {
        print_diagnostics(&report.diagnostics);
        output::note(&report.summary());
    }
    if format == Format::Github {
        let commands = report.diagnostics.iter().map(|found| found.github(source.folder()) + "\n");
        output::data(commands.collect::<String>().as_bytes())?;
    }
    Ok(if report.errors == 0 { Exit::Fine } else { Exit::Failed })
}

fn check(project: &Project<'_>, args: &Args) -> Result<Report> {
    let environments = args.environment.choose_all(project)?;
    let mut report = Report::default();
    let (mut known, mut candidates) = (Vec::new(), Vec::new());
    let batches = environments.chunks(ENVIRONMENTS_AT_ONCE);
    for rendered in batches.flat_map(|batch| project.render_each(batch, &args.overrides.sets)) {
        match rendered {
            Ok(mut desired) => {
                desired.diagnostics.extend(queue::judge_repository(&desired));
                if report.workloads == 0 && !args.selection.selectors.is_empty() {
                    candidates.extend(desired.workloads.iter().cloned());
                }
                narrow(&mut desired, &args.selection);
                let valid = desired.workloads.iter().filter(|it| !it.lifecycle.generated);
                report.workloads += valid.count() + desired.invalid.len();
                report.diagnostics.append(&mut desired.diagnostics);
                let ids = desired.workloads.iter().filter(|_| !args.selection.names.is_empty());
                known.extend(ids.map(|it| (it.id.clone(), it.lifecycle.matrix.clone())));
            }
            Err(Broken(mut diagnostics)) => report.diagnostics.append(&mut diagnostics),
        }
    }
    if !report.diagnostics.iter().any(Diagnostic::is_error) {
        args.selection.require_known(known.iter().map(|(id, matrix)| (id, matrix.as_deref())))?;
        args.selection.require_labelled(candidates.iter().map(|it| &**it))?;
    }
    Ok(Report { environments, ..report })
}

/// Keeps the selected workloads and their problems, and the problems that belong to no workload.
fn narrow(desired: &mut Desired, selection: &Selection) {
    if selection.is_everything() {
        return;
    }
    desired.workloads.retain(|workload| selection.matches(workload));
    // The labels and the matrix of an invalid workload are not known, so it is kept if in doubt.
    let by_name = Selection::named(&selection.names);
    let may_be_point =
        |name: &str| selection.names.iter().any(|matrix| name.starts_with(&format!("{matrix}-")));
    desired.invalid.retain(|id| by_name.matches_id(id) || may_be_point(&id.name));
    let ids = desired.workloads.iter().map(|workload| &workload.id).chain(&desired.invalid);
    let labels: HashSet<_> = ids.map(diagnostic::label).collect();
    desired.diagnostics.retain(|found| {
        found.workloads.is_empty() || found.workloads.iter().any(|label| labels.contains(label))
    });
}

impl Report {
    fn summary(&self) -> String {
        let count = |number: usize, noun: &str| {
            format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
        };
        let verdict = match (self.errors, self.warnings) {
            (0, 0) => format!("{GREEN}{BOLD}no problems{BOLD:#}"),
            (0, warnings) => count(warnings, "warning"),
            (errors, 0) => format!("{RED}{BOLD}{}{BOLD:#}", count(errors, "error")),
            (errors, warnings) => {
                format!(
                    "{RED}{BOLD}{}{BOLD:#} and {}",
                    count(errors, "error"),
                    count(warnings, "warning")
                )
            }
        };
        match self.environments.len() {
            0 => verdict,
            environments => {
                format!(
                    "checked {} in {}: {verdict}",
                    count(self.workloads, "workload"),
                    count(environments, "environment")
                )
            }
        }
    }
}
