//! The examples in the manual render, and the manual names every key.

use rayform::project::{FileKind, Project};
use rayform::source::Memory;
use serde_json::Value;

const PAGES: [&str; 3] = [
    include_str!("../../docs/environments.md"),
    include_str!("../../docs/workloads.md"),
    include_str!("../../docs/templates.md"),
];

/// Each example starts with a comment that names its file, and together they are a repository.
#[test]
fn the_examples_make_a_repository_without_problems() {
    let mut files = Memory::from([("code/finetune/train.py", "")]);
    for block in PAGES.iter().flat_map(|page| page.split("```").skip(1).step_by(2)) {
        let Some(("yaml" | "jinja", example)) = block.split_once('\n') else { continue };
        let path = example.lines().next().unwrap().trim_matches(['{', '#', ' ', '}']);
        assert!(path.ends_with(".yaml") || path.ends_with(".j2"), "this names no file:\n{example}");
        assert!(!files.0.contains_key(path), "{path} is shown twice");
        files.insert(path, example);
    }
    let project = Project::load(&files).unwrap();
    for desired in project.render_each(project.environments(), &[]) {
        let desired = desired.unwrap();
        assert_eq!(desired.diagnostics, []);
        assert!(desired.workloads.len() > 5);
    }
}

#[test]
fn every_key_is_in_the_manual() {
    fn keys<'a>(schema: &'a Value, found: &mut Vec<&'a str>) {
        const DESCRIBED_ELSEWHERE: [&str; 3] = ["policy", "runtimeEnv", "serve"];
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            found.push(key);
            if !DESCRIBED_ELSEWHERE.contains(&key.as_str()) {
                keys(inner, found);
            }
        }
        let alternatives = schema["anyOf"].as_array().into_iter().flatten();
        let nested = ["then", "else", "items", "additionalProperties"]
            .into_iter()
            .filter_map(|key| schema.get(key));
        alternatives.chain(nested).for_each(|inner| keys(inner, found));
    }
    let schemas = FileKind::ALL.map(FileKind::schema);
    let mut found = Vec::new();
    schemas.iter().for_each(|schema| keys(schema, &mut found));
    assert!(found.contains(&"maxReplicas") && found.contains(&"maxDisruptions"));
    found.retain(|key| !PAGES.iter().any(|page| page.contains(&format!("`{key}`"))));
    assert_eq!(found, [""; 0]);
}
