//! One clear message for each way that a cluster can be unfit.

use serde_json::json;

use crate::support::{Answer, Crds, Lab, Output, Verdict, plane};
use crate::*;

#[track_caller]
fn only_error(output: Output) -> Output {
    assert_eq!(
        (output.stderr.matches("error:").count(), output.stderr.matches("hint:").count()),
        (1, 1),
        "{}",
        output.stderr
    );
    output.exits(2)
}

#[test]
fn a_missing_crd() {
    let lab = Lab::on(&plane::shared(Crds::None), "none");
    lab.define("a", JOB).define("b", CLUSTER).define("c", CLUSTER);
    only_error(lab.push()).says("install the KubeRay operator").wrote_nothing();
}

#[test]
fn the_wrong_generation_of_appwrapper() {
    for (has, wants) in [("appwrapper", "mcad"), ("mcad", "appwrapper")] {
        let lab = Lab::on(&plane::shared(Crds::for_mode(has)), wants);
        lab.define("a", JOB).define("b", CLUSTER);
        only_error(lab.push()).says(&format!("set `policy.admission: {has}`")).wrote_nothing();
    }
}

#[test]
fn a_server_that_is_not_there() {
    let lab = Lab::new("none");
    lab.proxy.intercept(|_| Verdict::Instead(Answer::Cut));
    only_error(lab.define("a", JOB).push()).says("cannot reach test (http://127.0.0.1");
}

#[test]
fn a_server_that_never_answers() {
    let lab = Lab::new("none");
    lab.proxy.intercept(|_| Verdict::Instead(Answer::Hang));
    only_error(lab.define("a", JOB).push()).says("no answer in 10 seconds");
}

#[test]
fn a_missing_right() {
    let mut lab = Lab::new("none");
    lab.act_as(&lab.ns.account(json!([
        {"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]},
        {"apiGroups": ["ray.io"], "resources": ["rayjobs"], "verbs": ["get", "list"]},
    ])));
    lab.define("a", JOB).define("b", JOB);
    only_error(lab.push()).says("you may not create rayjobs in namespace");
    lab.rayform("diff").exits(1).says("2 to create");
}

#[test]
fn a_missing_namespace_kubeconfig_or_context() {
    let lab = Lab::new("none");
    lab.define("a", JOB).repo.edit("environments/test.yaml", "namespace: ", "namespace: no-");
    only_error(lab.push()).says("kubectl create namespace no-");
    only_error(lab.rayform("sync --kubeconfig nowhere")).says("cannot read the kubeconfig");
    lab.repo.append("environments/test.yaml", "context: prod-east\n");
    only_error(lab.rayform("diff")).says("no context `prod-east`").says("it has: test");
    lab.rayform("diff --context test").exits(1);
}

#[test]
fn a_gateways_404_does_not_end_a_run() {
    let lab = running("none", "train", JOB);
    lab.proxy.intercept(|request| match request.verb == "get" && request.resource == "rayjobs" {
        true => Verdict::Instead(Answer::Page(404)),
        false => Verdict::Pass,
    });
    lab.rayform("sync").exits(2).says("HTTP status 404").wrote_nothing();
    lab.proxy.heal();
    assert_eq!(lab.phase("train"), "running");
}

#[test]
fn a_login_that_fails_is_named_and_what_it_printed_is_not() {
    let lab = Lab::new("none");
    let text = std::fs::read_to_string(lab.proxy.kubeconfig()).unwrap();
    let mut kubeconfig = rayform::yaml::parse(&text).unwrap();
    let script = "echo half-a-credential; echo your login has expired >&2; exit 1";
    let plugin = serde_json::json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
    kubeconfig["users"][0]["user"] = serde_json::json!({"exec": plugin});
    std::fs::write(lab.proxy.kubeconfig(), kubeconfig.to_string()).unwrap();
    lab.define("a", JOB)
        .push()
        .exits(2)
        .says("login has expired")
        .says("sign in again")
        .never_says("half-a");
}
