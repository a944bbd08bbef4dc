//! `diff --base`: two revisions compared with no cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rayon::prelude::*;

use super::args::{Repository, Selection, print_diagnostics};
use super::output::{BOLD, YELLOW};
use super::{Exit, output, plan_text};
use crate::diagnostic;
use crate::error::Result;
use crate::project::{Cache, Project, Set};
use crate::review::{Environment, Rendered, Review};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// A pull-request comment; only with --base
    Markdown,
}

/// Compares `base` with what `repository` names, in one environment or in all. `sets` apply to
/// the new side only.
pub fn run(
    repository: &Repository,
    base: &str,
    environment: Option<&str>,
    sets: &[Set],
    selection: &Selection,
    format: Format,
) -> Result<Exit> {
    let source = repository.open()?;
    let base_source = source.at_if_present(base)?;
    let project = Project::load(source.tree())?;
    let base_project = base_source.as_ref().map(|source| Project::load(source.tree()));
    let sound_base = base_project.as_ref().and_then(|loaded| loaded.as_ref().ok());
    if environment.is_some() && sound_base.is_none_or(|base| base.choose(environment).is_err()) {
        project.choose(environment)?;
    }
    // What the two revisions have in common is rendered once, and held once.
    let mut cache = Cache::default();
    let mut render = |project: &Project<'_>, sets| -> BTreeMap<String, _> {
        let mut names = project.environments().to_vec();
        names.retain(|name| environment.is_none_or(|wanted| wanted == name));
        let rendered = project.render_each_cached(&names, sets, &mut cache);
        names.into_iter().zip(rendered).collect()
    };
    let mut after = render(&project, sets);
    let mut before = match &base_project {
        Some(Ok(project)) => render(project, &[]),
        Some(Err(broken)) => after.keys().map(|name| (name.clone(), Err(broken.clone()))).collect(),
        None => BTreeMap::new(),
    };
    drop(cache);
    if after.values().all(|rendered| rendered.as_ref().is_ok_and(|desired| desired.is_complete())) {
        let workloads =
            before.values().chain(after.values()).flatten().flat_map(|desired| &desired.workloads);
        selection
            .require_known(workloads.clone().map(|it| (&it.id, it.lifecycle.matrix.as_deref())))?;
        selection.require_labelled(workloads.map(AsRef::as_ref))?;
    }

    let names: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
    let sides: Vec<(_, Rendered, Rendered)> =
        names.iter().map(|name| (name, before.remove(name), after.remove(name))).collect();
    let compared = sides
        .into_par_iter()
        .map(|(name, before, after)| Environment::compare(name, before, after, selection));
    report(&Review { base: base.into(), environments: compared.collect() }, format)
}

fn report(review: &Review, format: Format) -> Result<Exit> {
    match format {
        Format::Text => output::styled(&styled(review))?,
        Format::Json => output::json(review)?,
        Format::Markdown => output::data(review.markdown().as_bytes())?,
    }
    let mut errors: Vec<_> = review.environments.iter().flat_map(|it| it.errors.clone()).collect();
    diagnostic::consolidate(&mut errors);
    print_diagnostics(&errors);
    Ok(match review.environments.iter().all(Environment::is_quiet) {
        _ if !errors.is_empty() => Exit::Failed,
        true => Exit::Fine,
        false => Exit::No,
    })
}

fn styled(review: &Review) -> String {
    let mut text = String::new();
    for environment in &review.environments {
        let _ = writeln!(text, "{BOLD}{}{BOLD:#}: {}", environment.name, environment.summary());
        for note in &environment.notes {
            let _ = writeln!(text, "  {YELLOW}note{YELLOW:#}: {note}");
        }
        for queue in &environment.queues {
            let [cpu, memory, gpus] = queue.cells();
            let name = match queue.queue.strip_prefix('(') {
                Some(remark) => remark.trim_end_matches(')').into(),
                None => format!("queue {}", queue.queue),
            };
            let _ = writeln!(text, "  {name}: CPU {cpu}, memory {memory}, GPUs {gpus}");
        }
        for change in &environment.changes {
            let _ = writeln!(
                text,
                "\n{BOLD}{}{BOLD:#} ({}): {}",
                change.id,
                change.action(),
                change.consequence
            );
            text += &plan_text::hunks(&change.diff);
        }
        if !environment.changes.is_empty() {
            text.push('\n');
        }
    }
    text
}
