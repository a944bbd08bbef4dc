//! One pass over workloads/, for any number of environments.

use std::collections::HashMap;

use rayon::prelude::*;

use super::assemble::assemble;
use super::environment::Environment;
use super::file::{self, File};
use crate::desired::Desired;
use crate::diagnostic::Broken;
use crate::json::Digest;
use crate::render::{self, Bundles, Output, Purpose, Renderer, Templates};
use crate::source::{Entry, Tree};

/// What the last render of one environment made of each file, so that only what changed is
/// done again. An output is used only if everything that went into it is the same.
#[derive(Default)]
pub struct Cache {
    /// Of the environment and the templates.
    inherited: Digest,
    files: HashMap<String, Rendered>,
}

struct Rendered {
    /// `None` if the file could not be read.
    version: Option<Digest>,
    output: Output,
}

pub fn run(
    tree: &dyn Tree,
    templates: &Templates,
    environments: &mut [(&Environment, &mut Cache)],
) -> Result<Vec<Desired>, Broken> {
    let mut entries = tree.list("workloads")?.unwrap_or_default();
    entries.retain(|entry| file::stem(&entry.path).is_some() && !file::is_hidden(&entry.path));
    for (environment, cache) in environments.iter_mut() {
        let inherited = environment.digest.and(templates.digest.0.to_le_bytes());
        if std::mem::replace(&mut cache.inherited, inherited) != inherited {
            cache.files.clear();
        }
    }
    let bundles = Bundles::new(tree);
    let renderers: Vec<_> = environments
        .iter()
        .map(|(it, _)| Renderer::new(it, templates, &bundles, Purpose::Workloads))
        .collect();
    let renderers: Vec<_> = renderers.iter().collect();
    let is_current = |entry: &Entry, version: Digest| {
        environments.iter().all(|(_, cache)| {
            let known = cache.files.get(&entry.path).filter(|known| known.version == Some(version));
            known.is_some_and(|known| bundles.are_unchanged(&known.output))
        })
    };
    let refresh = |entry: &Entry| -> Option<(Option<Digest>, Vec<Output>)> {
        if entry.version.is_some_and(|version| is_current(entry, version)) {
            return None;
        }
        let file = match File::read(tree, &entry.path) {
            Ok(file) => file,
            Err(found) => return Some((None, vec![Output::from(*found); renderers.len()])),
        };
        let version = entry.version.unwrap_or_else(|| Digest::of(&file.text));
        (!is_current(entry, version)).then(|| (Some(version), render::file(&file, &renderers)))
    };
    let refreshed: Vec<_> = entries.par_iter().map(refresh).collect();
    drop(renderers);

    for (entry, refreshed) in entries.iter().zip(refreshed) {
        let Some((version, outputs)) = refreshed else { continue };
        for ((_, cache), output) in environments.iter_mut().zip(outputs) {
            cache.files.insert(entry.path.clone(), Rendered { version, output });
        }
    }
    let finish = |(environment, cache): &mut (&Environment, &mut Cache)| {
        if cache.files.len() > entries.len() {
            cache
                .files
                .retain(|path, _| entries.binary_search_by(|entry| entry.path.cmp(path)).is_ok());
        }
        let outputs: Vec<_> =
            entries.iter().map(|entry| &cache.files[&entry.path].output).collect();
        assemble(environment, outputs.into_iter())
    };
    Ok(environments.par_iter_mut().map(finish).collect())
}
