//! The other tools, at pinned versions from conda-forge, and the fleet in each one's fastest form.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::fleet::{Fleet, IMAGE};
use crate::support::Repo;
use crate::support::plane::assets;

const PACKAGES: [&str; 4] =
    ["kubernetes-helm==4.2.0", "kustomize==5.8.1", "kubernetes-client==1.34.3", "time==1.10"];

pub fn program(name: &str) -> PathBuf {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| assets::installed(&PACKAGES));
    PREFIX.join("bin").join(name)
}

/// One chart that ranges over one values file.
pub fn helm(fleet: &Fleet, folder: &Repo) -> Command {
    let values = json!({"image": IMAGE, "workloads": fleet.members().collect::<Vec<_>>()});
    folder.write("chart/Chart.yaml", "apiVersion: v2\nname: fleet\nversion: 1.0.0\n");
    folder.write("chart/values.yaml", values.to_string());
    folder.write("chart/templates/fleet.yaml", include_str!("chart.tpl"));
    folder.program(program("helm"), "template fleet chart")
}

/// Finished manifests in one file, with no base, patch or transformer.
pub fn kustomize(manifests: &str, folder: &Repo) -> Command {
    folder.write("overlay/fleet.yaml", manifests);
    folder.write("overlay/kustomization.yaml", "resources: [fleet.yaml]\n");
    folder.program(program("kustomize"), "build overlay")
}
