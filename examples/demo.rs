//! A tour of rayform on a throw-away control plane. Run it with `scripts/demo`.
//!
//! The API server, git and rayform are real. Kueue and KubeRay are played by the tests' stand-ins,
//! as there are no nodes to run pods on.

#[path = "../tests/answers/scene.rs"]
pub mod scene;
#[path = "../tests/support/mod.rs"]
pub mod support;

use std::io::IsTerminal;

use anstream::println;
use anstyle::{AnsiColor, Style};
use support::{Crds, Lab, Namespace, Plane};

const NOTEBOOK: &str = "\
kind: RayCluster
head: {cpu: 2, memory: 8Gi}
autoscaling: true
workers:
  cpu: {cpu: 4, memory: 16Gi, minReplicas: 1, maxReplicas: 4}
";

const FINETUNE: &str = "\
kind: RayJob
entrypoint: python train.py --epochs 3
head: {cpu: 2, memory: 8Gi}
workers:
  gpu: {cpu: 8, memory: 64Gi, gpu: 1, replicas: 2}
";

fn main() {
    narrate("Starting etcd and kube-apiserver on loopback. The first run downloads them.");
    let plane = Plane::start(Crds::Standard);
    let lab = Lab::within(Namespace::named(&plane.api, "ml"), "kueue");
    scene::add_queue(&lab.ns, "main", "research", 8);

    narrate("An environment that queues with Kueue, a cluster and a job.");
    lab.repo.write("workloads/notebook.yaml", NOTEBOOK).write("workloads/finetune.yaml", FINETUNE);
    for file in ["environments/test.yaml", "workloads/notebook.yaml", "workloads/finetune.yaml"] {
        prompt(&format!("cat {file}"));
        println!("{}", lab.repo.read(file).trim_end());
    }
    commit(&lab, "Add a notebook and a fine-tune");
    rayform(&lab, "diff", 1);
    rayform(&lab, "sync", 0);

    narrate("Kueue admits both and rewrites them, and the autoscaler adds two workers.");
    lab.start("RayCluster", "notebook");
    lab.start("RayJob", "finetune");
    lab.kuberay().autoscale("notebook", "cpu", 3, &[]);
    lab.kuberay().ready("notebook");
    rayform(&lab, "status", 0);
    narrate("None of that is drift.");
    rayform(&lab, "diff", 0);

    narrate("Two edits: the cluster's applies in place, and the running job's has to wait.");
    lab.repo.edit("workloads/notebook.yaml", "maxReplicas: 4", "maxReplicas: 8");
    lab.repo.edit("workloads/finetune.yaml", "--epochs 3", "--epochs 5");
    commit(&lab, "Allow more workers, and train for longer");
    rayform(&lab, "diff", 1);
    rayform(&lab, "sync", 0);

    narrate("The first run ends, so the second starts.");
    finish(&lab, "finetune");
    rayform(&lab, "sync", 0);

    narrate("It ends too, and someone deletes it. It does not run again.");
    lab.start("RayJob", "finetune");
    finish(&lab, "finetune");
    rayform(&lab, "sync", 0);
    lab.ns.delete("RayJob", "finetune");
    rayform(&lab, "sync", 0);
    rayform(&lab, "history", 0);

    narrate("A job that asks for 100 GPUs waits, and rayform says why.");
    scene::write(&lab, &[("pretrain", &scene::job(100))]);
    commit(&lab, "Add a pre-training run");
    rayform(&lab, "sync", 0);
    lab.kueue().queue_because("RayJob", "pretrain", "insufficient quota for nvidia.com/gpu");
    scene::occupy(&lab.ns, "research", 0, 1);
    rayform(&lab, "why pretrain", 1);
    show_page(&lab);
}

fn show_page(lab: &Lab) {
    narrate("The daemon syncs by itself, and shows all of this on a page.");
    prompt("rayform daemon");
    let mut daemon = lab.spawn("daemon --listen 127.0.0.1:0");
    let log = daemon.wait_for("in sync").stderr;
    let listening: serde_json::Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    println!("The page:       {}", rayform::json::text(&listening["url"]));
    println!("Files to edit:  {}", lab.repo.path().display());
    if std::io::stdin().is_terminal() {
        println!("Press Enter to remove it all.");
        let _ = std::io::stdin().lines().next();
    }
    daemon.stop().success();
}

fn finish(lab: &Lab, job: &str) {
    lab.kuberay().succeed(job);
    lab.kueue().finish(job);
}

fn commit(lab: &Lab, message: &str) {
    prompt(&format!("git add . && git commit -m '{message}'"));
    lab.repo.commit(message);
}

/// Runs rayform on this terminal. The demo stops unless it exits with `code`.
fn rayform(lab: &Lab, line: &str, code: i32) {
    prompt(&format!("rayform {line}"));
    let terminal = ["TERM", "NO_COLOR"].map(|name| Some((name, std::env::var_os(name)?)));
    let status = lab.command(line).envs(terminal.into_iter().flatten()).status();
    assert_eq!(status.expect("cannot start rayform; use scripts/demo").code(), Some(code));
}

fn narrate(text: &str) {
    let style = AnsiColor::Cyan.on_default();
    println!("\n{style}# {text}{style:#}");
}

fn prompt(line: &str) {
    let style = Style::new().bold();
    println!("\n{style}$ {line}{style:#}");
}
