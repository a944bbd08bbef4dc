//! A render with a cache gives what one without gives.

use std::sync::Arc;

use rayform::desired::Desired;
use rayform::diagnostic::Broken;
use rayform::project::{Cache, Project};

use crate::fixture::{Files, cluster};

fn cached(files: &Files, environment: &str, cache: &mut Cache) -> Result<Desired, Broken> {
    Project::load(&files.tree)?.render_cached(environment, &files.sets, cache)
}

#[test]
fn only_an_edited_file_is_rendered_again() {
    let mut cache = Cache::default();
    let files = cluster("files: {/app: code}")
        .file("code/a", "a")
        .file("workloads/x.yaml", "kind: RayCluster");
    let before = cached(&files, "dev", &mut cache).unwrap().workloads;
    let files =
        files.file("workloads/x.yaml", "kind: RayCluster\nimage: new").file("README.md", "");
    let after = cached(&files, "dev", &mut cache).unwrap().workloads;
    let reused: Vec<_> = before.iter().zip(&after).map(|(a, b)| Arc::ptr_eq(a, b)).collect();
    assert_eq!(reused, [true, true, false]);
}

/// The names of the workloads that an edit gives a new `Arc`.
fn renewed(before: &Files, after: &Files) -> Vec<String> {
    let mut cache = Cache::default();
    let before = cached(before, "dev", &mut cache).unwrap();
    let after = cached(after, "dev", &mut cache).unwrap();
    assert_eq!(after.diagnostics, []);
    let is_kept = |it: &_| before.workloads.iter().any(|known| Arc::ptr_eq(known, it));
    after.workloads.iter().filter(|it| !is_kept(it)).map(|it| it.id.name.clone()).collect()
}

#[test]
fn a_workload_that_comes_out_the_same_keeps_its_arc() {
    let fleet = |image: &str, points: &str| {
        cluster(&format!(
            "name: a\nimage: {image}\n---\nkind: RayCluster\nname: b\ndependsOn: [a]\n---\n\
             kind: RayCluster\nname: c\ndependsOn: [m]\n---\n\
             kind: RayCluster\nname: m\nmatrix: {{x: [{points}]}}"
        ))
    };
    let before = fleet("old", "1");
    assert_eq!(renewed(&before, &before), [""; 0]);
    assert_eq!(renewed(&before, &fleet("new", "1")), ["a"]);
    assert_eq!(renewed(&before, &fleet("old", "1, 2")), ["c", "m-x-2"]);
    assert_eq!(renewed(&before, &before.clone().environment("vars: {unused: 1}")), [""; 0]);
}

#[test]
fn no_order_of_documents_makes_the_cache_stale() {
    let documents = [
        "kind: RayCluster\nname: a\n",
        "kind: RayCluster\nname: a\n\nimage: other\n",
        "kind: RayCluster\nname: b\ndependsOn: [a]\n",
        "kind: RayCluster\nname: c\nfiles: {/a: code}\ndependsOn: [b]\n",
        "kind: RayCluster\nname: d\nname: e\n",
        "kind: RayJob\nname: f\nentrypoint: a\ncluster: a\n",
        "kind: [\n",
        "# nothing\n",
        "",
    ];
    let (mut files, mut cache) = (cluster("").file("code/a", "a"), Cache::default());
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let picked = (0..random.usize(..5)).map(|_| documents[random.usize(..documents.len())]);
        let text = picked.collect::<Vec<_>>().join("---\n");
        files.tree.insert(["workloads/w.yaml", "workloads/x.yaml"][random.usize(..2)], text);
        let (fresh, reused) = (files.render_in("dev"), cached(&files, "dev", &mut cache));
        assert_eq!(format!("{reused:?}"), format!("{fresh:?}"));
    }
}

#[test]
fn no_sequence_of_edits_makes_the_cache_stale() {
    let versions: [(&str, &[&str]); 9] = [
        ("rayform.yaml", &["project: a\ndefaults: {image: a}", "project: b\ndefaults: {image: b}"]),
        (
            "environments/dev.yaml",
            &["namespace: a", "namespace: a\npolicy: {admission: mcad}", "namespace: b"],
        ),
        ("environments/prod.yaml", &["namespace: a", ""]),
        ("templates/pod.j2", &["{% include 'builtin/pod.j2' %}\n---\nspec: {hostname: a}", ""]),
        ("code/a", &["1", "2", ""]),
        ("code/b", &["1", ""]),
        (
            "workloads/a.yaml",
            &[
                "kind: RayCluster\nfiles: {/a: code}",
                "kind: RayCluster\nfiles: {/a: code/a}",
                "kind: [",
                "",
            ],
        ),
        (
            "workloads/b.yaml",
            &["kind: RayJob\nentrypoint: a\ndependsOn: [a]", "kind: RayCluster\nname: a", ""],
        ),
        (
            "workloads/w.yaml",
            &["kind: RayCluster\nfiles: {/a: code}", "\nkind: RayCluster\ndependsOn: [b]", ""],
        ),
    ];
    let (mut files, mut cache) = (cluster(""), Cache::default());
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..600 {
        let (path, texts) = versions[random.usize(..versions.len())];
        match texts[random.usize(..texts.len())] {
            "" => files.tree.remove(path),
            text => files.tree.insert(path, text),
        }
        files.sets =
            if random.u8(..20) == 0 { vec!["image=set".parse().unwrap()] } else { Vec::new() };
        let environment = if random.u8(..20) == 0 { "prod" } else { "dev" };
        let (fresh, reused) =
            (files.render_in(environment), cached(&files, environment, &mut cache));
        assert_eq!(format!("{reused:?}"), format!("{fresh:?}"));
    }
}
