//! Names that go with secrets.

/// Whether a variable, key or flag of this name probably holds a secret itself, rather than say where one is.
pub fn looks_secret(name: &str) -> bool {
    const SECRET: [&str; 10] = [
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
    const SECRET_ENDING: [&str; 7] =
        ["password", "passwd", "passphrase", "apikey", "accesskey", "token", "secret"];
    const REFERENCE: [&str; 9] =
        ["name", "ref", "path", "file", "dir", "mode", "type", "limit", "count"];
    const HARMLESS_KEY: [&str; 7] =
        ["topology", "label", "public", "sort", "cache", "partition", "primary"];
    // What a language model calls a token.
    const HARMLESS_TOKEN: [&str; 9] =
        ["bos", "eos", "pad", "unk", "sep", "cls", "mask", "per", "stop"];
    let words = words(name);
    let words: Vec<&str> = words.split_whitespace().collect();
    let is_secret =
        |word: &&str| SECRET.contains(word) || SECRET_ENDING.iter().any(|end| word.ends_with(end));
    match words.as_slice() {
        [.., last] if REFERENCE.contains(last) => false,
        [.., kind, "token"] | [.., kind, "token", "id"] if HARMLESS_TOKEN.contains(kind) => false,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_look_secret() {
        for name in [
            "HF_TOKEN",
            "WANDB_API_KEY",
            "PGPASSWORD",
            "HFTOKEN",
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
            "eos_token",
            "pad_token_id",
            "ms_per_token",
            "",
        ] {
            assert!(!looks_secret(name), "{name}");
        }
    }
}
