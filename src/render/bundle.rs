//! A folder or a file of the repository, read into the parts of a ConfigMap.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::error::{Error, Result};
use crate::json::Digest;
use crate::source::Tree;
use crate::yaml::{Entry, Node};

/// Kubernetes stores no more in one ConfigMap.
const MAX_BYTES: usize = 1 << 20;

/// The files at one path.
#[derive(Debug)]
pub struct Bundle {
    /// Of the names, modes and content.
    pub digest: Digest,
    /// The name of the only file, if the path is not a folder.
    pub single: Option<String>,
    /// The `items` of a volume; null if every file can simply be mounted under its key.
    pub items: Node,
    data: Node,
    binary_data: Node,
}

impl Bundle {
    pub fn config_map(&self, name: &str, namespace: &str) -> Node {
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

pub fn load(tree: &dyn Tree, path: &str) -> Result<Bundle> {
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
