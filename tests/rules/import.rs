//! `rayform import`, from files and from a cluster.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::{Lab, Repo};

fn repository() -> Repo {
    let repo = Repo::new();
    repo.write("rayform.yaml", "project: demo").write("environments/dev.yaml", "namespace: ml");
    repo
}

fn rendered(repo: &Repo) -> Value {
    repo.rayform("render -e dev -o json").success().json()["items"][0].take()
}

/// With the container names and the amounts that a definition gives.
fn usual_job() -> Value {
    let resources = "{requests: {cpu: '2', memory: 8Gi}, limits: {cpu: '2', memory: 8Gi}}";
    job().with(&format!(
        "ray.name = ray-head ; ray.resources = {resources} ; group.minReplicas = 2 ; group.maxReplicas = 2 ; \
         group.template.spec.containers.0.name = ray-worker ; group.template.spec.containers.0.resources = {resources} ; \
         spec.submissionMode = HTTPMode"
    ))
}

#[test]
fn a_manifest_becomes_a_few_lines() {
    let repo = repository();
    repo.write("old/job.yaml", rayform::yaml::to_string(&usual_job()));
    repo.rayform("import old").success().says("wrote workloads/train.yaml");
    let expected = "\
kind: RayJob
image: ray:2
labels: {team: nlp}
entrypoint: python a.py
submissionMode: HTTPMode
head: {cpu: 2, memory: 8Gi}
workers:
  gpu: {replicas: 2, cpu: 2, memory: 8Gi}
";
    assert_eq!(repo.read("workloads/train.yaml"), expected);
    assert_eq!(rendered(&repo)["spec"], usual_job()["spec"]);
}

#[test]
fn awkward_text_and_fields_with_no_key_survive() {
    let awkward = usual_job().with(
        r#"spec.entrypoint = "  echo $HOME && python -c 'print(1)'\n\n" ; ray.name = main ; pod.hostNetwork = true ; spec.metadata = {a: b} ; ray.env = [{name: Z, value: "1.10"}, {name: "on", value: "${{ a }}"}, {name: B, value: " x\n  y\n"}, {name: C, value: "a, b: #c"}]"#,
    );
    let repo = repository();
    repo.append(
        "rayform.yaml",
        "\ndefaults: {env: {INHERITED: x}, tolerations: [{operator: Exists}], retries: 2}",
    );
    repo.write(
        "job.json",
        json!({"apiVersion": "v1", "kind": "List", "items": [awkward]}).to_string(),
    );
    repo.rayform("import job.json").success().never_says("full manifest");
    assert_eq!(rendered(&repo)["spec"], awkward["spec"]);
}

#[test]
fn a_wrapper_of_either_generation_is_taken_off() {
    for mode in [APPWRAPPER, MCAD] {
        let repo = repository();
        repo.write("wrapper.json", judge(usual_job(), mode).accepted().to_string());
        repo.rayform("import wrapper.json").success();
        assert_eq!(rendered(&repo)["spec"], usual_job()["spec"]);
    }
}

#[test]
fn only_a_submitter_that_kueue_could_have_written_is_dropped() {
    let resources = "{requests: {cpu: 500m, memory: 200Mi}, limits: {cpu: '1', memory: 1Gi}}";
    let container = format!("{{name: ray-job-submitter, image: 'ray:2', resources: {resources}}}");
    let job = job().with(&format!(
        "spec.submitterPodTemplate.spec = {{restartPolicy: Never, containers: [{container}]}}"
    ));
    for (mode, is_kept) in [(KUEUE, false), (APPWRAPPER, true)] {
        let repo = repository();
        repo.write(
            "live.json",
            judge(job.clone(), mode).accepted().with("metadata.uid = a").to_string(),
        );
        repo.rayform("import live.json").success();
        assert_eq!(rendered(&repo)["spec"]["submitterPodTemplate"].is_object(), is_kept);
    }
}

#[test]
fn nothing_is_overwritten_or_defined_twice() {
    let repo = repository();
    let taken = "kind: RayCluster\nname: other\nimage: ray:2\n";
    repo.write("workloads/train.yaml", taken).write("job.json", usual_job().to_string());
    repo.rayform("import job.json").success().says("workloads/train-rayjob.yaml");
    repo.rayform("import job.json")
        .exits(1)
        .says("defined already, in workloads/train-rayjob.yaml");
    assert_eq!(repo.read("workloads/train.yaml"), taken);
    assert!(repo.rayform("import job.json --stdout").success().stdout.contains("name: train\n"));
}

#[test]
fn a_secret_is_carried_over_and_never_printed() {
    let repo = repository();
    repo.write(
        "secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: hf}, stringData: {token: marker}}",
    );
    let output = repo
        .rayform("import secret.yaml -o json")
        .success()
        .says("before you commit")
        .never_says("marker");
    assert_eq!(output.json()["workloads"][0]["path"], "workloads/hf.yaml");
    assert_eq!(rendered(&repo)["stringData"]["token"], "marker");
}

#[test]
fn bad_input_writes_nothing() {
    let repo = repository();
    repo.write("job.json", usual_job().to_string())
        .write("notes.yaml", "a: b")
        .write("torn.yaml", "a: [");
    repo.rayform("import job.json notes.yaml")
        .exits(2)
        .says("notes.yaml:1: this is not a manifest");
    repo.rayform("import job.json torn.yaml").exits(2).says("cannot read torn.yaml");
    repo.rayform("import job.json --into ../outside").exits(2).says("under workloads/");
    assert!(!repo.path().join("workloads").exists());
}

#[test]
fn with_several_environments_a_workload_goes_only_into_the_chosen_one() {
    let repo = repository();
    repo.write("environments/prod.yaml", "namespace: ml-prod")
        .write("cluster.json", cluster().to_string());
    repo.rayform("import cluster.json -e dev").success();
    assert_eq!(repo.rayform("render -e prod -o json").success().json()["items"], json!([]));
    assert_eq!(rendered(&repo)["kind"], "RayCluster");
}

#[test]
fn a_live_workload_comes_back_without_what_controllers_wrote() {
    for mode in ["none", "kueue", "appwrapper", "mcad"] {
        let lab = Lab::new(mode);
        let definition = "kind: RayCluster\nenvFrom: [{configMap: settings}]\nworkers: {gpu: {gpu: 1, replicas: 2}}";
        lab.repo.write("workloads/shared.yaml", definition);
        let before = lab.rayform("render -o json").success().json()["items"][0].take();
        lab.ns.create(before.clone());
        lab.start("RayCluster", "shared");
        for (kind, name) in
            [("ConfigMap", "settings"), ("ConfigMap", "unused"), ("Secret", "settings")]
        {
            lab.ns.create(json!({"kind": kind, "metadata": {"name": name}}));
        }

        lab.repo.remove("workloads/shared.yaml");
        lab.rayform(&format!("import -n {}", lab.ns.name))
            .success()
            .wrote_nothing()
            .never_says("unused")
            .never_says("Secret");
        assert_eq!(
            lab.rayform("render RayCluster/shared -o json").success().json()["items"][0],
            before,
            "{mode}"
        );
        assert!(lab.repo.read("workloads/settings.yaml").contains("kind: ConfigMap"));
    }
}
