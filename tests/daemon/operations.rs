//! Metrics, Events, notifications and secrets.

use serde_json::json;

use crate::harness::{Daemon, Receiver, SECRET, logs, served};
use crate::server::{Mode, Server};
use crate::support::wait_until;

const TOKEN: &str = "marker-token-9be0";

#[test]
fn metrics_and_events_tell_what_happened() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    lab.start("RayCluster", "first");
    daemon.measures(
        r#"rayform_workloads{environment="test",kind="RayCluster",state="running"}"#,
        1.0,
    );
    daemon.measures(r#"rayform_actions_total{environment="test",action="create"}"#, 1.0);
    assert!(daemon.metric(r#"rayform_sync_age_seconds{environment="test"}"#).is_some());

    let commit = lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Inherited");
    daemon.webhook();
    daemon.measures("rayform_held_workloads", 1.0);
    daemon.measures(&format!(r#"rayform_revision{{environment="test",commit="{commit}"}}"#), 1.0);
    let uid = lab.ns.uid("RayCluster", "first");
    let state = |name: &serde_json::Value| lab.ns.uid("ConfigMap", name.as_str().unwrap());
    wait_until("the Events", || {
        let events = lab.ns.list("Event");
        events.iter().any(|it| it["reason"] == "Created" && it["involvedObject"]["uid"] == *uid)
            && events.iter().any(|it| {
                let about = &it["involvedObject"];
                it["reason"] == "Held"
                    && it["type"] == "Warning"
                    && about["uid"] == state(&about["name"])
            })
    });
}

#[test]
fn a_chat_hears_of_failures_holds_and_recovery_once() {
    let (lab, server) = served("none");
    lab.repo
        .write("workloads/train.yaml", "kind: RayJob\nentrypoint: python train.py\n")
        .commit("Job");
    let chat = Receiver::answering(&["503 Service Unavailable"]);
    let mut command = Daemon::command(&lab, &format!("--repo {} --interval 1h", server.url()));
    let mut daemon = Daemon::start(command.env("RAYFORM_NOTIFY_URL", format!("{}/hook", chat.url)));
    let hears = |words: &[&str]| {
        let text = chat.next().2["text"].to_string();
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    };
    daemon.says("in sync");
    lab.start("RayCluster", "first");
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", "CUDA out of memory");
    for _refused_and_repeated in 0..2 {
        hears(&["test has workloads that failed", "train", "CUDA out of memory"]);
    }

    lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Inherited");
    daemon.webhook();
    hears(&["held", "restart RayCluster"]);
    let unrelated = lab.repo.commit("Unrelated");
    daemon.webhook();
    daemon.says_of(&unrelated, "restart RayCluster");
    lab.repo.write("rayform.yaml", lab.repo.read("rayform.yaml") + "varz: {}\n").commit("Break");
    daemon.webhook();
    hears(&["failed to sync", "varz", "stays in force"]);
    lab.repo
        .edit("rayform.yaml", "varz", "vars")
        .edit("rayform.yaml", "2.53.0", "2.52.0")
        .commit("Fix");
    daemon.webhook();
    hears(&["in sync again"]);

    let failed = json!({"state": "failed", "readyWorkerReplicas": 0, "conditions": []});
    lab.ns.status("RayCluster", "first", failed);
    hears(&["workloads that failed", "RayCluster"]);

    server.set(Mode::Down);
    daemon.webhook();
    hears(&["cannot fetch"]);
}

#[test]
fn a_secret_that_is_made_after_the_start_takes_effect() {
    let (lab, _) = served("none");
    let ((server, authority), chat) = (Server::with_tls(&lab.repo), Receiver::answering(&[]));
    let mut command = Daemon::command(&lab, &format!("--repo {} --interval 1h", server.url()));
    let mut daemon = Daemon::start(command.env("RAYFORM_SECRETS_DIR", "../secrets"));
    daemon.says("RAYFORM_GIT_CA_FILE");
    lab.repo.write("../secrets/RAYFORM_GIT_CA_FILE", "not yet");
    daemon.says("cannot use the CA file");
    lab.repo.write("../secrets/new", std::fs::read(authority).unwrap());
    let secrets = lab.repo.home().join("secrets");
    std::fs::rename(secrets.join("new"), secrets.join("RAYFORM_GIT_CA_FILE")).unwrap();
    daemon.says("in sync");

    lab.repo.write("../secrets/RAYFORM_NOTIFY_URL", &chat.url);
    lab.repo.append("rayform.yaml", "varz: {}").commit("Break");
    daemon.webhook();
    wait_until("the failure to be told", || chat.next().2["text"].to_string().contains("varz"));
}

#[test]
fn no_secret_reaches_the_log_or_an_endpoint() {
    let (lab, server) = served("none");
    let chat = Receiver::answering(&["404 Not Found\n\n{\"message\": \"no /marker-path\"}"]);
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData: {key: marker-value}\n";
    lab.repo.write("workloads/keys.yaml", secret).commit("Secret");
    lab.repo.write("../secrets/RAYFORM_NOTIFY_URL", format!("{}/marker-path\n", chat.url));
    server.set(Mode::Login(format!("bot:{TOKEN}")));
    let url = server.url().replace("//", &format!("//bot:{TOKEN}@"));
    let mut command = Daemon::command(&lab, &format!("--repo {url} --log-level debug"));
    let mut daemon = Daemon::start(command.env("RAYFORM_SECRETS_DIR", "../secrets"));
    daemon.says("in sync");
    lab.repo
        .append("workloads/keys.yaml", "data: {key: [marker-broken}")
        .commit(&format!("Leak {SECRET}"));
    daemon.webhook();
    daemon.says("cannot send a notification");
    assert!(!chat.next().2.to_string().contains("marker"));
    server.set(Mode::Login("someone:else".into()));
    daemon.webhook();
    daemon.says("accepted no credentials");
    assert!(!daemon.get("/metrics").1.contains("marker"));
    let output = daemon.running.stop().success().never_says("marker").never_says(lab.proxy.token());
    assert!(logs(&output).iter().any(|line| line["level"] == "debug"));
}
