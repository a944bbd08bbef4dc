//! The daemon with a pod's credentials, which are always at one path.

use std::process::Command;

use rayform::json::text;
use serde_json::Value;

use crate::harness::{Daemon, appears, served};
use crate::support::Lab;

/// The daemon in a mount namespace, with the test cluster's administrator as its service account.
fn in_pod(lab: &Lab, url: &str) -> Command {
    let admin: Value =
        serde_json::from_slice(&std::fs::read(lab.ns.api.kubeconfig()).unwrap()).unwrap();
    let cluster = &admin["clusters"][0]["cluster"];
    lab.repo.write(
        "../account/ca.crt",
        std::fs::read(text(&cluster["certificate-authority"])).unwrap(),
    );
    lab.repo.write("../account/token", text(&admin["users"][0]["user"]["token"]));
    lab.repo.write("../account/namespace", &lab.ns.name);
    let mount = "mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io \
                 && cp -r ../account /var/run/secrets/kubernetes.io/serviceaccount && exec \"$@\"";
    let daemon = Daemon::command(lab, &format!("--repo {url} --interval 1h"));
    let mut command = lab.repo.program("unshare", "--map-root-user --mount sh -c");
    command.args([mount, "sh"]).arg(daemon.get_program()).args(daemon.get_args());
    let (host, port) =
        text(&cluster["server"]).trim_start_matches("https://").split_once(':').unwrap();
    command.envs([("KUBERNETES_SERVICE_HOST", host), ("KUBERNETES_SERVICE_PORT", port)]);
    command
}

#[test]
#[ignore = "needs the right to make a mount namespace"]
fn its_own_cluster_is_used_only_when_nothing_names_another() {
    let (lab, server) = served("none");
    let pod = || in_pod(&lab, &server.url());
    let refuses = |command: &mut Command| Daemon::start(command).says("cannot read the kubeconfig");
    refuses(pod().env("KUBECONFIG", "../missing"));
    refuses(pod().args(["--kubeconfig", "../missing"]));
    lab.repo.write("../.kube/config", "clusters: [");
    refuses(&mut pod());
    lab.repo.remove("../.kube").append("environments/test.yaml", "context: east").commit("East");
    refuses(&mut pod());
    assert!(!lab.ns.exists("RayCluster", "first"));

    let _daemon = Daemon::start(pod().args(["--own-context", "east"]));
    appears(&lab, "RayCluster", "first");
}
