//! From `volumes`, which is keyed by mount path, to a pod's volumes and a container's mounts.

use crate::json::Digest;
use crate::project::keys::MOUNT;
use crate::project::matrix::{slug, with_digest};
use crate::project::problem::Problems;
use crate::yaml::{Entry, Node};

pub fn with_mounts<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    problems: &mut Problems,
) -> (Node, Node) {
    let (mut volumes, mut mounts) = (Vec::<Node>::new(), Vec::new());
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
        let source = long_form(source);
        // A pod that has one claim as two volumes never starts.
        let is_shared = |volume: &&Node| match value["name"].present() {
            Some(name) => volume["name"] == *name,
            None => source.key == "persistentVolumeClaim",
        };
        let mut alike = volumes.iter().filter(|volume| volume[&source.key] == source.value);
        let name = match alike.find(is_shared) {
            Some(volume) => volume["name"].clone(),
            None => {
                let name = value["name"].present().cloned();
                let name = name.unwrap_or_else(|| volume_name(path, &volumes).at(*at));
                volumes.push(Node::map(vec![Entry::new("name", name.clone()), source]).at(*at));
                name
            }
        };
        let mut mount =
            Node::record([("name", name), ("mountPath", Node::text(path.clone()).at(*at))]);
        value.entries().iter().filter(is_option).for_each(|option| mount.set(option.clone()));
        mounts.push(mount.at(*at));
    }
    (Node::list(volumes).unless_empty(), Node::list(mounts).unless_empty())
}

/// A volume's source as Kubernetes spells it.
fn long_form(source: &Entry) -> Entry {
    let named = |field| Node::record([(field, source.value.clone())]);
    match (source.key.as_str(), source.value.is_map()) {
        ("claim", _) => Entry::new("persistentVolumeClaim", named("claimName")),
        ("configMap", false) => Entry::new("configMap", named("name")),
        ("secret", false) => Entry::new("secret", named("secretName")),
        ("hostPath", false) => Entry::new("hostPath", named("path")),
        _ => source.clone(),
    }
}

fn volume_name(path: &str, volumes: &[Node]) -> Node {
    const LIMIT: usize = 63;
    let name = Some(slug(path)).filter(|name| !name.is_empty()).unwrap_or_else(|| "volume".into());
    let is_free =
        name.len() <= LIMIT && volumes.iter().all(|it| it["name"].as_str() != Some(&name));
    Node::text(if is_free { name } else { with_digest(&name, Digest::of(path), LIMIT) })
}
