//! Settings and secrets that come from the environment, never from the command line.

use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::redact;

/// Names a folder, such as a mounted Secret, whose files stand in for the variables of their names.
pub const FOLDER: &str = "RAYFORM_SECRETS_DIR";

/// A variable's value. An empty one, which is how CI passes a missing secret, counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The file that a variable names, or else the mounted file of that name.
pub fn file(name: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from).or_else(|| mounted(name))
}

/// A [`setting`] that from here on is masked in all that rayform prints.
pub fn read(name: &str) -> Result<Option<String>> {
    Ok(setting(name)?.inspect(|secret| redact::register(secret)))
}

/// The text of the file that `name`_FILE names, the variable `name`, or the mounted file of that name.
pub fn setting(name: &str) -> Result<Option<String>> {
    let named = variable(&format!("{name}_FILE")).map(PathBuf::from);
    let Some(file) = named.or_else(|| mounted(name).filter(|_| variable(name).is_none())) else {
        return Ok(variable(name));
    };
    let text = text(&file).context(|| format!("cannot read {name}'s file"))?;
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// The text of a [`setting`] whose variable may hold either that text, known by `sign`, or its path.
pub fn document(name: &str, sign: &str) -> Result<Option<String>> {
    match setting(name)? {
        // It may be a mangled secret rather than a path, so the message does not repeat it.
        Some(path) if !path.contains(sign) && variable(name).as_ref() == Some(&path) => {
            let attempt = || format!("cannot read the file that {name} names");
            text(path.as_ref()).map(Some).context(attempt)
        }
        whole => Ok(whole.map(|whole| whole.replace("\r\n", "\n") + "\n")),
    }
}

/// A file's text, whichever system's editor or shell wrote it.
pub fn text(file: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(file)?).0.replace("\r\n", "\n"))
}

fn mounted(name: &str) -> Option<PathBuf> {
    Some(Path::new(&variable(FOLDER)?).join(name)).filter(|file| file.exists())
}
