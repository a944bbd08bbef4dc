//! Which replica reconciles an environment: the one that holds its owner Lease.
//!
//! This only shares out the work. What keeps two writers apart is the sync Lease, so a moment
//! with two owners does no harm. Replicas talk through two annotations on the owner Lease.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::coordination::v1 as api;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Shared, replica};
use crate::cluster::lease::{DURATION, Lease, RENEWAL};
use crate::cluster::{Cluster, Failure};
use crate::error::Error;
use crate::json::Digest;

/// What a standby has fetched. A webhook reaches only one replica, and this tells the owner.
const FETCHED: &str = "rayform.dev/fetched";
/// How many environments the least busy standby owns.
const STANDBY_LOAD: &str = "rayform.dev/standby-load";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Undecided,
    Owner,
    /// With the owner's name.
    Standby(String),
    Unreachable(Error),
}

/// A claim to one environment, kept up in the background until it is resigned or dropped.
pub struct Ownership {
    pub role: watch::Receiver<Role>,
    /// Notified when another process has held the sync Lease, and so may have changed the state.
    pub outside_sync: Arc<Notify>,
    resign: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Ownership {
    pub fn seek(shared: Arc<Shared>, cluster: Cluster, namespace: &str, state_name: &str) -> Self {
        let ((roles, role), (resign, resigned)) =
            (watch::channel(Role::Undecided), oneshot::channel());
        let (name, outside_sync) = (format!("{state_name}-owner"), Arc::new(Notify::new()));
        let news = stream::select(
            follow(&cluster, namespace, &name).boxed(),
            follow(&cluster, namespace, state_name).boxed(),
        );
        let candidate = Candidate {
            lease: Lease::new(cluster.clone(), namespace, &name),
            namespace: namespace.into(),
            outside_sync: outside_sync.clone(),
            seen: api::Lease::default(),
            syncer: None,
            renewed: None,
            rests_until: Instant::now(),
            told: (None, None),
            shared,
            cluster,
            name,
            roles,
        };
        Self { role, outside_sync, resign, task: tokio::spawn(candidate.run(news, resigned)) }
    }

    /// Frees the Lease, so that another replica need not wait for it to expire.
    pub async fn resign(self) {
        drop(self.resign);
        let _ = timeout(RENEWAL, self.task).await;
    }
}

fn follow(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
) -> impl Stream<Item = api::Lease> + use<> {
    let leases = Api::namespaced(cluster.client().clone(), namespace);
    // kube takes a silent watch for dead only after this many seconds; by default, five minutes.
    let events =
        watcher(leases, Config::default().timeout(50).fields(&format!("metadata.name={name}")));
    events.default_backoff().applied_objects().filter_map(async |lease| lease.ok())
}

fn holder(lease: &api::Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

struct Candidate {
    shared: Arc<Shared>,
    cluster: Cluster,
    namespace: String,
    name: String,
    lease: Lease,
    roles: watch::Sender<Role>,
    outside_sync: Arc<Notify>,
    /// The owner Lease, and the holder of the sync Lease, as the watch last showed them.
    seen: api::Lease,
    syncer: Option<String>,
    renewed: Option<Instant>,
    /// After giving the Lease up, the time that is left for a standby to take it.
    rests_until: Instant,
    /// What this replica last wrote as a standby: its fetch and its load.
    told: (Option<Digest>, Option<usize>),
}

impl Candidate {
    async fn run(
        mut self,
        mut news: impl Stream<Item = api::Lease> + Unpin,
        mut resigned: oneshot::Receiver<()>,
    ) {
        let (mut due, mut deliveries) = (Instant::now(), self.shared.deliveries.subscribe());
        loop {
            tokio::select! {
                biased;
                _ = &mut resigned => break,
                () = sleep_until(due.max(self.rests_until)) => {
                    self.contend().await;
                    due = Instant::now() + RENEWAL;
                }
                Some(lease) = news.next() => if self.notice(lease) {
                    due = Instant::now();
                },
                _ = deliveries.changed() => {}
            }
            let role = self.roles.borrow().clone();
            match role {
                Role::Owner => self.make_room().await,
                Role::Standby(_) if self.lease.holder().is_some() => self.tell_owner().await,
                _ => {}
            }
        }
        self.assume(Role::Undecided);
        self.lease.release().await;
    }

    /// After a crash and a restart, there is no need to wait for the old Lease to expire.
    async fn acquire(&mut self) -> Result<bool, Failure> {
        let is_acquired = self.lease.try_acquire().await?;
        let is_start = *self.roles.borrow() == Role::Undecided;
        if is_acquired || !is_start || !self.lease.holder().is_some_and(replica::is_predecessor) {
            return Ok(is_acquired);
        }
        self.patch(&json!({"spec": {"holderIdentity": null}})).await;
        self.lease.try_acquire().await
    }

    async fn contend(&mut self) {
        let role = match self.acquire().await {
            Ok(true) => {
                if *self.roles.borrow() != Role::Owner {
                    self.clear_standby_load().await;
                }
                self.renewed = Some(Instant::now());
                Role::Owner
            }
            Ok(false) => {
                self.renewed = None;
                Role::Standby(self.lease.holder().unwrap_or("another replica").into())
            }
            // The state's namespace may be one that the first sync creates.
            Err(failure) if failure.is_not_found() => Role::Owner,
            Err(_) if self.renewed.is_some_and(|at| at.elapsed() < DURATION) => Role::Owner,
            Err(failure) => Role::Unreachable(failure.into()),
        };
        self.assume(role);
    }

    fn assume(&self, role: Role) {
        let before = self.roles.borrow().clone();
        match (before == Role::Owner, role == Role::Owner) {
            (false, true) => self.shared.load.gain(),
            (true, false) => self.shared.load.lose(),
            _ => {}
        }
        // What a standby fetched may be an interval old.
        if matches!((&before, &role), (Role::Standby(_), Role::Owner)) {
            self.shared.cue.notify_one();
        }
        if before != role {
            self.roles.send_replace(role);
        }
    }

    /// Takes in a Lease from the watch, and tells whether the environment is free to take.
    fn notice(&mut self, lease: api::Lease) -> bool {
        if lease.name_any() != self.name {
            let earlier = std::mem::replace(&mut self.syncer, holder(&lease).map(String::from));
            if self.syncer.is_none()
                && earlier.is_some_and(|syncer| !replica::is_this_process(&syncer))
            {
                self.outside_sync.notify_one();
            }
            return false;
        }
        let fetched = lease.annotations().get(FETCHED);
        if fetched != self.seen.annotations().get(FETCHED)
            && fetched
                .is_some_and(|theirs| self.mark().is_none_or(|ours| ours.to_string() != *theirs))
        {
            self.shared.cue.notify_one();
        }
        self.seen = lease;
        holder(&self.seen).is_none()
    }

    fn mark(&self) -> Option<Digest> {
        self.shared.deliveries.borrow().as_ref()?.mark
    }

    fn standby_load(&self) -> Option<usize> {
        self.seen.annotations().get(STANDBY_LOAD)?.parse().ok()
    }

    async fn make_room(&mut self) {
        if self.standby_load().is_some_and(|standby| self.shared.load.sheds_to(standby)) {
            self.assume(Role::Standby("another replica".into()));
            (self.renewed, self.rests_until) = (None, Instant::now() + RENEWAL);
            self.lease.release().await;
        }
    }

    /// A new owner starts afresh, which forgets standbys that have gone.
    async fn clear_standby_load(&mut self) {
        if self.seen.annotations_mut().remove(STANDBY_LOAD).is_some() {
            self.annotate(json!({STANDBY_LOAD: null})).await;
        }
    }

    /// Writes only what is new, since each write restarts the wait for a dead owner's Lease.
    async fn tell_owner(&mut self) {
        let (mark, load, listed) = (self.mark(), self.shared.load.get(), self.standby_load());
        let mut notes = serde_json::Map::new();
        if let Some(mark) = mark.filter(|_| mark != self.told.0) {
            notes.insert(FETCHED.into(), mark.to_string().into());
        }
        if listed.is_none_or(|least| load < least || (load > least && listed == self.told.1)) {
            notes.insert(STANDBY_LOAD.into(), load.to_string().into());
            self.seen.annotations_mut().insert(STANDBY_LOAD.into(), load.to_string());
            self.told.1 = Some(load);
        }
        self.told.0 = mark;
        if !notes.is_empty() {
            self.annotate(notes.into()).await;
        }
    }

    async fn annotate(&self, notes: Value) {
        self.patch(&json!({"metadata": {"annotations": notes}})).await;
    }

    /// A failure only costs time: the Lease still expires, and its owner fetches at each interval.
    async fn patch(&self, patch: &Value) {
        let leases = crate::cluster::lease::resource();
        if let Err(failure) =
            self.cluster.patch(&leases, &self.namespace, &self.name, patch, false).await
        {
            tracing::debug!("cannot amend the owner Lease: {}", failure.error);
        }
    }
}
