//! `render`, `check`, `init`, `schema` and `completions`, as a user runs them.

use rayform::yaml;

use crate::support::{Repo, command};

fn started() -> Repo {
    let repo = Repo::new();
    repo.rayform("init").success();
    repo
}

#[test]
fn commands_that_read_no_workload_take_json_output_too() {
    let repo = Repo::new();
    let files = repo.rayform("init -o json").success().json()["files"].take();
    assert!(files.as_array().unwrap().contains(&"rayform.yaml".into()));
    assert_eq!(repo.rayform("schema -e dev -o json").success().json()["title"], "rayform workload");
    assert_eq!(repo.rayform("completions zsh -e dev -o json").success().json()["shell"], "zsh");
}

#[test]
fn init_makes_a_repository_that_renders_and_overwrites_nothing() {
    let repo = Repo::new();
    repo.rayform("init --admission kueue --queue main -e on -n ml").success();
    repo.rayform("check").success().says("1 workload in 1 environment: no problems");
    let job = &repo.rayform("render -o json").success().json()["items"][0];
    assert_eq!(job["metadata"]["labels"]["rayform.dev/project"], "repo");
    assert_eq!(job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "main");
    assert!(
        repo.read("workloads/hello.yaml").contains("$schema=../.rayform/schemas/workload.json")
    );
    assert_eq!(
        yaml::parse(&repo.read(".rayform/schemas/workload.json")).unwrap(),
        repo.rayform("schema").json()
    );

    repo.write("rayform.yaml", "project: mine");
    repo.rayform("init").exits(2).says("exists already");
    assert_eq!(repo.read("rayform.yaml"), "project: mine");
    repo.rayform("init other --namespace Bad").exits(2).says("`Bad`");
    assert!(!repo.path().join("other").exists());
}

#[test]
fn render_prints_the_same_as_yaml_and_as_json_and_from_a_revision() {
    let repo = started();
    repo.write(
        "workloads/b.yaml",
        "kind: RayCluster\nlabels: {team: nlp}\nenv: {on: off, time: '12:30'}",
    );
    repo.commit("Start");
    let items = repo.rayform("render -o json").success().json()["items"].take();
    assert_eq!(
        &yaml::parse_all(&repo.rayform("render").stdout).unwrap(),
        items.as_array().unwrap()
    );

    repo.remove("workloads/b.yaml");
    assert_eq!(repo.rayform("render -o json --rev HEAD -C workloads").json()["items"], items);
    repo.rayform("render --rev HEAD -l team=nlp").success().says("name: b").never_says("hello");
    repo.rayform("render helo").exits(2).says("did you mean `hello`?");
}

#[test]
fn a_selection_of_nothing_is_refused_with_a_hint() {
    let repo = started();
    repo.write("environments/prod.yaml", "namespace: prod");
    repo.write("workloads/b.yaml", "kind: RayCluster\nenvironments: prod\nlabels: {team: vision}");
    repo.commit("Add b");
    for command in ["check", "render -e prod", "sync -e prod", "status -e prod", "diff --base HEAD"]
    {
        let refused = |labels| repo.rayform(&format!("{command} -l {labels}")).exits(2);
        refused("team=vison").says("no workload has the labels").says("did you mean `vision`?");
        refused("taem=vision").says("did you mean `team`?");
    }
    repo.rayform("check -l team=vision").success().says("1 workload");
    repo.rayform("render -e dev b").exits(2).says("`b` is defined for prod, and not for dev");
}

#[test]
fn render_prints_nothing_if_anything_failed() {
    let repo = started();
    repo.write("workloads/bad.yaml", "kind: RayCluster\nhead: {memory: 512m}");
    assert_eq!(repo.rayform("render").exits(2).says("workloads/bad.yaml:2").stdout, "");
    repo.write("environments/prod.yaml", "namespace: prod");
    repo.rayform("render").exits(2).says("choose one with -e: dev, prod");
    repo.rayform("render -e prdo").exits(2).says("did you mean `prod`?");
}

#[test]
fn out_dir_follows_the_repository_and_spares_other_files() {
    let repo = started();
    repo.write("workloads/b.yaml", "kind: RayCluster");
    repo.rayform("render --out-dir out").success();
    let rendered = repo.read("out/default/raycluster-b.yaml");
    assert_eq!(rendered, repo.rayform("render b").stdout);
    repo.write("out/default/copy.yaml", &rendered)
        .write("out/default/notes.txt", "mine")
        .remove("workloads/b.yaml");
    repo.rayform("render --out-dir out hello").success();
    assert!(repo.path().join("out/default/raycluster-b.yaml").exists());
    repo.rayform("render --out-dir out").success();
    let mut left: Vec<_> = std::fs::read_dir(repo.path().join("out/default"))
        .unwrap()
        .map(|it| it.unwrap().file_name())
        .collect();
    left.sort();
    assert_eq!(left, ["copy.yaml", "notes.txt", "rayjob-hello.yaml"]);
}

#[test]
fn check_reports_for_people_programs_and_github() {
    let repo = Repo::new();
    repo.rayform("init deploy").success();
    repo.write("deploy/environments/prod.yaml", "namespace: prod");
    repo.write("deploy/workloads/a,b.yaml", "kind: RayCluster\nname: a\nimag: 100%");
    repo.rayform("check -C deploy").exits(2).says("in dev, prod").says("1 error");
    repo.rayform("check -C deploy hello").success();

    let report = repo.rayform("check -C deploy -o json").exits(2).json();
    let found = &report["diagnostics"][0];
    assert_eq!(
        (&report["errors"], &found["line"], &found["excerpt"]),
        (&1.into(), &3.into(), &"imag: 100%".into())
    );

    let annotated =
        command::run(repo.command("check -C deploy").env("GITHUB_ACTIONS", "true")).exits(2);
    let expected = "::error file=deploy/workloads/a%2Cb.yaml,line=3,col=1::unknown key `imag`%0Adid you mean `image`?%0Afor RayCluster a in dev, prod\n";
    assert_eq!(annotated.stdout, expected);
}

#[test]
fn the_example_repository_has_no_problems() {
    let check = format!("check -C {}", shlex::try_quote(env!("CARGO_MANIFEST_DIR")).unwrap());
    Repo::new().rayform(&check).success().says("4 environments: no problems");
}

#[test]
fn completions_know_every_command() {
    Repo::new().rayform("completions bash").success().says("rollback").says("--out-dir");
}
