//! Settings and secrets that come from the environment, never from the command line.

use crate::error::{Context, Result};
use crate::redact;

/// A variable's value. An empty one, which is how CI passes a missing secret, counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The secret in the variable `name`, or in the file that `name`_FILE names.
/// From here on it is masked in all that rayform prints.
pub fn read(name: &str) -> Result<Option<String>> {
    let secret = match variable(&format!("{name}_FILE")) {
        Some(file) => {
            let text = std::fs::read_to_string(file).context(|| format!("cannot read {name}_FILE"));
            Some(text?.trim().to_owned()).filter(|secret| !secret.is_empty())
        }
        None => variable(name),
    };
    Ok(secret.inspect(|secret| redact::register(secret)))
}
