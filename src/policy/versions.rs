//! The releases of KubeRay and Kueue that an environment runs.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Word;
use crate::diagnostic::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Versions {
    pub kuberay: Version,
    pub kueue: Version,
}

impl Default for Versions {
    /// The newest releases whose rules rayform knows.
    fn default() -> Self {
        Self { kuberay: Version(1, 7), kueue: Version(0, 19) }
    }
}

impl Versions {
    pub(super) fn problems(&self) -> Vec<Finding> {
        let oldest =
            [("kuberay", self.kuberay, Version(1, 2)), ("kueue", self.kueue, Version(0, 6))];
        let too_old = oldest.into_iter().filter(|(_, given, oldest)| given < oldest);
        too_old
            .map(|(name, given, oldest)| {
                let message =
                    format!("{name} {given} is too old: the oldest supported is {oldest}");
                let hint = format!("if you mean {given}0, put it in quotes");
                Finding::error(format!("/versions/{name}"), message).hint(hint)
            })
            .collect()
    }
}

/// A major and a minor release, such as "0.19".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "Word")]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads `1.7`, `v1.7.0` or `2.52.0-py311`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, rest) = text.strip_prefix('v').unwrap_or(text).split_once('.')?;
        let minor = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl TryFrom<Word> for Version {
    type Error = String;

    fn try_from(word: Word) -> Result<Self, String> {
        Self::parse(&word.0).ok_or_else(|| format!("`{word}` is not a version such as \"1.7\""))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
