//! Checks JSON against a Kubernetes type of k8s-openapi, with no schema to build or keep.
//!
//! A type's `Deserialize` tells its deserializer what it expects next: a string, a list, a struct
//! with these fields. [`Probe`] compares each such request with the JSON, notes what differs, and
//! answers with an empty value, so that one pass finds every fault and copies no text.

use serde::de::value::{Error, StrDeserializer, StringDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{Report, kubernetes, resources, suggest};

/// Fields that Kubernetes gained after the release that k8s-openapi is built for.
const NEWER_FIELDS: [(&str, &[&str]); 15] = [
    ("PodSpec", &["hostnameOverride", "workloadRef", "schedulingGroup", "evictionResponders"]),
    ("Container", &["restartPolicyRules"]),
    ("EnvVarSource", &["fileKeyRef"]),
    ("VolumeMount", &["bindMountOptions"]),
    ("VolumeProjection", &["podCertificate"]),
    ("EmptyDirVolumeSource", &["mode"]),
    ("GRPCAction", &["mode"]),
    ("HTTPGetAction", &["protocol"]),
    ("ConfigMapVolumeSource", &["defaultUser"]),
    ("SecretVolumeSource", &["defaultUser"]),
    ("ProjectedVolumeSource", &["defaultUser"]),
    ("DownwardAPIVolumeSource", &["defaultUser"]),
    ("DownwardAPIVolumeFile", &["user"]),
    ("KeyToPath", &["user"]),
    ("ServiceAccountTokenProjection", &["user"]),
];

/// `key` is the name that `value` goes by in messages.
pub fn check<T: DeserializeOwned>(key: &str, value: &Value, report: &mut Report) {
    if let Err(error) = T::deserialize(Probe { key, value, report }) {
        report.error(value, format!("`{key}` is not valid: {error}"));
    }
}

/// Reports a value of the wrong type. The value is not repeated, as it may be a secret.
pub fn mismatch(key: &str, value: &Value, expected: &str, report: &mut Report) {
    let found = match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    let hint = match (expected, value) {
        ("text", Value::Bool(_) | Value::Number(_)) => Some("put it in quotes"),
        ("a list", Value::Object(_) | Value::String(_)) => Some("start each item with `- `"),
        (_, Value::String(text)) if text.parse::<i64>().is_ok() || text.parse::<bool>().is_ok() => {
            Some("remove the quotes")
        }
        _ => None,
    };
    report
        .error(value, format!("`{key}` must be {expected}, but is {found}"))
        .maybe_hint(hint.map(Into::into));
}

struct Probe<'a, 'r> {
    key: &'a str,
    value: &'a Value,
    report: &'a mut Report<'r>,
}

impl<'a, 'r> Probe<'a, 'r> {
    fn expect(&mut self, holds: bool, expected: &str) {
        if !holds {
            mismatch(self.key, self.value, expected, self.report);
        }
    }

    fn expect_integer(&mut self, range: std::ops::RangeInclusive<i64>) {
        match self.value.as_i64() {
            Some(number) if range.contains(&number) => {}
            _ if self.value.is_number() => {
                self.report.error(
                    self.value,
                    format!("`{}` must be a whole number up to {}", self.key, range.end()),
                );
            }
            _ => self.expect(false, "a whole number"),
        }
    }

    fn entries(mut self, of: Option<(&'static str, &'static [&'static str])>) -> Entries<'a, 'r> {
        self.expect(self.value.is_object(), "a map");
        Entries { left: self.value.as_object().map(|map| map.iter()), of, current: self }
    }
}

impl<'de> Deserializer<'de> for Probe<'_, '_> {
    type Error = Error;

    /// Asked for by a port that may be a number or a name, and by free-form fields.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(String::new())
    }

    fn deserialize_bool<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.expect(self.value.is_boolean(), "true or false");
        visitor.visit_bool(false)
    }

    fn deserialize_i32<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.expect_integer(i32::MIN.into()..=i32::MAX.into());
        visitor.visit_i32(0)
    }

    fn deserialize_i64<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.expect_integer(i64::MIN..=i64::MAX);
        visitor.visit_i64(0)
    }

    fn deserialize_f64<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.expect(self.value.is_number(), "a number");
        visitor.visit_f64(0.0)
    }

    fn deserialize_str<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.expect(self.value.is_string(), "text");
        visitor.visit_string(String::new())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == "Quantity" {
            resources::quantity(self.key, self.value, self.report);
        }
        let filler =
            if name.ends_with("Time") { "1970-01-01T00:00:00Z".into() } else { String::new() };
        visitor.visit_newtype_struct(StringDeserializer::new(filler))
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.expect(self.value.is_array(), "a list");
        visitor.visit_seq(Items(self, 0))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.entries(None))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.value.is_object() {
            kubernetes::rules_of(name, self.value, self.report);
        }
        visitor.visit_map(self.entries(Some((name, fields))))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i128 u8 u16 u32 u64 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct
        enum identifier ignored_any
    }
}

/// A list, and the index of its next item.
struct Items<'a, 'r>(Probe<'a, 'r>, usize);

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(value) = self.0.value.get(self.1) else { return Ok(None) };
        self.1 += 1;
        seed.deserialize(Probe { key: self.0.key, value, report: self.0.report }).map(Some)
    }
}

struct Entries<'a, 'r> {
    left: Option<serde_json::map::Iter<'a>>,
    /// The struct's name and fields; none for a map with free keys.
    of: Option<(&'static str, &'static [&'static str])>,
    current: Probe<'a, 'r>,
}

impl<'a> Entries<'a, '_> {
    /// Moves to the next entry that the type should see, and gives the key to show it.
    fn advance(&mut self) -> Option<&'a str> {
        loop {
            let (key, value) = self.left.as_mut()?.next()?;
            (self.current.key, self.current.value) = (key, value);
            match self.of {
                // The API server treats null as absent.
                _ if value.is_null() => {}
                None => return Some("-"),
                Some((name, fields)) if !fields.contains(&key.as_str()) => {
                    self.unknown(name, fields)
                }
                // A resource insists on its own values here, and the probe passes on none.
                Some(_) if key == "apiVersion" || key == "kind" => {}
                Some(_) => return Some(key),
            }
        }
    }

    fn unknown(&mut self, name: &str, fields: &[&str]) {
        let Probe { key, value, .. } = self.current;
        if !NEWER_FIELDS.iter().any(|(owner, newer)| *owner == name && newer.contains(&key)) {
            let hint =
                suggest(key, fields.iter().copied()).or_else(|| kubernetes::misplaced(name, key));
            self.current
                .report
                .error(value, format!("Kubernetes' {name} has no field `{key}`"))
                .maybe_hint(hint);
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.advance().map(|key| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let Probe { key, value, .. } = self.current;
        seed.deserialize(Probe { key, value, report: self.current.report })
    }
}
