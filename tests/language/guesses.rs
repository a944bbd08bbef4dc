//! What someone writes who has not read the manual: it works, or the error says what does.

use crate::fixture::{cluster, job, value};

#[test]
fn the_usual_spellings_work() {
    let head = cluster(
        "env: {A: {valueFrom: {fieldRef: {fieldPath: status.podIP}}}}
envFrom: [{secret: s, optional: true}]
volumes: {/a: {hostPath: /mnt}}",
    )
    .head();
    let container = &head["containers"][0];
    assert_eq!(container["env"][0]["valueFrom"], value("fieldRef: {fieldPath: status.podIP}"));
    assert_eq!(container["envFrom"], value("[{secretRef: {name: s, optional: true}}]"));
    assert_eq!(head["volumes"][0]["hostPath"], value("path: /mnt"));

    let policy = "policy: {admission: appwrapper, allow: {admission: none}}";
    assert_eq!(cluster("admission: none").environment(policy).object()["kind"], "RayCluster");

    let autoscaling = |value: &str| cluster(&format!("autoscaling: {value}")).spec();
    assert_eq!(autoscaling("{enabled: true}"), autoscaling("true"));
    assert_eq!(autoscaling("{enabled: false, version: v2}"), autoscaling("false"));

    let spec = cluster("head: {rayStartParams: {object-store-memory: 2Gi, memory: 1e9}}").spec();
    let bytes = value("{object-store-memory: '2147483648', memory: '1000000000'}");
    assert_eq!(spec["headGroupSpec"]["rayStartParams"], bytes);
}

#[test]
fn a_wrong_guess_gets_one_error_with_the_right_form() {
    for (keys, hint) in [
        ("faultTolerance: true", "{redisAddress: HOST:PORT}"),
        ("faultTolerance: {redis: 'r:1'}", "did you mean `redisAddress`?"),
        ("autoscaling: {maxReplicas: 4}", "on a group of `workers`"),
        ("workers: {replicas: 2}", "name the group"),
        ("workers: {g: {autoscaling: true}}", "the workload `autoscaling: true`"),
        ("volumes: {/a: {pvc: c}}", "did you mean `claim`?"),
        ("vars: {a: 1}", "an environment"),
        ("head: {rayStartParams: {num-cpus: 500m}}", "whole number"),
        ("envFrom: [s]", "{secret: NAME}"),
        ("tolerations: [gpu]", "operator: Exists"),
        ("workers: {g: {topology: 2x2}}", "gke-tpu-topology: 2x2"),
        ("workers: {g: {topology: preferred}}", "{preferred: LABEL}"),
    ] {
        cluster(keys).fails(&[hint]);
    }
    cluster("").environment("policy: {rules: {queue: a}}").fails(&["`rules` must be a list"]);
    cluster("").environment("policy: {queue: 2024}").fails(&["`queue` must be text", "quotes"]);
    job("submitter: {backoffLimit: 1}").fails(&["submitterConfig"]);
    cluster("").environment("policy: {rules: [{match: {gpu: 1}}]}").fails(&["`gpu` in `match`"]);
    cluster("").file("workloads/My_Ray.yaml", "kind: RayCluster").fails(&["add `name: my-ray`"]);
}

#[test]
fn what_editors_leave_behind_is_not_deployed() {
    let files = job("")
        .file("workloads/.ipynb_checkpoints/w-checkpoint.yaml", "kind: RayJob\nentrypoint: a")
        .file("workloads/._w.yaml", [0, 5, 0xff])
        .file("environments/.#dev.yaml", "")
        .file("templates/._pod.j2", [0, 5, 0xff]);
    assert_eq!(files.names(), ["w"]);
}

#[test]
fn the_submitter_has_the_files_that_it_must_upload() {
    let mounts = |runtime_env: &str| {
        let files = job(&format!("files: {{/app: code}}\nruntimeEnv: {runtime_env}"));
        let mut spec = files.file("code/a.py", "").spec();
        spec["submitterPodTemplate"]["spec"]["containers"][0]["volumeMounts"].take()
    };
    for runtime_env in ["{working_dir: /app}", "{pip: /app/requirements.txt}"] {
        assert_eq!(mounts(runtime_env)[0]["mountPath"], "/app");
    }
    assert!(mounts("{working_dir: /apple, pip: [torch]}").is_null());
}

#[test]
fn a_template_sees_the_workloads_keys_and_may_include_what_it_replaces() {
    let with = |text: &str| cluster("head: {cpu: 3}").file("templates/raycluster.yaml.j2", text);
    let patch = "metadata:\n  annotations:\n    a: {{ image }}-{{ workload.head.cpu }}";
    let object = with(&format!("{{% include 'raycluster.yaml.j2' %}}\n---\n{patch}")).object();
    assert_eq!(object["metadata"]["annotations"]["a"], "ray-3");
    with("a: {{ imag }}").fails(&["`imag` is undefined", "head, image"]);
    with("{% extends 'raycluster.yaml.j2' %}{% block spec %}a: b{% endblock %}")
        .fails(&["no blocks", "include"]);
}
