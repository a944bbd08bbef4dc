//! `${{ … }}`, and text that stays text.

use serde_json::{Value, json};

use crate::fixture::{Files, cluster, job, value};

const VARS: &str =
    "vars: {tag: 1.10, lr: 1e-4, n: 2, flag: no, python: False, list: [a, b], nested: {x: '${{ vars.derived }}'},
  derived: 'v${{ vars.tag }}', evil: \"a\\nkind: b # }\"}";

fn with_variable(text: &str) -> Files {
    cluster(&format!("env:\n  A: {}", Value::from(text))).environment(VARS)
}

#[test]
fn expressions_give_what_was_typed() {
    let cases = [
        ("${{ vars.tag }}", "1.10"),
        ("a:${{vars.tag}}-${{ vars.lr }}", "a:1.10-1e-4"),
        ("${{ vars.tag ~ '-gpu' }}", "1.10-gpu"),
        ("${{ vars.tag | default('x') }}", "1.10"),
        ("${{ vars.tag if vars.n > 1 else 'x' }}", "1.10"),
        ("${{ vars.other | default('x') }}", "x"),
        ("${{ vars.flag }}", "no"),
        ("${{ vars.python }} ${{ 'a' if vars.python else 'b' }}", "False b"),
        ("${{ vars.n * 4 }} ${{ vars.n > 1 }}", "8 true"),
        ("${{ vars.lr / 2 }} ${{ vars.lr | float * 10 }}", "0.00005 0.001"),
        (
            "${{ vars.list | join(',') }} ${{ vars.list[1] }} ${{ vars.list | tojson }}",
            r#"a,b b ["a","b"]"#,
        ),
        ("${{ vars.nested.x }}", "v1.10"),
        ("${{ project }}/${{ environment }}/${{ namespace }}/${{ name }}", "demo/dev/ml/w"),
        ("${{ {'a': {'b': '}}'}}.a.b }}", "}}"),
        ("${{ '${{' }} x }} {{ y }} ${Z} $(W)", "${{ x }} {{ y }} ${Z} $(W)"),
        ("${{ vars.evil }}", "a\nkind: b # }"),
    ];
    for (text, expected) in cases {
        assert_eq!(
            with_variable(text).head()["containers"][0]["env"][0]["value"],
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_value_that_is_only_an_expression_keeps_its_type() {
    let files = cluster("workers:\n  a: ${{ vars.group }}\npodPatch:\n  priority: ${{ vars.n + 1 }}\noverrides: {dev: {workers: {a: {cpu: 3}}}}")
        .environment("vars: {n: 2, group: {replicas: 5}}");
    assert_eq!(files.spec()["workerGroupSpecs"][0]["replicas"], 5);
    assert_eq!(files.worker()["priority"], 3);
    assert_eq!(files.worker()["containers"][0]["resources"]["limits"]["cpu"], "3");
}

#[test]
fn a_bad_expression_says_why() {
    with_variable("${{ vars.tga }}").fails(&[
        "`vars.tga` is not defined",
        "did you mean `tag`?",
        "w.yaml:3",
    ]);
    with_variable("${{ var.tag | upper }}").fails(&["did you mean `vars`?"]);
    with_variable("${{ vars.tag").fails(&["no closing"]);
    with_variable("${{ 1 + }}").fails(&["cannot evaluate"]);
    with_variable("a ${{ vars.list }}").fails(&["cannot be part of a text"]);
    with_variable("${{ vars.lr * 10 }}").fails(&["whether `1e-4` is text", "| float"]);
    with_variable("${{ 'a' if vars.flag else 'b' }}").fails(&["whether `no` is text"]);
    cluster("env: {A: ${{ vars.a }}}").fails(&["quote the whole value"]);
    cluster("").environment("vars: {a: '${{ vars.a }}'}").fails(&["environments/dev.yaml:2"]);
}

#[test]
fn a_value_that_is_overridden_need_not_be_computable() {
    let files = cluster("image: ${{ vars.onlyInProd }}\noverrides: {dev: {image: local}}");
    assert_eq!(files.head()["containers"][0]["image"], "local");
}

#[test]
fn a_variable_from_the_command_line_reaches_the_variables_that_use_it() {
    let files = with_variable("${{ vars.nested.x }}").set("vars.tag=2.20");
    assert_eq!(files.head()["containers"][0]["env"][0]["value"], "v2.20");
}

#[test]
fn text_stays_text_through_both_layers_of_yaml() {
    for text in ["1E-5", "007", "1.10", "true", "on", "y", "12:30", "0x1F", "1_000", "2024-01-01"] {
        let keys = format!(
            "labels: {{a: a}}\nannotations: {{{text}: {text}}}\nenv: {{A: {text}}}\nruntimeEnv: {{env_vars: {{A: {text}}}}}"
        );
        let object = job(&keys.replace("{12:30: ", "{a: ")).object();
        assert_eq!(
            object["metadata"]["annotations"].as_object().unwrap().values().next().unwrap(),
            text
        );
        let head = &object["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"];
        assert_eq!(head["containers"][0]["env"][0]["value"], text);
        assert_eq!(
            value(object["spec"]["runtimeEnvYAML"].as_str().unwrap()),
            json!({"env_vars": {"A": text}})
        );
    }
    assert_eq!(cluster("rayVersion: 2.50").spec()["rayVersion"], "2.50");
}
