//! Masks secrets in what others say: servers, controllers and jobs, which may echo any of them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{
    MASK, SHORTEST_DISTINCT, SHORTEST_SECRET, Spans, known, manifest, occurrences, patterns,
    replace,
};

/// The secrets of some manifests, in each form that they may be echoed in.
#[derive(Clone, Debug, Default)]
pub struct Scrubber(BTreeSet<String>);

/// A message without the secrets of the manifest that it is about.
pub fn scrub(message: &str, manifest: &Value) -> String {
    Scrubber::of([manifest]).message(message).into()
}

impl Scrubber {
    pub fn of<'a>(manifests: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut forms = BTreeSet::new();
        for (_, secret) in manifests.into_iter().flat_map(|it| manifest::secrets(it, &[])) {
            // `USE_AUTH: "true"` is a switch.
            if secret.to_ascii_lowercase().parse::<bool>().is_ok() {
                continue;
            }
            let decoded = BASE64_STANDARD.decode(&secret).ok();
            forms.extend(decoded.and_then(|bytes| String::from_utf8(bytes).ok()));
            let quoted = Value::from(secret.as_str()).to_string();
            forms.extend([quoted[1..quoted.len() - 1].into(), BASE64_STANDARD.encode(&secret)]);
            forms.insert(secret);
        }
        Self(forms)
    }

    pub fn message<'a>(&self, message: &'a str) -> Cow<'a, str> {
        self.mask(message, patterns::anywhere(message), SHORTEST_SECRET)
    }

    /// A program prints many a `token` and `pass` that is no secret, so a name alone does not
    /// condemn a number, a short value or a phrase.
    pub fn output<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let mut guesses = patterns::in_code(line);
        guesses.retain(|span| {
            let value = line[span.clone()].trim_end_matches([',', ')']);
            value.len() >= SHORTEST_DISTINCT
                && !value.contains(' ')
                && value.parse::<f64>().is_err()
        });
        self.mask(line, guesses, SHORTEST_DISTINCT)
    }

    fn mask<'a>(&self, text: &'a str, mut spans: Spans, shortest: usize) -> Cow<'a, str> {
        let forms = self.0.iter().filter(|form| form.len() >= shortest);
        spans.extend(forms.flat_map(|form| occurrences(text, form)).chain(known::all(text)));
        replace(text, spans, |_| MASK)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::redact::remember;

    #[test]
    fn output_loses_its_secrets_and_keeps_its_figures() {
        let job = json!({"env": [{"name": "API_KEY", "value": "own-value"}, {"name": "AUTH", "value": "none"}]});
        let scrubber = Scrubber::of([&job]);
        for (before, after) in [
            ("401 for own-value\n", "401 for ***\n"),
            ("HF_TOKEN=from-the-cluster\r\n", "HF_TOKEN=***\r\n"),
            ("  api_key: from-the-cluster\n", "  api_key: ***\n"),
        ] {
            assert_eq!(scrubber.output(before), after);
        }
        for plain in ["pass: 0.91234567\n", "token=42, none left", "pass: 3 of 12 done\n"] {
            assert_eq!(scrubber.output(plain), plain);
        }
    }

    #[test]
    fn a_secrets_values_are_known_by_themselves_unless_they_are_plain_words() {
        let data = json!({
            "db": "Zürich-4711", "password": "swordfishes", "user": "ml-platform",
            "config": "[default]\nsecret_key = inner-4711\nKEYMATERIALKEYMATERIAL\n",
        });
        remember(
            &json!({"stringData": data, "data": {"a": BASE64_STANDARD.encode("coded-4711\n")}}),
        );
        let said = "ml-platform [default] Zürich-4711 swordfishes inner-4711 KEYMATERIALKEYMATERIAL coded-4711";
        assert_eq!(Scrubber::default().message(said), "ml-platform [default] *** *** *** *** ***");
    }
}
