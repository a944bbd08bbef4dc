//! Settings and secrets that come from the environment, never from the command line.

use crate::error::{Context, Result};

/// A variable's value. An empty one, which is how CI passes a missing secret, counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The secret in the variable `name`, or in the file that `name`_FILE names.
pub fn read(name: &str) -> Result<Option<String>> {
    let Some(file) = variable(&format!("{name}_FILE")) else { return Ok(variable(name)) };
    let text = std::fs::read_to_string(&file).context(|| format!("cannot read {name}_FILE"))?;
    Ok(Some(text.trim().to_owned()).filter(|secret| !secret.is_empty()))
}
