//! What a sync asks of the server, which is most of what it costs.

#[path = "../support/mod.rs"]
pub mod support;

use serde_json::json;
use support::{Answer, Lab, Output, Request, Verdict};

/// Enough that one list is cheaper than reading each by name.
const CLUSTERS: usize = 34;

fn deployed() -> Lab {
    let lab = Lab::new("none");
    for index in 0..CLUSTERS {
        lab.repo
            .write(&format!("workloads/c{index}.yaml"), "kind: RayCluster\nlabels: {tier: one}\n");
    }
    lab.repo.commit("Start");
    lab.rayform("sync").success();
    lab
}

fn report_all(lab: &Lab) {
    for index in 0..CLUSTERS {
        lab.ns.by("kuberay").status("RayCluster", &format!("c{index}"), json!({"state": "ready"}));
    }
}

fn is_from_cache(request: &Request) -> bool {
    request.uri.contains("NotOlderThan")
}

fn asked(output: &Output) -> Vec<String> {
    let line = |it: &Request| format!("{it}{}", if is_from_cache(it) { " cached" } else { "" });
    output.requests.iter().map(line).collect()
}

#[test]
fn an_unchanged_sync_reads_in_full_only_what_has_changed() {
    let lab = deployed();
    let lists = ["list configmaps/", "list rayclusters/"];
    assert_eq!(asked(&lab.rayform("sync").success()), lists);
    assert_eq!(asked(&lab.rayform("history").success()), lists[..1]);

    lab.ns.by("kuberay").status("RayCluster", "c7", json!({"state": "suspended"}));
    assert_eq!(asked(&lab.rayform("sync").success())[2..], ["get rayclusters/c7"]);

    report_all(&lab);
    let asked = asked(&lab.rayform("sync").success());
    assert_eq!(asked[2], "list rayclusters/ cached");
    // The server's cache may be a moment behind.
    assert!(asked.len() < CLUSTERS / 2, "{asked:?}");
}

#[test]
fn the_servers_cache_counts_only_at_the_version_that_was_listed() {
    let lab = deployed();
    report_all(&lab);
    let editor = lab.ns.by("kubectl-edit");
    lab.proxy.intercept(move |request| {
        if is_from_cache(request) {
            editor.patch("RayCluster", "c7", json!({"metadata": {"labels": {"tier": "two"}}}));
            // Once it shows there, the cache holds another version than the list did.
            let cached = format!(
                "{}/c7?resourceVersion=0",
                editor.api.collection("RayCluster", None, &editor.name)
            );
            support::wait_until("the cache", || {
                editor.api.get(&cached).unwrap()["metadata"]["labels"]["tier"] == "two"
            });
        }
        Verdict::Pass
    });
    let output = lab.rayform("sync").success().wrote(&["update rayclusters/c7"]);
    assert!(asked(&output).contains(&"get rayclusters/c7".into()), "{output}");
}

#[test]
fn a_cache_that_fails_is_done_without() {
    let lab = deployed();
    report_all(&lab);
    lab.proxy.intercept(|request| match is_from_cache(request) {
        true => Verdict::Instead(Answer::Status(410, "too old".into())),
        false => Verdict::Pass,
    });
    let output = lab.rayform("sync").success().wrote_nothing();
    assert_eq!(asked(&output)[2..], ["list rayclusters/ cached", "list rayclusters/"]);
}

#[test]
fn each_version_of_a_kind_is_read_as_itself() {
    let lab = Lab::new("none");
    lab.repo.append("environments/test.yaml", "  kinds: [HorizontalPodAutoscaler]\n");
    let scale = |name: &str, version: &str, most: u32| {
        let manifest = json!({
            "apiVersion": format!("autoscaling/{version}"),
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": {"maxReplicas": most, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}},
        });
        lab.repo.write(&format!("workloads/{name}.json"), manifest.to_string()).commit(name);
    };
    scale("old", "v1", 2);
    scale("moved", "v1", 2);
    lab.rayform("sync").success();
    scale("moved", "v2", 3);
    lab.rayform("sync").success().wrote(&["update horizontalpodautoscalers/moved"]);
    lab.rayform("sync").success().wrote_nothing();
    lab.repo.remove("workloads/old.json").commit("Remove");
    lab.rayform("sync").success().wrote(&["delete horizontalpodautoscalers/old"]);
    lab.rayform("sync").success().wrote_nothing();
}

#[test]
fn a_daemon_lists_once_and_then_asks_only_about_what_a_push_changed() {
    let lab = deployed();
    let mark = lab.proxy.mark();
    let flags = format!("--repo {} --interval 100ms", lab.repo.path().display());
    let _daemon = lab.spawn(&format!("daemon {flags} --listen 127.0.0.1:0"));
    let about_clusters = || {
        let requests = lab.proxy.since(mark).into_iter();
        requests
            .filter(|it| it.resource == "rayclusters")
            .map(|it| it.to_string())
            .collect::<Vec<_>>()
    };
    support::wait_until("a watch", || about_clusters().contains(&"watch rayclusters/".into()));
    lab.repo.edit("workloads/c7.yaml", "one", "two").commit("Edit");
    support::wait_until("the update", || about_clusters().len() == 4);
    let expected =
        ["list rayclusters/", "watch rayclusters/", "get rayclusters/c7", "update rayclusters/c7"];
    assert_eq!(about_clusters(), expected);
}

#[test]
fn a_list_may_take_longer_than_a_silent_server_is_given() {
    let lab = deployed();
    lab.proxy.intercept(|request| {
        if request.resource == "rayclusters" {
            std::thread::sleep(std::time::Duration::from_secs(11));
        }
        Verdict::Pass
    });
    lab.rayform("sync").success().wrote_nothing();
}
