//! A repository's own templates.

use serde_json::Value;

use crate::fixture::{Files, cluster, job, value};

fn annotated(lines: &str) -> Files {
    let template = format!(
        "{{% include 'builtin/raycluster.yaml.j2' %}}\n---\nmetadata:\n  annotations:\n{lines}"
    );
    cluster("").file("templates/raycluster.j2", template)
}

#[test]
fn a_template_extends_ours_by_printing_a_patch() {
    let pod = "{% include 'builtin/pod.yaml.j2' %}
---
spec:
  priorityClassName: {{ environment }}-{{ role }}
  containers:
    - name: {{ container }}
      resources: null
      workingDir: {{ vars.folder | default(none) }}";
    let head = cluster("").file("templates/pod.yaml.j2", pod).head();
    assert_eq!(
        head,
        value("{priorityClassName: dev-head, containers: [{name: ray-head, image: ray}]}")
    );
}

#[test]
fn a_workload_picks_a_template_and_is_still_patched_and_judged() {
    let template = "apiVersion: ray.io/v1
kind: RayJob
metadata: {name: {{ name }}}
spec:
  entrypoint: {{ entrypoint }} --size {{ params.size }}
  shutdownAfterJobFinishes: true
  rayClusterSpec: {{ clusterSpec }}";
    let files = job("template: {name: sized, params: {size: 007}}\npodPatch: {hostname: a}")
        .file("templates/sized.yaml.j2", template)
        .environment("policy: {admission: kueue, queue: main}");
    let object = files.object();
    assert_eq!(object["spec"]["entrypoint"], "python a.py --size 007");
    assert_eq!(
        object["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["hostname"],
        "a"
    );
    assert_eq!(object["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "main");
    job("template: size").file("templates/sized.j2", template).fails(&["did you mean `sized`?"]);
}

#[test]
fn no_value_can_change_a_templates_structure() {
    let lines = "    plain: {{ vars.text }}
    inside: a {{ vars.text }} b
    quoted: \"{{ vars.text }}\"
    block: |
      {{ vars.text }}
{% macro entry(key) %}{{ key }}: {{ vars.text }}{% endmacro %}
    {{ entry('macro') }}
    number: '{{ 1 + 1 }}'
{% filter indent(4, true) %}
indented: {{ vars.text | upper | lower }}
{% endfilter %}";
    for text in ["x\n  evil: 1", "\"}], a: #", "on", "*a", "{{ 1 }}", "---\n", ""] {
        let files = annotated(lines).environment(&format!("vars: {{text: {}}}", Value::from(text)));
        let expected = serde_json::json!({
            "plain": text, "inside": format!("a {text} b"), "quoted": text, "block": format!("{text}\n"),
            "macro": text, "indented": text, "number": "2",
        });
        assert_eq!(files.object()["metadata"]["annotations"], expected);
    }
    annotated("    a: {{ vars.text }}").environment("vars: {text: \"\\ufdd0\"}").fails(&["U+FDD0"]);
}

#[test]
fn loops_and_filters_see_values_as_typed() {
    let lines = "{% for key, value in vars | items %}\n    {{ key }}: \"{{ value }}\"\n{% endfor %}\n    all: {{ vars | list | join(',') }}";
    let annotations =
        annotated(lines).environment("vars: {a: 1.10, b: on}").object()["metadata"]["annotations"]
            .take();
    assert_eq!(annotations, value("{a: '1.10', b: 'on', all: 'a,b'}"));
}

#[test]
fn an_error_in_a_template_points_into_it() {
    annotated("    a: {{ nope }}").fails(&["`nope` is undefined", "templates/raycluster.j2:5"]);
    annotated("    a: {{ name }}\n   b: c: d")
        .fails(&["invalid YAML", "templates/raycluster.j2:6"]);
    annotated("{% include 'inner.j2' %}")
        .file("templates/inner.j2", "\n{{ 1 + [] }}")
        .fails(&["templates/inner.j2:2"]);
    annotated("{% include '../rayform.yaml' %}").fails(&["templates/raycluster.j2:5"]);
    let broken = cluster("").file("templates/unused.j2", "\n{% if %}");
    broken.fails(&["templates/unused.j2:2"]);
    assert!(broken.render_in("dev").is_err());
}
