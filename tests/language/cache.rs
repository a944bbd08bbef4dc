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
