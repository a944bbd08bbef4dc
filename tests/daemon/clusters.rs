//! Which cluster an environment goes to, and peers that die without a word.

use rayform::json::text;
use serde_json::{Value, json};

use crate::harness::{Daemon, appears, repairs_drift, served};
use crate::support::{Answer, Lab, Namespace, Verdict, wait_until};

#[test]
fn one_daemon_serves_two_clusters() {
    let ((lab, server), far) = (served("none"), Lab::new("mcad"));
    let renamed =
        std::fs::read_to_string(far.proxy.kubeconfig()).unwrap().replace("\"test\"", "\"far\"");
    lab.repo.write("../far", renamed);
    let environment = format!("namespace: {}\ncontext: far", far.ns.name);
    lab.repo.write("environments/far.yaml", environment).commit("Far");
    let both = std::env::join_paths([lab.proxy.kubeconfig(), lab.repo.home().join("far")]).unwrap();
    let mut command = Daemon::command(&lab, &format!("--repo {} --interval 1h", server.url()));
    let _daemon = Daemon::start(command.env("KUBECONFIG", both));
    for lab in [&lab, &far] {
        appears(lab, "RayCluster", "first");
    }
    far.proxy.intercept(|_| Verdict::Instead(Answer::Hang));
    far.proxy.end_watches();
    repairs_drift(&lab, "first");
}

#[test]
fn switching_the_current_context_moves_no_environment() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    let file = lab.proxy.kubeconfig();
    let kubeconfig = std::fs::read_to_string(&file).unwrap();
    let switched = kubeconfig.replace(r#""current-context":"test""#, r#""current-context":"prod""#);
    assert_ne!(switched, kubeconfig);
    std::fs::write(file, switched).unwrap();

    let later = Namespace::fresh(&lab.ns.api);
    lab.repo.write("environments/later.yaml", format!("namespace: {}", later.name)).commit("More");
    daemon.webhook();
    wait_until("the new environment", || later.exists("RayCluster", "first"));
}

#[test]
fn a_watch_that_falls_silent_is_given_up_within_a_minute() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    repairs_drift(&lab, "first");
    let watches: Vec<_> =
        lab.proxy.requests().into_iter().filter(|it| it.verb == "watch").collect();
    assert!(
        ["rayclusters", "leases"].iter().all(|kind| watches.iter().any(|it| it.resource == *kind))
    );
    for watch in watches {
        assert!(watch.uri.contains("timeoutSeconds=50"), "{}", watch.uri);
    }
}

#[test]
fn notes_on_a_dead_owners_lease_do_not_keep_it_alive() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    daemon.running.stop().success();
    let is_owners = |lease: &Value| text(&lease["metadata"]["name"]).ends_with("-owner");
    let lease = lab.ns.list("Lease").into_iter().find(is_owners).unwrap();
    let name = text(&lease["metadata"]["name"]);
    let dead = json!({"spec": {"holderIdentity": "elsewhere/1/0", "leaseDurationSeconds": 1}});
    lab.ns.patch("Lease", name, dead);

    let mut daemon = Daemon::following(&lab, &server);
    let mut notes = 0..;
    wait_until("the takeover", || {
        let note =
            json!({"metadata": {"annotations": {"note": notes.next().unwrap().to_string()}}});
        lab.ns.patch("Lease", name, note);
        daemon.running.output().text().contains("this replica is the owner")
    });
}
