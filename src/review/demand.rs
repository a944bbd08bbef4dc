//! What an environment asks of each queue, before and after.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use serde::Serialize;

use crate::admission::{Admission, QUEUE_LABEL};
use crate::desired::Workload;
use crate::quantity::Quantity;
use crate::quota;

/// What workloads would hold if all but the suspended ran at once, counted as their admission counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Demand {
    pub cpu: Quantity,
    pub memory: Quantity,
    pub gpus: Quantity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct QueueDemand {
    /// `NAME`, `NAMESPACE/NAME` outside the environment's namespace, `(MCAD)` or `(not queued)`.
    pub queue: String,
    pub before: Demand,
    pub after: Demand,
}

impl Demand {
    fn add(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.memory += other.memory;
        self.gpus += other.gpus;
    }
}

impl QueueDemand {
    /// CPU, memory and GPUs, each like `4 → 8 (+4)`.
    pub fn cells(&self) -> [String; 3] {
        let Self { before, after, .. } = self;
        [(before.cpu, after.cpu), (before.memory, after.memory), (before.gpus, after.gpus)].map(
            |(before, after)| {
                let sign = if after > before { "+" } else { "" };
                match before == after {
                    true => before.rounded(),
                    false => format!(
                        "{} → {} ({sign}{})",
                        before.rounded(),
                        after.rounded(),
                        (after - before).rounded()
                    ),
                }
            },
        )
    }
}

/// The queues whose demand differs.
pub fn compare(
    before: &[&Workload],
    after: &[&Workload],
    home_namespace: &str,
) -> Vec<QueueDemand> {
    fn demands(workloads: &[&Workload], home: &str) -> Vec<(String, Demand)> {
        let active =
            workloads.par_iter().filter(|it| it.id.ray_kind().is_some() && !it.lifecycle.suspend);
        active.map(|workload| demand(workload, home)).collect()
    }
    let state = |it: &&Workload| (it.digest, it.lifecycle.suspend);
    let [old, new] = [before, after].map(|side| side.iter().map(state).collect::<HashSet<_>>());
    let (common, gone): (Vec<_>, Vec<_>) =
        before.iter().copied().partition(|it| new.contains(&state(it)));
    let come: Vec<_> = after.iter().copied().filter(|it| !old.contains(&state(it))).collect();

    let mut queues = BTreeMap::<String, [Demand; 2]>::new();
    for (side, workloads) in [gone, come].iter().enumerate() {
        for (queue, demand) in demands(workloads, home_namespace) {
            queues.entry(queue).or_default()[side].add(demand);
        }
    }
    // Most edits move no figure, and then the rest need not be counted.
    queues.retain(|_, [before, after]| before != after);
    if !queues.is_empty() {
        for (queue, demand) in demands(&common, home_namespace) {
            queues.get_mut(&queue).into_iter().flatten().for_each(|sum| sum.add(demand));
        }
    }
    queues
        .into_iter()
        .map(|(queue, [before, after])| QueueDemand { queue, before, after })
        .collect()
}

fn demand(workload: &Workload, home_namespace: &str) -> (String, Demand) {
    let manifest = workload.manifest.parse();
    let queue = match manifest["metadata"]["labels"][QUEUE_LABEL].as_str() {
        Some(queue) if workload.id.namespace == home_namespace => queue.into(),
        Some(queue) => format!("{}/{queue}", workload.id.namespace),
        None if workload.admission == Admission::Mcad => "(MCAD)".into(),
        None => "(not queued)".into(),
    };
    let total = quota::total(&quota::charged(&manifest));
    (
        queue,
        Demand { cpu: total.get(quota::CPU), memory: total.get(quota::MEMORY), gpus: total.gpus() },
    )
}
