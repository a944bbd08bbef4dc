//! The ledger in ConfigMaps, written by compare-and-swap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::observe::CONCURRENCY;
use super::{Cluster, Failure, Resource};
use crate::desired::Target;
use crate::error::{Error, Result};
use crate::id::{Id, MANAGED_BY_LABEL, MANAGER};
use crate::json::{Digest, text};
use crate::ledger::format::{self, HeadDocument, ShardDocument};
use crate::ledger::{Head, Ledger, Record};
use crate::live::Meta;

/// On each of an environment's ConfigMaps, with [`Store::name`] as its value.
const STATE_LABEL: &str = "rayform.dev/state";
const WRITE_TRIES: usize = 3;

pub struct Store {
    cluster: Cluster,
    namespace: String,
    name: String,
    ledger: Ledger,
    /// The ConfigMaps as last read or written, with the size of their documents. `None` until
    /// they have been read.
    stored: Option<BTreeMap<String, (Meta, usize)>>,
    shards: usize,
    unsaved_shards: BTreeSet<usize>,
    is_head_unsaved: bool,
}

impl Store {
    pub fn new(cluster: Cluster, target: &Target) -> Self {
        // The digest keeps project `a-b`, environment `c` apart from project `a`, environment `b-c`.
        let digest = Digest::of(&target.project).and(&target.environment).to_string();
        let plain = |character: char| {
            if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { '-' }
        };
        let stem: String = format!("{}-{}", target.project, target.environment)
            .chars()
            .map(plain)
            .take(44)
            .collect();
        Self {
            cluster,
            namespace: target.state_namespace.clone(),
            name: format!("rayform-{stem}-{}", &digest[..6]),
            ledger: Ledger::default(),
            stored: None,
            shards: 0,
            unsaved_shards: BTreeSet::new(),
            is_head_unsaved: false,
        }
    }

    /// The name of the head's ConfigMap and of the Lease, and the stem of the shards' names.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Reads the ledger, unless the one in memory is still the stored one. True if it was not.
    pub async fn refresh(&mut self) -> Result<bool> {
        let selector = format!("{STATE_LABEL}={}", self.name);
        let query = [("labelSelector", selector.as_str())];
        if let Some(stored) = self.stored.as_ref().filter(|_| !self.is_unsaved()) {
            let (listed, _) =
                self.cluster.list_metadata(&config_maps(), &self.namespace, &query).await?;
            let is_same = |meta: &Meta| {
                stored.get(&meta.name).is_some_and(|(known, _)| known.version == meta.version)
            };
            if listed.len() == stored.len() && listed.iter().all(is_same) {
                return Ok(false);
            }
        }
        self.stored = None;
        let objects = self.cluster.list(&config_maps(), &self.namespace, &query).await?;
        self.open(&objects)?;
        Ok(true)
    }

    /// The stored head alone. One that cannot be understood is blank.
    pub async fn read_head(&self) -> Result<Option<Head>, Failure> {
        let found = self.cluster.get(&config_maps(), &self.namespace, &self.name).await?;
        Ok(found.map(|it| decode(&it).map(|it: HeadDocument| it.head).unwrap_or_default()))
    }

    fn open(&mut self, objects: &[Value]) -> Result<()> {
        let by_name: BTreeMap<&str, &Value> =
            objects.iter().map(|it| (text(&it["metadata"]["name"]), it)).collect();
        let head: Option<HeadDocument> =
            by_name.get(self.name.as_str()).map(|it| decode(it)).transpose()?;
        let count_in_name = |name: &&str| name.rsplit_once("-of-")?.1.parse::<usize>().ok();
        self.shards = match &head {
            Some(head) => head.shards,
            None => by_name.keys().filter_map(count_in_name).max().unwrap_or(0),
        };
        (self.unsaved_shards, self.is_head_unsaved) = (BTreeSet::new(), false);

        let mut ledger = Ledger { is_new: objects.is_empty(), ..Ledger::default() };
        let mut is_incomplete = head.is_none();
        for index in 0..self.shards {
            let Some(object) = by_name.get(self.shard_name(index).as_str()) else {
                (ledger.is_lost, is_incomplete) = (ledger.is_lost || head.is_some(), true);
                continue;
            };
            let shard: ShardDocument<Id, Arc<Record>> = decode(object)?;
            ledger.is_lost |= shard.lost;
            ledger.records.extend(shard.records);
        }
        // With no head and no records, the first save was cut short and nothing was lost.
        ledger.is_lost |= is_incomplete && !ledger.records.is_empty();
        ledger.head = head.map(|document| document.head).unwrap_or_default();
        self.ledger = ledger;
        self.stored = Some(objects.iter().map(entry).collect());
        Ok(())
    }

