//! Keeps secrets out of what rayform prints. One is told by the name beside it, by its shape, or
//! by being a value that is known to be secret.

mod known;
mod manifest;
mod names;
mod patterns;
mod scrubber;

use std::borrow::Cow;
use std::ops::Range;

pub use self::known::{register, remember};
pub use self::manifest::{LAST_APPLIED, holders, manifest};
pub use self::names::looks_secret;
pub use self::scrubber::{Scrubber, scrub};

pub const MASK: &str = "***";
/// Masking anything shorter wherever it appears would garble ordinary words.
const SHORTEST_SECRET: usize = 4;
/// The same for code and a program's output, which are full of short values.
const SHORTEST_DISTINCT: usize = 8;

type Spans = Vec<Range<usize>>;

/// Without the colours and other controls that a job or a file may hold. Lines stay.
pub fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace(|character: char| character.is_control() && character != '\n', " ")
}

/// rayform's own words, safe to print: without registered values, credentials in URLs, tokens of
/// well-known shapes, or the value in the likes of `HF_TOKEN=value`.
pub fn text(text: &str) -> Cow<'_, str> {
    replace(text, [known::credentials(text), patterns::anywhere(text)].concat(), |_| MASK)
}

fn occurrences<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(secret).map(|(at, found)| at..at + found.len())
}

/// Replaces each span, or each run of spans that overlap.
fn replace<'a>(
    text: &'a str,
    mut spans: Spans,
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
            ("https://host/r?sv=1&sig=a%2B", "https://host/r?sv=1&sig=***"),
            ("https://host/r?X-Amz-Signature=abc", "https://host/r?X-Amz-Signature=***"),
            ("HF_TOKEN='a b' python", "HF_TOKEN='***' python"),
            (r#"{"password": "a\"b", "c": 1}"#, r#"{"password": "***", "c": 1}"#),
            (r#""{\"apiKey\":\"ab\"}""#, r#""{\"apiKey\":\"***\"}""#),
            ("{'HF_TOKEN': 'abc'}", "{'HF_TOKEN': '***'}"),
            (r#"-H "X-Api-Key: abc" url"#, r#"-H "X-Api-Key: ***" url"#),
            ("Bearer marker-registered.", "Bearer ***."),
            (&format!("use hf_{} here", "aB".repeat(17)), "use hf_*** here"),
        ] {
            assert_eq!(text(before), after);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for plain in [
            "ssh://git@host/r",
            "git+https://host:8443/r@v1",
            r#"{"a":"http://host:port/a","b":"me@example.com"}"#,
            "max_tokens=5",
            "TOKEN=$TOKEN",
            "TOKEN=\"\" python",
            "TOKEN='*** (after)'",
            "if token == 1",
            "sorted(a, key=len)",
            "sk-learn-baseline-with-a-long-name-seed-1234",
            "hf_hub_download_with_a_very_long_name_indeed",
            "invalid token: expired",
            "é=é://",
        ] {
            assert_eq!(text(plain), plain);
        }
    }
}
