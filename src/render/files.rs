//! `files`: what a workload mounts from the repository, as ConfigMaps named after their content.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::bundle::{self, Bundle};
use super::object::Object;
use super::steering::Steered;
use super::{Item, Notes, Output, Renderer};
use crate::desired::PickedFiles;
use crate::error::Result;
use crate::json::{Digest, Json};
use crate::project::definition::Definition;
use crate::project::expression::OPEN;
use crate::project::problem::{Problem, Problems};
use crate::ray::RayKind;
use crate::source::{self, Tree};
use crate::yaml::{Entry, Node};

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
        remembered(&self.loaded, path, || bundle::load(self.tree, path).map(Arc::new))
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
