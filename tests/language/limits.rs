//! Input past a stated limit is refused, rather than worked on.

use crate::fixture::{cluster, job, workload};

#[test]
fn a_file_has_a_limit_on_size_and_nesting() {
    workload(&"#".repeat((64 << 20) + 1)).fails(&["workloads/w.yaml", "64"]);
    cluster(&format!("patch: {}", "[".repeat(100_000))).fails(&["100 levels"]);
    let deep = format!("{}1{}", "{a: ".repeat(97), "}".repeat(97));
    job(&format!("affinity: {deep}")).fails(&["100 levels"]);
}

#[test]
fn a_matrix_has_a_limit() {
    let axes: String = (0..70).map(|axis| format!("a{axis}: [1, 2], ")).collect();
    job(&format!("matrix: {{{axes}}}")).fails(&["more than 10000 points"]);
}

#[test]
fn an_expression_has_a_limit_on_work_and_size() {
    for expression in [
        "'x' * 10000000000",
        "range(100000) | map('string') | map('list') | list * 100000",
        "[[range(1000)] * 1000] * 1000",
    ] {
        cluster(&format!("image: \"${{{{ {expression} }}}}\"")).fails(&["w.yaml:2"]);
    }
    let level = |n: usize| {
        format!("  v{n}: [{}]\n", vec![format!("'${{{{ vars.v{} }}}}'", n - 1); 20].join(", "))
    };
    let found = cluster("")
        .environment(&format!("vars:\n  v0: x\n{}", (1..9).map(level).collect::<String>()))
        .diagnostics();
    assert!(found.iter().any(|found| found.is_error()));
}

#[test]
fn a_long_chain_of_operators_overflows_no_stack() {
    let expression = |length| {
        format!("---\nkind: RayCluster\nname: a\nimage: a${{{{ {}1 }}}}", "-".repeat(length))
    };
    assert_eq!(cluster(&expression(998)).names(), ["a", "w"]);
    cluster(&expression(1000)).fails(&["longer than 1000 bytes"]);

    let chain =
        |length| format!("{{% include 'builtin/pod' %}}{{% set a = {}1 %}}", "-".repeat(length));
    let including = cluster("").file("templates/pod.j2", "{% include 'chain.j2' %}");
    assert_eq!(including.clone().file("templates/chain.j2", chain(65_000)).names(), ["w"]);
    including.file("templates/chain.j2", chain(66_000)).fails(&["larger than 64 KiB"]);
}

#[test]
fn a_template_has_a_limit_on_work_and_output() {
    let cases = [
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "too much work",
        ),
        (
            "{% set s = 'x' * 100000 %}a: {% for a in range(9999) %}{{ s }}{% endfor %}",
            "larger than 16 MiB",
        ),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
    ];
    for (template, expected) in cases {
        cluster("")
            .file("templates/raycluster.j2", template)
            .fails(&[expected, "templates/raycluster.j2"]);
    }
}
