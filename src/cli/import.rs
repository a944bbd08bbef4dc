//! `rayform import`: existing manifests as short definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::args::{Environment, Output, Repository, print_diagnostics};
use super::session::block_on;
use super::{Exit, output};
use crate::admission::Admission;
use crate::cluster::Connection;
use crate::desired::Desired;
use crate::error::{Context, Error, Result};
use crate::explain::one_line;
use crate::import::{self, Imported, Importer, Manifest, Outcome};
use crate::plan::words;
use crate::project::Project;
use crate::source::Source;
use crate::validate;

#[derive(clap::Args)]
pub struct Args {
    #[arg(from_global)]
    directory: Option<PathBuf>,
    /// Manifests, folders of them, or - for standard input
    #[arg(value_name = "FILE", conflicts_with = "namespace")]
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
    /// Write the Secrets among the files too, with their values
    #[arg(long, conflicts_with = "namespace")]
    secrets: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    let repository = Repository { directory: args.directory.clone(), ..Repository::default() };
    let source = repository.open()?;
    let root = source.root().expect("a working tree has a root");
    let project = Project::load(source.tree())?;
    let environment = args.environment.choose(&project)?;
    let folder = folder(args.into.as_deref())?;
    let existing = project.render(environment, &[])?;
    let importer = Importer {
        project: &project,
        existing: &existing,
        folder: (!args.stdout).then_some(&folder),
        taken: taken(root, &folder),
        secrets: args.secrets,
    };
    let imported = importer.import(read(&args, &existing)?)?;
    if imported.is_empty() {
        return Err(Error::new(match &args.namespace {
            Some(namespace) => format!("found no Ray workloads in the namespace {namespace}"),
            None => "found nothing to import".into(),
        }));
    }
    for one in &imported {
        deliver(one, root, &args)?;
    }
    if args.output.is_json() {
        output::json(&serde_json::json!({"workloads": imported}))?;
    }
    if !args.stdout {
        advise(&repository.open()?, environment, &imported, &args)?;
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

/// As the disk has it, since git may ignore a file that is there.
fn taken(root: &Path, folder: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    entries.map(|it| format!("{folder}/{}", it.file_name().display()).to_lowercase()).collect()
}

fn read(args: &Args, existing: &Desired) -> Result<Vec<Manifest>> {
    let Some(namespace) = &args.namespace else {
        if args.files.is_empty() {
            return Err(Error::new("say what to import")
                .hint("name files or folders, - for standard input, or -n and a namespace"));
        }
        let files = import::read_files(&args.files)?;
        for stray in &files.strays {
            output::warning(&one_line(&format!("{stray}, so it is left out")));
        }
        return Ok(files.manifests);
    };
    if !validate::names::is_dns_label(namespace) {
        return Err(Error::new(format!("`{namespace}` is not the name of a namespace")));
    }
    let mut manifests = Vec::new();
    block_on(async {
        let cluster = args.connection.open(existing.target.context.as_deref()).await?;
        manifests = import::read_namespace(&cluster, namespace).await?;
        Ok(Exit::Fine)
    })?;
    Ok(manifests)
}

fn deliver(one: &Imported, root: &Path, args: &Args) -> Result<()> {
    let id = one_line(&one.id.to_string());
    match &one.outcome {
        Outcome::Skipped { reason } => {
            output::warning(&format!("{id} is left out: {}", one_line(reason)))
        }
        Outcome::Owned { owner } => {
            output::note(&format!("{id} needs no file: {} makes it", one_line(owner)))
        }
        Outcome::Defined { text, .. } if args.stdout => {
            output::data(format!("---\n{text}").as_bytes())?
        }
        Outcome::Defined { path, text, short } => {
            create(&root.join(path), text).context(|| format!("cannot write {path}"))?;
            let lines = words::count(text.lines().count(), "line");
            let form = if *short { &lines } else { "as a full manifest" };
            output::note(&format!("wrote {path}: {id}, {form}"));
        }
    }
    for warning in &one.warnings {
        output::warning(&format!("{id}: {}", one_line(warning)));
    }
    Ok(())
}

/// All of the text or no file, as the start of a definition is often a valid one too.
fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?
        .write_all(text.as_bytes())
        .inspect_err(|_| drop(fs::remove_file(path)))
}

/// The files say what the manifests said. The environment has its own say, which is told here.
fn advise(source: &Source, environment: &str, imported: &[Imported], args: &Args) -> Result<()> {
    let written: BTreeMap<&str, _> = imported
        .iter()
        .filter_map(|one| match &one.outcome {
            Outcome::Defined { path, .. } => Some((path.as_str(), one)),
            _ => None,
        })
        .collect();
    if written.is_empty() {
        return Ok(());
    }
    let listed = source.tree().list("workloads")?.unwrap_or_default();
    for path in
        written.keys().filter(|path| listed.binary_search_by_key(*path, |it| &it.path).is_err())
    {
        output::warning(&format!("git ignores {path}, so rayform does too; rename it"));
    }
    let mut desired = Project::load(source.tree())?.render(environment, &[])?;
    warn_of_new_admission(&desired, imported);
    desired.diagnostics.retain(|found| written.contains_key(found.file.as_str()));
    print_diagnostics(&desired.diagnostics);
    if desired.has_errors() {
        output::note(
            "Each file gives the object that it came from, but the errors above must be fixed before a sync.",
        );
        return Ok(());
    }
    output::note(
        "Each file renders to the same spec. `rayform sync --adopt` takes over what runs, and restarts nothing.",
    );
    if args.namespace.is_none() && written.values().any(|one| one.id.is_job()) {
        output::note(
            "A job that has run and is gone from the cluster would run again: `rayform sync NAME --mark-done` first.",
        );
    }
    Ok(())
}

fn warn_of_new_admission(desired: &Desired, imported: &[Imported]) {
    let mut moves = BTreeMap::<_, Vec<_>>::new();
    for one in imported.iter().filter(|one| one.admission != Admission::None) {
        if let Some(now) = desired.get(&one.id).filter(|now| now.admission != one.admission) {
            let modes = (one.admission.as_str(), now.admission.as_str());
            moves.entry(modes).or_default().push(one.id.name.clone());
        }
    }
    for ((from, to), names) in moves {
        let effect = if to == Admission::None.as_str() { ", which skips the queue" } else { "" };
        output::warning(&format!(
            "the admission of {} was `{from}`, and in {} it is `{to}`{effect}; to keep it, set `policy.admission: {from}`",
            words::some_of(&names),
            desired.target.environment
        ));
    }
}
