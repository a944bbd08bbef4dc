//! `files`, mounted from ConfigMaps named after their content.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;

use crate::fixture::{Files, cluster, job, value};
use crate::support::Repo;

fn config_map(files: &Files) -> Value {
    files.named(&files.named("w").lifecycle.files[0].name).manifest.parse()
}

#[test]
fn a_folder_keeps_its_layout_and_its_bytes() {
    let files = cluster("files: {/app: ./code/}")
        .file("code/main.py", "print('${{ x }}')\r\n")
        .file("code/lib/a b.bin", [0xff, 0]);
    let (map, volume) = (config_map(&files), files.head()["volumes"][0].take());
    assert_eq!(
        (&volume["configMap"]["name"], &map["immutable"]),
        (&map["metadata"]["name"], &true.into())
    );
    let items = &volume["configMap"]["items"];
    assert_eq!([&items[0]["path"], &items[1]["path"]], ["lib/a b.bin", "main.py"]);
    assert_eq!(map["binaryData"][items[0]["key"].as_str().unwrap()], "/wA=");
    assert_eq!(map["data"]["main.py"], "print('${{ x }}')\r\n");
}

#[test]
fn one_file_is_mounted_by_itself() {
    let files = cluster("files: {/etc/a.conf: config/b.conf}")
        .file("config/b.conf", "b")
        .file("config/c.conf", "c");
    assert_eq!(config_map(&files)["data"], value("b.conf: b"));
    assert_eq!(files.head()["containers"][0]["volumeMounts"][0]["subPath"], "b.conf");
}

#[test]
fn content_is_a_workloads_own_and_its_path_is_not() {
    let state = |path: &str, content: &str| {
        let workload = cluster(&format!("files: {{/app: {path}}}"))
            .file(&format!("{path}/a.py"), content)
            .named("w");
        (workload.own.clone(), workload.digest)
    };
    assert_eq!(state("code", "1"), state("moved", "1"));
    let (before, after) = (state("code", "1"), state("code", "2"));
    assert!(before.0 != after.0 && before.1 != after.1);
}

#[test]
fn a_variable_that_picks_another_folder_is_no_edit_of_the_workloads_own() {
    let own = |release: &str| {
        let files = cluster("files: {/app: 'code/${{ vars.release }}'}")
            .file("code/a/x", "1")
            .file("code/b/x", "2");
        files.environment(&format!("vars: {{release: {release}}}")).named("w").own.clone()
    };
    assert_eq!(own("a"), own("b"));
}

#[test]
fn workloads_share_a_config_map() {
    let desired =
        job("files: {/a: code, /b: code}\nmatrix: {n: [1, 2]}").file("code/a.py", "").desired();
    let generated: Vec<_> = desired.workloads.iter().filter(|it| it.lifecycle.generated).collect();
    assert_eq!((generated.len(), desired.workloads.len()), (1, 3));
    assert_eq!(desired.workloads[2].lifecycle.files, [generated[0].id.clone()]);
}

#[test]
fn what_is_missing_outside_or_too_large_is_refused() {
    cluster("files: {/app: code}").fails(&["there is no `code`", "w.yaml:2"]);
    cluster("files: {/app: ../code}").fails(&["not a path inside"]);
    cluster("files: {/app: /etc}").fails(&["not a path inside"]);
    let half = "x".repeat(600 << 10);
    cluster("files: {/app: code}")
        .file("code/a", half.clone())
        .file("code/b", half)
        .fails(&["1 MiB", "code/b"]);
}

#[test]
fn a_checkout_and_its_commit_render_alike_and_no_link_leads_outside() {
    let repo = Repo::new();
    repo.rayform("init").success();
    repo.append("workloads/hello.yaml", "files: {/app: code, /one.sh: code/run.sh}");
    repo.write("code/run.sh", "true").write("code/junk.pyc", "").write(".gitignore", "*.pyc");
    std::fs::set_permissions(repo.path().join("code/run.sh"), PermissionsExt::from_mode(0o755))
        .unwrap();
    repo.commit("Start");
    let rendered = repo.rayform("render").success().says("mode: 493").never_says("junk");
    assert_eq!(rendered.stdout, repo.rayform("render --rev HEAD").success().stdout);

    std::fs::write(repo.home().join("private"), "hunter2").unwrap();
    symlink(repo.home().join("private"), repo.path().join("code/link")).unwrap();
    repo.rayform("render").exits(2).says("outside").never_says("hunter2");
}
