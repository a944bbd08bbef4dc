//! How problems are reported.

use crate::fixture::{cluster, job, workload};

#[test]
fn an_error_shows_its_line_and_a_hint() {
    let found = cluster("workers:\n  gpu: {replica: 3}").diagnostics();
    let expected = "\
error: unknown key `replica` in `gpu`
 --> workloads/w.yaml:3:9
  |
3 |   gpu: {replica: 3}
  |         ^^^^^^^
  |
  = hint: did you mean `replicas`?
  = note: for RayCluster w in dev";
    assert_eq!(found[0].to_string(), expected);
}

#[test]
fn all_errors_come_at_once_and_none_follows_from_another() {
    let text = "kind: RayJob
entrypont: a
image: ${{ vars.none }}
head: {memory: 2GB}
env: {A: {secret: s}}
podPatch: {securityContxt: {runAsUser: 1}}
workers: {a: {replicas: -1, memory: 512m}}
---
kind: [
---
kind: Raycluster";
    let found = workload(text).diagnostics();
    let lines: Vec<_> = found.iter().map(|found| found.line).collect();
    assert_eq!(lines, [2, 3, 4, 5, 6, 7, 7, 9, 11], "{found:#?}");
}

#[test]
fn an_error_points_into_the_layer_that_set_the_value() {
    let bad = "{memory: 2GB}";
    cluster("")
        .file("rayform.yaml", format!("project: a\ndefaults:\n  image: a\n  head: {bad}"))
        .fails(&["rayform.yaml:4:18", "2G or 2Gi"]);
    cluster("head: {profile: p}")
        .environment(&format!("profiles: {{p: {bad}}}"))
        .fails(&["environments/dev.yaml:2"]);
    cluster("head: ${{ vars.head }}")
        .environment(&format!("vars: {{head: {bad}}}"))
        .fails(&["environments/dev.yaml:2"]);
    cluster(&format!("head: {{memory: 1Gi}}\noverrides:\n  dev: {{head: {bad}}}"))
        .fails(&["w.yaml:4"]);
    cluster("").set("head.memory=2GB").fails(&["--set head.memory"]);
    cluster("\nqueue: urgent")
        .environment("policy: {admission: kueue, queue: main}")
        .fails(&["w.yaml:3", "urgent"]);
    cluster("podPatch:\n  hostNetwrk: true").fails(&["w.yaml:3:3", "did you mean `hostNetwork`?"]);
}

#[test]
fn a_key_that_belongs_elsewhere_says_where() {
    cluster("autoscaling: {active: false}").fails(&["unknown key `active`"]);
    cluster("gpu: 1").fails(&["put it under `head`"]);
    cluster("entrypoint: a").fails(&["only a RayJob"]);
    cluster("spec: {}").fails(&["needs `apiVersion`"]);
    cluster("env:\n  - {name: A, value: b}").fails(&["must be a map, not a list"]);
    job("backoffLimit: 1").fails(&["did you mean `retries`?"]);
    job("runtimeEnv: {pypi: [torch]}").fails(&["did you mean `pip`?"]);
    workload("kind: ConfigMap").fails(&["needs `apiVersion`"]);
    workload("just words").fails(&["no `kind`"]);
    cluster("").environment("queue: main").fails(&["put it under `policy`"]);
    cluster("")
        .environment("policy: {admission: kueu}")
        .fails(&["did you mean `kueue`?", "dev.yaml:2:21"]);
}

#[test]
fn what_yaml_would_silently_misread_is_reported() {
    cluster("labels: {team:nlp}").fails(&["put a space after"]);
    cluster("env: {GPUS: 0,1}").fails(&["a value that has a comma", "w.yaml:2:15"]);
    cluster("image:\u{a0}ray\nname: a").fails(&["no-break"]);
    workload("```yaml\nkind: RayCluster\n```").fails(&["Markdown"]);
    let root = "project: a\ndefaults:\n  image: a\n  labels:\n    team:";
    let found =
        cluster("env:\n  A:\nworkers:\n  small:\nhead:").file("rayform.yaml", root).diagnostics();
    assert_eq!(
        found.iter().map(|it| (it.line, it.is_error())).collect::<Vec<_>>(),
        [(5, false), (3, false), (5, false)]
    );
}

#[test]
fn an_empty_file_is_not_taken_for_a_removal() {
    let desired = workload("\n").render_in("dev").unwrap();
    assert!(!desired.diagnostics[0].is_error() && !desired.is_complete());
    assert!(workload("# kind: RayCluster").desired().is_complete());
}

#[test]
fn a_repository_that_lacks_its_basics_says_so() {
    cluster("").file("rayform.yaml", "").fails(&["add `project: NAME`"]);
    cluster("").file("environments/dev.yaml", "").fails(&["no namespace", "environments/dev.yaml"]);
    cluster("").file("environments/dev.yml", "").fails(&["also defined in"]);
    let mut files = cluster("");
    files.tree.remove("environments/dev.yaml");
    files.fails(&["no environments"]);
}

#[test]
fn no_excerpt_shows_a_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: w}\n";
    let wrapped = "{apiVersion: workload.codeflare.dev/v1beta2, kind: AppWrapper, metadata: {name: w}, spec: {components: [{template:
        {apiVersion: v1, kind: Secret, metadata: {name: w}, stringData: {a: hunter2, b: []}}}]}}";
    let texts = [
        format!("{secret}stringData: {{a: hunter2, b: 1}}"),
        format!("{secret}stringData:\n  a: hunter2: b"),
        format!("{secret}stringData:\n  a: hunter2\n  a: hunter2"),
        format!("{secret}stringData:\n  a: !hunter2 b"),
        format!("{secret}stringData:\n  a: x${{{{ hunter2 }}}}"),
        format!("{secret}data: {{a: hunter2!}}"),
        "{kind: Secret, stringData: {a: hunter2}}".into(),
        "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: w}, stringData: {a: hunter2}}, {kind: x}]}".into(),
        wrapped.into(),
        "kind: RayCluster\nenv: {DB_PASSWORD: hunter2, B: []}".into(),
        "kind: RayCluster\nimage: https://me:hunter2@host/a: b".into(),
    ];
    for text in texts {
        let found = workload(&text).diagnostics();
        assert!(!found.is_empty() && found.iter().all(|found| found.line > 0), "{text}");
        assert!(!format!("{found:?}").contains("hunter2"), "{found:#?}");
    }
}

