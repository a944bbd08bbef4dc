//! The ledger as text: one head and a power of two of shards, each a JSON document.
//!
//! Every later release must open this, so a field is never renamed or given a new meaning
//! without a new [`VERSION`] and a migration.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Head, Record, is_default};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::json::Digest;

pub const VERSION: u32 = 1;

/// Shards start out with about this many records, and are split at twice as many.
const RECORDS_A_SHARD: usize = 128;
/// Half of what a ConfigMap holds.
const LARGEST_SHARD: usize = 512 * 1024;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeadDocument {
    /// How many shards are in use. Writing this is what puts a new set of shards in force.
    pub shards: usize,
    #[serde(flatten)]
    pub head: Head,
}

/// Generic so that it can be written from references and read into values.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardDocument<I = Id, R = Record> {
    /// Kept in every shard, so that a shard never comes back empty without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: bool,
    pub records: Vec<(I, R)>,
}

/// The shard is a function of the id, so that two writers of a record always meet.
pub fn shard_of(id: &Id, shards: usize) -> usize {
    let digest = Digest::of(&id.namespace).and(&id.name).and(&id.kind).and(&id.group);
    (digest.0 % shards as u64) as usize
}

/// How many shards `records` need, given the `current` number and the largest one's size.
pub fn shards_for(records: usize, current: usize, largest: usize) -> usize {
    let roomy = records.div_ceil(RECORDS_A_SHARD).next_power_of_two();
    match current {
        _ if roomy > current * 2 => roomy,
        _ if largest > LARGEST_SHARD => current * 2,
        _ => current,
    }
}

pub fn encode(document: &impl Serialize) -> String {
    serde_json::to_string(document).expect("the ledger holds only strings, numbers and lists")
}

/// Reads the document of the ConfigMap `name`, which says that it is in format `version`.
pub fn decode<T: DeserializeOwned>(name: &str, version: &str, text: &str) -> Result<T> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::new(format!("rayform's state in ConfigMap {name} is damaged: {cause}")).hint(
            "restore it from a backup, or delete it: rayform then takes over what lives, and \
             holds absent jobs and deletions for approval",
        )
    };
    match version.parse::<u32>() {
        Ok(VERSION) => serde_json::from_str(text).map_err(|cause| damaged(&cause)),
        Ok(newer) if newer > VERSION => Err(Error::new(format!(
            "ConfigMap {name} holds state in format {newer}, and this rayform knows format {VERSION}"
        ))
        .hint("a newer rayform has synced this environment; upgrade this one")),
        _ => Err(damaged(&"it names no format")),
    }
}
