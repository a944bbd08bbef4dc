//! `rayform render`: the manifests of one environment.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use super::args::{
    Environment, Overrides, Repository, Selection, print_diagnostics, vet_selection,
};
use super::{Exit, output};
use crate::desired::{Desired, Workload};
use crate::error::{Context, Result};
use crate::id::{ENVIRONMENT_LABEL, PROJECT_LABEL};
use crate::project::Project;
use crate::yaml;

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
    /// The form of the manifests; as JSON they are one List
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value_t)]
    format: Format,
    /// Write one file for each manifest, as DIR/NAMESPACE/KIND-NAME.yaml
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Yaml,
    Json,
}

pub fn run(args: Args) -> Result<Exit> {
    let source = args.repository.open()?;
    let project = Project::load(source.tree())?;
    let desired = project.render(args.environment.choose(&project)?, &args.overrides.sets)?;
    print_diagnostics(&desired.diagnostics);
    if desired.has_errors() {
        return Ok(Exit::Failed);
    }
    vet_selection(&args.selection, &project, &desired)?;
    let workloads = selected(&desired, &args.selection)?;
    match &args.out_dir {
        None => print(&workloads, args.format)?,
        Some(folder) => {
            let written = write_files(folder, &workloads, args.format)?;
            if args.selection.is_everything() && desired.is_complete() {
                remove_stale(folder, &written, &desired)?;
            }
            output::note(&format!("wrote {} manifests to {}", written.len(), folder.display()));
        }
    }
    // The process ends here, which frees all this faster than dropping it would.
    std::mem::forget(desired);
    Ok(Exit::Fine)
}

/// With the ConfigMaps of their `files`, and in an order in which they can be applied.
fn selected<'a>(desired: &'a Desired, selection: &Selection) -> Result<Vec<&'a Workload>> {
    let all = desired.workloads.iter().map(|workload| &**workload);
    selection.require_known(all.clone().map(|it| (&it.id, it.lifecycle.matrix.as_deref())))?;
    let chosen = all.clone().filter(|workload| selection.matches(workload));
    let files: HashSet<_> = chosen.flat_map(|workload| &workload.lifecycle.files).collect();
    let mut chosen: Vec<_> =
        all.filter(|it| selection.matches(it) || files.contains(&it.id)).collect();
    chosen.sort_by_cached_key(|workload| workload.id.ray_kind());
    Ok(chosen)
}

impl Format {
    fn write(self, text: &mut String, workload: &Workload) {
        match self {
            Self::Yaml => yaml::write_json(text, &workload.manifest),
            Self::Json => text.push_str(workload.manifest.as_str()),
        }
    }
}

/// In batches, so that the whole output is never in memory at once.
fn print(workloads: &[&Workload], format: Format) -> Result<()> {
    const BATCH: usize = 256;
    const TASK: usize = 16;
    let (start, between, end) = match format {
        Format::Yaml => ("", "---\n", ""),
        Format::Json => ("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n", ",\n", "\n]}\n"),
    };
    let write = |workloads: &[&Workload]| {
        let json_bytes: usize = workloads.iter().map(|it| it.manifest.as_str().len()).sum();
        let mut text = String::with_capacity(2 * json_bytes);
        for workload in workloads {
            text += between;
            format.write(&mut text, workload);
        }
        text
    };
    output::data(start.as_bytes())?;
    let mut skip = between.len();
    for batch in workloads.chunks(BATCH) {
        for text in batch.par_chunks(TASK).map(write).collect::<Vec<_>>() {
            output::data(&text.as_bytes()[std::mem::take(&mut skip)..])?;
        }
    }
    output::data(end.as_bytes())
}

fn write_files(folder: &Path, workloads: &[&Workload], format: Format) -> Result<HashSet<PathBuf>> {
    let write = |workload: &&Workload| {
        let id = &workload.id;
        let namespace =
            folder.join(if id.namespace.is_empty() { "_cluster" } else { &id.namespace });
        // Two API groups may each have a kind of one name.
        let is_usual = id.group.is_empty() || id.ray_kind().is_some();
        let kind = if is_usual { id.kind.clone() } else { format!("{}.{}", id.kind, id.group) };
        let extension = if format == Format::Yaml { "yaml" } else { "json" };
        let name = format!("{}-{}.{extension}", kind.to_lowercase(), id.name);
        let path = namespace.join(name.replace(['/', '\\'], "_"));
        let mut text = String::new();
        format.write(&mut text, workload);
        let written = fs::create_dir_all(namespace).and_then(|()| fs::write(&path, text));
        written.context(|| format!("cannot write {}", path.display())).map(|()| path)
    };
    workloads.par_iter().map(write).collect()
}

/// Removes what an earlier render of this environment wrote and this one did not, and nothing else.
fn remove_stale(folder: &Path, written: &HashSet<PathBuf>, desired: &Desired) -> Result<()> {
    let children =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let is_ours = |manifest: Value| {
        let labels = &manifest["metadata"]["labels"];
        labels[PROJECT_LABEL] == desired.target.project
            && labels[ENVIRONMENT_LABEL] == desired.target.environment
    };
    for path in children(folder).flat_map(|namespace| children(&namespace)) {
        if !written.contains(&path)
            && fs::read_to_string(&path).is_ok_and(|text| is_rendered(&path, &text, is_ours))
        {
            fs::remove_file(&path).context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

/// A file is one of ours if it has our labels and sits where we would have put it.
fn is_rendered(path: &Path, text: &str, is_ours: impl Fn(Value) -> bool) -> bool {
    yaml::parse(text).is_ok_and(|manifest| {
        let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or("_cluster");
        let name = format!("-{}", crate::json::text(&manifest["metadata"]["name"]));
        path.parent().is_some_and(|parent| parent.ends_with(namespace))
            && path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(&name))
            && is_ours(manifest)
    })
}
