//! From `volumes`, which is keyed by mount path, to a pod's volumes and a container's mounts.

use foldhash::HashMap;

use crate::json::Digest;
use crate::project::keys::MOUNT;
use crate::project::problem::Problems;
use crate::validate::names::{slug, with_digest};
use crate::yaml::{Entry, Node, Place, Text};

const CLAIM: &str = "persistentVolumeClaim";

pub fn with_mounts<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    problems: &mut Problems,
) -> (Node, Node) {
    let (mut volumes, mut mounts) = (Volumes::default(), Vec::new());
    for Entry { key: path, at, value } in entries {
        let is_option = |entry: &&Entry| MOUNT.iter().any(|key| key.name == entry.key);
        let mut sources = value.entries().iter().filter(|entry| !is_option(entry));
        let (Some(source), None) = (sources.next(), sources.next()) else {
            let hint = "write {claim: NAME}, {emptyDir: {}} or the like; when overriding another source, set that one to null";
            problems.missing(*at, format!("the volume at `{path}` needs exactly one source"), hint);
            continue;
        };
        if !path.starts_with('/') {
            problems
                .error(*at, format!("`{path}` is not a path to mount at"))
                .hint("start it with `/`");
        }
        let name = volumes.name_for(long_form(source), value["name"].present(), path, *at);
        let mut mount =
            Node::record([("name", name), ("mountPath", Node::text(path.clone()).at(*at))]);
        value.entries().iter().filter(is_option).for_each(|option| mount.set(option.clone()));
        mounts.push(mount.at(*at));
    }
    (Node::list(volumes.list).unless_empty(), Node::list(mounts).unless_empty())
}

#[derive(Default)]
struct Volumes {
    list: Vec<Node>,
    /// The first of each name, and all of each claim, as indexes into `list`.
    by_name: HashMap<Text, usize>,
    by_claim: HashMap<Text, Vec<usize>>,
}

impl Volumes {
    /// The name of the volume with this source, which is added unless one can be shared.
    fn name_for(&mut self, source: Entry, name: Option<&Node>, path: &str, at: Place) -> Node {
        // A pod that has one claim as two volumes never starts.
        let claim = source.value["claimName"].as_str().filter(|_| source.key == CLAIM);
        let candidates = match name.and_then(Node::as_str) {
            Some(name) => self.by_name.get(name).map(std::slice::from_ref),
            None => claim.and_then(|claim| self.by_claim.get(claim)).map(Vec::as_slice),
        };
        let mut candidates = candidates.unwrap_or_default().iter().map(|index| &self.list[*index]);
        if let Some(shared) = candidates.find(|volume| volume[&source.key] == source.value) {
            return shared["name"].clone();
        }
        let name = name.cloned().unwrap_or_else(|| self.free_name(path).at(at));
        self.by_name.entry(name.as_str().unwrap_or_default().into()).or_insert(self.list.len());
        if let Some(claim) = claim {
            self.by_claim.entry(claim.into()).or_default().push(self.list.len());
        }
        self.list.push(Node::map(vec![Entry::new("name", name.clone()), source]).at(at));
        name
    }

    fn free_name(&self, path: &str) -> Node {
        const LIMIT: usize = 63;
        let name = Some(slug(path)).filter(|it| !it.is_empty()).unwrap_or_else(|| "volume".into());
        let is_free = name.len() <= LIMIT && !self.by_name.contains_key(name.as_str());
        Node::text(if is_free { name } else { with_digest(&name, Digest::of(path), LIMIT) })
    }
}

/// A volume's source as Kubernetes spells it.
fn long_form(source: &Entry) -> Entry {
    let named = |field| Node::record([(field, source.value.clone())]);
    match (source.key.as_str(), source.value.is_map()) {
        ("claim", _) => Entry::new(CLAIM, named("claimName")),
        ("configMap", false) => Entry::new("configMap", named("name")),
        ("secret", false) => Entry::new("secret", named("secretName")),
        ("hostPath", false) => Entry::new("hostPath", named("path")),
        _ => source.clone(),
    }
}
