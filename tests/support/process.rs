//! Child processes and folders that never outlive the test, even when it is killed.
//!
//! Each has a guard: a shell that reads a pipe from this process and cleans up when the pipe
//! closes. The kernel closes it however this process ends.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

struct Guard(Child);

impl Guard {
    fn new(clean_up: &str, argument: &Path) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _; {clean_up}"), "guard"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Self(shell.expect("cannot start sh"))
    }

    fn fire(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.0.wait();
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.fire();
    }
}

/// A running program. Dropping it kills the program and whatever that started.
pub struct Process {
    child: Child,
    guard: Guard,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        // The program joins the guard's own process group, and `kill 0` ends exactly that group.
        let guard = Guard::new("kill -9 0", Path::new(""));
        let child = command.process_group(guard.0.id().cast_signed()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, guard }
    }

    /// Starts a program with its stdout and stderr in one file.
    #[track_caller]
    pub fn logged(command: &mut Command, log: &Path) -> Self {
        let log = std::fs::File::create(log).unwrap();
        Self::spawn(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the program ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Sends a signal, such as `TERM`, to a program that is still running.
    #[track_caller]
    pub fn signal(&mut self, name: &str) {
        assert_eq!(self.status(), None, "the program has already ended");
        checked(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]));
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.guard.fire();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A temporary folder that is removed even when it is kept in a `static`.
pub struct Scratch {
    dir: tempfile::TempDir,
    _guard: Guard,
}

impl Default for Scratch {
    fn default() -> Self {
        let dir = tempfile::Builder::new().prefix("rayform-test-").tempdir().unwrap();
        // A server that is being killed at the same moment may still add a file.
        let _guard = Guard::new(r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, dir.path());
        Self { dir, _guard }
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

/// Runs a program that must succeed, and gives its trimmed stdout.
#[track_caller]
pub fn checked(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.trim().to_owned()
}
