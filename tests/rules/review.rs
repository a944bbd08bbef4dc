//! `rayform diff --base`.

use serde_json::{Value, json};

use crate::support::Repo;

fn repository() -> Repo {
    let repo = Repo::new();
    repo.write(
        "rayform.yaml",
        "project: demo\ndefaults: {image: 'ray:2'}\nprofiles: {big: {gpu: 1}}\n",
    )
    .write("environments/dev.yaml", "namespace: dev")
    .write("environments/prod.yaml", "namespace: prod\npolicy: {admission: kueue, queue: main}")
    .write(
        "workloads/shared.yaml",
        "kind: RayCluster\nworkers: {gpu: {profile: big, replicas: 4}}\n",
    )
    .write("workloads/small.yaml", "kind: RayCluster\nhead: {cpu: 1}\n")
    .write("workloads/train.yaml", "kind: RayJob\nenvironments: [prod]\nentrypoint: python a.py\n");
    repo.commit("Start");
    repo
}

fn environment(repo: &Repo, name: &str) -> Value {
    repo.rayform(&format!("diff --base HEAD -e {name} -o json")).exits(1).json()["environments"][0]
        .take()
}

fn actions(environment: &Value) -> Vec<String> {
    let describe = |it: &Value| {
        format!("{} {} {}", it["name"], it["action"], it["needsApproval"]).replace('"', "")
    };
    environment["changes"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_new_spelling_or_a_moved_file_changes_nothing() {
    let repo = repository();
    repo.write("workloads/team/small.yaml", "kind: RayCluster\nhead: {cpu: 1000m}")
        .remove("workloads/small.yaml");
    repo.rayform("diff --base HEAD").success().says("prod: no changes");
    repo.rayform("diff --base HEAD -o markdown").success().says("Nothing changes");
}

#[test]
fn a_shared_default_lists_exactly_the_workloads_that_it_reaches_and_their_gpus() {
    let repo = repository();
    repo.edit("rayform.yaml", "gpu: 1", "gpu: 2");
    let prod = environment(&repo, "prod");
    assert_eq!(actions(&prod), ["shared restart true"]);
    let queue = &prod["queues"][0];
    assert_eq!(
        [&queue["queue"], &queue["before"]["gpus"], &queue["after"]["gpus"]],
        ["main", "4", "8"]
    );
    repo.rayform("diff --base HEAD -o markdown")
        .exits(1)
        .says("| dev | 1 to restart, 1 needs approval |")
        .says("4 → 8 (+4)");
}

#[test]
fn own_edits_rerun_restart_create_and_delete() {
    let repo = repository();
    repo.edit("workloads/train.yaml", "a.py", "b.py")
        .append("workloads/shared.yaml", "image: ray:3\n");
    repo.remove("workloads/small.yaml").write("workloads/new.yaml", "kind: RayCluster");
    let expected =
        ["small delete false", "train rerun false", "shared restart false", "new create false"];
    assert_eq!(actions(&environment(&repo, "prod")), expected);
    repo.rayform("diff --base HEAD train")
        .exits(1)
        .says("+  entrypoint: python b.py")
        .never_says("shared");
    repo.rayform("diff --base HEAD trian").exits(2).says("train");
}

#[test]
fn an_inherited_edit_reruns_no_job() {
    let repo = repository();
    repo.edit("rayform.yaml", "ray:2", "ray:3");
    assert!(actions(&environment(&repo, "prod")).contains(&"train null false".into()));
}

#[test]
fn two_commits_are_compared_with_no_checkout() {
    let repo = repository();
    repo.append("workloads/train.yaml", "run: again\n").commit("Again");
    repo.write("workloads/train.yaml", "not: [committed");
    repo.rayform("diff --base HEAD~1 --rev HEAD")
        .exits(1)
        .says("prod: 1 to rerun")
        .says("dev: no changes");
}

#[test]
fn secrets_are_masked_in_every_format() {
    let repo = repository();
    let plant = |marker: &str| {
        let variables = format!("{{HF_TOKEN: {marker}}}");
        let job = format!(
            "kind: RayJob\nenvironments: [dev]\nentrypoint: a\nenv: {variables}\nruntimeEnv: {{env_vars: {variables}}}"
        );
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": marker}});
        repo.write("workloads/leaky.yaml", job).write("workloads/secret.json", secret.to_string());
    };
    plant("marker-old");
    repo.commit("Plant");
    plant("marker-new");
    for format in ["text", "json", "markdown"] {
        let output = repo.rayform(&format!("diff --base HEAD -o {format}")).exits(1);
        output.says("*** (after)").never_says("marker-").never_says("bWFya2Vy");
    }
}

#[test]
fn a_broken_workload_is_an_error_and_not_a_deletion() {
    let repo = repository();
    repo.append("workloads/shared.yaml", "head: {memory: 2GB}\n");
    let output =
        repo.rayform("diff --base HEAD -o markdown").exits(2).never_says("delete").never_says("→");
    assert!(output.stdout.contains("write 2G or 2Gi"));
}

#[test]
fn environments_come_and_go_and_the_base_may_be_broken() {
    let repo = repository();
    repo.remove("environments/dev.yaml").write("environments/test.yaml", "namespace: test");
    repo.rayform("diff --base HEAD").exits(1).says("left running").says("test: 2 to create");
    repo.append("environments/prod.yaml", "\nnonsense: 1").commit("Break");
    repo.edit("environments/prod.yaml", "nonsense: 1", "");
    repo.rayform("diff --base HEAD").exits(1).says("does not render at the base");
}

#[test]
fn files_that_a_variable_picks_rerun_a_job_when_edited_but_not_when_picked() {
    let repo = repository();
    repo.append("rayform.yaml", "vars: {release: one}\n")
        .append("workloads/train.yaml", "files: {/app: 'code/${{ vars.release }}'}\n")
        .write("code/one/a.py", "1")
        .write("code/two/a.py", "2");
    repo.commit("Mount the code");
    repo.write("code/one/a.py", "3");
    assert!(actions(&environment(&repo, "prod")).contains(&"train rerun false".into()));
    repo.edit("rayform.yaml", "release: one", "release: two");
    assert!(actions(&environment(&repo, "prod")).contains(&"train null false".into()));
}

#[test]
fn a_key_that_leaves_no_mark_on_the_manifest_is_a_change_too() {
    let repo = repository();
    repo.append("workloads/train.yaml", "schedule: 0 3 * * *\n").commit("Nightly");
    repo.edit("workloads/train.yaml", "0 3 *", "0 * *")
        .append("workloads/small.yaml", "prune: false\n");
    (repo.rayform("diff --base HEAD -e prod").exits(1))
        .says("prod: 2 changed in git only")
        .says(r#"`schedule` goes from "0 3 * * *" to "0 * * * *""#)
        .says("`prune` goes from true to false");
}

#[test]
fn a_suspended_workload_holds_no_quota() {
    let repo = repository();
    repo.append("workloads/shared.yaml", "suspend: true\n");
    repo.rayform("diff --base HEAD -e prod").exits(1).says("GPUs 4 → 0 (-4)");
}

#[test]
fn a_frozen_workload_is_no_change_and_a_mended_one_is_not_passed_off_as_new() {
    let repo = repository();
    repo.append("workloads/shared.yaml", "nonsense: 1\n")
        .append("workloads/small.yaml", "image: b\n");
    repo.rayform("diff --base HEAD -e dev").exits(2).says("dev: 1 to restart, 1 error");
    repo.commit("Break");
    repo.edit("workloads/shared.yaml", "nonsense: 1", "");
    repo.rayform("diff --base HEAD").exits(1).says("the base has errors");
}

#[test]
fn a_secret_is_masked_however_it_is_quoted_and_wherever_its_value_turns_up() {
    let repo = repository();
    let commands = [
        "TOKEN='marker 1' a; b",
        r#"TOKEN="marker 2" a $B --password 'marker3'"#,
        r#"curl -H 'Authorization: Token marker4' -u me:marker5 "https://host/a?sig=marker6""#,
        r#"curl -H "X-Api-Key: marker7" $URL -d '{"password": "marker8"}'"#,
        r#"a --config '{"password": "marker9"}'"#,
        "a --database Marker-of-a-Secret",
    ];
    for (index, command) in commands.iter().enumerate() {
        let job = json!({"kind": "RayJob", "environments": ["dev"], "entrypoint": command});
        repo.write(&format!("workloads/job-{index}.json"), job.to_string());
    }
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {db: Marker-of-a-Secret}}";
    repo.write("workloads/secret.yaml", secret);
    repo.rayform("diff --base HEAD").exits(1).says("a --database ***").never_says("arker");
    repo.rayform("why job-5 -e dev --values").success().never_says("arker");
}
