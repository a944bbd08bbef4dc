//! This project's own root, which is a rayform repository.

use rayform::json::items;
use serde_json::Value;

use super::{Namespace, Repo};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each environment's name and manifests.
pub fn rendered() -> Vec<(String, Vec<Value>)> {
    let render = |file: std::io::Result<std::fs::DirEntry>| {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let line = format!("-C {} render -e {name} -o json", shlex::try_quote(ROOT).unwrap());
        let list = Repo::new().rayform(&line).success().json();
        (name, items(&list["items"]).to_vec())
    };
    std::fs::read_dir(format!("{ROOT}/environments")).unwrap().map(render).collect()
}

/// A dry run with strict field validation, in `ns` whichever namespace the object names.
#[track_caller]
pub fn assert_accepted(ns: &Namespace, environment: &str, mut object: Value) {
    let inner = rayform::admission::Admission::of(&object).inner_pointer();
    for pointer in [inner, ""] {
        object.pointer_mut(pointer).unwrap()["metadata"]["namespace"] = ns.name.as_str().into();
    }
    let id = rayform::id::Id::of(&object);
    if let Err(refusal) = ns.try_create(object, "dryRun=All") {
        panic!("{id} of the environment {environment} is refused: {}", refusal.message);
    }
}
