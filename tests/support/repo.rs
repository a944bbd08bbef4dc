//! A git repository in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::command::{self, Output, isolated};
use super::process::checked;

pub struct Repo {
    root: PathBuf,
    /// Holds the repository, and is `HOME` for what runs in it.
    home: TempDir,
}

impl Default for Repo {
    fn default() -> Self {
        Self::new()
    }
}

impl Repo {
    /// An empty repository on the branch `main`.
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        let identity = "[user]\nname = Test\nemail = test@example.com\n";
        std::fs::write(home.path().join(".gitconfig"), identity).unwrap();
        let repo = Self { root: home.path().canonicalize().unwrap().join("repo"), home };
        std::fs::create_dir(&repo.root).unwrap();
        repo.git("init --quiet --initial-branch=main --template=");
        repo
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).expect(path)
    }

    /// Replaces text that must be in the file.
    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) -> &Self {
        let content = self.read(path);
        assert!(content.contains(from), "{path} does not hold {from:?}:\n{content}");
        self.write(path, content.replace(from, to))
    }

    #[track_caller]
    pub fn append(&self, path: &str, more: &str) -> &Self {
        self.write(path, format!("{}\n{more}\n", self.read(path).trim_end()))
    }

    /// Removes a file or a folder.
    #[track_caller]
    pub fn remove(&self, path: &str) -> &Self {
        let full = self.root.join(path);
        if full.is_dir() { std::fs::remove_dir_all(full) } else { std::fs::remove_file(full) }
            .expect(path);
        self
    }

    /// Commits everything, and gives the commit's id.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git("add --all");
        checked(self.program("git", "commit --quiet --allow-empty -m").arg(message));
        self.git("rev-parse HEAD")
    }

    /// Runs git with a line that is split as a shell would, and gives its trimmed stdout.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        checked(&mut self.program("git", line))
    }

    /// Runs rayform here, with no cluster.
    #[track_caller]
    pub fn rayform(&self, line: &str) -> Output {
        command::run(&mut self.command(line))
    }

    /// The rayform command, to adjust and give to [`command::run`] or [`super::Running::spawn`].
    pub fn command(&self, line: &str) -> Command {
        self.program(command::binary(), line)
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
        let mut command = isolated(program, &self.root, self.home());
        // A daemon's cache outlasts it, and so must lie where the test removes it.
        command.env("TMPDIR", self.home());
        command.args(shlex::split(line).expect("a quote is not closed"));
        command
    }
}
