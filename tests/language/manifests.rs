//! Full manifests, and files as people save them.

use rayform::admission::{Admission, unwrap};
use rayform::desired::OnChange;
use rayform::yaml;
use serde_json::{Value, json};

use crate::fixture::{cluster, value, workload};
use crate::support;

const CLUSTER_SPEC: &str = "{headGroupSpec: {rayStartParams: {}, template: {spec: {containers: [{name: a, image: b, resources: {limits: {cpu: 1}}}]}}}}";

fn ray_job(metadata: &str) -> String {
    format!(
        "{{apiVersion: ray.io/v1, kind: RayJob, metadata: {metadata}, spec: {{entrypoint: a && b, shutdownAfterJobFinishes: true, rayClusterSpec: {CLUSTER_SPEC}}}}}"
    )
}

#[test]
fn a_manifest_keeps_its_spec_and_gains_an_owner() {
    let written =
        ray_job("{name: w, uid: 1, resourceVersion: '2', creationTimestamp: null, labels: null}");
    let object = workload(&written).environment("defaults: {retries: 3}").object();
    assert_eq!(object["spec"], value(&written)["spec"]);
    let labels = "{app.kubernetes.io/managed-by: rayform, rayform.dev/project: demo, rayform.dev/environment: dev}";
    assert_eq!(object["metadata"], value(&format!("{{name: w, namespace: ml, labels: {labels}}}")));
}

#[test]
fn annotations_steer_it_and_are_removed() {
    let annotations = "{rayform.dev/environments: 'prod, dev', rayform.dev/admission: kueue, rayform.dev/run: '${{ vars.run }}',
        rayform.dev/prune: 'false', rayform.dev/on-change: hold, rayform.dev/schedule: 0 3 * * *, kept: it}";
    let files = workload(&ray_job(&format!("{{name: w, annotations: {annotations}}}")))
        .environment("vars: {run: 2}\npolicy: {queue: main, allow: {admission: [kueue]}}")
        .with_prod();
    let found = files.named("w");
    assert_eq!(found.manifest.parse()["metadata"]["annotations"], value("kept: it"));
    assert_eq!((found.admission, found.lifecycle.run.as_deref()), (Admission::Kueue, Some("2")));
    assert_eq!((found.lifecycle.keep, found.lifecycle.on_change), (true, Some(OnChange::Hold)));
    assert!(found.lifecycle.schedule.is_some());

    workload(&ray_job("{name: w}")).with_prod().fails(&["rayform.dev/environments"]);
    assert!(
        workload(&ray_job("{name: w, annotations: {rayform.dev/environments: prod}}"))
            .with_prod()
            .names()
            .is_empty()
    );
    workload(&ray_job("{name: w, annotations: {rayform.dev/prun: 'false'}}"))
        .fails(&["did you mean `prune`?"]);
}

#[test]
fn a_hand_written_wrapper_gets_the_environments_policy() {
    let inner = ray_job("{name: w}");
    let wrappers = [
        format!(
            "apiVersion: workload.codeflare.dev/v1beta2\nspec:\n  components:\n    - template: {inner}"
        ),
        format!(
            "apiVersion: workload.codeflare.dev/v1beta1\nspec:\n  resources:\n    GenericItems: [{{generictemplate: {inner}}}]"
        ),
    ];
    for wrapper in wrappers {
        let text = format!(
            "kind: AppWrapper\nmetadata: {{name: outer, annotations: {{rayform.dev/prune: 'false'}}}}\n{wrapper}"
        );
        let files = workload(&text);
        assert_eq!(files.object(), workload(&inner).object());
        assert_eq!(files.named("w").own.parse(), value(&inner));
        assert!(files.named("w").lifecycle.keep);
        assert_eq!(
            unwrap(&files.environment("policy: {admission: mcad}").object())["kind"],
            "RayJob"
        );
        workload(&text.replace("cpu: 1", "cpu: 1x")).fails(&["`1x`", "w.yaml:6"]);
    }
}

