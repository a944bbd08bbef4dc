//! Commit statuses.

use serde_json::json;

use crate::harness::{Daemon, Receiver, served};
use crate::server::{Server, tls};
use crate::support::Lab;

const TOKEN: &str = "marker-token-9be0";

fn reporting(lab: &Lab, server: &Server, forge: &str, api: &Receiver) -> std::process::Command {
    let flags = format!("--commit-status {forge} --forge-api {}/api/", api.url);
    let mut command = Daemon::command(lab, &format!("--repo {} {flags}", server.url()));
    command.env("RAYFORM_FORGE_TOKEN", TOKEN);
    command
}

#[test]
fn commits_get_a_status() {
    const SPENT: &str = "403 Forbidden\r\nX-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 1";
    for (forge, path, failure, busy) in [
        ("github", "repos/repo", "failure", &[SPENT]),
        ("gitlab", "projects/repo", "failed", &["409 Conflict"]),
        ("gitea", "repos/repo", "failure", &["429 Too Many Requests\r\nRetry-After: 1"]),
    ] {
        let ((lab, server), api) = (served("none"), Receiver::answering(busy));
        let command = || reporting(&lab, &server, forge, &api);
        lab.run(command().env_remove("RAYFORM_FORGE_TOKEN")).exits(2).says("RAYFORM_FORGE_TOKEN");
        let daemon = Daemon::start(&mut command());
        let statuses = |commit| format!("/api/{path}/statuses/{commit}");
        let mut success =
            json!({"state": "success", "context": "rayform/test", "description": "in sync"});
        if forge == "gitlab" {
            success["ref"] = "main".into();
        }
        let start = statuses(lab.repo.git("rev-parse HEAD"));
        let expected = (start, format!("Bearer {TOKEN}"), success);
        for _refused_and_repeated in 0..2 {
            assert_eq!(api.next(), expected);
        }

        let bad = lab.repo.append("environments/test.yaml", "varz: {}").commit("Break");
        daemon.webhook();
        let (path, _, body) = api.next();
        assert_eq!((path, &body["state"]), (statuses(bad), &json!(failure)));
    }
}

#[test]
fn gitlab_is_left_no_pending_job_and_its_refusals_are_quoted() {
    let api = Receiver::answering(&[
        "403 Forbidden\n\n{\"message\": \"insufficient scope\"}",
        "400 Bad Request\n\n{\"message\": \"Cannot transition status via :enqueue from :pending\"}",
    ]);
    let hears = |commit: &str, state: &str| {
        let (path, _, body) = api.next();
        assert!(path.ends_with(commit) && body["state"] == state, "{path}: {body}");
    };
    let (lab, server) = served("none");
    let mut daemon = Daemon::start(&mut reporting(&lab, &server, "gitlab", &api));
    hears(&lab.repo.git("rev-parse HEAD"), "success");
    daemon.says("403 Forbidden: insufficient scope");

    lab.start("RayCluster", "first");
    let held = lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Inherited");
    daemon.webhook();
    hears(&held, "pending");
    let reverted = lab.repo.edit("rayform.yaml", "2.53.0", "2.52.0").commit("Revert");
    daemon.webhook();
    hears(&reverted, "success");
    hears(&held, "canceled");
    daemon.running.stop().never_says("Cannot transition");
}

#[test]
fn a_private_authority_is_trusted_beside_those_of_the_system() {
    let (lab, server) = served("none");
    let [(public, system), (private, authority)] =
        ["public", "private"].map(|it| tls(&lab.repo, it));
    let (api, chat) = (Receiver::with_tls(public), Receiver::with_tls(private));
    lab.repo.append("workloads/first.yaml", "workerz: {}").commit("Break");
    let mut command = reporting(&lab, &server, "github", &api);
    command.env("SSL_CERT_FILE", system).env("RAYFORM_GIT_CA_FILE", authority);
    let _daemon = Daemon::start(command.env("RAYFORM_NOTIFY_URL", &chat.url));
    assert_eq!(api.next().2["state"], "failure");
    assert_eq!(chat.next().2["standing"], "failed");
}
