//! Push to deploy with no daemon: hooks in a bare repository that run `check` and `sync`.

mod scripts;
mod settings;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::scripts::Hooks;
pub use self::settings::Deployment;
use crate::error::{Error, Result};
use crate::source::{self, plain};

/// Stands for the default branch until that has been pushed. No branch can have this name.
pub const UNDECIDED: &str = "HEAD";

/// A bare repository that is pushed to.
pub struct Server {
    repository: git2::Repository,
}

/// One run of rayform that a push calls for.
#[derive(Debug, PartialEq, Eq)]
pub struct Run<'a> {
    pub deployment: &'a Deployment,
    pub rev: &'a str,
    pub policy: Option<&'a str>,
}

impl Server {
    pub fn open(path: &Path) -> Result<Self> {
        source::start_git();
        let repository = git2::Repository::open(path).map_err(plain)?;
        if !repository.is_bare() {
            return Err(Error::new(format!("{} is not a bare repository", path.display())).hint(
                "hooks belong in the repository that is pushed to: git init --bare NAME.git",
            ));
        }
        Ok(Self { repository })
    }

    pub fn path(&self) -> &Path {
        self.repository.path()
    }

    /// The branch that HEAD names or else `main`, whichever exists or is among `updates`.
    /// `git init --bare` names `master`, though most clones go on to push `main`.
    pub fn default_branch(&self, updates: &str) -> Option<String> {
        let head = self.repository.find_reference("HEAD").ok()?;
        let named = head.symbolic_target().ok()??.strip_prefix("refs/heads/")?;
        let is_there =
            |name: &&str| self.has_branch(name) || pushed(updates, "heads", name).is_some();
        [named, "main"]
            .into_iter()
            .find(is_there)
            .or((named == "main").then_some(named))
            .map(String::from)
    }

    /// Gives a deployment that was [`UNDECIDED`] to the default branch, if there is one by now.
    pub fn decide(&self, deployments: &mut Vec<Deployment>, updates: &str) {
        let Some(branch) = self.default_branch(updates) else { return };
        if deployments.iter().any(|it| it.branch == branch) {
            deployments.retain(|it| it.branch != UNDECIDED);
        }
        for deployment in deployments.iter_mut().filter(|it| it.branch == UNDECIDED) {
            deployment.branch.clone_from(&branch);
        }
    }

    fn has_branch(&self, name: &str) -> bool {
        self.repository.find_reference(&format!("refs/heads/{name}")).is_ok()
    }

    pub fn hooks(&self) -> Hooks {
        let configured = self.repository.config().and_then(|all| all.get_path("core.hooksPath"));
        Hooks::at(self.path().join(configured.unwrap_or(PathBuf::from("hooks"))))
    }

    /// Whether `core.hooksPath` leads out of the repository.
    pub fn may_share_hooks(&self) -> bool {
        self.path().canonicalize().is_ok_and(|own| !self.hooks().folder.starts_with(own))
    }

    /// What a push calls for. `updates` is a hook's input: `OLD NEW REFERENCE` on each line.
    pub fn runs<'a>(&self, deployments: &'a [Deployment], updates: &'a str) -> Vec<Run<'a>> {
        runs(deployments, updates, |branch| self.has_branch(branch))
    }
}

/// What a push moves a branch or tag to.
fn pushed<'a>(updates: &'a str, kind: &str, name: &str) -> Option<&'a str> {
    let reference = format!("refs/{kind}/{name}");
    updates.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, new, updated] if updated == reference => Some(new),
        _ => None,
    })
}

fn runs<'a>(
    all: &'a [Deployment],
    updates: &'a str,
    exists: impl Fn(&str) -> bool,
) -> Vec<Run<'a>> {
    let pushed = |kind: &str, name: &str| pushed(updates, kind, name);
    let is_deletion = |new: &str| new.bytes().all(|digit| digit == b'0');
    let run = |deployment: &'a Deployment| {
        let policy_ref = deployment.guards.policy_ref.as_deref();
        let new_policy = policy_ref.and_then(|name| {
            pushed("heads", name).or_else(|| pushed("tags", name).filter(|_| !exists(name)))
        });
        let rev = match pushed("heads", &deployment.branch) {
            Some(new) => Some(new).filter(|new| !is_deletion(new))?,
            None => new_policy.and(Some(&*deployment.branch)).filter(|branch| exists(branch))?,
        };
        Some(Run { deployment, rev, policy: new_policy.or(policy_ref) })
    };
    all.iter().filter_map(run).collect()
}

impl Run<'_> {
    /// The flags that make a command read what was pushed to the repository at `path`.
    pub fn flags(&self, path: &Path) -> Vec<OsString> {
        let Deployment { folder, guards, .. } = self.deployment;
        let flags = [
            ("--repo", Some(path.as_os_str())),
            ("--rev", Some(self.rev.as_ref())),
            ("-C", folder.as_deref().map(Path::as_os_str)),
            ("--policy-ref", self.policy.map(AsRef::as_ref)),
            ("--signers", guards.signers.as_deref().map(Path::as_os_str)),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?.into()]))
            .flatten()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Guards;

    #[test]
    fn a_push_calls_for_the_branches_that_it_affects() {
        let guards = Guards { policy_ref: Some("policy".into()), signers: None };
        let all = [Deployment { branch: "main".into(), guards, ..Deployment::default() }];
        let called = |updates| -> Vec<_> {
            runs(&all, updates, |_| true).iter().map(|run| (run.rev, run.policy.unwrap())).collect()
        };
        assert_eq!(called("a b refs/heads/main\n"), [("b", "policy")]);
        assert_eq!(called("a c refs/heads/policy\n"), [("main", "c")]);
        assert_eq!(called("a c refs/heads/policy\na b refs/heads/main\n"), [("b", "c")]);
        assert_eq!(called("a b refs/heads/main\n0 c refs/tags/policy\n"), [("b", "policy")]);
        assert_eq!(called("a 000 refs/heads/main\na b refs/tags/main\na b refs/heads/x\n"), []);
    }
}
