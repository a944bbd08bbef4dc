//! Finds secrets in text by their shape, or by the name that stands before them.

use std::ops::Range;

use super::{MASK, Spans, looks_secret};

/// How a token starts, how long the rest is at least, and what that holds beside letters and digits.
const SHAPES: [(&str, usize, &str); 16] = [
    ("hf_", 30, ""),
    ("ghp_", 30, ""),
    ("gho_", 30, ""),
    ("ghs_", 30, ""),
    ("github_pat_", 30, "_"),
    ("glpat-", 20, "-_."),
    ("sk-", 30, "-_"),
    ("nvapi-", 30, "-_"),
    ("xoxb-", 20, "-"),
    ("xoxp-", 20, "-"),
    ("AIza", 35, "-_"),
    ("eyJhbGci", 30, "-_."),
    ("wandb_v1_", 30, "_"),
    ("wandb login ", 30, ""),
    ("Bearer ", 16, "-_.+/="),
    ("hooks.slack.com/services/", 20, "/"),
];
/// As they are written in a shell, in JSON inside JSON, and in a rendered entrypoint.
const QUOTES: [&str; 6] = [r"\x22", r"\x27", r#"\""#, r"\'", "\"", "'"];
/// How far the end of a URL's credentials is looked for.
const LONGEST_URL: usize = 2048;

/// What is a secret even in the middle of a sentence.
pub fn anywhere(text: &str) -> Spans {
    let in_urls = text.match_indices("://").filter_map(|(at, _)| credentials(text, at));
    let shaped = SHAPES.iter().flat_map(|shape| shaped(text, *shape));
    let assigned = after_each(text, '=', |at| assignment(text, at));
    let quoted = after_each(text, ':', |at| quoted_field(text, at));
    in_urls.chain(shaped).chain(assigned).chain(quoted).chain(private_keys(text)).collect()
}

/// That, and what is one in a command line, a script or a configuration file.
pub fn in_code(text: &str) -> Spans {
    let mut spans = anywhere(text);
    let calls_curl = text.contains("curl ");
    spans.extend(after_each(text, ' ', |at| argument(text, at, calls_curl)));
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        spans.extend(setting(line).map(|span| start + span.start..start + span.end));
        start += line.len();
    }
    spans
}

pub fn is_secret_flag(word: &str) -> bool {
    word.starts_with("--") && !word.contains(['=', ' ']) && looks_secret(word)
}

/// Never looks inside what it has found, which keeps the time linear.
fn after_each(
    text: &str,
    separator: char,
    find: impl Fn(usize) -> Option<Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    text.match_indices(separator).filter_map(move |(at, _)| {
        let span = find(Some(at).filter(|at| *at >= done)?)?;
        done = span.end;
        // A diff's own mask says whether the value changed.
        (!text[span.start..].starts_with(MASK)).then_some(span)
    })
}

/// The user and password of the URL whose `://` is at `at`.
fn credentials(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at + "://".len();
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_URL)];
    let url = rest.split(|letter: char| letter.is_whitespace() || letter == '"').next()?;
    let authority = url.split('/').next()?;
    // People paste passwords that hold a `/` without escaping it.
    let is_cut_short =
        authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let end = authority.rfind('@').or_else(|| url.rfind('@').filter(|_| is_cut_short))?;
    let is_ssh_user = text[..at].ends_with("ssh") && !url[..end].contains(':');
    (!is_ssh_user).then_some(start..start + end)
}

fn shaped(text: &str, (prefix, shortest, marks): (&str, usize, &str)) -> Spans {
    let (mut spans, mut done) = (Vec::new(), 0);
    for (at, _) in text.match_indices(prefix) {
        if at < done || text[..at].ends_with(|letter: char| letter.is_ascii_alphanumeric()) {
            continue;
        }
        let start = at + prefix.len();
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
        done = text.len() - text[start..].trim_start_matches(is_part).len();
        let rest = text[start..done].trim_end_matches('.');
        // The likes of `sk-learn-baseline` are names.
        let is_name = rest.contains(['-', '_']) && !rest.contains(char::is_uppercase);
        if rest.len() >= shortest && (!is_name || prefix.ends_with(' ')) {
            spans.push(start..start + rest.len());
        }
    }
    spans
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    const LABEL: &str = "PRIVATE KEY-----";
    after_each(text, '-', |at| {
        let start = at + 1;
        text[..start].ends_with(LABEL).then_some(())?;
        let opening = text[..start - LABEL.len()].rsplit("-----").next()?;
        opening.starts_with("BEGIN").then_some(())?;
        Some(start..text[start..].find("-----END").map_or(text.len(), |length| start + length))
    })
}

/// `TOKEN=value`, `token = "value"`, or the signature in a URL.
fn assignment(text: &str, at: usize) -> Option<Range<usize>> {
    let left = text[..at].trim_end_matches(' ');
    let (before, name) = last_name(left);
    let signs_url = before.ends_with(['?', '&'])
        && (matches!(name, "sig" | "key") || name.to_ascii_lowercase().ends_with("signature"));
    if !looks_secret(name) && !signs_url {
        return None;
    }
    match left.len() < at {
        true => quoted(text, after_spaces(text, at + 1)),
        false => value(text, at + 1),
    }
}