    /// For when something other than the ConfigMaps shows that there were some.
    pub fn presume_lost(&mut self) {
        self.ledger.is_lost = true;
    }

    /// Whether storing `record` would change more than can be read from the cluster again.
    pub fn is_news(&self, id: &Id, record: Option<&Arc<Record>>) -> bool {
        match (self.ledger.records.get(id), record) {
            (Some(known), Some(record)) => {
                !Arc::ptr_eq(known, record) && known.differs_in_substance(record)
            }
            (known, record) => known.is_some() != record.is_some(),
        }
    }

    /// Sets or removes a record. One that is no news is saved only along with one that is.
    pub fn put(&mut self, id: &Id, record: Option<Arc<Record>>) {
        if self.is_news(id, record.as_ref()) {
            self.unsaved_shards.insert(self.shard_of(id));
        }
        match (self.ledger.records.get_mut(id), record) {
            (Some(known), Some(record)) => *known = record,
            (None, Some(record)) => drop(self.ledger.records.insert(id.clone(), record)),
            (_, None) => drop(self.ledger.records.remove(id)),
        }
    }

    /// Like [`Self::put`], for what a write has taught: it spares the next sync a read.
    pub fn put_written(&mut self, id: &Id, record: Record) {
        self.put(id, Some(Arc::new(record)));
        self.unsaved_shards.insert(self.shard_of(id));
    }

    pub fn set_lost(&mut self, is_lost: bool) {
        if std::mem::replace(&mut self.ledger.is_lost, is_lost) != is_lost {
            self.unsaved_shards.extend(0..self.shards.max(1));
        }
    }

    pub fn amend(&mut self, change: impl FnOnce(&mut Head)) {
        let before = self.ledger.head.clone();
        change(&mut self.ledger.head);
        self.is_head_unsaved |= self.ledger.head != before;
    }

    pub fn is_unsaved(&self) -> bool {
        self.is_head_unsaved || !self.unsaved_shards.is_empty()
    }

    /// Whether the ledger in memory is the one that was last read or written.
    pub fn is_as_stored(&self) -> bool {
        self.stored.is_some() && !self.is_unsaved()
    }

    /// Whether ConfigMaps are missing that there should be.
    pub fn needs_repair(&self) -> bool {
        let names = (0..self.shards).map(|index| self.shard_name(index)).chain([self.name.clone()]);
        self.ledger.is_lost && names.into_iter().any(|name| self.known(&name).is_none())
    }

    pub fn shard_of(&self, id: &Id) -> usize {
        format::shard_of(id, self.shards.max(1))
    }

    /// Makes room for `expected` records, and has the next save put back what is missing.
    pub fn reserve(&mut self, expected: usize) {
        let stored = self.stored.get_or_insert_default();
        let largest =
            stored.iter().filter(|(name, _)| **name != self.name).map(|(_, (_, size))| *size).max();
        let has_head = stored.contains_key(&self.name);
        let needed = format::shards_for(
            expected.max(self.ledger.records.len()),
            self.shards,
            largest.unwrap_or(0),
        );
        if needed != self.shards || !has_head {
            (self.shards, self.is_head_unsaved) = (needed, true);
            self.unsaved_shards = (0..needed).collect();
        }
        let missing: Vec<_> = (0..self.shards)
            .filter(|index| self.known(&self.shard_name(*index)).is_none())
            .collect();
        self.unsaved_shards.extend(missing);
    }

