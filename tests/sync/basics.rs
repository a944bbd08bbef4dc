//! Creating, showing and leaving alone.

use serde_json::json;

use crate::support::{Lab, Verdict};
use crate::*;

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: hf}\nstringData: {token: first-marker, other: same-marker}\n";

#[test]
fn an_unchanged_sync_writes_nothing_under_any_mode() {
    for mode in MODES {
        let lab = Lab::new(mode);
        lab.define("dev", CLUSTER).define("train", JOB).define("api", SERVICE).define("hf", SECRET);
        lab.repo.commit("start");
        lab.rayform("diff").exits(1).says("4 to create").says("+kind: RayJob").wrote_nothing();
        lab.rayform("sync").success().says("4 created").says("on test (http://127.0.0.1");
        let again = lab.rayform("sync").success().says("4 unchanged");
        assert!(
            again.requests.iter().all(|request| request.verb == "list"),
            "{:?}",
            again.requests
        );

        for (kind, name) in [("RayCluster", "dev"), ("RayJob", "train"), ("RayService", "api")] {
            lab.start(kind, name);
        }
        assert_eq!(lab.rayform("diff").success().stdout, "", "{mode}");
        // The first sync notes that the run has started.
        lab.rayform("sync").success().wrote(&[]);
        lab.rayform("sync").success().wrote_nothing();
    }
}

#[test]
fn a_diff_shows_the_edit_inside_the_wrapper_and_no_noise() {
    for mode in MODES {
        let lab = running(mode, "dev", CLUSTER);
        lab.edit("dev", "4Gi", "8Gi").repo.commit("more memory");
        let diff = lab.rayform("diff").exits(1).says("restarts 3 pods with 2 GPUs").stdout;
        let changed: Vec<_> =
            diff.lines().filter(|line| line.starts_with("- ") || line.starts_with("+ ")).collect();
        let changed: Vec<_> =
            changed.iter().map(|line| line.split_whitespace().collect::<String>()).collect();
        assert_eq!(changed, ["-memory:4Gi", "+memory:8Gi", "-memory:4Gi", "+memory:8Gi"], "{diff}");
        assert_eq!(diff.contains("queues again"), mode != "none", "{diff}");
    }
}

#[test]
fn equal_quantities_are_no_change_and_unequal_ones_are() {
    let lab = running("none", "dev", CLUSTER);
    lab.edit("dev", "cpu: 1, memory: 2Gi", "cpu: 1000m, memory: 2048Mi")
        .push()
        .success()
        .wrote(&[]);
    lab.edit("dev", "2048Mi", "2G");
    lab.rayform("diff").exits(1).says("restart");
}

#[test]
fn a_secret_is_updated_and_never_shown_or_recorded() {
    let lab = Lab::new("none");
    lab.define("hf", SECRET).push().success();
    lab.edit("hf", "first-marker", "second-marker").repo.commit("rotate");
    for line in ["diff", "diff -o json", "sync --dry-run", "sync", "status -o json", "history"] {
        // `bWFya2Vy` and `YXJrZX` are in the base64 of the values.
        lab.rayform(line).never_says("marker").never_says("bWFya2Vy").never_says("YXJrZX");
    }
    assert_eq!(lab.ns.get("Secret", "hf")["data"]["token"], "c2Vjb25kLW1hcmtlcg==");
    assert!(!json!(state_maps(&lab)).to_string().contains("marker"));
}

#[test]
fn what_git_drops_goes_and_what_others_added_stays() {
    let lab = Lab::new("none");
    let settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, labels: {old: x}}\ndata: {a: '1', b: '2'}\n";
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {a: b}, ports: [{port: 80}]}\n";
    lab.define("settings", settings).define("web", service).push().success();
    let address = lab.ns.get("Service", "web")["spec"]["clusterIP"].clone();
    lab.ns.by("other").patch(
        "ConfigMap",
        "settings",
        json!({"metadata": {"labels": {"theirs": "y"}}}),
    );
    lab.edit("settings", ", b: '2'", "")
        .edit("settings", ", labels: {old: x}", "")
        .edit("web", "port: 80", "port: 81");
    lab.push().success().says("2 updated");

    let live = lab.ns.get("ConfigMap", "settings");
    assert_eq!(live["data"], json!({"a": "1"}));
    assert_eq!(
        (live["metadata"]["labels"].get("old"), &live["metadata"]["labels"]["theirs"]),
        (None, &json!("y"))
    );
    assert_eq!(lab.ns.get("Service", "web")["spec"]["clusterIP"], address);
    lab.rayform("sync").success().wrote_nothing();
}

