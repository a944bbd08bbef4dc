//! `install`, and the daemon under exactly the rights that it prints.

use rayform::json::{items, text};
use serde_json::{Value, json};

use crate::harness::{CLUSTER, Daemon, SECRET, logs, served};
use crate::support::process::checked;
use crate::support::{Lab, Namespace, wait_until};

fn of_kind<'a>(list: &'a Value, kind: &str) -> Vec<&'a Value> {
    items(&list["items"]).iter().filter(|it| it["kind"] == kind).collect()
}

fn container(list: &Value) -> &Value {
    &of_kind(list, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn the_printed_rights_and_flags_are_enough_in_every_mode() {
    for (admission, outer) in [
        ("none", "RayJob"),
        ("kueue", "RayJob"),
        ("appwrapper", "AppWrapper"),
        ("mcad", "AppWrapper"),
    ] {
        let (mut lab, server) = served(admission);
        let (home, state) = (Namespace::fresh(&lab.ns.api), Namespace::fresh(&lab.ns.api));
        let job = "kind: RayJob\nentrypoint: python /app/train.py\nfiles: {/app: code}\n";
        let claim = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: trainer}\n";
        lab.repo.append(
            "environments/test.yaml",
            &format!("context: east\nstateNamespace: {}", state.name),
        );
        lab.repo.edit("rayform.yaml", "demo", &home.name).write("code/train.py", "print()");
        lab.repo.write("workloads/train.yaml", job).write("workloads/account.yaml", claim);
        let start = lab.repo.commit("Job");

        let list =
            lab.repo.rayform(&format!("install --repo {} -n {} -o json", server.url(), home.name));
        let list = list.success().json();
        items(&list["items"]).iter().for_each(|object| drop(home.create(object.clone())));
        let account = home.sign_in(&format!("rayform-{}", home.name));
        let leases = lab.ns.api.collection("Lease", None, &state.name);
        let pods = lab.ns.api.collection("Pod", None, &lab.ns.name);
        wait_until("the rights", || account.get(&leases).is_ok() && account.get(&pods).is_ok());
        let secrets = lab.ns.api.collection("Secret", None, &lab.ns.name);
        assert_eq!(account.get(&secrets).unwrap_err().code, 403);
        lab.act_as(&account);

        let args = items(&container(&list)["args"]).iter();
        let mut command = lab.command("");
        command.args(args.map(|it| text(it).replace("0.0.0.0:8080", "127.0.0.1:0")));
        let mut daemon = Daemon::start(command.env("RAYFORM_WEBHOOK_SECRET", SECRET));
        daemon.says_of(&start, "in sync");
        let mark = lab.proxy.mark();
        exercise(&lab, &mut daemon, outer);
        let output = daemon.running.stop().success();
        assert!(logs(&output).iter().all(|line| line["level"] == "info"), "{output}");
        // A first sync looks for wrappers left by an earlier policy, and can do without.
        let requests = lab.proxy.requests().into_iter().enumerate();
        let mut refused = requests
            .filter(|(at, it)| it.code == 403 && (*at >= mark || it.resource != "appwrappers"));
        assert!(refused.next().inspect(|(_, it)| eprintln!("{it}")).is_none(), "{admission}");
    }
}

/// Runs a job, runs it again, suspends and restarts a cluster, and prunes.
fn exercise(lab: &Lab, daemon: &mut Daemon, outer: &str) {
    let mut push = |message| {
        let commit = lab.repo.commit(message);
        daemon.webhook();
        daemon.says_of(&commit, "in sync");
    };
    lab.start("RayCluster", "first");
    lab.start("RayJob", "train");
    let first_run = lab.ns.uid(outer, "train");
    lab.kuberay().succeed("train");
    lab.repo.write("code/train.py", "print(2)");
    push("Rerun");
    wait_until("a second run", || {
        lab.ns.find(outer, "train").is_some_and(|it| it["metadata"]["uid"] != *first_run)
    });
    if lab.repo.read("environments/test.yaml").contains("queue") {
        lab.repo.append("workloads/first.yaml", "suspend: true");
        push("Suspend");
    }
    lab.repo.write("workloads/first.yaml", format!("{CLUSTER}head: {{cpu: 3}}"));
    push("Restart");
    lab.repo.remove("workloads/account.yaml");
    push("Prune");
    lab.ns.wait_gone("ServiceAccount", "trainer");
}

#[test]
fn the_pod_meets_the_restricted_standard() {
    let (lab, _) = served("none");
    let enforce =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    lab.ns.patch("Namespace", &lab.ns.name, enforce);
    let line =
        format!("install --repo https://bot:marker@git.example/ml -n {} -o json", lab.ns.name);
    let list = lab.repo.rayform(&line).success().never_says("marker").json();
    assert!(of_kind(&list, "ClusterRole").is_empty() && of_kind(&list, "Namespace").is_empty());
    items(&list["items"]).iter().for_each(|object| drop(lab.ns.create(object.clone())));
    let spec = &of_kind(&list, "Deployment")[0]["spec"]["template"]["spec"];
    let dockerfile = include_str!("../../Dockerfile");
    let home = dockerfile.lines().find_map(|line| line.strip_prefix("ENV HOME=")).unwrap();
    let hosts = json!({"name": "hosts", "mountPath": format!("{home}/.ssh")});
    assert!(items(&container(&list)["volumeMounts"]).contains(&hosts));
    lab.ns.create(json!({"kind": "Pod", "metadata": {"name": "daemon"}, "spec": spec}));
}

#[test]
fn the_remote_is_the_clones_and_one_installation_serves_one_cluster() {
    let (lab, _) = served("kueue");
    let list = lab.repo.rayform("install -o json").success().says("give --repo").json();
    assert_eq!(container(&list)["args"][2], "--repo=$(RAYFORM_REPO)");
    assert_eq!(container(&list)["env"][1]["valueFrom"]["secretKeyRef"]["key"], "RAYFORM_REPO");
    lab.repo.rayform("install --repo /srv/ml").success().says("--repo=/srv/ml").says("mount it");
    lab.repo.git("remote add origin git@git.example:acme/ml.git");
    lab.repo.rayform("install").success().says("name: rayform-system").says("kind: ClusterRole");
    lab.repo.rayform("install --no-cluster-queues").success().never_says("kind: ClusterRole");

    lab.repo.write("environments/west.yaml", "namespace: ml\ncontext: west");
    lab.repo.rayform("install").exits(2).says("different contexts");
    let list = lab
        .repo
        .rayform("install -e west --branch 'a$(b)' -o json -- --interval=5m")
        .success()
        .json();
    let flags = [
        "--repo=git@git.example:acme/ml.git",
        "--branch=a$$(b)",
        "--own-context=west",
        "--environment=west",
        "--interval=5m",
    ];
    assert_eq!(items(&container(&list)["args"])[2..], flags);
}

#[test]
fn a_subfolder_and_the_signers_reach_the_daemon() {
    let (lab, server) = served("none");
    let repo = &lab.repo;
    std::fs::create_dir(repo.path().join("deploy")).unwrap();
    repo.git("mv rayform.yaml environments workloads deploy");
    repo.commit("Move");
    checked(&mut repo.program("ssh-keygen", "-q -N '' -t ed25519 -f ../key"));
    let line = format!("-C deploy install --repo {} --signers ../key.pub -o json", server.url());
    let list = repo.rayform(&line).success().json();
    assert_eq!(of_kind(&list, "ConfigMap")[0]["data"]["signers"], repo.read("../key.pub"));

    let mounted = "/etc/rayform/trust/signers";
    let here =
        |flag| text(flag).replace("0.0.0.0:8080", "127.0.0.1:0").replace(mounted, "../key.pub");
    let mut command = lab.command("");
    command.args(items(&container(&list)["args"]).iter().map(here));
    let mut daemon = Daemon::start(&mut command);
    daemon.says_of(&repo.git("rev-parse HEAD"), "is not signed");
}
