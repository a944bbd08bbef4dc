//! Upstream's sample manifests, dropped into `workloads/` and imported.

use std::path::{Path, PathBuf};

use rayform::admission::{self, Admission};
use rayform::desired::Desired;
use rayform::import::{Importer, Outcome};
use rayform::json::{items, text};
use rayform::project::Project;
use rayform::quantity::Quantity;
use rayform::ray::{self, RayKind};
use rayform::source::Memory;
use serde_json::{Value, json};

use crate::support::upstream;

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Each file's name and text.
fn samples() -> Vec<(String, String)> {
    let paths = files(&upstream().expect("set RAYFORM_TEST_UPSTREAM").join("samples"));
    assert!(paths.len() > 50);
    let read = |path: PathBuf| {
        (path.file_name().unwrap().display().to_string(), std::fs::read_to_string(path).unwrap())
    };
    paths.into_iter().map(read).collect()
}

fn repository(admission: &str) -> Memory {
    let open = "kinds: '*', namespaces: '*', allow: {queue: '*', priority: '*'}";
    let environment =
        format!("namespace: default\npolicy: {{admission: {admission}, queue: main, {open}}}");
    Memory::from([("rayform.yaml", "project: demo"), ("environments/test.yaml", &environment)])
}

fn render(tree: &Memory) -> Desired {
    Project::load(tree).unwrap().render("test", &[]).unwrap()
}

fn errors(desired: &Desired) -> Vec<&str> {
    desired
        .diagnostics
        .iter()
        .filter(|found| found.is_error())
        .map(|found| found.message.as_str())
        .collect()
}

/// The objects in a file, out of any wrapper.
fn objects(text: &str) -> Vec<Value> {
    let documents = rayform::yaml::parse_all(text).unwrap();
    documents.iter().map(|document| admission::unwrap(document).clone()).collect()
}

fn rendered_from(desired: &Desired, object: &Value) -> Value {
    let metadata = &object["metadata"];
    let name =
        metadata["name"].as_str().unwrap_or(text(&metadata["generateName"]).trim_end_matches('-'));
    let found =
        desired.workloads.iter().find(|it| it.id.name == name && object["kind"] == it.id.kind);
    found.unwrap_or_else(|| panic!("{name} is missing: {:?}", errors(desired))).manifest.parse()
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

#[test]
#[ignore = "needs the upstream samples"]
fn every_sample_renders_with_its_own_spec_under_none() {
    for (name, sample) in samples() {
        let desired = render(&repository("none").with("workloads/sample.yaml", sample.as_str()));
        assert_eq!(errors(&desired), [""; 0], "{name}");
        for object in objects(&sample) {
            assert_eq!(
                rendered_from(&desired, &object)["spec"],
                without_nulls(&object["spec"]),
                "{name}"
            );
        }
    }
}

/// Why the design's table, or Kueue's webhook, refuses this object in this mode.
fn reasons(object: &Value, mode: &str) -> Vec<&'static str> {
    let Some(kind) = RayKind::named(text(&object["kind"])) else { return Vec::new() };
    let Some(cluster) = kind.cluster_spec(object).filter(|_| kind != RayKind::Service) else {
        return Vec::new();
    };
    if kind == RayKind::CronJob {
        return vec!["would skip the queue"];
    }
    let keeps_cluster = kind == RayKind::Job && object["spec"]["shutdownAfterJobFinishes"] != true;
    let is_multi_host =
        ray::worker_groups(cluster).iter().any(|group| group["numOfHosts"].as_u64() > Some(1));
    let all = [
        (mode == "kueue" && keeps_cluster, "shutdownAfterJobFinishes"),
        (mode == "appwrapper" && ray::autoscales(cluster), "cannot hold autoscaling"),
        (mode == "appwrapper" && is_multi_host, "multi-host"),
        (mode == "appwrapper" && ray::worker_groups(cluster).len() > 7, "at most 7"),
    ];
    all.into_iter().filter_map(|(applies, reason)| applies.then_some(reason)).collect()
}

