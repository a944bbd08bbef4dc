//! Fetches what the planner wants to see, and keeps it for as long as it stays true.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use serde_json::Value;
use tokio::sync::Notify;

use super::watch::Watches;
use super::{Cluster, Failure, Resource};
use crate::live::{Listing, Live, Meta, Observed, Scope, Want};

/// Requests in flight at once.
pub(super) const CONCURRENCY: usize = 32;
/// One list is cheaper than reading more than this share of it by name.
const LIST_SHARE: usize = 5;

pub struct Observer {
    cluster: Cluster,
    observed: Observed,
    watches: Option<Watches>,
}

enum Fetched {
    /// With the `resourceVersion` of the list.
    List(Resource, Vec<Meta>, String),
    /// The server lacks the kind.
    Unserved,
    /// A whole list, fetched for the sake of these names.
    Full(Vec<String>, Vec<Live>),
    Object(String, Option<Arc<Live>>),
}

impl Observer {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, observed: Observed::default(), watches: None }
    }

    pub fn observed(&mut self) -> &mut Observed {
        &mut self.observed
    }

    /// From now on, watches stand in for lists. The result is notified of each change.
    pub fn watch(&mut self) -> Arc<Notify> {
        self.watches.get_or_insert_with(Watches::default).changed()
    }

    /// Starts a pass: what was seen earlier is brought up to date, or is to be listed again.
    pub fn begin(&mut self) {
        for listing in self.observed.listings_mut() {
            listing.age();
            let is_current = self.watches.as_ref().is_some_and(|watches| watches.catch_up(listing));
            if !is_current || !listing.is_usable() {
                listing.expire();
            }
        }
    }

    pub(super) fn note(&mut self, scope: &Scope, name: &str, answer: Option<Arc<Live>>) {
        self.observed.note(scope, name, answer);
    }

    /// Never fails: what cannot be read is marked as unreadable.
    pub async fn fetch(&mut self, wants: Vec<Want>) {
        let mut reads = BTreeMap::<Scope, Vec<String>>::new();
        let mut jobs = Vec::new();
        for want in wants {
            match want {
                Want::List(scope) => jobs.push((scope, None)),
                Want::Read(scope, name) => reads.entry(scope).or_default().push(name),
            }
        }
        for names in reads.values_mut() {
            names.sort_unstable();
            names.dedup();
        }
        self.fill(&mut reads).await;
        for (scope, names) in reads {
            if is_worth_a_list(names.len(), self.observed.entry(&scope)) {
                jobs.push((scope, Some(names)));
            } else {
                jobs.extend(names.into_iter().map(|name| (scope.clone(), Some(vec![name]))));
            }
        }

        let request = |(scope, names): (Scope, Option<Vec<String>>)| {
            let cluster = self.cluster.clone();
            let served = names.map(|names| (self.observed.entry(&scope).served_scope(), names));
            async move {
                let fetched = match served {
                    None => list(&cluster, &scope).await,
                    Some((served, names)) => read(&cluster, &served, names).await,
                };
                (scope, fetched)
            }
        };
        let mut answers = side_by_side(jobs.into_iter().map(request).collect());
        while let Some((scope, fetched)) = answers.next().await {
            let listing = self.observed.entry(&scope);
            if let (Some(watches), Ok(Fetched::List(resource, _, version))) =
                (&mut self.watches, &fetched)
            {
                watches.start(&self.cluster, &listing.scope, resource, version);
            }
            take_in(listing, fetched);
        }
    }

    /// Reads many listed objects from the server's cache, at a fraction of the cost of storage.
    /// What is not there at the very version that is listed stays in `reads`.
    async fn fill(&mut self, reads: &mut BTreeMap<Scope, Vec<String>>) {
        let mut jobs = Vec::new();
        for (scope, names) in &*reads {
            let listing = self.observed.entry(scope);
            let versions: Vec<_> =
                names.iter().filter_map(|name| listing.undetailed(name)).collect();
            if is_worth_a_list(versions.len(), listing) {
                let (cluster, scope) = (self.cluster.clone(), scope.clone());
                let (served, version) = (listing.served_scope(), versions[0].to_owned());
                jobs.push(async move { (read_cached(&cluster, &served, &version).await, scope) });
            }
        }
        let mut answers = side_by_side(jobs);
        while let Some((objects, scope)) = answers.next().await {
            let (listing, names) = (self.observed.entry(&scope), reads.entry(scope).or_default());
            let lacking: Vec<_> =
                names.extract_if(.., |name| listing.undetailed(name).is_some()).collect();
            objects.into_iter().flatten().for_each(|object| listing.fill(object));
            names.extend(lacking.into_iter().filter(|name| listing.undetailed(name).is_some()));
        }
    }
}

