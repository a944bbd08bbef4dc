//! Values that this process has learnt to be secret. None is ever forgotten, as an old one may
//! still be valid, and still be in a log.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{PoisonError, RwLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{SHORTEST_DISTINCT, SHORTEST_SECRET, Spans, looks_secret, occurrences, patterns};
use crate::json::text;
use crate::validate::entries;

/// A word this long, in a file that is kept in a Secret, is taken for key material.
const SHORTEST_KEY: usize = 20;

static CREDENTIALS: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());
/// By their first bytes, so that a search takes no longer for there being many.
static VALUES: RwLock<BTreeMap<[u8; SHORTEST_DISTINCT], BTreeSet<String>>> =
    RwLock::new(BTreeMap::new());

/// Has one of rayform's own credentials, such as a git token, masked in all text from now on.
pub fn register(secret: &str) {
    if secret.trim().len() >= SHORTEST_SECRET {
        CREDENTIALS.write().unwrap_or_else(PoisonError::into_inner).insert(secret.trim().into());
    }
}

/// Has the values of a Secret masked in manifests, and in what controllers and jobs say, from now on.
pub fn remember(secret: &Value) {
    let decoded = entries(&secret["data"]).filter_map(|(key, value)| {
        Some((key, String::from_utf8(BASE64_STANDARD.decode(text(value)).ok()?).ok()?))
    });
    let plain = entries(&secret["stringData"]).map(|(key, value)| (key, text(value).to_owned()));
    let mut values = VALUES.write().unwrap_or_else(PoisonError::into_inner);
    for (key, value) in decoded.chain(plain) {
        let value = value.trim();
        let mut parts: Vec<_> = patterns::in_code(value).into_iter().map(|it| &value[it]).collect();
        if value.contains('\n') {
            parts.extend(value.split_whitespace().filter(|word| word.len() >= SHORTEST_KEY));
        } else if is_distinct(value) || looks_secret(key) {
            parts.push(value);
        }
        for part in parts {
            if let Some(start) = part.as_bytes().first_chunk() {
                values.entry(*start).or_default().insert(part.into());
            }
        }
    }
}

/// Whether text that holds this value is unlikely to do so by chance, as it would a user's name.
pub(super) fn is_distinct(value: &str) -> bool {
    let is_name = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"._-".contains(&byte));
    value.len() >= if is_name { SHORTEST_KEY } else { SHORTEST_DISTINCT }
}

pub(super) fn credentials(text: &str) -> Spans {
    let credentials = CREDENTIALS.read().unwrap_or_else(PoisonError::into_inner);
    credentials.iter().flat_map(|secret| occurrences(text, secret)).collect()
}

/// Credentials, and the values of Secrets.
pub(super) fn all(text: &str) -> Spans {
    let (mut spans, values) =
        (credentials(text), VALUES.read().unwrap_or_else(PoisonError::into_inner));
    let starts = text.as_bytes().array_windows().take_while(|_| !values.is_empty());
    for (at, start) in starts.enumerate() {
        let candidates = values.get(start).into_iter().flatten();
        let found = candidates.filter(|value| text.as_bytes()[at..].starts_with(value.as_bytes()));
        spans.extend(found.map(|value| at..at + value.len()));
    }
    spans
}
