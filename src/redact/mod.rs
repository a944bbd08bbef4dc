//! Keeps secrets out of what rayform prints.

mod manifest;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

pub use self::manifest::{LAST_APPLIED, manifest, scrub};

pub const MASK: &str = "***";
/// Masking anything shorter wherever it appears would garble ordinary words.
const SHORTEST_SECRET: usize = 4;

static REGISTERED: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Makes [`text`] mask this value, such as a git token, from now on.
pub fn register(secret: &str) {
    if secret.trim().len() >= SHORTEST_SECRET {
        REGISTERED.write().unwrap_or_else(PoisonError::into_inner).insert(secret.trim().to_owned());
    }
}

/// Text that is safe to print: without registered values, credentials in URLs, or the value
/// in the likes of `HF_TOKEN=value`.
pub fn text(text: &str) -> Cow<'_, str> {
    replace(text, secret_spans(text), |_| MASK)
}

/// Whether a variable, key or flag of this name probably holds a secret itself, rather than say where one is.
pub fn looks_secret(name: &str) -> bool {
    const SECRET: [&str; 12] = [
        "token",
        "secret",
        "secrets",
        "pass",
        "pwd",
        "pat",
        "credential",
        "credentials",
        "creds",
        "dsn",
        "authorization",
        "cookie",
    ];
    const SECRET_ENDING: [&str; 6] =
        ["password", "passwd", "passphrase", "apikey", "accesskey", "authtoken"];
    const REFERENCE: [&str; 9] =
        ["name", "ref", "path", "file", "dir", "mode", "type", "limit", "count"];
    const HARMLESS_KEY: [&str; 7] =
        ["topology", "label", "public", "sort", "cache", "partition", "primary"];
    let words = words(name);
    let words: Vec<&str> = words.split_whitespace().collect();
    let is_secret =
        |word: &&str| SECRET.contains(word) || SECRET_ENDING.iter().any(|end| word.ends_with(end));
    match words.as_slice() {
        [.., last] if REFERENCE.contains(last) => false,
        [.., kind, "key"] if !HARMLESS_KEY.contains(kind) => true,
        [.., "connection", "string"] | [.., "webhook", "url"] | [.., "auth"] => true,
        words => words.iter().any(is_secret),
    }
}

/// `HF_TOKEN`, `hf-token` and `hfToken` all give `hf token`.
fn words(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            words.push(' ');
        }
        after_lower = letter.is_ascii_lowercase();
        words.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    words
}

fn secret_spans(text: &str) -> Vec<Range<usize>> {
    let registered = REGISTERED.read().unwrap_or_else(PoisonError::into_inner);
    let known = registered.iter().flat_map(|secret| occurrences(text, secret));
    let in_urls = text.match_indices("://").filter_map(|(at, _)| credentials(text, at));
    let assigned = text.match_indices('=').filter_map(|(at, _)| assigned(text, at));
    known.chain(in_urls).chain(assigned).collect()
}

fn occurrences<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(secret).map(|(at, found)| at..at + found.len())
}

/// The user and password of the URL whose `://` is at `at`.
fn credentials(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at + "://".len();
    let url = text[start..].split(char::is_whitespace).next()?;
    let authority = url.split('/').next()?;
    // People paste passwords that hold a `/` without escaping it.
    let is_cut_short =
        authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let end = authority.rfind('@').or_else(|| url.rfind('@').filter(|_| is_cut_short))?;
    let is_ssh_user = text[..at].ends_with("ssh") && !url[..end].contains(':');
    (!is_ssh_user).then_some(start..start + end)
}

/// The value after the separator at `at`, if the name before it looks secret.
fn assigned(text: &str, at: usize) -> Option<Range<usize>> {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    let name = &text[text[..at].trim_end_matches(is_name).len()..at];
    if !looks_secret(name) {
        return None;
    }
    let rest = &text[at + 1..];
    let (skip, length) = match rest.chars().next()? {
        '$' | '-' | '=' => return None,
        quote @ ('"' | '\'') => (1, rest[1..].find([quote, '\n'])),
        _ => (
            0,
            rest.find(|letter: char| {
                letter.is_whitespace() || matches!(letter, '&' | '"' | '\'' | '`')
            }),
        ),
    };
    let start = at + 1 + skip;
    Some(start..length.map_or(text.len(), |length| start + length))
}

/// Replaces each span, or each run of spans that overlap.
fn replace<'a>(
    text: &'a str,
    mut spans: Vec<Range<usize>>,
    mut mask: impl FnMut(&str) -> &'static str,
) -> Cow<'a, str> {
    spans.retain(|span| !span.is_empty());
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    let (mut clean, mut done) = (String::new(), 0);
    for span in spans {
        clean.push_str(&text[done..span.start]);
        done = span.end;
        clean.push_str(mask(&text[span]));
    }
    Cow::Owned(clean + &text[done..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_text() {
        register("marker-registered");
        for (before, after) in [
            ("fetch https://bob:p@ss@host/r.git failed", "fetch https://***@host/r.git failed"),
            ("https://ghp_abc@host/r", "https://***@host/r"),
            ("https://bob:a/b@host/r", "https://***@host/r"),
            ("https://host/r?private_token=abc&x=1", "https://host/r?private_token=***&x=1"),
            ("HF_TOKEN='a b' python", "HF_TOKEN='***' python"),
            ("Bearer marker-registered.", "Bearer ***."),
        ] {
            assert_eq!(text(before), after);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for plain in [
            "ssh://git@host/r",
            "git+https://host:8443/r@v1",
            "max_tokens=5",
            "TOKEN=$TOKEN",
            "é=é://",
        ] {
            assert_eq!(text(plain), plain);
        }
    }

    #[test]
    fn names_that_look_secret() {
        for name in [
            "HF_TOKEN",
            "WANDB_API_KEY",
            "PGPASSWORD",
            "redis-password",
            "clientSecret",
            "AWS_SECRET_ACCESS_KEY",
        ] {
            assert!(looks_secret(name), "{name}");
        }
        for name in [
            "secretName",
            "TOKENIZERS_PARALLELISM",
            "key",
            "topologyKey",
            "TOKEN_FILE",
            "max_tokens",
            "",
        ] {
            assert!(!looks_secret(name), "{name}");
        }
    }
}