#[test]
fn an_invalid_workload_is_named_and_the_rest_are_rendered() {
    let desired = cluster("nope: 1\n---\nkind: RayCluster\nname: fine").render_in("dev").unwrap();
    assert_eq!((&*desired.invalid[0].name, &*desired.workloads[0].id.name), ("w", "fine"));
    assert!(!desired.is_complete());
}

#[test]
fn what_word_processors_and_other_languages_leave_behind_is_named() {
    cluster("image: “ray:2”").fails(&["not the name of an image"]);
    workload("{\n  // Ours\n  \"kind\": \"RayCluster\"\n}").fails(&["starts with `#`"]);
    workload("kind: ''").fails(&["has no `kind`"]);
}

#[test]
fn no_part_of_a_diagnostic_can_steer_a_terminal() {
    let files = cluster("name: \"a\\e[2Jb\"\nhead: {profile: x}")
        .environment("profiles: {\"\\e[2J\": {}}")
        .file("workloads/\x1b[2J.yaml", "kind: [");
    assert!(files.diagnostics().len() >= 3);
    for found in files.diagnostics() {
        let shown = found.to_string() + &found.github("");
        assert!(!shown.contains('\x1b'), "{shown:?}");
    }
}

#[test]
fn a_queue_that_no_environment_can_use_gets_a_warning() {
    let files = cluster("queue: research");
    assert!(files.diagnostics()[0].message.starts_with("`queue` has no effect"));
    assert_eq!(files.with_prod().diagnostics(), []);
}
