//! The shapes of Kubernetes names, and ways to make text fit them.

use crate::json::Digest;

pub const DNS_LABEL_RULE: &str =
    "use at most 63 lower-case letters, digits and `-`, with a letter or digit at each end";
pub const LABEL_VALUE_RULE: &str =
    "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

fn is_word(name: &str, longest: usize, at_ends: impl Fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = name.as_bytes();
    bytes.len() <= longest
        && bytes.first().is_some_and(&at_ends)
        && bytes.last().is_some_and(&at_ends)
        && bytes.iter().all(|byte| at_ends(byte) || inside.contains(byte))
}

fn is_lower_or_digit(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

pub fn is_dns_label(name: &str) -> bool {
    is_word(name, 63, is_lower_or_digit, b"-")
}

pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(|part| is_word(part, 253, is_lower_or_digit, b"-"))
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_word(value, 63, u8::is_ascii_alphanumeric, b"-_.")
}

/// The key of a label or an annotation.
pub fn is_qualified(key: &str) -> bool {
    let (has_domain, name) =
        key.split_once('/').map_or((true, key), |(domain, name)| (is_subdomain(domain), name));
    has_domain && !name.is_empty() && is_label_value(name)
}

/// What is wrong with the name of a queue or a priority class, which also becomes a label's value.
pub fn queue_fault(name: &str) -> Option<String> {
    (!is_subdomain(name) || name.len() > 63)
        .then(|| format!("`{name}` is not a valid name: {DNS_LABEL_RULE}"))
}

/// Such as `90s` or `1h30m`.
pub fn is_go_duration(text: &str) -> bool {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    let mut rest = text;
    while !rest.is_empty() {
        let (number, after) =
            rest.split_at(rest.find(|letter| !is_numeric(letter)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        if number.parse::<f64>().is_err()
            || !["ns", "us", "µs", "ms", "s", "m", "h"].contains(&unit)
        {
            return text == "0";
        }
        rest = after;
    }
    !text.is_empty()
}

/// The letters and digits of a text in lower case, with one `-` for each gap.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// A name of at most `limit` characters that starts like `name` and is told apart by `digest`.
pub fn with_digest(name: &str, digest: Digest, limit: usize) -> String {
    const DIGITS: usize = 10;
    let start = name[..name.floor_char_boundary(limit - DIGITS - 1)].trim_end_matches('-');
    format!("{start}-{}", &digest.to_string()[..DIGITS])
}
