//! What the hooks deploy, kept in the repository's git configuration as `rayform.BRANCH.*`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use git2::{Config, ErrorCode};

use super::{Server, UNDECIDED};
use crate::error::Result;
use crate::source::{Guards, plain};

/// A branch, and where a push to it goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deployment {
    pub branch: String,
    /// With none, all of them.
    pub environments: Vec<String>,
    pub folder: Option<PathBuf>,
    pub guards: Guards,
    /// As the variable `KUBECONFIG` is written.
    pub kubeconfig: Option<PathBuf>,
}

impl Server {
    fn settings(&self) -> Result<Config> {
        Config::open(&self.path().join("config")).map_err(plain)
    }

    pub fn deployments(&self) -> Result<Vec<Deployment>> {
        let mut all = BTreeMap::<String, Deployment>::new();
        let read = |entry: &git2::ConfigEntry<'_>| {
            let name = entry.name().ok().and_then(|name| name.strip_prefix("rayform."));
            let Some((branch, key)) = name.and_then(|name| name.rsplit_once('.')) else { return };
            let value = entry.has_value().then(|| entry.value().ok()).flatten().unwrap_or_default();
            let deployment = all.entry(branch.into()).or_default();
            deployment.branch = branch.into();
            match key {
                "environment" if value != "*" => deployment.environments.push(value.into()),
                "folder" => deployment.folder = Some(value.into()),
                "policyref" => deployment.guards.policy_ref = Some(value.into()),
                "signers" => deployment.guards.signers = Some(value.into()),
                "kubeconfig" => deployment.kubeconfig = Some(value.into()),
                _ => {}
            }
        };
        self.settings()?.entries(None).and_then(|entries| entries.for_each(read)).map_err(plain)?;
        Ok(all.into_values().collect())
    }

    /// Replaces what was set for the same branch.
    pub fn remember(&self, deployment: &Deployment) -> Result<()> {
        self.forget(&deployment.branch)?;
        let mut settings = self.settings()?;
        for (key, values) in entries(deployment) {
            for value in values {
                let name = format!("rayform.{}.{key}", deployment.branch);
                // A pattern that matches no value adds one.
                settings.set_multivar(&name, "^$", &value).map_err(plain)?;
            }
        }
        Ok(())
    }

    /// Records what [`Self::decide`] makes of the branches as they are, so that no later one changes it.
    pub fn settle(&self) -> Result<Vec<Deployment>> {
        let before = self.deployments()?;
        let mut after = before.clone();
        self.decide(&mut after, "");
        if after != before {
            after.iter().try_for_each(|deployment| self.remember(deployment))?;
            self.forget(UNDECIDED)?;
        }
        Ok(after)
    }

    pub fn forget(&self, branch: &str) -> Result<()> {
        let mut settings = self.settings()?;
        for (key, _) in entries(&Deployment::default()) {
            match settings.remove_multivar(&format!("rayform.{branch}.{key}"), ".*") {
                Err(error) if error.code() != ErrorCode::NotFound => return Err(plain(error)),
                _ => {}
            }
        }
        Ok(())
    }
}

fn entries(deployment: &Deployment) -> [(&'static str, Vec<String>); 5] {
    let Deployment { environments, folder, guards, kubeconfig, .. } = deployment;
    let path = |path: Option<&Path>| path.iter().map(|path| path.display().to_string()).collect();
    [
        (
            "environment",
            if environments.is_empty() { vec!["*".into()] } else { environments.clone() },
        ),
        ("folder", path(folder.as_deref())),
        ("policyRef", guards.policy_ref.iter().cloned().collect()),
        ("signers", path(guards.signers.as_deref())),
        ("kubeconfig", path(kubeconfig.as_deref())),
    ]
}
