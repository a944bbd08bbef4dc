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
fn a_secret_is_written_only_on_request() {
    let repo = repository();
    repo.write(
        "secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: hf}, stringData: {token: marker}}",
    );
    repo.rayform("import secret.yaml --stdout").exits(1).says("--secrets").never_says("marker");
    repo.rayform("import secret.yaml").exits(1).says("Secret ml/hf is left out");
    assert!(!repo.path().join("workloads").exists());
    let output = repo
        .rayform("import secret.yaml --secrets -o json")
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
        .says("notes.yaml:1: this is not a manifest: it has no `apiVersion`");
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

#[test]
fn a_file_as_powershell_saves_it_and_one_behind_a_link_are_read() {
    let repo = repository();
    let text = format!("\u{feff}{}", usual_job());
    repo.write("real/job.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    repo.write("old/.keep", "");
    for (target, link) in [("../real", "old/linked"), (".", "old/circle")] {
        std::os::unix::fs::symlink(target, repo.path().join(link)).unwrap();
    }
    repo.rayform("import old real/job.json").success();
    assert_eq!(rendered(&repo)["spec"], usual_job()["spec"]);
}

#[test]
fn a_file_that_git_ignores_is_neither_overwritten_nor_passed_off_as_a_workload() {
    let repo = repository();
    repo.write(".gitignore", "train*\n").write("workloads/train.yaml", "mine");
    repo.write("job.json", usual_job().to_string());
    repo.rayform("import job.json").says("git ignores workloads/train-rayjob.yaml");
    assert_eq!(repo.read("workloads/train.yaml"), "mine");
}

#[test]
fn any_name_gets_a_file_and_stays_text() {
    let repo = repository();
    let named =
        |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    repo.write("all.json", json!([named(&"a".repeat(253)), named("../\n$")]).to_string());
    repo.rayform("import all.json").success().says("wrote workloads/_.yaml: ConfigMap ml/../ $,");
    assert_eq!(repo.path().join("workloads").read_dir().unwrap().count(), 2);
}

#[test]
fn what_a_person_wrote_in_the_metadata_stays_and_what_an_owner_makes_is_named() {
    let repo = repository();
    let owned = cluster()
        .with("metadata.ownerReferences = [{kind: RayJob, name: train, controller: true}]");
    repo.write(
        "all.json",
        json!([usual_job().with("metadata.finalizers = [example.com/keep]"), owned]).to_string(),
    );
    repo.rayform("import all.json").success().says("needs no file: RayJob train makes it");
    assert_eq!(rendered(&repo)["metadata"]["finalizers"], json!(["example.com/keep"]));
}

#[test]
fn leaving_a_queue_and_a_secret_from_the_cluster_do_not_pass_unremarked() {
    let repo = repository();
    let job = usual_job().with("ray.env = [{name: HF_TOKEN, value: marker}]");
    repo.write("job.json", judge(job, KUEUE).accepted().with("metadata.uid = a").to_string());
    (repo.rayform("import job.json").success().never_says("marker"))
        .says("the admission of train was `kueue`, and in dev it is `none`, which skips the queue")
        .says("move what is secret in HF_TOKEN to a Secret");
}

#[test]
fn work_that_was_stopped_stays_stopped_and_work_that_waits_does_not() {
    let waiting = judge(cluster(), KUEUE).accepted().with("metadata.uid = a ; spec.suspend = true");
    let workload = |active: bool| {
        let metadata = json!({"name": "w", "labels": {"kueue.x-k8s.io/job-uid": "a"}});
        json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "metadata": metadata, "spec": {"active": active}})
    };
    for (objects, is_stopped) in [
        (json!([waiting, workload(false)]), true),
        (json!([waiting, workload(true)]), false),
        (json!([cluster().with("spec.suspend = true")]), true),
    ] {
        let repo = repository();
        repo.write("all.json", objects.to_string());
        let text = repo.rayform("import all.json --stdout").success().stdout;
        assert_eq!(
            (text.contains("\nsuspend: true\n"), text.matches("suspend").count()),
            (is_stopped, is_stopped.into()),
            "{text}"
        );
    }
}

#[test]
fn a_slip_that_is_hard_to_see_is_named() {
    let repo = repository();
    repo.write("pasted.yaml", format!("{}\n---\nkind: RayJob\nspec:\u{a0}a\nb: c\n", cluster()));
    repo.rayform("import pasted.yaml").exits(2).says("no-break");
    repo.write("job.json", job().with("kind = Rayjob").to_string());
    repo.rayform("import job.json --stdout").says("Ray has no kind `Rayjob`");
}
