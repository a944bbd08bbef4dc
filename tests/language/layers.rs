//! Which layer wins, and what counts as a workload's own.

use rayform::desired::OnChange;
use rayform::project::Project;

use crate::fixture::{cluster, job, value, workload};

#[test]
fn each_layer_beats_those_before_it() {
    let files = cluster("env: {C: own, D: own, E: own, GONE: null}\noverrides: {dev: {env: {D: override, E: override}}}")
        .file("rayform.yaml", "project: demo\ndefaults: {image: ray, env: {A: root, B: root, C: root, GONE: root}}")
        .environment("defaults: {env: {B: environment, C: environment}}")
        .set("env.E=set");
    let expected = "[{name: A, value: root}, {name: B, value: environment}, {name: C, value: own},
        {name: D, value: override}, {name: E, value: set}]";
    assert_eq!(files.head()["containers"][0]["env"], value(expected));
    assert!(files.desired().overridden);
}

#[test]
fn a_group_beats_its_profile_which_beats_defaults() {
    let files =
        cluster("env: {C: workload, D: workload}\nhead: {profile: big, env: {D: group}, cpu: 3}")
            .environment(
                "defaults: {head: {cpu: 1, memory: 1Gi, env: {A: default, B: default}}}
profiles:
  base: {memory: 9Gi, gpu: 1}
  big: {profile: base, cpu: 2, gpu: 2, env: {B: profile, C: profile}}",
            );
    let container = &files.head()["containers"][0];
    let expected = "[{name: A, value: default}, {name: B, value: profile}, {name: C, value: workload}, {name: D, value: group}]";
    assert_eq!(container["env"], value(expected));
    assert_eq!(
        container["resources"]["limits"],
        value("{cpu: '3', memory: 9Gi, nvidia.com/gpu: '2'}")
    );
}

#[test]
fn a_profile_may_not_start_from_itself() {
    let files =
        cluster("head: {profile: a}").environment("profiles: {a: {profile: b}, b: {profile: a}}");
    files.fails(&["starts from itself", "environments/dev.yaml:2"]);
}

#[test]
fn overriding_one_groups_memory_changes_nothing_else() {
    let keys = "volumes: {/data: {claim: data}}\nworkers: {z: {memory: 1Gi}, a: {memory: 2Gi}}\n";
    let mut expected = cluster(keys).spec();
    for side in ["requests", "limits"] {
        expected["workerGroupSpecs"][1]["template"]["spec"]["containers"][0]["resources"][side]["memory"] =
            "3Gi".into();
    }
    assert_eq!(expected["workerGroupSpecs"][0]["groupName"], "z", "groups keep the file's order");
    assert_eq!(
        cluster(&format!("{keys}overrides: {{dev: {{workers: {{a: {{memory: 3Gi}}}}}}}}")).spec(),
        expected
    );
}

#[test]
fn an_override_that_matches_nothing_is_an_error() {
    cluster("workers: {gpu: {}}\noverrides: {dev: {workers: {gpuu: {replicas: 2}}}}")
        .fails(&["did you mean `gpu`?", "w.yaml:3"]);
    cluster("overrides: {dve: {image: a}}").fails(&["no environment `dve`", "did you mean `dev`?"]);
    cluster("").set("workers.gpu.replicas=2").fails(&["applies to no workload"]);
    cluster("").set("imagee=a").fails(&["--set imagee", "did you mean `image`?"]);
}

#[test]
fn null_removes_a_group_and_what_a_head_inherits() {
    let files =
        cluster("head: null\nworkers: {a: {}, b: {}}\noverrides: {dev: {workers: {a: null}}}")
            .environment("defaults: {head: {serviceAccount: ray}}");
    assert_eq!(files.spec()["workerGroupSpecs"].as_array().unwrap().len(), 1);
    assert_eq!(files.head().get("serviceAccountName"), None);
}

#[test]
fn a_default_or_a_set_that_does_not_apply_to_a_kind_is_skipped() {
    let files = cluster("---\nkind: RayJob\nname: j\nentrypoint: a")
        .environment("defaults: {retries: 2, run: x, serve: {applications: []}, entrypoint: '${{ vars.none }}'}")
        .set("deadline=1h");
    assert_eq!(files.spec(), cluster("").spec());
    assert_eq!(files.named("w").lifecycle.run, None);
    let spec = &files.named("j").manifest.parse()["spec"];
    assert_eq!([&spec["backoffLimit"], &spec["activeDeadlineSeconds"]], [2, 3600]);
}

#[test]
fn a_job_must_name_its_environments_when_there_are_several() {
    job("").with_prod().fails(&["must say in which environments"]);
    assert!(job("environments: [prod]").with_prod().names().is_empty());
    assert_eq!(job("environments: '*'").with_prod().names(), ["w"]);
    assert_eq!(job("environments: dev").with_prod().names(), ["w"]);
    assert_eq!(cluster("").with_prod().names(), ["w"]);
}

#[test]
fn own_holds_what_the_document_says_and_nothing_inherited() {
    let files = job("environments: [dev]\nimage: a:${{ vars.tag }}\nenv: {A: 1.10, B: null}\noverrides: {dev: {retries: 1}}")
        .environment("vars: {tag: one}\ndefaults: {deadline: 5}")
        .set("ttl=5");
    let expected = "{kind: RayJob, entrypoint: python a.py, image: 'a:${{ vars.tag }}', env: {A: '1.10', B: null}, retries: 1, ttl: 5}";
    assert_eq!(files.named("w").own.parse(), value(expected));
}

