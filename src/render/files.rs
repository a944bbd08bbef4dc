//! `files`: a folder or a file of the repository, as a ConfigMap named after its content.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::object::{Object, Steered};
use super::{Item, Notes, Output, Renderer};
use crate::desired::PickedFiles;
use crate::error::{Error, Result};
use crate::json::{Digest, Json};
use crate::project::definition::Definition;
use crate::project::expression::OPEN;
use crate::project::problem::{Problem, Problems};
use crate::ray::RayKind;
use crate::source::{self, Tree};
use crate::yaml::{Entry, Node};

/// Kubernetes stores no more in one ConfigMap.
const MAX_BYTES: usize = 1 << 20;

/// The files at one path.
#[derive(Debug)]
struct Bundle {
    /// Of the names, modes and content.
    digest: Digest,
    /// The name of the only file, if the path is not a folder.
    single: Option<String>,
    /// The `items` of a volume; null if every file can simply be mounted under its key.
    items: Node,
    data: Node,
    binary_data: Node,
}

impl Bundle {
    fn config_map(&self, name: &str, namespace: &str) -> Node {
        Node::record([
            ("apiVersion", Node::text("v1")),
            ("kind", Node::text("ConfigMap")),
            (
                "metadata",
                Node::record([("name", Node::text(name)), ("namespace", Node::text(namespace))]),
            ),
            ("immutable", true.into()),
            ("data", self.data.clone()),
            ("binaryData", self.binary_data.clone()),
        ])
    }
}

/// What went into an output from one path, to tell later whether that still holds.
#[derive(Clone, Debug)]
pub struct Stamp {
    path: String,
    /// `None` if it could not be read.
    version: Option<Digest>,
}

/// Reads each path once, however many workloads mount it.
pub struct Bundles<'a> {
    tree: &'a dyn Tree,
    loaded: Mutex<HashMap<String, Result<Arc<Bundle>>>>,
    versions: Mutex<HashMap<String, Option<Digest>>>,
}

impl<'a> Bundles<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self { tree, loaded: Mutex::default(), versions: Mutex::default() }
    }

    fn get(&self, path: &str) -> (Result<Arc<Bundle>>, Stamp) {
        let bundle = self.bundle(path);
        let version = self.version(path).filter(|_| bundle.is_ok());
        (bundle, Stamp { path: path.into(), version })
    }

    pub fn are_unchanged(&self, notes: &Notes) -> bool {
        let holds =
            |stamp: &Stamp| stamp.version.is_some() && stamp.version == self.version(&stamp.path);
        notes.stamps.iter().all(holds)
    }

    fn bundle(&self, path: &str) -> Result<Arc<Bundle>> {
        remembered(&self.loaded, path, || load(self.tree, path).map(Arc::new))
    }

    /// From the listing where the tree knows its files' versions, or else from their content.
    fn version(&self, path: &str) -> Option<Digest> {
        remembered(&self.versions, path, || {
            let add = |digest: Digest, entry: &source::Entry| {
                let version = entry.version?.0.to_le_bytes();
                Some(digest.and(&entry.path).and(version).and([u8::from(entry.executable)]))
            };
            let listed = self.tree.list(path).ok().flatten();
            let listed = listed.and_then(|entries| entries.iter().try_fold(Digest::default(), add));
            listed.or_else(|| Some(self.bundle(path).ok()?.digest))
        })
    }
}

