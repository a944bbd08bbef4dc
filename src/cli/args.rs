//! The flags that commands share, each to be taken in with `#[command(flatten)]`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::output;
use crate::desired::Desired;
use crate::diagnostic::Diagnostic;
use crate::error::Result;
pub use crate::project::Selection;
use crate::project::{Project, Set};
use crate::source::{Guards, Source};

/// Where the definitions are read from.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Repository {
    #[arg(from_global)]
    pub directory: Option<PathBuf>,
    /// Read this git revision, with no checkout, rather than the working tree
    #[arg(long, value_name = "REV")]
    pub rev: Option<String>,
    /// Fetch this git repository; -C then names a folder inside it
    #[arg(long, value_name = "URL")]
    pub repo: Option<String>,
    #[command(flatten)]
    pub guards: Guards,
}

impl Repository {
    pub fn directory(&self) -> &Path {
        self.directory.as_deref().unwrap_or(Path::new("."))
    }

    pub fn open(&self) -> Result<Source> {
        self.guards.apply(match &self.repo {
            Some(url) => Source::remote(url, self.rev.as_deref(), self.directory.as_deref()),
            None => Source::open(self.directory(), self.rev.as_deref()),
        }?)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Environment {
    /// The environment; optional if there is only one
    #[arg(
        id = "environment",
        short = 'e',
        long = "environment",
        alias = "env",
        value_name = "ENV"
    )]
    pub name: Option<String>,
}

impl Environment {
    /// The one that was asked for, or else the only one.
    pub fn choose<'a>(&self, project: &'a Project<'_>) -> Result<&'a str> {
        project.choose(self.name.as_deref())
    }

    /// The one that was asked for, or else all of them.
    pub fn choose_all(&self, project: &Project<'_>) -> Result<Vec<String>> {
        match self.name {
            Some(_) => Ok(vec![self.choose(project)?.to_owned()]),
            None => Ok(project.environments().to_vec()),
        }
    }
}

/// `-e` for a command that is the same in every environment, so that scripts can always pass it.
#[derive(Clone, Debug, clap::Args)]
pub struct AnyEnvironment {
    #[arg(short = 'e', long = "environment", alias = "env", hide = true)]
    _environment: Option<String>,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// Set a variable or a workload key, as in vars.tag=1.10 or workers.gpu.replicas=2
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub sets: Vec<Set>,
}

/// `-o` for a command that prints text or JSON.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Output {
    /// The form of the output
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Output {
    pub fn is_json(self) -> bool {
        self.format == Format::Json
    }
}

/// Refuses labels that select nothing, and tells of names that only other environments have.
/// Those are not refused here, as the cluster may still hold them.
pub fn vet_selection(
    selection: &Selection,
    project: &Project<'_>,
    desired: &Desired,
) -> Result<()> {
    // What is invalid has no labels to go by.
    if desired.has_errors() {
        return Ok(());
    }
    let has = |desired: &Desired, name: &String| {
        let selection = Selection::named([name]);
        desired.workloads.iter().any(|workload| selection.matches(workload))
    };
    let missing: Vec<_> = selection.names.iter().filter(|name| !has(desired, name)).collect();
    if missing.is_empty() {
        return selection.require_labelled(desired.workloads.iter().map(|it| &**it));
    }
    let here = &desired.target.environment;
    for other in project.environments().iter().filter(|other| *other != here) {
        let Ok(rendered) = project.render(other, &[]) else { continue };
        if let Some(name) = missing.iter().find(|name| has(&rendered, name)) {
            output::warning(&format!("`{name}` is defined for {other}, and not for {here}"));
            break;
        }
    }
    Ok(())
}

/// Shows problems on stderr.
pub fn print_diagnostics(diagnostics: &[Diagnostic]) {
    let mut text = String::new();
    for diagnostic in diagnostics {
        let _ = writeln!(text, "{}\n", diagnostic.styled());
    }
    if let Some(text) = text.strip_suffix('\n') {
        output::note(text);
    }
}
