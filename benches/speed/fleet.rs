//! The mixed fleet: RayJobs and RayClusters with one to three worker groups, the same every time.

use serde::Serialize;

use crate::support::Repo;

pub const IMAGE: &str = "rayproject/ray:2.52.0";
const TEAMS: [&str; 5] = ["vision", "speech", "search", "agents", "safety"];

#[derive(Serialize)]
pub struct Member {
    pub kind: &'static str,
    pub name: String,
    pub team: &'static str,
    pub seed: usize,
    pub groups: Vec<Group>,
}

#[derive(Serialize)]
pub struct Group {
    name: String,
    replicas: usize,
    cpu: usize,
    memory: String,
    gpu: usize,
    pool: &'static str,
}

#[derive(Clone)]
pub struct Fleet {
    pub size: usize,
    pub namespace: String,
    /// How many namespaces it is spread over, each with both kinds.
    pub spread: usize,
    pub admission: &'static str,
}

impl Fleet {
    pub fn of(size: usize) -> Self {
        Self { size, namespace: "ml".into(), spread: 1, admission: "none" }
    }

    pub fn members(&self) -> impl Iterator<Item = Member> {
        (0..self.size).map(Member::new)
    }

    pub fn clusters(&self) -> impl Iterator<Item = Member> {
        self.members().filter(|member| member.kind == "RayCluster")
    }

    pub fn namespace_at(&self, index: usize) -> String {
        match index % self.spread {
            0 => self.namespace.clone(),
            other => format!("{}-{other}", self.namespace),
        }
    }

    pub fn uses_kueue(&self) -> bool {
        matches!(self.admission, "kueue" | "appwrapper")
    }

    pub fn environment(&self) -> String {
        let Self { namespace, admission, .. } = self;
        let queue = if self.uses_kueue() { "queue: main" } else { "" };
        format!(
            "namespace: {namespace}\npolicy:\n  admission: {admission}\n  namespaces: [{namespace}-*]\n  {queue}\n"
        )
    }

    /// A repository with no workloads, and no commit.
    pub fn empty_repository(&self) -> Repo {
        let repo = Repo::new();
        // Housekeeping in the background would take a core from what is being timed.
        repo.git("config maintenance.auto false");
        repo.write("rayform.yaml", format!("project: bench\ndefaults:\n  image: {IMAGE}\n"));
        repo.write("environments/prod.yaml", self.environment());
        repo
    }

    /// One committed file for each workload.
    pub fn repository(&self) -> Repo {
        self.repository_with(|member| match self.spread {
            1 => member.definition(),
            _ => format!(
                "{}namespace: {}\n",
                member.definition(),
                self.namespace_at(member.seed / 2)
            ),
        })
    }

    pub fn repository_with(&self, content: impl Fn(&Member) -> String) -> Repo {
        let repo = self.empty_repository();
        for member in self.members() {
            repo.write(&member.path(), content(&member));
        }
        repo.commit("Add the fleet");
        repo
    }
}

impl Member {
    pub fn new(seed: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let group = |index| Group {
            name: format!("group-{index}"),
            replicas: random.usize(1..=8),
            cpu: random.usize(2..=16),
            memory: format!("{}Gi", 8 * random.usize(1..=12)),
            gpu: random.usize(0..=2),
            pool: ["a100", "h100", "l4"][random.usize(..3)],
        };
        let (kind, stem) =
            if seed.is_multiple_of(2) { ("RayCluster", "pool") } else { ("RayJob", "train") };
        let (name, team) = (format!("{stem}-{seed}"), TEAMS[seed % TEAMS.len()]);
        Self { kind, name, team, seed, groups: (0..=seed % 3).map(group).collect() }
    }

    pub fn path(&self) -> String {
        format!("workloads/{}/{}.yaml", self.team, self.name)
    }

    pub fn definition(&self) -> String {
        let Self { kind, name, team, seed, groups } = self;
        let mut text = format!("kind: {kind}\nname: {name}\nlabels: {{team: {team}}}\n");
        if *kind == "RayJob" {
            text += &format!("entrypoint: python train.py --seed {seed}\n");
        }
        text += &format!("env: {{SEED: run-{seed}, WANDB_MODE: offline}}\n");
        text += "volumes: {/ckpt: {claim: checkpoints}}\nhead: {cpu: 2, memory: 8Gi}\nworkers:\n";
        for Group { name, replicas, cpu, memory, gpu, pool } in groups {
            let gpu = if *gpu > 0 { format!("gpu: {gpu}, ") } else { String::new() };
            text += &format!(
                "  {name}: {{replicas: {replicas}, cpu: {cpu}, memory: {memory}, {gpu}nodeSelector: {{pool: {pool}}}}}\n"
            );
        }
        text
    }

    /// Commits a new value of a label, which a live cluster takes in place.
    pub fn relabel(&self, repo: &Repo, value: &str) {
        let labels = format!("labels: {{edit: {value}, ");
        repo.write(&self.path(), self.definition().replace("labels: {", &labels)).commit(value);
    }
}
