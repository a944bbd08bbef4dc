//! `patch` and `podPatch`.

use crate::fixture::{cluster, job, value};

#[test]
fn lists_merge_by_name() {
    let files = cluster(
        "env: {A: a, B: b, C: c}
workers: {one: {}, two: {}}
podPatch:
  metadata: {labels: {a: b}}
  containers:
    - name: ray-worker
      env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: B, $patch: delete}, {name: D, value: d}]
    - {name: logs, image: fluent-bit}
patch: {spec: {workerGroupSpecs: [{groupName: two, numOfHosts: 2}]}}",
    );
    let expected = "[{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: C, value: c}, {name: D, value: d}]";
    assert_eq!(files.worker()["containers"][0]["env"], value(expected));
    assert_eq!(files.head()["containers"][0]["env"][1]["name"], "B");
    assert_eq!(files.head()["containers"][1], value("{name: logs, image: fluent-bit}"));
    let groups = files.spec()["workerGroupSpecs"].take();
    assert_eq!((groups[0].get("numOfHosts"), &groups[1]["numOfHosts"]), (None, &2.into()));
    assert_eq!(groups[1]["template"]["metadata"], value("labels: {a: b}"));
}

#[test]
fn a_container_without_a_name_is_rays_own() {
    let files =
        cluster("workers: {a: {}}\npodPatch: {spec: {containers: [{imagePullPolicy: Always}]}}");
    for pod in [files.head(), files.worker()] {
        assert_eq!(pod["containers"][0]["imagePullPolicy"], "Always");
    }
}

#[test]
fn anything_can_be_renamed_replaced_or_removed() {
    let head = |patch: &str| cluster(&format!("podPatch: {patch}")).head();
    assert_eq!(
        head("{containers: [{name: ray-head, $rename: main, resources: null}]}"),
        value("containers: [{name: main, image: ray}]")
    );
    assert_eq!(
        head("{containers: [{$patch: replace}, {name: a, image: b}]}"),
        value("containers: [{name: a, image: b}]")
    );
    assert_eq!(
        head("{containers: [{resources: {$patch: replace}}]}")["containers"][0]["resources"],
        value("{}")
    );
    assert_eq!(head("{affinity: {nodeAffinity: null}}").get("affinity"), None);
    let spec =
        job("patch: {spec: {submitterPodTemplate: null, shutdownAfterJobFinishes: null}}").spec();
    assert_eq!(
        spec.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["entrypoint", "rayClusterSpec"]
    );
}

#[test]
fn the_patches_of_all_layers_apply_in_turn() {
    let files = cluster("podPatch: {containers: [{name: own, image: a}]}")
        .environment("defaults: {podPatch: {containers: [{name: agent, image: a}, {name: ray-worker, tty: true}]}}");
    let names = |pod: serde_json::Value| -> Vec<_> {
        pod["containers"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
    };
    assert_eq!(names(files.head()), ["ray-head", "agent", "own"]);
    assert_eq!(
        names(files.file("workloads/w.yaml", "kind: RayCluster\npodPatch: null").head()),
        ["ray-head"]
    );
}

#[test]
fn an_item_that_matches_nothing_is_an_error() {
    let cases = [
        ("podPatch: {containers: [{name: ray-haed, image: a}]}", "did you mean `ray-head`?"),
        ("podPatch: {containers: [{name: main, tty: true}]}", "has no `main`"),
        ("podPatch: {containers: [{name: ray-worker, image: a}]}", "has no `ray-worker`"),
        ("podPatch: {volumes: [{name: a, $patch: delete}]}", "has no `a`"),
        ("podPatch: {containers: [{resouces: null}]}", "did you mean `resources`?"),
        ("podPatch: {volumes: [{emptyDir: {}}]}", "needs `name`"),
        ("podPatch: {containers: {image: a}}", "a list with a map"),
        ("podPatch: {containers: [{$patch: remove}]}", "cannot be `remove`"),
        ("patch: {spec: {workerGroupSpecs: [{groupName: gpu, replicas: 1}]}}", "has no `gpu`"),
    ];
    for (patch, expected) in cases {
        cluster(patch).fails(&[expected, "w.yaml:2"]);
    }
}

#[test]
fn a_patch_gets_round_neither_the_policy_nor_ownership() {
    cluster("patch: {metadata: {namespace: other}}").fails(&["other", "w.yaml:2"]);
    let files = cluster("podPatch: {containers: [{resources: {limits: {nvidia.com/gpu: 9}}}]}");
    files.environment("policy: {limits: {gpu: 8}}").fails(&["needs 9 gpu"]);
    let labels = cluster("patch: {metadata: {labels: {rayform.dev/project: other}}}").object()["metadata"]["labels"].take();
    assert_eq!(labels["rayform.dev/project"], "demo");
}
