//! Seeded damage to real files: no input panics, and no output holds a null.

use std::path::Path;

use rayform::project::Project;
use rayform::source::{Memory, Source};
use serde_json::Value;

const PIECES: [&str; 36] = [
    "null",
    "[]",
    "{}",
    "[[]]",
    "{a: b}",
    "[{}]",
    "''",
    "0",
    "-1",
    "1.10",
    "on",
    "é",
    "99999999999999999999",
    "${{",
    "}}",
    "'${{ vars }}'",
    "'${{ none }}'",
    "'${{ name }}'",
    "{$patch: delete}",
    "{$patch: replace}",
    "&a ",
    "*a",
    "<<: ",
    "\n",
    "\n---\n",
    "\t",
    ": ",
    "\"",
    "\nmetadata: 1",
    "\npatch: {metadata: null}",
    "\npatch: {spec: []}",
    "\npatch: {kind: 1}",
    "\npodPatch: {containers: []}",
    "\napiVersion: v1",
    "\nmatrix: {é: [É, {}]}",
    "\nname: ééééééééééééééééééééééééééééééé",
];

fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        other => other.is_null(),
    }
}

fn damage(text: &str, random: &mut fastrand::Rng) -> String {
    let piece = PIECES[random.usize(..PIECES.len())];
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    let (before, after) = text.split_at(start);
    match (piece.starts_with('\n'), random.u8(..4), after.split_once(": ")) {
        (true, ..) => format!("{text}{piece}\n"),
        (_, 1.., Some((key, rest))) => {
            format!(
                "{before}{key}: {piece}{}",
                &rest[rest.find([',', '}', '\n']).unwrap_or(rest.len())..]
            )
        }
        _ => format!("{before}{piece}{after}"),
    }
}

#[test]
fn damaged_files_give_errors_or_sound_manifests() {
    let source = Source::open(Path::new(env!("CARGO_MANIFEST_DIR")), None).unwrap();
    let tree = source.tree();
    let listed = ["environments", "workloads", "config"]
        .into_iter()
        .flat_map(|it| tree.list(it).unwrap().unwrap());
    let paths: Vec<_> = listed.map(|entry| entry.path).chain(["rayform.yaml".into()]).collect();
    let clean: Memory =
        paths.iter().map(|path| (path, tree.read(path, 1 << 20).unwrap().unwrap())).collect();

    let rounds = std::env::var("RAYFORM_TEST_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let mut rendered = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let path = &paths[random.usize(..paths.len())];
        let text = String::from_utf8(clean.0[path].clone()).unwrap();
        let text = (0..random.u8(1..4)).fold(text, |text, _| damage(&text, &mut random));
        let mut files = clean.clone().with(path, text.clone());
        files.0.retain(|other, _| {
            other == path || !(other.starts_with("workloads") && path.starts_with("workloads"))
        });
        let environment = ["dev", "staging", "prod", "legacy"][random.usize(..4)];
        let diagnostics =
            match Project::load(&files).and_then(|project| project.render(environment, &[])) {
                Ok(desired) => {
                    rendered += desired.workloads.len();
                    assert!(
                        !desired.workloads.iter().any(|it| has_null(&it.manifest.parse())),
                        "{text}"
                    );
                    desired.diagnostics
                }
                Err(broken) => broken.0,
            };
        for found in diagnostics {
            assert!(
                !found.file.is_empty() && found.to_string().contains(&found.file),
                "{found}\n{text}"
            );
        }
    }
    assert!(rendered > 0);
}