fn is_worth_a_list(names: usize, listing: &Listing) -> bool {
    names > CONCURRENCY.max(listing.objects().len() / LIST_SHARE)
}

/// A task each, so that long lists are parsed side by side.
fn side_by_side<F: Future<Output: Send> + Send + 'static>(
    jobs: Vec<F>,
) -> impl Stream<Item = F::Output> {
    let tasks = stream::iter(jobs).map(tokio::spawn);
    tasks.buffer_unordered(CONCURRENCY).map(|answer| answer.expect("fetching does not panic"))
}

fn take_in(listing: &mut Listing, fetched: Result<Fetched, Failure>) {
    match fetched {
        Ok(Fetched::List(resource, listed, _)) => {
            listing.serve(Some(resource.api_version));
            listing.relist(listed.into_iter().map(|meta| Live { meta, detail: None }));
        }
        Ok(Fetched::Unserved) => {
            listing.serve(None);
            listing.relist([]);
        }
        Ok(Fetched::Full(names, objects)) => {
            listing.relist(objects);
            for name in names {
                listing.answer(&name, listing.find(&name).ok().flatten().cloned());
            }
        }
        Ok(Fetched::Object(name, object)) => listing.answer(&name, object),
        Err(failure) => listing.fail(failure.into()),
    }
}

async fn list(cluster: &Cluster, scope: &Scope) -> Result<Fetched, Failure> {
    let list = async |resource: Resource| {
        let (listed, version) = cluster.list_metadata(&resource, &scope.namespace, &[]).await?;
        Ok::<_, Failure>(Fetched::List(resource, listed, version))
    };
    if let Some(resource) = cluster.resource(&scope.api_version, &scope.kind).await? {
        match list(resource).await {
            Err(failure) if failure.is_not_found() => cluster.forget_resources(),
            other => return other,
        }
    }
    // The objects may be there in another version, as with the two generations of AppWrapper.
    match cluster.resource_in_group(scope.group(), &scope.kind).await? {
        Some(resource) => list(resource).await,
        None => Ok(Fetched::Unserved),
    }
}

async fn read_cached(cluster: &Cluster, scope: &Scope, version: &str) -> Option<Vec<Live>> {
    let resource = cluster.resource(&scope.api_version, &scope.kind).await.ok()??;
    let query = [("resourceVersion", version), ("resourceVersionMatch", "NotOlderThan")];
    cluster.list_as(&resource, &scope.namespace, &query, Live::read).await.ok()
}

async fn read(
    cluster: &Cluster,
    scope: &Scope,
    mut names: Vec<String>,
) -> Result<Fetched, Failure> {
    let Some(resource) = cluster.resource(&scope.api_version, &scope.kind).await? else {
        return Ok(Fetched::Full(names, Vec::new()));
    };
    if names.len() > 1 {
        return Ok(Fetched::Full(
            names,
            cluster.list_as(&resource, &scope.namespace, &[], Live::read).await?,
        ));
    }
    let name = names.pop().unwrap_or_default();
    let object: Option<Value> = cluster.find(&resource, &scope.namespace, &name).await?;
    Ok(Fetched::Object(name, object.map(Live::read).map(Arc::new)))
}
