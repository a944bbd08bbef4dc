//! A tree held in memory.

use std::collections::BTreeMap;

use super::files::{normal, within_limit};
use super::{Entry, Tree};
use crate::error::Result;
use crate::json::Digest;

/// Files by path. `Memory::from([("rayform.yaml", "project: demo")])` makes one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory(pub BTreeMap<String, Vec<u8>>);

impl Memory {
    pub fn insert(&mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) {
        self.0.insert(path.into(), content.into());
    }

    pub fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    #[must_use]
    pub fn with(mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.insert(path, content);
        self
    }
}

impl<P: Into<String>, C: Into<Vec<u8>>> FromIterator<(P, C)> for Memory {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, content)| (path.into(), content.into())).collect())
    }
}

impl<P: Into<String>, C: Into<Vec<u8>>, const N: usize> From<[(P, C); N]> for Memory {
    fn from(files: [(P, C); N]) -> Self {
        files.into_iter().collect()
    }
}

impl Tree for Memory {
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let folder = normal(folder)?;
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let inside = self.0.range(prefix.clone()..).take_while(|(it, _)| it.starts_with(&prefix));
        let found: Vec<_> = (self.0.get_key_value(&folder).into_iter().chain(inside))
            .map(|(path, content)| Entry {
                path: path.clone(),
                version: Some(Digest::of(content)),
                executable: false,
            })
            .collect();
        Ok(Some(found).filter(|found| !found.is_empty()))
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let Some(content) = self.0.get(&normal(path)?) else { return Ok(None) };
        within_limit(path, content.len() as u64, limit)?;
        Ok(Some(content.clone()))
    }
}