#[test]
fn own_notices_an_edit_to_a_patch_that_an_override_patches_too() {
    let own = |user| {
        let keys = format!(
            "podPatch: {{containers: [{{workingDir: /{user}}}]}}\noverrides: {{dev: {{podPatch: {{containers: [{{tty: true}}]}}}}}}"
        );
        cluster(&keys).named("w").own.clone()
    };
    assert_ne!(own("a"), own("b"));
}

#[test]
fn moving_a_file_changes_nothing() {
    let here = cluster("name: w");
    let there = workload("# Nothing.").file("workloads/a/b/other.yml", "kind: RayCluster\nname: w");
    assert_eq!(here.named("w").manifest, there.named("w").manifest);
    assert_eq!(here.named("w").own, there.named("w").own);
}

#[test]
fn steering_keys_reach_the_planner_and_leave_no_mark() {
    let files = job("onChange: hold\nprune: false\nrun: ${{ vars.tag }}\nschedule: 0 3 * * *\ntimeZone: Asia/Tokyo")
        .environment("vars: {tag: 1.10}");
    let workload = files.named("w");
    assert_eq!(workload.manifest, job("").named("w").manifest);
    let lifecycle = &workload.lifecycle;
    assert_eq!((lifecycle.on_change, lifecycle.keep), (Some(OnChange::Hold), true));
    assert_eq!(lifecycle.run.as_deref(), Some("1.10"));
    assert_eq!(lifecycle.schedule.as_ref().unwrap().zone.iana_name(), Some("Asia/Tokyo"));
}

#[test]
fn suspend_is_in_the_manifest_only_of_work_that_is_not_queued() {
    let plain = cluster("suspend: true");
    let queued = plain.clone().environment("policy: {admission: kueue, queue: main}");
    assert_eq!(plain.spec()["suspend"], true);
    assert_eq!(queued.spec().get("suspend"), None);
    assert!(plain.named("w").lifecycle.suspend && queued.named("w").lifecycle.suspend);
}

#[test]
fn the_target_has_defaults_and_can_be_inherited() {
    let target = cluster("").desired().target;
    assert_eq!((&*target.state_namespace, target.max_disruptions, target.context), ("ml", 5, None));

    let root = "project: demo\nnamespace: ml-${{ environment }}\nsafety: {windows: [{schedule: 0 22 * * *, duration: 2h}]}";
    let files = workload("# Nothing.")
        .file("rayform.yaml", root)
        .file("environments/dev.yaml", "context: east\nsafety: {maxDisruptions: 0}");
    let target = files.desired().target;
    assert_eq!((&*target.namespace, target.max_disruptions), ("ml-dev", 0));
    assert_eq!(target.windows[0].lasts.as_hours(), 2);
}

#[test]
fn a_broken_environment_breaks_no_other() {
    let files = cluster("").file("environments/prod.yaml", "namespace: [");
    let project = Project::load(&files.tree).unwrap();
    let rendered = project.render_each(project.environments(), &[]);
    assert_eq!(rendered[0].as_ref().unwrap().workloads.len(), 1);
    assert_eq!(rendered[1].as_ref().unwrap_err().0[0].file, "environments/prod.yaml");
}

#[test]
fn provenance_names_the_line_that_set_each_value() {
    let files = cluster("head: {profile: big}\nenv: {API_TOKEN: hunter2}\nworkers: {a: {}}")
        .environment(
            "vars: {memory: 9Gi}\nprofiles:\n  big: {cpu: 7, memory: '${{ vars.memory }}'}",
        )
        .set("workers.a.replicas=3");
    let values = Project::load(&files.tree)
        .unwrap()
        .provenance("dev", &files.sets, &files.named("w"))
        .unwrap();
    let place = |end: &str| {
        let found = values.iter().find(|found| found.path.ends_with(end)).expect(end);
        format!("{} {}:{}", found.value, found.file.as_deref().unwrap_or("-"), found.line)
    };
    assert_eq!(place("limits.cpu"), r#""7" environments/dev.yaml:4"#);
    assert_eq!(place("limits.memory"), r#""9Gi" environments/dev.yaml:2"#);
    assert_eq!(place("containers[0].image"), r#""ray" rayform.yaml:2"#);
    assert_eq!(place("env[0].value"), r#""***" workloads/w.yaml:3"#);
    assert_eq!(place("[0].replicas"), "3 --set workers.a.replicas:0");
    assert_eq!(place("apiVersion"), r#""ray.io/v1" -:0"#);
}

#[test]
fn an_unknown_environment_stops_only_those_that_it_may_be_a_slip_for() {
    let files = job("environments: [dev, prd]\noverrides: {prd: {image: a}}").with_prod();
    let dev = files.render_in("dev").unwrap();
    assert!(dev.is_complete() && dev.workloads.len() == 1);
    assert!(dev.diagnostics.len() == 1 && dev.diagnostics[0].message.contains("`prd`"));
    assert!(files.render_in("prod").unwrap().has_errors());
    cluster("environments: ['*', dve]\noverrides: {dve: {image: a}}")
        .fails(&["no environment `dve`"]);
}
