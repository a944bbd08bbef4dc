//! `dependsOn`, and faults that take two workloads.

use crate::fixture::{Files, cluster, job};

fn waits_for(files: &Files) -> Vec<String> {
    let desired = files.desired();
    let job = desired.workloads.iter().find(|it| it.id.is_job() && it.id.name == "w").unwrap();
    job.lifecycle.depends_on.iter().map(ToString::to_string).collect()
}

#[test]
fn a_matrix_stands_for_all_its_points_and_a_cluster_is_waited_for() {
    let others =
        "kind: RayCluster\n---\nkind: RayJob\nname: sweep\nentrypoint: a\nmatrix: {n: [1, 2]}";
    let files = job("cluster: c\ndependsOn: sweep").file("workloads/c.yaml", others);
    assert_eq!(
        waits_for(&files),
        ["RayCluster ml/c", "RayJob ml/sweep-n-1", "RayJob ml/sweep-n-2"]
    );
    assert!(waits_for(&job("cluster: elsewhere")).is_empty());
}

#[test]
fn a_name_means_another_ray_workload_before_anything_else() {
    let config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: w}";
    let files = job(&format!("dependsOn: [w]\n---\nkind: RayCluster\n---\n{config_map}"));
    assert_eq!(waits_for(&files), ["RayCluster ml/w"]);
    let both = "kind: RayCluster\n---\nkind: RayJob\nentrypoint: a";
    job("dependsOn: [a]").file("workloads/a.yaml", both).fails(&["may mean", "RayCluster/ml/a"]);
    assert_eq!(
        waits_for(&job("dependsOn: [rayjob/a]").file("workloads/a.yaml", both)),
        ["RayJob ml/a"]
    );
}

#[test]
fn a_default_dependency_skips_the_workload_that_it_names() {
    let files = job("")
        .file("workloads/a.yaml", "kind: RayCluster")
        .environment("defaults: {dependsOn: [a]}");
    assert_eq!(waits_for(&files), ["RayCluster ml/a"]);
}

#[test]
fn a_cycle_or_a_missing_name_freezes_only_those_involved() {
    let files = cluster(
        "dependsOn: [a]\n---\nkind: RayCluster\nname: a\ndependsOn: [w]\n---\nkind: RayCluster\nname: free",
    );
    files.fails(&["cycle: a -> w -> a"]);
    let desired = files.render_in("dev").unwrap();
    assert_eq!(
        (desired.workloads.len(), desired.invalid.len(), desired.is_complete()),
        (1, 2, false)
    );
    cluster("dependsOn: [w]").fails(&["cycle: w -> w"]);
    cluster("dependsOn: [ww]").fails(&["no workload `ww`", "w.yaml:2"]);
}

#[test]
fn a_chain_of_thousands_needs_no_deep_stack() {
    let link = |n: usize| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{n}, annotations: {{rayform.dev/dependsOn: c{}}}}}\n",
            (n + 1) % 3000
        )
    };
    cluster(&(0..3000).map(link).collect::<String>()).fails(&["cycle: c0 -> c1", "…", "2998 more"]);
}

#[test]
fn two_workloads_cannot_be_one_object() {
    let files = cluster("").file("workloads/sub/w.yaml", "\nkind: RayCluster");
    files.fails(&["RayCluster ml/w is also defined at workloads/sub/w.yaml:2"]);
    let desired = files.render_in("dev").unwrap();
    assert_eq!((desired.workloads.len(), desired.invalid.len()), (0, 1));

    let namesakes = job("---\nkind: RayCluster");
    assert_eq!(namesakes.names(), ["w", "w"]);
    namesakes.environment("policy: {admission: appwrapper}").fails(&["both be the AppWrapper `w`"]);
}
