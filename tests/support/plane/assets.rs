//! Finds the control plane's programs, and installs them and others on first use.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::super::path_variable;
use super::super::process::checked;

const PACKAGES: [&str; 2] = ["kubernetes-server==1.34.3", "etcd==3.4.16"];
const RATTLER: &str = "py-rattler==0.30.0";

pub fn program(name: &str) -> PathBuf {
    // envtest's bundles lack kube-controller-manager, so each program is looked for by itself.
    path_variable("KUBEBUILDER_ASSETS")
        .map(|folder| folder.join(name))
        .filter(|path| path.exists())
        .unwrap_or_else(|| installed(&PACKAGES).join("bin").join(name))
}

/// The prefix in the cache that holds these conda-forge packages, each given as `NAME==VERSION`.
pub fn installed(packages: &[&str]) -> PathBuf {
    let cache = path_variable("XDG_CACHE_HOME")
        .unwrap_or_else(|| std::env::home_dir().expect("HOME is not set").join(".cache"))
        .join("rayform-tests");
    std::fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();

    let prefix = cache.join(packages.join("_").replace("==", "-"));
    let complete = prefix.join("complete");
    if !complete.exists() {
        eprintln!("Installing {} from conda-forge in {}", packages.join(" and "), cache.display());
        let _ = std::fs::remove_dir_all(&prefix);
        if Command::new("micromamba").arg("--version").output().is_ok() {
            let options = ["create", "--yes", "--override-channels", "--channel=conda-forge", "-p"];
            checked(Command::new("micromamba").args(options).arg(&prefix).args(packages));
        } else {
            install_with_python(&prefix, packages);
        }
        File::create(complete).unwrap();
    }
    prefix
}

fn install_with_python(prefix: &Path, packages: &[&str]) {
    let library = tempfile::tempdir().unwrap();
    let pip = ["-m", "pip", "install", RATTLER, "--target"];
    checked(Command::new("python3").args(pip).arg(library.path()));
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", library.path()).args(["-c", include_str!("install.py")]);
    checked(python.arg(prefix).args(packages));
}
