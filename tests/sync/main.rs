//! What a change does, on a real API server, with stand-ins for the controllers.

#[path = "../support/mod.rs"]
pub mod support;

mod basics;
mod clusters;
mod errors;
mod inheritance;
mod jobs;
mod moving;
mod ordering;
mod pruning;
mod revisions;
mod services;
mod state;
mod waiting;

use serde_json::Value;
use support::{Lab, Output};

const MODES: [&str; 4] = ["none", "kueue", "appwrapper", "mcad"];
const QUEUED_MODES: [&str; 3] = ["kueue", "appwrapper", "mcad"];

const CLUSTER: &str = "kind: RayCluster\nhead: {cpu: 1, memory: 2Gi}\nworkers:\n  gpu: {replicas: 2, cpu: 2, memory: 4Gi, gpu: 1}\n";
const JOB: &str = "kind: RayJob\nentrypoint: python train.py\nhead: {cpu: 1, memory: 2Gi}\n";
const SERVICE: &str = "kind: RayService
serve:
  applications: [{name: app, import_path: 'main:app', route_prefix: /}]
workers:
  gpu: {replicas: 4, gpu: 1}
";

/// The steps that these tests are told in.
trait Story {
    fn define(&self, name: &str, text: &str) -> &Self;
    fn edit(&self, name: &str, from: &str, to: &str) -> &Self;
    fn add(&self, name: &str, lines: &str) -> &Self;
    fn undefine(&self, name: &str) -> &Self;
    /// Changes the image that every workload inherits.
    fn bump_default_image(&self) -> &Self;
    /// Commits and syncs.
    fn push(&self) -> Output;
    /// The AppWrapper of that name, or else the object itself.
    fn outer(&self, kind: &str, name: &str) -> Value;
    fn outer_uid(&self, kind: &str, name: &str) -> String;
    /// A workload's entry in `status -o json`.
    fn state(&self, name: &str) -> Value;
    fn phase(&self, name: &str) -> String;
}

impl Story for Lab {
    fn define(&self, name: &str, text: &str) -> &Self {
        self.repo.write(&format!("workloads/{name}.yaml"), text);
        self
    }

    fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        self.repo.edit(&format!("workloads/{name}.yaml"), from, to);
        self
    }

    fn add(&self, name: &str, lines: &str) -> &Self {
        self.repo.append(&format!("workloads/{name}.yaml"), &format!("{lines}\n"));
        self
    }

    fn undefine(&self, name: &str) -> &Self {
        self.repo.remove(&format!("workloads/{name}.yaml"));
        self
    }

    fn bump_default_image(&self) -> &Self {
        self.repo.edit("rayform.yaml", "rayproject/ray:", "mirror/rayproject/ray:");
        self
    }

    #[track_caller]
    fn push(&self) -> Output {
        self.repo.commit("change");
        self.rayform("sync")
    }

    fn outer(&self, kind: &str, name: &str) -> Value {
        self.ns.find("AppWrapper", name).unwrap_or_else(|| self.ns.get(kind, name))
    }

    fn outer_uid(&self, kind: &str, name: &str) -> String {
        self.outer(kind, name)["metadata"]["uid"].to_string()
    }

    fn state(&self, name: &str) -> Value {
        self.rayform(&format!("status {name} -o json")).json()["workloads"][0].clone()
    }

    fn phase(&self, name: &str) -> String {
        self.state(name)["health"]["phase"].as_str().unwrap().into()
    }
}

/// A lab in which the workload has been synced and runs.
fn running(mode: &str, name: &str, text: &str) -> Lab {
    let lab = Lab::new(mode);
    lab.define(name, text).push().success();
    lab.start(text.lines().next().unwrap().trim_start_matches("kind: "), name);
    lab
}

/// A lab in which the job `train` has succeeded, and rayform has seen that.
fn succeeded(mode: &str, text: &str) -> Lab {
    let lab = running(mode, "train", text);
    lab.kuberay().succeed("train");
    lab.rayform("sync").success();
    lab
}

/// How often a command created the workload, under any mode.
fn creations(output: &Output, name: &str) -> usize {
    output
        .writes()
        .iter()
        .filter(|write| write.starts_with("create ") && write.ends_with(&format!("/{name}")))
        .count()
}

fn state_maps(lab: &Lab) -> Vec<Value> {
    lab.ns.select("ConfigMap", "rayform.dev/state")
}
