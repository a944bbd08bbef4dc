//! The hook files, and the hooks that were there before them.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Context, Error, Result};

const NAMES: [&str; 2] = ["pre-receive", "post-receive"];
const MARK: &str = "# Written by `rayform hook install`.";

pub struct Hooks {
    pub folder: PathBuf,
    /// Where earlier hooks move to. Many find their parts through their own path, so they keep
    /// their name and their depth, and get a symlink to each of their old neighbours.
    pub kept: PathBuf,
}

impl Hooks {
    pub fn at(folder: PathBuf) -> Self {
        let folder = folder.canonicalize().unwrap_or(folder);
        Self { kept: folder.with_added_extension("kept"), folder }
    }

    /// Gives the names of the hooks that it moved aside.
    pub fn install(&self, program: &Path) -> Result<Vec<&'static str>> {
        let foreign: Vec<_> = NAMES.into_iter().filter(|name| self.is_foreign(name)).collect();
        if let Some(name) = foreign.iter().find(|name| exists(&self.kept.join(name))) {
            let (folder, kept) = (self.folder.display(), self.kept.display());
            return Err(Error::new(format!(
                "both {folder} and {kept} have a {name} hook of yours"
            ))
            .hint(format!("merge the two into {kept}/{name}, and install again")));
        }
        let program = program.to_string_lossy();
        let program = shlex::try_quote(&program).context(|| "cannot quote rayform's path")?;
        let write = || {
            fs::create_dir_all(&self.folder)?;
            for name in NAMES {
                let mut script = tempfile::NamedTempFile::new_in(&self.folder)?;
                writeln!(script, "#!/bin/sh\n{MARK}\nexec {program} hook {name}")?;
                script.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
                if foreign.contains(&name) {
                    fs::create_dir_all(&self.kept)?;
                    fs::rename(self.folder.join(name), self.kept.join(name))?;
                }
                script.persist(self.folder.join(name))?;
            }
            if foreign.is_empty() { Ok(()) } else { self.link_neighbours() }
        };
        write().context(|| format!("cannot write the hooks in {}", self.folder.display()))?;
        Ok(foreign)
    }

    fn link_neighbours(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name();
            if !NAMES.iter().any(|ours| name == *ours) && !exists(&self.kept.join(&name)) {
                symlink(self.neighbour(&name), self.kept.join(name))?;
            }
        }
        Ok(())
    }

    fn neighbour(&self, name: &std::ffi::OsStr) -> PathBuf {
        Path::new("..").join(self.folder.file_name().unwrap_or_default()).join(name)
    }

    /// Puts the earlier hooks back.
    pub fn uninstall(&self) -> Result<()> {
        let restore = || -> io::Result<()> {
            for name in NAMES.into_iter().filter(|name| !self.is_foreign(name)) {
                let (ours, earlier) = (self.folder.join(name), self.kept.join(name));
                if exists(&earlier) {
                    fs::rename(earlier, ours)?;
                } else if exists(&ours) {
                    fs::remove_file(ours)?;
                }
            }
            for entry in fs::read_dir(&self.kept).into_iter().flatten().flatten() {
                if fs::read_link(entry.path()).ok() == Some(self.neighbour(&entry.file_name())) {
                    fs::remove_file(entry.path())?;
                }
            }
            // Anything else in it is someone's, and stays.
            let _ = fs::remove_dir(&self.kept);
            Ok(())
        };
        restore().context(|| format!("cannot remove the hooks in {}", self.folder.display()))
    }

    /// Runs the earlier hook of this name as git would have, and tells whether it passed.
    pub fn run_kept(&self, name: &str, input: &[u8]) -> Result<bool> {
        let hook = self.kept.join(name);
        if !hook.metadata().is_ok_and(|found| found.permissions().mode() & 0o111 != 0) {
            return Ok(true);
        }
        let attempt = || format!("cannot run {}", hook.display());
        // Through a shell, because git also runs a script that has no `#!` line.
        let mut command = Command::new("sh");
        command.args(["-c", "exec \"$0\""]).arg(&hook).stdin(Stdio::piped());
        let mut child = command.spawn().context(attempt)?;
        // A hook need not read its input.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        Ok(child.wait().context(attempt)?.success())
    }

    fn is_foreign(&self, name: &str) -> bool {
        let hook = self.folder.join(name);
        let is_ours = |text: String| text.lines().count() == 3 && text.lines().nth(1) == Some(MARK);
        exists(&hook) && !fs::read_to_string(hook).is_ok_and(is_ours)
    }
}

/// Unlike `Path::exists`, true of a broken symlink.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