#[test]
#[ignore = "needs the upstream samples"]
fn every_sample_is_queued_or_refused_for_the_right_reason() {
    for (name, sample) in samples() {
        for mode in ["kueue", "appwrapper", "mcad"] {
            let desired = render(&repository(mode).with("workloads/sample.yaml", sample.as_str()));
            let (objects, errors) = (objects(&sample), errors(&desired));
            let expected: Vec<_> =
                objects.iter().flat_map(|object| reasons(object, mode)).collect();
            let all_given =
                expected.iter().all(|reason| errors.iter().any(|error| error.contains(reason)));
            let no_other =
                errors.iter().all(|error| expected.iter().any(|reason| error.contains(reason)));
            assert!(
                all_given && no_other,
                "{name} under {mode}: expected {expected:?}, got {errors:?}"
            );
            let has_own_cluster = |it: &&Value| {
                it["kind"] == "RayCluster" || it["spec"]["rayClusterSpec"].is_object()
            };
            for object in
                objects.iter().filter(has_own_cluster).filter(|it| reasons(it, mode).is_empty())
            {
                assert_eq!(
                    Admission::of(&rendered_from(&desired, object)).as_str(),
                    mode,
                    "{name}"
                );
            }
        }
    }
}

/// A spec in one spelling, found without the code that `import` proves itself with.
fn canonical(key: &str, value: &Value) -> Value {
    let defaults = json!({"minReplicas": 0, "maxReplicas": i32::MAX, "replicas": 0, "numOfHosts": 1, "backoffLimit": 0,
        "ttlSecondsAfterFinished": 0, "shutdownAfterJobFinishes": false, "enableInTreeAutoscaling": false,
        "suspend": false, "submissionMode": "K8sJobMode", "value": ""});
    let says_something = |(key, value): &(&String, Value)| {
        let is_empty = (*value == json!({}) && *key != "emptyDir") || *value == json!([]);
        !is_empty && defaults[key] != *value
    };
    match (key, value) {
        ("runtimeEnvYAML" | "serveConfigV2", Value::String(yaml)) => {
            rayform::yaml::parse(yaml).unwrap()
        }
        ("requests" | "limits", Value::Object(amounts)) => {
            let amount = |amount| Quantity::from_value(amount).unwrap().as_f64();
            amounts.iter().map(|(name, value)| (name, amount(value))).collect()
        }
        (_, Value::Object(fields)) => fields
            .iter()
            .map(|(key, value)| (key, canonical(key, value)))
            .filter(says_something)
            .collect(),
        (_, Value::Array(_)) => items(value).iter().map(|item| canonical("", item)).collect(),
        _ => value.clone(),
    }
}

#[test]
#[ignore = "needs the upstream samples"]
fn every_sample_survives_import() {
    let (mut lines_before, mut lines_after, mut count) = (0, 0, 0);
    for (name, sample) in samples() {
        let empty = repository("none");
        let (project, existing) = (Project::load(&empty).unwrap(), render(&empty));
        let importer = Importer {
            project: &project,
            existing: &existing,
            folder: Some("workloads"),
            taken: [].into(),
            secrets: true,
        };
        let mut tree = empty.clone();
        for one in importer
            .import(
                rayform::yaml::parse_all(&sample).unwrap().into_iter().map(Into::into).collect(),
            )
            .unwrap()
        {
            let Outcome::Defined { path, text, short } = one.outcome else {
                panic!("{name}: {one:?}")
            };
            let has_short_form = one.id.ray_kind().is_some_and(|kind| kind != RayKind::CronJob);
            assert_eq!(short, has_short_form, "{name}:\n{text}");
            lines_after += if short { text.lines().count() } else { 0 };
            tree.insert(path, text);
        }
        let desired = render(&tree);
        for object in objects(&sample) {
            let rendered = rendered_from(&desired, &object);
            for part in ["spec", "data", "stringData"] {
                assert_eq!(canonical("", &rendered[part]), canonical("", &object[part]), "{name}");
            }
            if matches!(text(&object["kind"]), "RayCluster" | "RayJob" | "RayService") {
                lines_before += rayform::yaml::to_string(&object).lines().count();
                count += 1;
            }
        }
    }
    println!("{count} workloads of {lines_before} lines became {lines_after} lines");
    assert!(lines_after * 2 < lines_before);
}
