//! A Lease, taken by compare-and-swap and timed by this process's own monotonic clock, so that
//! clocks that disagree cannot give it two holders.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Cluster, Failure, Resource};
use crate::error::{Error, Result};
use crate::id::{MANAGED_BY_LABEL, MANAGER};

/// How long a holder may be silent before its Lease is taken.
pub const DURATION: Duration = Duration::from_secs(15);
pub const RENEWAL: Duration = Duration::from_secs(3);
const API_VERSION: &str = "coordination.k8s.io/v1";
/// Says that state has been stored, which shows a loss even of all of it.
const HAS_STATE_ANNOTATION: &str = "rayform.dev/has-state";

pub struct Lease {
    cluster: Cluster,
    namespace: String,
    name: String,
    identity: String,
    /// The object as last read or written, and when its `spec` was first seen.
    known: Option<(Value, Instant)>,
    /// When the last write that succeeded was sent. Others may count from then.
    written: Instant,
    has_state: bool,
    /// The version that the last attempt to take it was to replace.
    found_at: Option<String>,
}

impl Lease {
    pub fn new(cluster: Cluster, namespace: &str, name: &str) -> Self {
        let host = gethostname::gethostname();
        let identity =
            format!("{}/{}/{:08x}", host.to_string_lossy(), std::process::id(), fastrand::u32(..));
        Self {
            cluster,
            namespace: namespace.into(),
            name: name.into(),
            identity,
            known: None,
            written: Instant::now(),
            has_state: false,
            found_at: None,
        }
    }

    /// Who held it when it was last seen.
    pub fn holder(&self) -> Option<&str> {
        self.known.as_ref()?.0["spec"]["holderIdentity"]
            .as_str()
            .filter(|holder| !holder.is_empty())
    }

    pub fn is_held(&self) -> bool {
        self.holder() == Some(&self.identity)
    }

    /// Takes or renews it, unless another holds it. A silent holder loses it to a caller who
    /// keeps trying for the holder's duration.
    pub async fn try_acquire(&mut self) -> Result<bool, Failure> {
        for is_retry in [false, true] {
            // What we wrote last is most likely still there.
            if is_retry || self.known.is_none() || (self.holder().is_some() && !self.is_held()) {
                self.read().await?;
            }
            if !self.is_available() {
                return Ok(false);
            }
            self.found_at = self.version();
            match self.write(Some(self.identity.clone())).await {
                Ok(()) => return Ok(true),
                Err(failure) if !is_retry && (failure.is_not_found() || !failure.is_definite) => {}
                Err(failure) if failure.is_conflict() => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(false)
    }

    /// Waits for its turn. `on_wait` is told the holder, once. Gives the version that it was at.
    pub async fn acquire(
        &mut self,
        patience: Duration,
        on_wait: impl FnOnce(&str),
    ) -> Result<Option<String>> {
        let (deadline, mut pause, mut on_wait) =
            (Instant::now() + patience, Duration::from_millis(10), Some(on_wait));
        while !self.try_acquire().await? {
            let holder = self.holder().unwrap_or("another sync");
            if Instant::now() > deadline {
                return Err(Error::new(format!(
                    "another sync is under way: {holder} holds Lease {}/{}",
                    self.namespace, self.name
                ))
                .hint("try again when it has ended"));
            }
            on_wait.take().into_iter().for_each(|tell| tell(holder));
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(250));
        }
        Ok(self.found_at.take())
    }

    /// Whether it is still ours, after a time in which it was not kept.
    pub async fn confirm(&mut self) -> Result<bool, Failure> {
        Ok(self.written.elapsed() < RENEWAL || self.renew().await?)
    }

    /// Renews it for as long as this is polled, and returns once it may have passed to another.
    pub async fn keep(&mut self) {
        let mut tried = self.written;
        loop {
            let deadline = self.written + DURATION - RENEWAL;
            sleep_until(deadline.min(tried + RENEWAL)).await;
            tried = Instant::now();
            match timeout_at(deadline, self.renew()).await {
                Ok(Ok(true)) => {}
                Ok(Err(_)) if Instant::now() < deadline => {}
                _ => return,
            }
        }
    }

    async fn renew(&mut self) -> Result<bool, Failure> {
        self.write_as_holder(Some(self.identity.clone())).await
    }

    /// Gives the version that it is left at, if it was ours to the end. If this fails, the Lease
    /// expires by itself.
    pub async fn release(&mut self) -> Option<String> {
        if !self.is_held() {
            return None;
        }
        let released = tokio::time::timeout(RENEWAL, self.write_as_holder(None)).await;
        self.version().filter(|_| matches!(released, Ok(Ok(true))))
    }

    fn version(&self) -> Option<String> {
        Some(self.known.as_ref()?.0["metadata"]["resourceVersion"].as_str()?.into())
    }

    pub fn note_state(&mut self) {
        self.has_state = true;
    }

    /// Whether an earlier holder had stored state.
    pub async fn remembers_state(&mut self) -> Result<bool, Failure> {
        self.read().await?;
        Ok(self.known.as_ref().is_some_and(|(lease, _)| {
            lease["metadata"]["annotations"][HAS_STATE_ANNOTATION] == "true"
        }))
    }

    /// False if it is no longer ours. A renewal whose answer was lost shows as a conflict.
    async fn write_as_holder(&mut self, holder: Option<String>) -> Result<bool, Failure> {
        if self.write(holder.clone()).await.is_ok() {
            return Ok(true);
        }
        self.read().await?;
        if self.is_held() { self.write(holder).await.map(|()| true) } else { Ok(false) }
    }

    fn is_available(&self) -> bool {
        let Some((lease, since)) = &self.known else { return true };
        let duration =
            lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
        self.holder().is_none() || self.is_held() || since.elapsed() > duration
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let found = self.cluster.get(&resource(), &self.namespace, &self.name).await?;
        let known = self.known.take();
        self.known = found.map(|lease| {
            let same = known.filter(|(earlier, _)| earlier["spec"] == lease["spec"]);
            (lease, same.map_or_else(Instant::now, |(_, since)| since))
        });
        Ok(())
    }

    async fn write(&mut self, holder: Option<String>) -> Result<(), Failure> {
        let mut lease = self.known.as_ref().map_or_else(
            || {
                let metadata = json!({"name": self.name, "namespace": self.namespace, "labels": {MANAGED_BY_LABEL: MANAGER}});
                json!({"apiVersion": API_VERSION, "kind": "Lease", "metadata": metadata})
            },
            |(lease, _)| lease.clone(),
        );
        let renewed = format!("{:.6}", Timestamp::now());
        lease["spec"] = json!({"holderIdentity": holder, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": renewed});
        if self.has_state {
            lease["metadata"]["annotations"][HAS_STATE_ANNOTATION] = "true".into();
        }
        let sent = Instant::now();
        let written = match self.known {
            Some(_) => self.cluster.update(&resource(), &lease, false).await?,
            None => self.cluster.create(&resource(), &lease, false).await?,
        };
        (self.known, self.written) = (Some((written, Instant::now())), sent);
        Ok(())
    }
}

pub fn resource() -> Resource {
    Resource::regular(API_VERSION, "Lease")
}
