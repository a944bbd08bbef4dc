//! The stand-ins must show the faults of generic tools, or tests that use them prove nothing.

use serde_json::json;

use crate::manifests::{for_mcad, queued, ray, wrapped};
use crate::support::api::JSON;
use crate::support::standin::FLAVOR_LABEL;
use crate::support::{Answer, Api, Lab, Verdict, wait_until};

const WORKER_SELECTOR: &str = "/spec/workerGroupSpecs/0/template/spec/nodeSelector";

#[test]
fn applying_an_admitted_cluster_conflicts_and_force_strips_its_placement() {
    let lab = Lab::new("kueue");
    let cluster = queued(ray("RayCluster", "c"));
    lab.ns.apply(cluster.clone());
    lab.start("RayCluster", "c");
    assert_eq!(
        lab.ns.get("RayCluster", "c").pointer(WORKER_SELECTOR).unwrap()[FLAVOR_LABEL],
        "test"
    );

    let refusal = lab.ns.try_apply(cluster.clone(), "").unwrap_err();
    assert!(refusal.message.contains(r#"with "kueue""#), "{refusal:?}");
    assert!(refusal.message.contains(".spec.workerGroupSpecs"), "{refusal:?}");
    assert_eq!(lab.ns.apply(cluster).pointer(WORKER_SELECTOR), None);
}

#[test]
fn eviction_takes_placement_and_pods_away() {
    let lab = Lab::new("kueue");
    lab.ns.create(queued(ray("RayCluster", "c")));
    lab.start("RayCluster", "c");
    lab.kuberay().autoscale("c", "cpu", 3, &[]);
    lab.kuberay().ready("c");
    assert_eq!(lab.ns.list("Pod").len(), 4);

    lab.kueue().evict("RayCluster", "c");
    lab.kuberay().suspend("RayCluster", "c");
    assert_eq!(lab.ns.get("RayCluster", "c").pointer(WORKER_SELECTOR), None);
    assert_eq!(lab.ns.list("Pod").len(), 0);
}

#[test]
fn a_queued_job_is_preempted_and_then_finishes() {
    let lab = Lab::new("kueue");
    lab.ns.create(queued(ray("RayJob", "j")));
    lab.start("RayJob", "j");
    lab.kueue().evict("RayJob", "j");
    lab.kuberay().suspend("RayJob", "j");
    lab.start("RayJob", "j");
    lab.kuberay().fail("j", "out of memory");
    lab.kueue().finish("j");

    let workload = lab.kueue().workload("RayJob", "j");
    assert_eq!(workload["spec"]["podSets"][2]["name"], "submitter");
    assert_eq!(workload["status"]["conditions"][2]["reason"], "Failed");
    assert_eq!(lab.ns.names("RayCluster"), [""; 0]);
}

#[test]
fn a_wrapped_job_that_succeeds_runs_four_times() {
    let lab = Lab::new("appwrapper");
    lab.ns.create(wrapped(ray("RayJob", "j")));
    lab.kueue().admit("AppWrapper", "j");
    lab.appwrapper().dispatch("j");
    let mut runs = 0;
    while lab.ns.exists("RayJob", "j") {
        runs += 1;
        lab.kuberay().start("j");
        lab.kuberay().succeed("j");
        lab.appwrapper().notice_shutdown("j");
    }
    assert_eq!(runs, 4);
    assert_eq!(lab.ns.get("AppWrapper", "j")["status"]["phase"], "Failed");
}

#[test]
fn mcad_runs_a_job_again_when_its_pods_go() {
    let lab = Lab::new("mcad");
    lab.ns.create(for_mcad(ray("RayJob", "j")));
    lab.mcad().queue("j");
    lab.start("RayJob", "j");
    let first = lab.ns.uid("RayJob", "j");
    lab.kuberay().succeed("j");
    lab.mcad().notice_shutdown("j");
    assert_ne!(lab.ns.uid("RayJob", "j"), first);
}

#[test]
fn a_service_has_two_clusters_while_it_upgrades() {
    let lab = Lab::new("none");
    lab.ns.create(ray("RayService", "s"));
    lab.start("RayService", "s");
    lab.kuberay().begin_upgrade("s");
    assert_eq!(lab.ns.list("RayCluster").len(), 2);
    lab.kuberay().serve("s");
    assert_eq!(lab.ns.list("RayCluster").len(), 1);
}

#[test]
fn a_foreground_deletion_takes_everything_that_is_owned() {
    let lab = Lab::new("appwrapper");
    lab.ns.create(wrapped(ray("RayJob", "j")));
    lab.start("RayJob", "j");
    let path = lab.ns.api.collection("AppWrapper", None, &lab.ns.name) + "/j";
    let options = json!({"propagationPolicy": "Foreground"}).to_string();
    lab.ns.api.send("DELETE", &path, JSON, options.into()).unwrap();
    lab.ns.wait_gone("AppWrapper", "j");
    wait_until("the pods to go", || lab.ns.list("Pod").is_empty());
    assert_eq!(lab.ns.names("Workload"), [""; 0]);
}

#[test]
fn the_proxy_keeps_an_accounts_rights_and_can_lose_an_answer() {
    let mut lab = Lab::new("none");
    let rules = json!([{"apiGroups": ["ray.io"], "resources": ["rayjobs"], "verbs": ["create"]}]);
    lab.act_as(&lab.ns.account(rules));
    let client = Api::new(&lab.proxy.kubeconfig());
    let jobs = lab.ns.api.collection("RayJob", None, &lab.ns.name);
    assert_eq!(client.get(&jobs).unwrap_err().code, 403);

    lab.proxy.intercept(|_| Verdict::After(Answer::Cut));
    let lost = client.send("POST", &jobs, JSON, ray("RayJob", "j").to_string().into());
    assert_eq!(lost.unwrap_err().code, 0);
    assert!(lab.ns.exists("RayJob", "j"));
    let seen: Vec<_> = lab.proxy.requests().iter().map(|r| format!("{r} {}", r.code)).collect();
    assert_eq!(seen, ["list rayjobs/ 403", "create rayjobs/j 201"]);
}