#[test]
fn a_mutating_webhook_causes_no_loop_and_its_work_is_kept() {
    let lab = Lab::new("none");
    lab.proxy.intercept(|request| {
        let mut body = request.body.clone();
        let Some(pod) = body
            .pointer_mut("/spec/headGroupSpec/template/spec")
            .filter(|_| request.verb == "create")
        else {
            return Verdict::Pass;
        };
        pod["containers"][0]["image"] = "mirror.example/ray".into();
        pod["containers"].as_array_mut().unwrap().push(json!({"name": "proxy", "image": "proxy"}));
        Verdict::Rewrite(body)
    });
    lab.define("dev", CLUSTER).push().success();
    lab.start("RayCluster", "dev");
    lab.rayform("sync").success().wrote_nothing();
    lab.edit("dev", "replicas: 2", "replicas: 3")
        .push()
        .success()
        .wrote(&["update rayclusters/dev"]);
    let containers =
        lab.ns.get("RayCluster", "dev")["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
            .clone();
    assert_eq!(
        (&containers[0]["image"], &containers[1]["name"]),
        (&json!("mirror.example/ray"), &json!("proxy"))
    );
    lab.start("RayCluster", "dev");
    lab.rayform("diff").success();
}

#[test]
fn labels_change_in_place_under_any_mode() {
    for mode in MODES {
        let lab = running(mode, "dev", CLUSTER);
        let before = lab.outer("RayCluster", "dev");
        lab.add("dev", "labels: {team: nlp}").push().success().says("1 updated");
        let after = lab.outer("RayCluster", "dev");
        assert_eq!(after["metadata"]["labels"]["team"], "nlp");
        assert_eq!(
            (&after["metadata"]["uid"], &after["spec"]),
            (&before["metadata"]["uid"], &before["spec"]),
            "{mode}"
        );
        lab.rayform("sync").success().wrote_nothing();
    }
}

#[test]
fn a_dry_run_asks_the_server_and_writes_nothing() {
    let lab = Lab::new("none");
    lab.define("train", JOB).define(
        "bad",
        "apiVersion: v1\nkind: Service\nmetadata: {name: bad}\nspec: {ports: [{port: 99999}]}\n",
    );
    let output = lab.rayform("sync --dry-run").exits(2).says("create    RayJob").says("99999");
    assert!(output.requests.iter().all(|request| !request.is_write()));
    assert!(state_maps(&lab).is_empty() && !lab.ns.exists("RayJob", "train"));
}

#[test]
fn names_and_labels_narrow_the_actions_only() {
    let lab = Lab::new("none");
    lab.define("a", CLUSTER)
        .define("b", CLUSTER)
        .define("c", CLUSTER)
        .add("b", "labels: {team: cv}");
    lab.repo.commit("start");
    lab.rayform("sync a").success().wrote(&["create rayclusters/a"]);
    lab.rayform("sync -l team=cv").success().wrote(&["create rayclusters/b"]);
    lab.rayform("sync nosuch").exits(2).says("nosuch").wrote_nothing();
    lab.rayform("apply").success().wrote(&["create rayclusters/c"]);
}

#[test]
fn moving_a_file_changes_nothing() {
    let lab = succeeded("none", JOB);
    lab.undefine("train").define("nlp/train", JOB).push().success().wrote(&[]);
}

#[test]
fn a_port_does_not_inherit_the_defaults_of_the_one_in_its_place() {
    let lab = Lab::new("none");
    lab.define(
        "web",
        "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n",
    )
    .push()
    .success();
    lab.edit("web", "80", "8080").push().success();
    assert_eq!(lab.ns.get("Service", "web")["spec"]["ports"][0]["targetPort"], 8080);
    lab.rayform("sync").success().wrote_nothing();
}

#[test]
fn a_label_that_kuberay_builds_pods_from_reaches_the_wrapped_object() {
    let lab = Lab::new("appwrapper");
    lab.define("dev", CLUSTER).push().success();
    lab.add("dev", "labels: {ray.io/gang-scheduling-enabled: 'true'}")
        .push()
        .success()
        .says("1 replaced");
}
