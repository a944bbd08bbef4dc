//! JSON kept as compact text, and digests of it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A JSON value at rest. A parsed [`Value`] takes over ten times the memory, so what is
/// kept for every workload is kept like this and parsed when it is looked into.
#[derive(Clone, Debug, PartialEq)]
pub struct Json(Box<str>);

impl Json {
    /// The keys of a `Value` come out sorted, so equal values give equal text.
    pub fn new(value: &impl Serialize) -> Self {
        // Most objects fit, and the copy sheds the slack.
        let mut buffer = Vec::with_capacity(4096);
        serde_json::to_writer(&mut buffer, value).expect("only data that JSON can hold is kept");
        Self(str::from_utf8(&buffer).expect("JSON is text").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parse(&self) -> Value {
        serde_json::from_str(self.as_str()).expect("the text was written from a Value")
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.as_str())
    }
}

/// Tells whether content changed. Digests are stored in clusters and appear in generated
/// names, so the function (XXH3, 64 bits) is part of the state format.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u64);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(bytes.as_ref()))
    }

    /// The digest of this content followed by more.
    #[must_use]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(bytes.as_ref(), self.0))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// The items of a list; none if the value is missing or not a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string; empty if the value is missing or not a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
