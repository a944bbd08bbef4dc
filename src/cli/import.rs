//! `rayform import`: existing manifests as short definitions.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::args::{Environment, Output, Repository, print_diagnostics};
use super::session::block_on;
use super::{Exit, output};
use crate::cluster::Connection;
use crate::error::{Context, Error, Result};
use crate::import::{self, Imported, Importer, Outcome};
use crate::project::{Project, file};
use crate::source::Source;
use crate::yaml::{self, Origin, Section};
use crate::{render, validate};

#[derive(clap::Args)]
pub struct Args {
    #[arg(from_global)]
    directory: Option<PathBuf>,
    /// Manifests, folders of them, or - for standard input
    #[arg(
        value_name = "FILE",
        required_unless_present = "namespace",
        conflicts_with = "namespace"
    )]
    files: Vec<PathBuf>,
    /// Import the Ray workloads that live in this namespace, and the ConfigMaps that they use
    #[arg(short = 'n', long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    environment: Environment,
    #[command(flatten)]
    connection: Connection,
    /// The folder under workloads/ to write to
    #[arg(long, value_name = "FOLDER")]
    into: Option<String>,
    /// Print the definitions, and write no file
    #[arg(long, alias = "dry-run", conflicts_with_all = ["into", "format"])]
    stdout: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    let repository = Repository { directory: args.directory.clone(), ..Repository::default() };
    let source = repository.open()?;
    let project = Project::load(source.tree())?;
    let environment = args.environment.choose(&project)?;
    let existing = project.render(environment, &[])?;
    let mut manifests =
        args.files.iter().map(|path| read(path, true)).collect::<Result<Vec<_>>>()?.concat();
    if let Some(namespace) = &args.namespace {
        if !validate::names::is_dns_label(namespace) {
            return Err(Error::new(format!("`{namespace}` is not the name of a namespace")));
        }
        block_on(async {
            let cluster = args.connection.open(existing.target.context.as_deref()).await?;
            manifests = import::read_namespace(&cluster, namespace).await?;
            Ok(Exit::Fine)
        })?;
    }
    let folder = folder(args.into.as_deref())?;
    let taken = source.tree().list("workloads")?.unwrap_or_default();
    let importer = Importer {
        project: &project,
        existing: &existing,
        folder: (!args.stdout).then_some(&folder),
        taken: taken.iter().map(|entry| entry.path.to_lowercase()).collect(),
    };
    let imported = importer.import(manifests)?;
    if imported.is_empty() {
        return Err(Error::new("found nothing to import"));
    }
    for one in &imported {
        deliver(one, &source, &args)?;
    }
    if args.output.is_json() {
        output::json(&serde_json::json!({"workloads": imported}))?;
    }
    if !args.stdout {
        advise(&repository, environment, &imported)?;
    }
    let is_skipped = |one: &Imported| matches!(one.outcome, Outcome::Skipped { .. });
    Ok(if imported.iter().any(is_skipped) { Exit::No } else { Exit::Fine })
}

fn folder(into: Option<&str>) -> Result<String> {
    let parts = into.unwrap_or_default().split('/').filter(|part| !part.is_empty());
    let parts: Vec<_> = parts.skip_while(|part| *part == "workloads").collect();
    match parts.iter().all(|part| validate::names::is_label_value(part)) {
        true => Ok([&["workloads"], parts.as_slice()].concat().join("/")),
        false => Err(Error::new("--into takes a folder under workloads/, such as `nlp`")),
    }
}

/// The manifests in a file or under a folder, where only YAML and JSON files count.
fn read(path: &Path, was_named: bool) -> Result<Vec<Value>> {
    let attempt = || format!("cannot read {}", path.display());
    // A link found on the way could lead round in a circle.
    if path.is_dir() && (was_named || !path.is_symlink()) {
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.context(attempt)?;
        paths.sort();
        paths.retain(|path| {
            path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
        });
        return Ok(paths
            .iter()
            .map(|path| read(path, false))
            .collect::<Result<Vec<_>>>()?
            .concat());
    }
    if !was_named && file::stem(&path.to_string_lossy()).is_none() {
        return Ok(Vec::new());
    }
    let mut text = String::new();
    match path == Path::new("-") {
        true => std::io::stdin().read_to_string(&mut text),
        false => fs::File::open(path).and_then(|mut file| file.read_to_string(&mut text)),
    }
    .context(attempt)?;
    let nodes = yaml::read(Section::whole(&text), Origin::Workload).map_err(|error| {
        let hint = match text.contains("{{") {
            true => Some(
                "if this is a template, import its output: `helm template . | rayform import -`",
            ),
            false => error.hint,
        };
        Error { message: format!("{}: {error}", attempt()), hint: hint.map(Into::into) }
    })?;
    let mut manifests = Vec::new();
    for node in nodes.iter().flat_map(render::manifest::documents) {
        let manifest = node.to_json();
        let metadata = &manifest["metadata"];
        let is_named = metadata["name"].is_string() || metadata["generateName"].is_string();
        let has_maps = ["labels", "annotations"]
            .iter()
            .all(|key| metadata[key].is_object() || metadata[key].is_null());
        let fault = format!(
            "{}:{}: this is not a manifest with `apiVersion`, `kind` and `metadata.name`",
            path.display(),
            node.at.line
        );
        match manifest["apiVersion"].is_string()
            && manifest["kind"].is_string()
            && is_named
            && has_maps
        {
            true => manifests.push(manifest),
            false if was_named => return Err(Error::new(fault)),
            false => output::warning(&format!("{fault}, so it is left out")),
        }
    }
    Ok(manifests)
}

fn deliver(one: &Imported, source: &Source, args: &Args) -> Result<()> {
    match &one.outcome {
        Outcome::Skipped { reason } => {
            output::warning(&format!("{} is left out: {reason}", one.id))
        }

        Outcome::Defined { text, .. } if args.stdout => {
            output::data(format!("---\n{text}").as_bytes())?
        }
        Outcome::Defined { path, text, short } => {
            let target = source.root().expect("a working tree has a root").join(path);
            let created = target
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::File::create_new(&target));
            created
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .context(|| format!("cannot write {path}"))?;
            let form = if *short {
                format!("{} lines", text.lines().count())
            } else {
                "as a full manifest".into()
            };
            output::note(&format!("wrote {path}: {}, {form}", one.id));
        }
    }
    for warning in &one.warnings {
        output::warning(&format!("{}: {warning}", one.id));
    }
    Ok(())
}

/// The files say what the manifests said, which the environment's policy may not allow.
fn advise(repository: &Repository, environment: &str, imported: &[Imported]) -> Result<()> {
    let written: Vec<_> = imported
        .iter()
        .filter_map(|one| match &one.outcome {
            Outcome::Defined { path, .. } => Some(path),
            Outcome::Skipped { .. } => None,
        })
        .collect();
    if written.is_empty() {
        return Ok(());
    }
    let source = repository.open()?;
    let mut found = Project::load(source.tree())?.render(environment, &[])?.diagnostics;
    found.retain(|diagnostic| written.contains(&&diagnostic.file));
    print_diagnostics(&found);
    output::note(match found.iter().any(|diagnostic| diagnostic.is_error()) {
        true => {
            "Each file gives the object that it came from, but the errors above must be fixed before a sync."
        }
        false => {
            "Each file renders to the same spec. `rayform sync --adopt` takes over what runs, and restarts nothing."
        }
    });
    Ok(())
}