/// `"token": "value"`, or the header `"Authorization: value"`.
fn quoted_field(text: &str, at: usize) -> Option<Range<usize>> {
    let mut left = &text[..at];
    while let Some(shorter) = QUOTES.iter().find_map(|quote| left.strip_suffix(quote)) {
        left = shorter;
    }
    let (before, name) = last_name(left);
    let start = Some(at + 1).filter(|_| looks_secret(name)).map(|it| after_spaces(text, it))?;
    if left.len() < at {
        return quoted(text, start);
    }
    let opening = &text[text.floor_char_boundary(before.len().saturating_sub(1))..];
    let quote = QUOTES.iter().find(|quote| opening.starts_with(**quote))?;
    (start > at + 1 && !text[start..].starts_with('$')).then(|| until(text, start, quote))
}

/// `--token value`, or curl's `-u user:password`, where `at` is the space.
fn argument(text: &str, at: usize, calls_curl: bool) -> Option<Range<usize>> {
    let (_, flag) = last_name(&text[..at]);
    let is_secret = is_secret_flag(flag) || (calls_curl && matches!(flag, "-u" | "--user"));
    let start = Some(at).filter(|_| is_secret).map(|at| after_spaces(text, at))?;
    value(text, start).filter(|_| !text[start..].starts_with('-'))
}

/// A line that is `token: a value` or `token = value`.
fn setting(line: &str) -> Option<Range<usize>> {
    let line = line.trim_end();
    let entry = line.trim_start().trim_start_matches("- ");
    let (name, rest) = entry.split_once(' ')?;
    let value = match name.strip_suffix(':') {
        Some(_) => rest.trim_start(),
        // Not a call, and not a string, which is found with its quotes left in place.
        None => Some(rest.trim_start().strip_prefix("= ")?.trim_start())
            .filter(|value| !value.contains([' ', '(', '[', '"', '\'']))?,
    };
    looks_secret(name).then_some(line.len() - value.len()..line.len())
}

/// Splits off the name that `text` ends with.
fn last_name(text: &str) -> (&str, &str) {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    text.split_at(text.trim_end_matches(is_name).len())
}

fn after_spaces(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start_matches(' ').len()
}

/// The word or the quoted text at `start`, unless it only refers to a variable.
fn value(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    if QUOTES.iter().any(|quote| rest.starts_with(quote)) {
        return quoted(text, start);
    }
    if rest.starts_with(['$', '=']) || rest.starts_with(r"\x24") {
        return None;
    }
    let ends = |letter: char| letter.is_whitespace() || matches!(letter, '&' | '"' | '\'' | '`');
    Some(start..rest.find(ends).map_or(text.len(), |length| start + length))
}

/// What is inside the quotes that open at `start`. A shell spells one quote as several: `'\''`.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let (mut rest, mut opened) = (&text[start..], Vec::new());
    while let Some(quote) = QUOTES.iter().find(|quote| rest.starts_with(**quote)) {
        rest = &rest[quote.len()..];
        opened.push(*quote);
    }
    let (opening, closing) = opened.split_at(opened.len() / 2);
    (opening != closing).then(|| until(text, text.len() - rest.len(), opened[opened.len() - 1]))
}

/// From `start` to the closing quote, or else to the end of the line.
fn until(text: &str, start: usize, quote: &str) -> Range<usize> {
    let closes = |&end: &usize| {
        let rest = &text.as_bytes()[end..];
        let is_escaped = quote == "\"" && text.as_bytes()[end - 1] == b'\\';
        rest[0] == b'\n' || (rest.starts_with(quote.as_bytes()) && !is_escaped)
    };
    start..(start..text.len()).find(closes).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::redact::replace;

    fn masked(code: &str) -> String {
        replace(code, in_code(code), |_| MASK).into()
    }

    #[test]
    fn code_loses_its_secrets_and_nothing_else() {
        let key =
            |body| format!("-----BEGIN RSA PRIVATE KEY-----{body}-----END RSA PRIVATE KEY-----\na");
        for (before, after) in [
            ("a --api-key  abc --lr 1", "a --api-key  *** --lr 1"),
            ("curl -u bob:abc url", "curl -u *** url"),
            ("api_key = \"abc\"  # mine", "api_key = \"***\"  # mine"),
            ("a = 1\nsecret_key = a/b\r\nb = 2", "a = 1\nsecret_key = ***\r\nb = 2"),
            ("- password: a b\n- user: c", "- password: ***\n- user: c"),
            (&format!("wandb login {}; a", "0f".repeat(20)), "wandb login ***; a"),
            (&key("\nabc\ndef\n"), &key(MASK)),
        ] {
            assert_eq!(masked(before), after);
        }
        for plain in ["token = next(tokens)", "python -u a.py", "a --use-auth --lr 1", "token:\n"] {
            assert_eq!(masked(plain), plain);
        }
    }

    #[test]
    fn no_text_panics_and_hostile_text_ends() {
        let pieces = [
            "token",
            "=",
            ":",
            " ",
            "\n",
            "'",
            "\"",
            "\\",
            r"\x22",
            "é",
            "://",
            "@",
            "--",
            "hf_",
            "PRIVATE KEY-----",
            "-----BEGIN ",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            masked(
                &(0..random.usize(..9)).filter_map(|_| random.choice(pieces)).collect::<String>(),
            );
        }
        for piece in ["token=", "a://", "sk-", "\"token\":", " "] {
            assert!(!masked(&piece.repeat(20_000)).is_empty());
        }
    }
}
