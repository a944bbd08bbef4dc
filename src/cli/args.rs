//! The flags that commands share, each to be taken in with `#[command(flatten)]`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::output;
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