    /// Writes the shards that changed, and then the head.
    pub async fn save(&mut self) -> Result<()> {
        let mut shards: BTreeMap<usize, Vec<_>> =
            self.unsaved_shards.iter().map(|index| (*index, Vec::new())).collect();
        if !shards.is_empty() {
            for (id, record) in &self.ledger.records {
                shards
                    .get_mut(&self.shard_of(id))
                    .into_iter()
                    .for_each(|records| records.push((id, record)));
            }
        }
        let writes = shards.into_iter().map(|(index, records)| {
            let store = &*self;
            async move {
                let document =
                    format::encode(&ShardDocument { lost: store.ledger.is_lost, records });
                (index, store.write(store.shard_name(index), document).await)
            }
        });
        let writes = stream::iter(Vec::from_iter(writes)).buffered(CONCURRENCY);
        let mut outcome = Ok(());
        for (index, written) in writes.collect::<Vec<_>>().await {
            match written {
                Ok(written) => {
                    self.unsaved_shards.remove(&index);
                    self.stored.get_or_insert_default().extend([written]);
                }
                Err(error) => outcome = Err(error),
            }
        }
        outcome?;
        if self.is_head_unsaved {
            let document = format::encode(&HeadDocument {
                shards: self.shards,
                head: self.ledger.head.clone(),
            });
            let written = self.write(self.name.clone(), document).await?;
            self.stored.get_or_insert_default().extend([written]);
            (self.is_head_unsaved, self.ledger.is_new) = (false, false);
            self.delete_replaced_shards().await?;
        }
        Ok(())
    }

    async fn delete_replaced_shards(&mut self) -> Result<()> {
        let suffix = format!("-of-{}", self.shards);
        let stored = self.stored.get_or_insert_default();
        let replaced: Vec<_> = stored
            .extract_if(.., |name, _| *name != self.name && !name.ends_with(&suffix))
            .collect();
        for (_, (meta, _)) in replaced {
            self.cluster.delete(&config_maps(), &self.namespace, &meta, false, false).await?;
        }
        Ok(())
    }

    async fn write(&self, name: String, document: String) -> Result<(String, (Meta, usize))> {
        let version = self.known(&name).map(|meta| meta.version.as_str());
        let object = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": name,
                "namespace": self.namespace,
                "resourceVersion": version,
                "labels": {MANAGED_BY_LABEL: MANAGER, STATE_LABEL: self.name},
            },
            "data": {"format": format::VERSION.to_string(), "ledger.json": document},
        });
        let mut tries = 0;
        loop {
            tries += 1;
            let answer = match version {
                Some(_) => self.cluster.update(&config_maps(), &object, false).await,
                None => self.cluster.create(&config_maps(), &object, false).await,
            };
            let failure = match answer {
                Ok(written) => return Ok(entry(&written)),
                Err(failure) if failure.is_definite && !failure.is_conflict() => {
                    return Err(failure.into());
                }
                Err(failure) => failure,
            };
            // The write may have been made and only its answer lost.
            match self.cluster.get(&config_maps(), &self.namespace, &name).await? {
                Some(found) if found["data"] == object["data"] => return Ok(entry(&found)),
                found
                    if found.as_ref().map(|it| text(&it["metadata"]["resourceVersion"]))
                        != version =>
                {
                    return Err(Error::new(format!("rayform's state in ConfigMap {name} was changed by someone else during the sync"))
                        .hint("sync again"));
                }
                _ if tries == WRITE_TRIES => return Err(failure.into()),
                _ => {}
            }
        }
    }

    fn known(&self, name: &str) -> Option<&Meta> {
        self.stored.as_ref()?.get(name).map(|(meta, _)| meta)
    }

    fn shard_name(&self, index: usize) -> String {
        format!("{}-{}-of-{}", self.name, index + 1, self.shards)
    }
}

fn config_maps() -> Resource {
    Resource::regular("v1", "ConfigMap")
}

fn decode<T: serde::de::DeserializeOwned>(object: &Value) -> Result<T> {
    let data = &object["data"];
    format::decode(
        text(&object["metadata"]["name"]),
        text(&data["format"]),
        text(&data["ledger.json"]),
    )
}

fn entry(object: &Value) -> (String, (Meta, usize)) {
    let meta = Meta::of(object);
    (meta.name.clone(), (meta, text(&object["data"]["ledger.json"]).len()))
}