impl Renderer<'_> {
    /// Adds a ConfigMap to `output` for each of `files`, and gives the volumes that mount them.
    /// In `own`, each path is replaced by a digest of what is there, unless a variable picks it.
    pub(super) fn mount_files(
        &self,
        definition: &Definition<'_>,
        own: &mut Node,
        output: &mut Output,
        problems: &mut Problems,
    ) -> (Vec<Entry>, Vec<PickedFiles>) {
        let keys = definition.keys();
        if definition.kind == RayKind::Job && keys.entry("cluster").is_some() {
            return Default::default();
        }
        let (mut volumes, mut picked) = (Vec::new(), Vec::new());
        for Entry { key, at, value } in keys.get("files").entries() {
            let path = value.as_str().unwrap_or_default();
            let (bundle, stamp) = self.bundles.get(path);
            output.notes.stamps.push(stamp);
            let bundle = match bundle {
                Ok(bundle) => bundle,
                Err(error) => {
                    problems.error(value.at, error.message).hint = error.hint;
                    continue;
                }
            };
            match own["files"][key].as_str() {
                Some(written) if written.contains(OPEN) && written.contains("vars") => {
                    let place = Digest::of(key.as_str()).and(path);
                    picked.push(PickedFiles { place, content: bundle.digest });
                }
                Some(_) => *own.slot("files").slot(key) = Node::text(bundle.digest.to_string()),
                None => {}
            }
            let (item, faults) = self.config_map(&bundle, path, &definition.id().namespace);
            let name = Node::text(&item.id().name);
            let source = Node::record([("name", name), ("items", bundle.items.clone())]);
            let file = bundle.single.as_ref().map(Node::text).into();
            volumes.push(Entry {
                key: key.clone(),
                at: *at,
                value: Node::record([("configMap", source), ("subPath", file)]),
            });
            problems.0.extend(faults.0.into_iter().map(|fault| Problem { at: value.at, ..fault }));
            if item.workload().is_some() && output.items.iter().all(|other| other.id() != item.id())
            {
                output.items.push(item);
            }
        }
        (volumes, picked)
    }

    fn config_map(&self, bundle: &Bundle, path: &str, namespace: &str) -> (Item, Problems) {
        remembered(&self.config_maps, &format!("{namespace}/{path}"), || {
            // Two owners that share a namespace must not share an object.
            let target = &self.environment.target;
            let name =
                format!("files-{}", bundle.digest.and(&target.project).and(&target.environment));
            let source = bundle.config_map(&name, namespace);
            let mut steered = Steered::default();
            steered.lifecycle.generated = true;
            let own = Json::new(&serde_json::json!({"files": bundle.digest}));
            let mut problems = Problems::default();
            let object = Object { value: source.to_json(), source, own, steered };
            let outcome = self.admit(object, (path.into(), 1), &mut problems);
            (Item::new(outcome, (path.into(), 1)), problems)
        })
    }
}

/// The lock is not held while computing, so that other threads never wait on a disk.
fn remembered<V: Clone>(
    known: &Mutex<HashMap<String, V>>,
    key: &str,
    compute: impl FnOnce() -> V,
) -> V {
    let lock = || known.lock().expect("nothing panics while holding the lock");
    let found = lock().get(key).cloned();
    found.unwrap_or_else(|| {
        let value = compute();
        lock().entry(key.into()).or_insert(value).clone()
    })
}

fn load(tree: &dyn Tree, path: &str) -> Result<Bundle> {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if path.starts_with('/') || parts.contains(&"..") {
        let error = Error::new(format!("`{path}` is not a path inside the repository"));
        return Err(error.hint("write it from the folder of rayform.yaml, with no `..`"));
    }
    let path = parts.join("/");
    let entries = tree.list(&path)?.ok_or_else(|| {
        Error::new(format!("there is no `{path}` in the repository"))
            .hint("paths start at the folder of rayform.yaml, and what git ignores is left out")
    })?;
    let is_single = entries.iter().any(|entry| entry.path == path);
    let folder =
        if is_single { path.rsplit_once('/').map_or("", |(folder, _)| folder) } else { &path };

    let (mut data, mut binary_data, mut items) = (Vec::new(), Vec::new(), Vec::new());
    let (mut digest, mut size, mut needs_items) = (Digest::default(), 0, false);
    for entry in &entries {
        let content = tree.read(&entry.path, 64 * MAX_BYTES as u64)?.unwrap_or_default();
        let name = entry.path[folder.len()..].trim_start_matches('/');
        size += name.len() + content.len();
        if size > MAX_BYTES {
            let message = format!("`{path}` holds more than the 1 MiB that fits in a ConfigMap");
            return Err(Error::new(message).hint(format!(
                "it passes that at {}; put large files in the image, on a volume or in `runtimeEnv.working_dir`",
                entry.path
            )));
        }
        digest = digest.and(name).and([u8::from(entry.executable)]).and(&content);
        let key = key(name);
        needs_items |= key != name || entry.executable;
        let mode = entry.executable.then_some(0o755u64).into();
        items.push(Node::record([
            ("key", Node::text(&key)),
            ("path", Node::text(name)),
            ("mode", mode),
        ]));
        match String::from_utf8(content) {
            Ok(text) => data.push(Entry::new(key, Node::text(text))),
            Err(bytes) => {
                binary_data.push(Entry::new(key, Node::text(STANDARD.encode(bytes.as_bytes()))))
            }
        }
    }
    Ok(Bundle {
        digest,
        single: parts.last().filter(|_| is_single).map(|name| (*name).into()),
        items: needs_items.then(|| Node::list(items)).into(),
        data: Node::map(data).unless_empty(),
        binary_data: Node::map(binary_data).unless_empty(),
    })
}

/// A ConfigMap's keys have no `/` and few other signs.
fn key(path: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if path.len() <= 253 && path.chars().all(is_allowed) && !path.starts_with("..") {
        return path.into();
    }
    let name: String = path
        .rsplit('/')
        .next()
        .unwrap_or(path)
        .chars()
        .filter(|c| is_allowed(*c))
        .take(200)
        .collect();
    format!("{}-{name}", Digest::of(path))
}
