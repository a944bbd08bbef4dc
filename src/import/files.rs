//! Reads what there is to import from files, folders and standard input.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use super::Manifest;
use crate::error::{Context, Error, Result};
use crate::json::text;
use crate::project::file;
use crate::project::site::Passage;
use crate::render::manifest::documents;
use crate::yaml::{self, Node, Origin, Section};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Files {
    pub manifests: Vec<Manifest>,
    /// Why each other document in a folder is not a manifest.
    pub strays: Vec<String>,
    /// By their real paths, as links may lead to one twice, or round in a circle.
    visited: BTreeSet<PathBuf>,
}

/// A file that is named must hold manifests and nothing else. In a folder, only YAML and JSON count.
pub fn read_files(paths: &[PathBuf]) -> Result<Files> {
    let mut files = Files::default();
    paths.iter().try_for_each(|path| files.visit(path, true))?;
    Ok(files)
}

impl Files {
    fn visit(&mut self, path: &Path, was_named: bool) -> Result<()> {
        let attempt = || format!("cannot read {}", path.display());
        if path == Path::new("-") {
            return self.take("standard input", io::stdin().lock(), true);
        }
        let is_wanted = was_named || path.is_dir() || file::stem(&path.to_string_lossy()).is_some();
        // A pipe has no real path.
        if !is_wanted || !self.visited.insert(path.canonicalize().unwrap_or(path.into())) {
            return Ok(());
        }
        if !path.is_dir() {
            let file = fs::File::open(path).context(attempt)?;
            return self.take(&path.display().to_string(), file, was_named);
        }
        let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut names: Vec<_> = entries.context(attempt)?.iter().map(|it| it.file_name()).collect();
        names.retain(|name| !name.to_string_lossy().starts_with('.'));
        names.sort();
        names.iter().try_for_each(|name| self.visit(&path.join(name), false))
    }

    fn take(&mut self, name: &str, file: impl Read, was_named: bool) -> Result<()> {
        let refusal = |why: &str| Error::new(format!("cannot read {name}: {why}"));
        let mut bytes = Vec::new();
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|it| refusal(&it.to_string()))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refusal(&format!("it is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(refusal("it is not UTF-8 text").hint("save it as UTF-8"));
        }
        // A section at a time, as the trees of all of them would take twenty times the text.
        let read = |section: Section| -> Result<Vec<_>> {
            let nodes = yaml::read(section, Origin::Workload).map_err(|error| Error {
                hint: hint(section, &error),
                ..refusal(&error.to_string())
            })?;
            Ok(nodes.iter().flat_map(documents).map(|node| manifest(name, node)).collect())
        };
        for section in yaml::sections(&text).into_par_iter().map(read).collect::<Vec<_>>() {
            for document in section? {
                match document {
                    Ok(manifest) => self.manifests.push(manifest),
                    Err(fault) if was_named => return Err(Error::new(fault)),
                    Err(fault) => self.strays.push(fault),
                }
            }
        }
        Ok(())
    }
}

fn hint(Section { text, .. }: Section, error: &yaml::Error) -> Option<String> {
    if text.contains("{{") {
        return Some(
            "if this is a template, import its output: `helm template . | rayform import -`".into(),
        );
    }
    let site = Passage { path: &"".into(), text }.site(error.at, false);
    site.hint.or(error.hint.map(Into::into))
}

fn manifest(file: &str, node: &Node) -> Result<Manifest, String> {
    let value = node.to_json();
    match flaw(&value) {
        None => Ok(value.into()),
        Some(flaw) => Err(format!("{file}:{}: this is not a manifest: {flaw}", node.at.line)),
    }
}

fn flaw(manifest: &Value) -> Option<String> {
    let metadata = &manifest["metadata"];
    let name = metadata.get("name").unwrap_or(&metadata["generateName"]);
    let texts = [
        ("apiVersion", &manifest["apiVersion"]),
        ("kind", &manifest["kind"]),
        ("metadata.name", name),
    ];
    if let Some((key, value)) = texts.into_iter().find(|(_, value)| text(value).is_empty()) {
        let is_missing = value.is_null() || value.is_string();
        return Some(if is_missing {
            format!("it has no `{key}`")
        } else {
            format!("`{key}` is not text")
        });
    }
    let is_odd = |key: &&str| !metadata[key].is_object() && !metadata[key].is_null();
    ["labels", "annotations"].into_iter().find(is_odd).map(|key| format!("`{key}` is not a map"))
}