#[test]
fn a_kind_without_a_namespace_gets_none() {
    let files =
        workload("apiVersion: kueue.x-k8s.io/v1beta2\nkind: ClusterQueue\nmetadata: {name: w}");
    files.fails(&["ClusterQueue", "kinds"]);
    assert_eq!(files.environment("policy: {kinds: [ClusterQueue]}").named("w").id.namespace, "");
}

#[test]
fn files_as_people_save_them_render_like_clean_ones() {
    let clean =
        "kind: RayCluster\nenv:\n  A: |\n    é\nworkers:\n  a: {cpu: 1}\n  b: {cpu: 1, gpu: 1}\n";
    let expected = workload(clean).named("w").manifest.clone();
    let json = r#"{"kind": "RayCluster", "env": {"A": "\u00e9\n"}, "workers": {"a": {"cpu": 1}, "b": {"cpu": 1, "gpu": 1}}}"#;
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [(&str, Vec<u8>); 9] = [
        ("w.yml", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into()),
        ("w.YAML", utf16),
        ("w.yaml", format!("# top\n---\n\n---\n{clean}...\n---\n# nothing\n").into()),
        ("w.yaml", format!("%YAML 1.1\n---\n{}", clean.trim_end()).into()),
        ("w.yaml", clean.replace("a: {", "a: &a {").replace("b: {cpu: 1,", "b: {<<: *a,").into()),
        ("w.json", json.into()),
        ("w.json", json.replace(", ", ",\n\t").into()),
        ("w.json", format!("[{json}]").into()),
        ("w.yaml", format!("apiVersion: v1\nkind: List\nitems:\n- {json}").into()),
    ];
    for (name, content) in variants {
        let files = workload("# Nothing.")
            .file(&format!("workloads/sub/{name}"), content)
            .file("workloads/README.md", "#");
        assert_eq!(files.named("w").manifest, expected, "{name}");
    }
    cluster("").file("workloads/a.yaml", *b"a: b\nc: caf\xe9").fails(&["not UTF-8", "a.yaml:2"]);
}

#[test]
#[ignore = "needs the upstream samples, through RAYFORM_TEST_UPSTREAM"]
fn every_upstream_sample_renders_with_its_spec() {
    fn without_nulls(value: &mut Value) {
        match value {
            Value::Object(map) => {
                map.retain(|_, value| !value.is_null());
                map.values_mut().for_each(without_nulls);
            }
            Value::Array(items) => items.iter_mut().for_each(without_nulls),
            _ => {}
        }
    }
    let gates = [
        "RayCronJob",
        "RayClusterNetworkPolicy",
        "RayClusterMTLS",
        "RayClusterHistoryServer",
        "GCSFaultToleranceEmbeddedStorage",
    ];
    let policy = json!({"policy": {"kinds": "*", "namespaces": "*", "featureGates": gates}});
    let list = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let (mut compared, mut refused) = (0, Vec::new());
    for path in list(support::upstream().unwrap().join("samples")).flat_map(list) {
        let text = std::fs::read_to_string(&path).unwrap();
        let desired =
            workload(&text).environment(&yaml::to_string(&policy)).render_in("dev").unwrap();
        refused.extend(
            desired
                .diagnostics
                .iter()
                .filter(|it| it.is_error())
                .map(|it| format!("{}\n{it}", path.display())),
        );
        for mut written in yaml::parse_all(&text).unwrap() {
            without_nulls(&mut written);
            let is_same = |found: &Value| {
                found["kind"] == written["kind"]
                    && found["metadata"]["name"] == written["metadata"]["name"]
            };
            if let Some(found) =
                desired.workloads.iter().map(|it| it.manifest.parse()).find(is_same)
            {
                assert_eq!(found["spec"], written["spec"], "{}", path.display());
                compared += 1;
            }
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
    assert!(compared > 60);
}
