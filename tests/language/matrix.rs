//! One workload for each point of a `matrix`.

use crate::fixture::{job, workload};

#[test]
fn each_point_is_named_after_its_values() {
    let files = workload(
        "kind: RayJob\nmatrix: {seed: [1, 2], lr: [0.10]}\nmaxParallel: 1\nentrypoint: a ${{ matrix.lr }} ${{ matrix.seed }}",
    );
    assert_eq!(files.names(), ["w-lr-0-10-seed-1", "w-lr-0-10-seed-2"]);
    let point = files.named("w-lr-0-10-seed-2");
    assert_eq!(point.manifest.parse()["spec"]["entrypoint"], "a 0.10 2");
    assert_eq!(
        (point.lifecycle.matrix.as_deref(), point.lifecycle.max_parallel),
        (Some("w"), Some(1))
    );
}

#[test]
fn adding_or_reordering_values_changes_no_other_point() {
    let before = job("matrix: {a: [x, Y], b: [{name: big, size: 1}]}").desired();
    let after =
        job("matrix: {b: [{name: big, size: 2}, {size: 1, name: big}], a: [z, Y, x]}").desired();
    assert_eq!(after.workloads.len(), 6);
    for point in &before.workloads {
        let same = after.get(&point.id).unwrap();
        assert_eq!((&same.manifest, &same.own), (&point.manifest, &point.own));
    }
}

#[test]
fn awkward_and_long_values_get_distinct_names_that_fit() {
    let long = "x".repeat(60);
    let names =
        job(&format!("matrix: {{a: [1, -1, A, a, a/b, a b, é, '', {long}1, {long}2]}}")).names();
    assert_eq!(names.len(), 10);
    assert!(names.iter().all(|name| name.len() <= 47), "{names:?}");
}

#[test]
fn a_name_may_be_made_from_the_values() {
    let files = job("name: run-${{ matrix.n }}\nmatrix:\n  n: ${{ range(vars.runs) }}")
        .environment("vars: {runs: 2}");
    assert_eq!(files.names(), ["run-0", "run-1"]);
    assert_eq!(job("matrix: {n: [1, 2]}\noverrides: {dev: {matrix: {n: [3]}}}").names(), ["w-n-3"]);
}

#[test]
fn a_faulty_matrix_is_reported_once() {
    job("matrix: {n: [1, 1]}").fails(&["both named `w-n-1`"]);
    job("matrix: {n: []}").fails(&["no values for `n`"]);
    job("matrix: {n: [1, 2, 3]}\nhead: {memory: 1GB}").fails(&["and 1 more"]);
    job("matrix: {n: [1]}\nmaxParallel: 0").fails(&["at least 1"]);
}

#[test]
fn a_template_sees_the_axes_as_well_as_its_point() {
    let template = "{% include 'rayjob' %}\n---\nspec:\n  jobId: n{{ matrix.n }}-of-{{ workload.matrix.n | length }}";
    let files = job("matrix:\n  n: ${{ range(3) }}").file("templates/rayjob.j2", template);
    assert_eq!(files.named("w-n-1").manifest.parse()["spec"]["jobId"], "n1-of-3");
}
