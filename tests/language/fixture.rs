//! A repository in memory, with one environment, `dev`, until a test adds more.

use std::sync::Arc;

use rayform::desired::{Desired, Workload};
use rayform::diagnostic::{Broken, Diagnostic};
use rayform::project::{Project, Set};
use rayform::source::Memory;
use rayform::yaml;
use serde_json::Value;

#[derive(Clone)]
pub struct Files {
    pub tree: Memory,
    pub sets: Vec<Set>,
}

/// With `text` as workloads/w.yaml, so that the workload's name is `w`.
pub fn workload(text: &str) -> Files {
    let tree = Memory::from([
        ("rayform.yaml", "project: demo\ndefaults: {image: ray}\n"),
        ("environments/dev.yaml", "namespace: ml\n"),
        ("workloads/w.yaml", text),
    ]);
    Files { tree, sets: Vec::new() }
}

pub fn cluster(keys: &str) -> Files {
    workload(&format!("kind: RayCluster\n{keys}"))
}

pub fn job(keys: &str) -> Files {
    workload(&format!("kind: RayJob\nentrypoint: python a.py\n{keys}"))
}

/// Expected values are written as YAML, like the input.
pub fn value(text: &str) -> Value {
    yaml::parse(text).unwrap()
}

impl Files {
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.tree.insert(path, content);
        self
    }

    /// Gives `dev` these keys, from its second line on.
    pub fn environment(self, keys: &str) -> Self {
        self.file("environments/dev.yaml", format!("namespace: ml\n{keys}"))
    }

    pub fn with_prod(self) -> Self {
        self.file("environments/prod.yaml", "namespace: ml-prod")
    }

    pub fn set(mut self, argument: &str) -> Self {
        self.sets.push(argument.parse().unwrap());
        self
    }

    pub fn render_in(&self, environment: &str) -> Result<Desired, Broken> {
        Project::load(&self.tree)?.render(environment, &self.sets)
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.render_in("dev").map_or_else(|broken| broken.0, |desired| desired.diagnostics)
    }

    /// A render that gave neither errors nor warnings.
    #[track_caller]
    pub fn desired(&self) -> Desired {
        let shown: Vec<_> = self.diagnostics().iter().map(ToString::to_string).collect();
        assert!(shown.is_empty(), "{}", shown.join("\n"));
        self.render_in("dev").unwrap()
    }

    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.desired().workloads.iter().map(|workload| workload.id.name.clone()).collect()
    }

    #[track_caller]
    pub fn named(&self, name: &str) -> Arc<Workload> {
        self.desired().workloads.into_iter().find(|workload| workload.id.name == name).expect(name)
    }

    #[track_caller]
    pub fn object(&self) -> Value {
        self.named("w").manifest.parse()
    }

    #[track_caller]
    pub fn spec(&self) -> Value {
        self.object()["spec"].take()
    }

    /// The pod spec of a RayCluster's head.
    #[track_caller]
    pub fn head(&self) -> Value {
        self.spec()["headGroupSpec"]["template"]["spec"].take()
    }

    /// The pod spec of a RayCluster's first worker group.
    #[track_caller]
    pub fn worker(&self) -> Value {
        self.spec()["workerGroupSpecs"][0]["template"]["spec"].take()
    }

    /// There is exactly one problem, an error, and as shown it holds each of `parts`.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) {
        let found = self.diagnostics();
        let shown = found.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        assert!(found.len() == 1 && found[0].is_error(), "expected one error:\n{shown}");
        for part in parts {
            assert!(shown.contains(part), "{part:?} is not in:\n{shown}");
        }
    }
}
