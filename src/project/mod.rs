//! A rayform repository: its environments, and the definitions that render for each.

mod selection;
mod set;

pub use self::selection::{Selection, Selector};
pub use self::set::Set;
use crate::desired::{Desired, Target};
use crate::diagnostic::Broken;
use crate::error::{Error, Result};
use crate::source::Tree;

pub struct Project<'a> {
    tree: &'a dyn Tree,
    environments: Vec<String>,
}

/// What earlier renders of one environment produced, so that only what changed is done again.
#[derive(Default)]
pub struct Cache {}

impl<'a> Project<'a> {
    pub fn load(tree: &'a dyn Tree) -> Result<Self, Broken> {
        Ok(Self { tree, environments: Vec::new() })
    }

    /// The names of the environments, sorted.
    pub fn environments(&self) -> &[String] {
        &self.environments
    }

    /// The environment that `-e` asks for, or without it the only one.
    pub fn choose(&self, _wanted: Option<&str>) -> Result<&str> {
        Err(Error::new("rendering is not built yet"))
    }

    pub fn target(&self, environment: &str) -> Result<Target, Broken> {
        Ok(self.render(environment, &[])?.target)
    }

    pub fn render(&self, environment: &str, sets: &[Set]) -> Result<Desired, Broken> {
        self.render_cached(environment, sets, &mut Cache::default())
    }

    /// Gives what `render` gives, whatever the cache was used for before.
    pub fn render_cached(&self, _: &str, sets: &[Set], _: &mut Cache) -> Result<Desired, Broken> {
        let _ = (self.tree, sets.iter().map(|set| (set.layer(0), &set.key)));
        Err(Error::new("rendering is not built yet").into())
    }

    /// One result for each of `environments`, reading every file once.
    pub fn render_each(
        &self,
        environments: &[String],
        sets: &[Set],
    ) -> Vec<Result<Desired, Broken>> {
        environments.iter().map(|environment| self.render(environment, sets)).collect()
    }
}
