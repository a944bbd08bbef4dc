//! The three-way merge of what git asks for into what lives.
//!
//! Server-side apply cannot do this job: to it the worker groups are one value with one owner.
//! Here git owns exactly the fields it wrote, at any depth, and all else stays as it is.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::meaning::{Place, are_equivalent, is_default, is_omitted};
use crate::json::Digest;

/// What the last write left for the next merge to go by. It holds no values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ownership {
    /// The fields that git set, so that dropping one from git drops it from the cluster.
    #[serde(default)]
    fields: Fields,
    /// Each value that the server stored otherwise than it was sent. A mutating webhook would
    /// do the same again, so these are not drift.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rewritten: Vec<Digest>,
}

impl Ownership {
    /// Git's ownership of `desired`, with nothing known of what the server makes of it.
    pub fn of(desired: &Value) -> Self {
        let mut fields = Fields::default();
        fields.add(desired, Place::default());
        Self { fields: fields.sorted(), rewritten: Vec::new() }
    }

    /// Ownership once the server has answered a write made for `desired`. Where `sent` fell
    /// short of `desired`, the difference is still to be applied, and old fields still to go.
    #[must_use]
    pub fn after_write(&self, desired: &Value, sent: &Value, answer: &Value, whole: bool) -> Self {
        let mut next = Self::of(desired);
        let unsent = next.mismatches(desired, sent);
        next.rewritten = next.mismatches(desired, answer);
        next.rewritten.retain(|found| self.rewritten.contains(found) || !unsent.contains(found));
        if !whole {
            next.fields.0.extend(&self.fields.0);
            next.fields = next.fields.sorted();
        }
        next
    }

    /// `live` with git's fields as `desired` has them.
    pub fn merge(&self, desired: &Value, live: &Value) -> Value {
        Merge::run(self, desired, live).0
    }

    fn mismatches(&self, desired: &Value, live: &Value) -> Vec<Digest> {
        Merge::run(self, desired, live).1
    }
}

/// A set of paths, each as 32 bits of its digest, sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Fields(Vec<u32>);

impl Fields {
    fn add(&mut self, value: &Value, at: Place) {
        self.0.push(at.path.0 as u32);
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, value)| self.add(value, at.field(key)));
            }
            Value::Array(items) if items.first().is_some_and(Value::is_object) => {
                for (item, name) in items.iter().zip(at.item_names(items)) {
                    self.add(item, at.item(name.0.to_le_bytes()));
                }
            }
            _ => {}
        }
    }

    fn sorted(mut self) -> Self {
        self.0.sort_unstable();
        self.0.dedup();
        self
    }

    fn contains(&self, at: Place) -> bool {
        self.0.binary_search(&(at.path.0 as u32)).is_ok()
    }
}

impl From<Fields> for String {
    fn from(fields: Fields) -> Self {
        BASE64.encode(fields.0.iter().flat_map(|path| path.to_le_bytes()).collect::<Vec<_>>())
    }
}

impl TryFrom<String> for Fields {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64.decode(text)?;
        Ok(Self(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()))
    }
}

struct Merge<'a> {
    ownership: &'a Ownership,
    /// Only for Ray kinds do we know which values are defaults.
    is_ray: bool,
    mismatches: Vec<Digest>,
}

impl Merge<'_> {
    fn run(ownership: &Ownership, desired: &Value, live: &Value) -> (Value, Vec<Digest>) {
        let is_ray = desired["apiVersion"] == crate::ray::API_VERSION;
        let mut merge = Merge { ownership, is_ray, mismatches: Vec::new() };
        let merged = merge.value(Some(desired), Some(live), Place::default());
        (merged.unwrap_or_default(), merge.mismatches)
    }

    fn value(&mut self, desired: Option<&Value>, live: Option<&Value>, at: Place) -> Option<Value> {
        match (desired, live) {
            (None, None) => None,
            (None, Some(live)) => self.undesired(live, at),
            (Some(whole @ Value::Object(desired)), Some(Value::Object(live))) => {
                let merged = self.object(desired, live, at);
                // A variable or a volume has one source, and an item known only by its position may
                // be another one now. Halves of two must not be mixed.
                let is_union =
                    at.is_item && (matches!(at.key, "env" | "volumes") || !at.identifies_items());
                Some(if is_union && merged != *live { whole.clone() } else { merged.into() })
            }
            (Some(Value::Array(desired)), Some(Value::Array(live)))
                if at.identifies_items() || desired.len() == live.len() =>
            {
                Some(self.list(desired, live, at).into())
            }
            (Some(desired), live) => self.leaf(desired, live, at),
        }
    }

    /// A live value that git does not ask for goes only if git put it there.
    fn undesired(&mut self, live: &Value, at: Place) -> Option<Value> {
        if !self.ownership.fields.contains(at) || (self.is_ray && is_default(live, at)) {
            return Some(live.clone());
        }
        match live {
            Value::Object(live) if at.is_shared() => Some(self.object(&Map::new(), live, at))
                .filter(|rest| !rest.is_empty())
                .map(Value::from),
            Value::Array(live) if at.is_shared() => {
                Some(self.list(&[], live, at)).filter(|rest| !rest.is_empty()).map(Value::from)
            }
            _ => None,
        }
    }

    fn leaf(&mut self, desired: &Value, live: Option<&Value>, at: Place) -> Option<Value> {
        let agrees = match live {
            Some(live) => are_equivalent(desired, live, at),
            None => {
                desired.is_null()
                    || (self.is_ray && (is_default(desired, at) || is_omitted(desired, at)))
            }
        };
        if agrees {
            return live.cloned();
        }
        let mismatch = at.path.and(desired.to_string()).and(live.unwrap_or_default().to_string());
        self.mismatches.push(mismatch);
        if self.ownership.rewritten.contains(&mismatch) {
            live.cloned()
        } else {
            Some(desired.clone())
        }
    }

    fn object(
        &mut self,
        desired: &Map<String, Value>,
        live: &Map<String, Value>,
        at: Place,
    ) -> Map<String, Value> {
        let keys = live.keys().chain(desired.keys().filter(|key| !live.contains_key(*key)));
        keys.filter_map(|key| {
            Some((key.clone(), self.value(desired.get(key), live.get(key), at.field(key))?))
        })
        .collect()
    }

    /// Live items keep their order where it has no meaning: the autoscaler addresses worker
    /// groups by position.
    fn list(&mut self, desired: &[Value], live: &[Value], at: Place) -> Vec<Value> {
        let (desired_names, live_names) = (at.item_names(desired), at.item_names(live));
        let in_git_order =
            live_names.iter().filter(|name| desired_names.contains(name)).eq(&desired_names);
        let (first, then) = if at.order_matters(desired) && !in_git_order {
            (&desired_names, &live_names)
        } else {
            (&live_names, &desired_names)
        };
        let position = |names: &[Digest], name| names.iter().position(|other| *other == name);
        first
            .iter()
            .chain(then.iter().filter(|name| !first.contains(name)))
            .filter_map(|&name| {
                let desired = position(&desired_names, name).map(|index| &desired[index]);
                let live = position(&live_names, name).map(|index| &live[index]);
                self.value(desired, live, at.item(name.0.to_le_bytes()))
            })
            .collect()
    }
}
