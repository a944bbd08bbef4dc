//! Watches on metadata, which spare the daemon its lists and tell it when to look.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use kube::Api;
use kube::core::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::{Cluster, Resource};
use crate::live::{Listing, Meta, Scope};

/// kube takes a silent watch for dead only after this long. A renewal resumes, and lists nothing.
const WATCH_SECONDS: u32 = 50;

#[derive(Default)]
pub(super) struct Watches {
    news: HashMap<Scope, Arc<Mutex<News>>>,
    changed: Arc<Notify>,
    /// Dropping these ends the watches.
    tasks: JoinSet<()>,
}

/// What has happened in a scope since the last pass.
#[derive(Default)]
struct News {
    /// The latest event of each object, and whether that was its deletion.
    events: HashMap<String, (Meta, bool)>,
    /// Whether the watch is running.
    is_live: bool,
    /// Whether it has started over, and so may have missed deletions.
    has_gap: bool,
}

impl Watches {
    pub fn changed(&self) -> Arc<Notify> {
        self.changed.clone()
    }

    pub fn ensure(&mut self, cluster: &Cluster, scope: &Scope, resource: &Resource) {
        if !self.news.contains_key(scope) {
            let news = self.news.entry(scope.clone()).or_default().clone();
            self.tasks.spawn(follow(
                api(cluster, scope, resource),
                scope.clone(),
                news,
                self.changed(),
            ));
        }
    }

    /// Applies the news to a listing. False if that does not make it current.
    pub fn catch_up(&self, listing: &mut Listing) -> bool {
        let Some(news) = self.news.get(&listing.scope) else { return false };
        let mut news = news.lock().expect("no panic under the lock");
        let mut events: Vec<_> = std::mem::take(&mut news.events).into_values().collect();
        // Where a name was used again, its old object goes before the new one comes.
        events.sort_by_key(|(_, is_deleted)| !is_deleted);
        events.into_iter().for_each(|(meta, is_deleted)| listing.notice(meta, is_deleted));
        !std::mem::take(&mut news.has_gap) && news.is_live
    }
}

type Watched = PartialObjectMeta<DynamicObject>;

fn api(cluster: &Cluster, scope: &Scope, resource: &Resource) -> Api<Watched> {
    let (group, version) =
        resource.api_version.rsplit_once('/').unwrap_or(("", &resource.api_version));
    let kind = ApiResource {
        group: group.into(),
        version: version.into(),
        api_version: resource.api_version.clone(),
        kind: resource.kind.clone(),
        plural: resource.plural.clone(),
    };
    match resource.is_namespaced {
        true => Api::namespaced_with(cluster.client.clone(), &scope.namespace, &kind),
        false => Api::all_with(cluster.client.clone(), &kind),
    }
}

async fn follow(api: Api<Watched>, scope: Scope, news: Arc<Mutex<News>>, changed: Arc<Notify>) {
    // Other people's Ray objects can hold up ours. Their ConfigMaps, and our own state, cannot.
    let all_matter = !scope.group().is_empty();
    // The watcher keeps each page of its own first list in memory, with all its managedFields.
    let config = Config::default().page_size(100).timeout(WATCH_SECONDS);
    let mut events = std::pin::pin!(watcher(api, config).default_backoff());
    while let Some(event) = events.next().await {
        let mut news = news.lock().expect("no panic under the lock");
        let (mut object, is_deleted) = match event {
            Ok(Event::Apply(object)) => (object, false),
            Ok(Event::Delete(object)) => (object, true),
            Ok(Event::Init | Event::InitApply(_)) => {
                news.is_live = false;
                continue;
            }
            Ok(Event::InitDone) => {
                (news.is_live, news.has_gap) = (true, true);
                changed.notify_one();
                continue;
            }
            Err(error) => {
                tracing::debug!(kind = scope.kind, namespace = scope.namespace, %error, "watch interrupted");
                news.is_live = false;
                continue;
            }
        };
        object.metadata.managed_fields = None;
        let meta =
            serde_json::to_value(object.metadata).and_then(Meta::deserialize).unwrap_or_default();
        if all_matter || meta.owner.is_some() {
            changed.notify_one();
        }
        news.is_live = true;
        news.events.insert(meta.uid.clone(), (meta, is_deleted));
    }
}
