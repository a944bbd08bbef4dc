//! One environment's connection to its cluster, and its claim to reconcile there.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Notify, watch};

use super::Shared;
use super::journal::Journal;
use super::ownership::Ownership;
use crate::cluster::Cluster;
use crate::desired::Target;
use crate::error::Result;
use crate::reconcile::{Progress, Reconciler, Report, Request, Stop};

pub struct Link {
    pub target: Target,
    pub cluster: Cluster,
    pub state_name: String,
    pub ownership: Ownership,
    /// Only an owner watches the cluster, or keeps it in memory.
    pub reconciler: Option<(Reconciler, Arc<Notify>)>,
    stop: Stop,
}

impl Link {
    pub async fn open(shared: &Arc<Shared>, target: &Target) -> Result<Self> {
        let cluster = shared.connect(target).await?;
        let state_name = Reconciler::new(cluster.clone(), target).state_name().to_owned();
        let ownership =
            Ownership::seek(shared.clone(), cluster.clone(), &target.state_namespace, &state_name);
        let (target, stop) = (target.clone(), Stop::default());
        Ok(Self { target, cluster, state_name, ownership, reconciler: None, stop })
    }

    pub fn serves(&self, target: &Target) -> bool {
        let place =
            |it: &Target| (it.project.clone(), it.context.clone(), it.state_namespace.clone());
        place(&self.target) == place(target)
    }

    /// Once `running` closes, this ends as soon as no run would be left in doubt.
    pub async fn sync(
        &mut self,
        request: &Request,
        journal: &Journal,
        mut running: watch::Receiver<()>,
    ) -> Result<Option<Report>> {
        let (reconciler, _) = self.reconciler.get_or_insert_with(|| {
            let mut reconciler = Reconciler::new(self.cluster.clone(), &self.target);
            reconciler.stop_on(self.stop.clone());
            let changed = reconciler.watch();
            (reconciler, changed)
        });
        let (awaits_lease, began_waiting) = (AtomicBool::new(false), Notify::new());
        let progress = |progress: Progress<'_>| {
            awaits_lease.store(matches!(progress, Progress::Waiting(_)), Ordering::Relaxed);
            began_waiting.notify_one();
            journal.progress(progress);
        };
        let stopped = async {
            let _ = running.changed().await;
            self.stop.request();
            while !awaits_lease.load(Ordering::Relaxed) {
                began_waiting.notified().await;
            }
        };
        tokio::select! {
            report = reconciler.sync(request, &progress) => report.map(|it| Some(it).filter(|_| !self.stop.is_requested())),
            () = stopped => Ok(None),
        }
    }

    pub async fn changed(&mut self) {
        let workloads = async {
            let Some((_, changed)) = &self.reconciler else { return pending().await };
            changed.notified().await;
        };
        tokio::select! {
            Ok(()) = self.ownership.role.changed() => {}
            () = self.ownership.outside_sync.notified() => {}
            () = workloads => {}
        }
    }
}
