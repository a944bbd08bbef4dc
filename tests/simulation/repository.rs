//! The files that people edit.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayform::desired::Desired;
use rayform::project::Project;
use rayform::source::Memory;

pub const NAMES: [&str; 5] = ["job-a", "job-b", "job-c", "cluster-a", "cluster-b"];

/// Each field is a count of its edits.
#[derive(Clone, Default)]
pub struct Definition {
    pub input: u32,
    pub memory: u32,
    pub label: u32,
    pub token: u32,
    pub is_removed: bool,
}

pub struct Repository {
    pub definitions: BTreeMap<&'static str, Definition>,
    pub image: u32,
    pub admission: &'static str,
}

impl Repository {
    pub fn new(admission: &'static str) -> Self {
        Self {
            definitions: NAMES.map(|name| (name, Definition::default())).into(),
            image: 0,
            admission,
        }
    }

    pub fn render(&self) -> Arc<Desired> {
        let mut tree = Memory::default();
        tree.insert(
            "rayform.yaml",
            format!("project: sim\ndefaults: {{image: \"ray:{}\"}}\n", self.image),
        );
        let queue = if self.admission == "kueue" { ", queue: main" } else { "" };
        let policy = format!("policy: {{admission: {}{queue}}}", self.admission);
        tree.insert(
            "environments/sim.yaml",
            format!("namespace: sim\n{policy}\nsafety: {{maxDisruptions: 2}}\n"),
        );
        for (name, Definition { input, memory, label, token, .. }) in
            self.definitions.iter().filter(|(_, it)| !it.is_removed)
        {
            let kind = if name.starts_with("job") {
                format!("RayJob\nentrypoint: work\nrun: t{token}")
            } else {
                "RayCluster".into()
            };
            let memory = memory + 2;
            let text = format!(
                "kind: {kind}\nenv: {{INPUT: v{input}}}\nhead: {{memory: {memory}Gi}}\nlabels: {{team: t{label}}}\n"
            );
            tree.insert(format!("workloads/{name}.yaml"), text);
        }
        let desired = Project::load(&tree).unwrap().render("sim", &[]).unwrap();
        assert!(desired.is_complete(), "{:?}", desired.diagnostics);
        Arc::new(desired)
    }
}
