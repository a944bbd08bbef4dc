//! Watches on metadata. Each goes on from a list, spares later passes theirs, and says when to look.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::TryStreamExt;
use http::header::ACCEPT;
use kube::core::WatchEvent;
use kube::runtime::watcher::DefaultBackoff;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::api::Item;
use super::{Cluster, Resource};
use crate::live::{Listing, Meta, Scope};

/// The server ends a watch after this long. A renewal resumes, and lists nothing.
const LIFETIME: Duration = Duration::from_secs(50);
/// A watch that outlives its time by this much has lost its peer.
const GRACE: Duration = Duration::from_secs(5);
/// Between the starts of two requests, should something end each at once.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

#[derive(Default)]
pub(super) struct Watches {
    /// Dropping the set of one task ends the watch.
    running: HashMap<Scope, (Arc<Mutex<News>>, JoinSet<()>)>,
    changed: Arc<Notify>,
}

/// What has happened in a scope since the last pass.
#[derive(Default)]
struct News {
    /// The latest event of each object, and whether that was its deletion.
    events: HashMap<String, (Meta, bool)>,
    /// While the watch is down, only a list tells how things stand.
    is_down: bool,
}

impl Watches {
    pub fn changed(&self) -> Arc<Notify> {
        self.changed.clone()
    }

    /// Follows a scope from a list of it at `version`, in place of any earlier watch.
    pub fn start(&mut self, cluster: &Cluster, scope: &Scope, resource: &Resource, version: &str) {
        let watch = Watch {
            client: cluster.client.clone(),
            path: resource.path(&scope.namespace, ""),
            version: version.into(),
            // Other people's Ray objects can hold up ours. Their ConfigMaps, and our own state, cannot.
            all_matter: !scope.group().is_empty(),
            news: Arc::default(),
            changed: self.changed(),
        };
        let (news, mut task) = (watch.news.clone(), JoinSet::new());
        task.spawn(watch.follow());
        self.running.insert(scope.clone(), (news, task));
    }

    /// Applies the news to a listing. False if that does not make it current.
    pub fn catch_up(&self, listing: &mut Listing) -> bool {
        let Some((news, _)) = self.running.get(&listing.scope) else { return false };
        let mut news = lock(news);
        let mut events: Vec<_> = std::mem::take(&mut news.events).into_values().collect();
        // Where a name was used again, its old object goes before the new one comes.
        events.sort_by_key(|(_, is_deleted)| !is_deleted);
        events.into_iter().for_each(|(meta, is_deleted)| listing.notice(meta, is_deleted));
        !news.is_down
    }
}

fn lock(news: &Mutex<News>) -> MutexGuard<'_, News> {
    news.lock().expect("no panic under the lock")
}

struct Watch {
    client: kube::Client,
    path: String,
    /// Of the latest event.
    version: String,
    all_matter: bool,
    news: Arc<Mutex<News>>,
    changed: Arc<Notify>,
}

impl Watch {
    /// Ends when the server no longer has what was missed. The next list starts another.
    async fn follow(mut self) {
        let mut pauses = DefaultBackoff::default();
        loop {
            let started = Instant::now();
            let cause = match timeout(LIFETIME + GRACE, self.listen()).await {
                Ok(Ok(())) => {
                    pauses = DefaultBackoff::default();
                    sleep_until(started + SHORTEST_LIFE).await;
                    continue;
                }
                Ok(Err(error)) => Some(error),
                Err(_) => None,
            };
            tracing::debug!(
                path = self.path,
                cause = cause.as_ref().map(ToString::to_string),
                "watch interrupted"
            );
            lock(&self.news).is_down = true;
            if matches!(cause, Some(kube::Error::Api(status)) if status.code == 410) {
                sleep_until(started + SHORTEST_LIFE).await;
                return self.changed.notify_one();
            }
            sleep(pauses.next().unwrap_or(LIFETIME)).await;
        }
    }

    /// One request, for as long as it lasts.
    async fn listen(&mut self) -> kube::Result<()> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("watch", "true"), ("allowWatchBookmarks", "true")])
            .append_pair("timeoutSeconds", &LIFETIME.as_secs().to_string())
            .append_pair("resourceVersion", &self.version)
            .finish();
        let request = http::Request::get(format!("{}?{query}", self.path)).header(ACCEPT, METADATA);
        let request = request.body(Vec::new()).map_err(kube::Error::HttpError)?;
        let mut events = std::pin::pin!(self.client.request_events::<Item>(request).await?);
        lock(&self.news).is_down = false;
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(item) | WatchEvent::Modified(item) => {
                    self.tell(item.metadata, false)
                }
                WatchEvent::Deleted(item) => self.tell(item.metadata, true),
                WatchEvent::Bookmark(mark) => self.version = mark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            }
        }
        Ok(())
    }

    fn tell(&mut self, meta: Meta, is_deleted: bool) {
        self.version.clone_from(&meta.version);
        let matters = self.all_matter || meta.owner.is_some();
        lock(&self.news).events.insert(meta.uid.clone(), (meta, is_deleted));
        if matters {
            self.changed.notify_one();
        }
    }
}
