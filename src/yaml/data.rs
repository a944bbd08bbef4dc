//! Nodes as plain data, without their places.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Data, Node, literal};

impl Node {
    /// As data in which an ambiguous literal stays text, so that no edit goes unseen, and keys
    /// are sorted.
    pub fn as_typed(&self) -> impl Serialize {
        AsTyped(self)
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            Data::Null => Value::Null,
            Data::Literal(word) => literal::meaning(word).unwrap_or_default(),
            Data::Text(text) => text.as_str().into(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Map(entries) => {
                let mut map = serde_json::Map::new();
                for entry in entries.iter() {
                    map.insert(entry.key.as_str().into(), entry.value.to_json());
                }
                Value::Object(map)
            }
        }
    }
}

struct AsTyped<'a>(&'a Node);

impl Serialize for AsTyped<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.data {
            Data::Literal(word) if !literal::is_ambiguous(word) => {
                literal::meaning(word).serialize(serializer)
            }
            Data::Null | Data::Literal(_) | Data::Text(_) => self.0.as_str().serialize(serializer),
            Data::List(items) => serializer.collect_seq(items.iter().map(AsTyped)),
            Data::Map(entries) => {
                let mut sorted: Vec<_> = entries.iter().map(|it| (&*it.key, &it.value)).collect();
                sorted.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(sorted.into_iter().map(|(key, value)| (key, AsTyped(value))))
            }
        }
    }
}
