//! Runs the rayform binary, away from the developer's own clusters and settings.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Process, Request, path_variable, wait_for, wait_until};

/// The binary that cargo built, unless `RAYFORM_TEST_BINARY` names another.
pub fn binary() -> PathBuf {
    path_variable("RAYFORM_TEST_BINARY")
        .or_else(|| option_env!("CARGO_BIN_EXE_rayform").map(PathBuf::from))
        // Cargo gives an example no path, but builds it one folder below the binary.
        .unwrap_or_else(|| {
            std::env::current_exe().unwrap().parent().unwrap().with_file_name("rayform")
        })
}

/// A program in `dir` that sees no cluster, credential or git setting of the developer's.
pub fn isolated(program: impl AsRef<std::ffi::OsStr>, dir: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null()).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Running::spawn(command).finish()
}

/// A command in the background, killed when it is dropped.
pub struct Running {
    pub process: Process,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let line = command.get_args().map(|word| word.to_string_lossy()).collect::<Vec<_>>();
        let line = line.join(" ");
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { process: Process::spawn(command), line, stdout, stderr }
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        Output {
            code: self.process.status().and_then(|status| status.code()),
            stdout: read(self.stdout.path()),
            stderr: read(self.stderr.path()),
            requests: Vec::new(),
            line: self.line.clone(),
        }
    }

    /// Waits until it prints `text`, on stdout or stderr.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> Output {
        wait_for(&format!("`{}` to print {text:?}", self.line), || {
            let ended = self.process.status().is_some();
            let output = self.output();
            let printed = output.text().contains(text);
            assert!(printed || !ended, "it ended without printing {text:?}\n{output}");
            printed.then_some(output)
        })
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        wait_until(&format!("`{}` to end", self.line), || self.process.status().is_some());
        self.output()
    }

    /// Sends SIGTERM, and waits for it to end.
    #[track_caller]
    pub fn stop(mut self) -> Output {
        self.process.signal("TERM");
        self.finish()
    }

    /// `kill -9`.
    pub fn kill(mut self) -> Output {
        self.process.kill();
        self.output()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.output());
        }
    }
}

/// What a command did. The assertions chain, and show all of it when they fail.
#[derive(Clone, Debug)]
pub struct Output {
    /// None while it runs, and after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// What it asked of the cluster, when it was run through a [`super::Lab`].
    pub requests: Vec<Request>,
    line: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code}\n{self}");
        self
    }

    /// It printed `text`, on stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "expected to read {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "did not expect to read {text:?}\n{self}");
        self
    }

    /// Its writes to workloads were exactly these, in this order.
    #[track_caller]
    pub fn wrote(self, expected: &[&str]) -> Self {
        assert!(self.writes() == expected, "expected the writes {expected:?}\n{self}");
        self
    }

    /// It wrote no workload and no state. It may have taken the Lease.
    #[track_caller]
    pub fn wrote_nothing(self) -> Self {
        let wrote = self.requests.iter().any(|sent| sent.is_write() && sent.resource != "leases");
        assert!(!wrote, "expected no writes\n{self}");
        self
    }

    /// Its writes to workloads, refused ones included, such as `create rayjobs/train`.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.requests.iter().filter(|sent| sent.is_write() && !sent.is_bookkeeping());
        writes.map(Request::to_string).collect()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// Stdout, then stderr.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, code, stdout, stderr, .. } = self;
        writeln!(f, "`{line}` gave {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}--- writes")?;
        let mut writes = self.requests.iter().filter(|sent| sent.is_write());
        writes.try_for_each(|sent| writeln!(f, "{sent}: {}", sent.code))
    }
}
