//! The JSON API of a real daemon.

use serde_json::{Value, json};

use crate::harness::Daemon;
use crate::scene::{CLUSTER, JOB, add_queue, synced};
use crate::support::{Lab, wait_for};

pub const TOKEN: &str = "marker-token-7f3a9c";

/// A daemon on the working folder.
pub fn daemon(lab: &Lab, token: &str) -> Daemon {
    Daemon::start(Daemon::command(lab, "--interval 1h").env("RAYFORM_DASHBOARD_TOKEN", token))
}

/// Waits until the path gives an answer of which `holds`.
#[track_caller]
pub fn await_answer(daemon: &Daemon, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for(path, || {
        let (code, body) = daemon.get(&format!("/api/{path}"));
        serde_json::from_str(&body).ok().filter(|answer| code == 200 && holds(answer))
    })
}

fn status_with(daemon: &Daemon, path: &str, header: (&str, &str)) -> u16 {
    let request = crate::browser::agent().get(format!("{}{path}", daemon.url));
    request.header(header.0, header.1).call().unwrap().status().as_u16()
}

#[test]
fn it_filters_pages_and_refuses_in_json() {
    let labelled = format!("{JOB}labels: {{team: nlp}}\n");
    let lab = synced("none", &[("notebook", CLUSTER), ("train", &labelled), ("eval", JOB)]);
    lab.start("RayJob", "train");
    let daemon = daemon(&lab, "");
    let names = |query: &str| {
        let answer =
            await_answer(&daemon, &format!("environments/test/workloads?{query}"), |_| true);
        answer["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].clone())
            .collect::<Value>()
    };
    assert_eq!(names(""), json!(["train", "eval", "notebook"]));
    assert_eq!(names("state=starting&kind=RayJob"), json!(["eval"]));
    assert_eq!(names("q=TEAM%3Dnlp+tra"), json!(["train"]));
    assert_eq!(names("offset=1&limit=1"), json!(["eval"]));
    assert_eq!(names("offset=99&limit=18446744073709551615"), json!([]));

    let refused = [
        ("test/workloads?state=odd", 400),
        ("nope/queues", 404),
        ("test/why?workload=x", 404),
        ("%ff/queues", 404),
    ];
    for (path, expected) in refused {
        let (code, body) = daemon.get(&format!("/api/environments/{path}"));
        let error: Value = serde_json::from_str(&body).unwrap();
        assert!(code == expected && error["error"]["message"].is_string(), "{path}: {code} {body}");
    }
}

#[test]
fn no_secret_is_in_any_answer_and_nothing_is_read_until_someone_asks() {
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: hf}\nstringData: {a: marker-aaaa1111}\n";
    let job = format!("{JOB}env: {{HF_TOKEN: marker-bbbb2222}}\nonChange: hold\n");
    let lab = synced("kueue", &[("train", &job), ("hf", secret)]);
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", "401 for marker-bbbb2222");
    lab.rayform("pause hf").success();
    lab.repo.edit("workloads/hf.yaml", "aaaa1111", "dddd4444");
    lab.repo.edit("workloads/train.yaml", "bbbb2222", "cccc3333").commit("Rotate them");

    let mark = lab.proxy.mark();
    let daemon = daemon(&lab, "");
    await_answer(&daemon, "environments", |all| all["environments"][0]["held"] == 2);
    let is_ours = |it: &crate::support::Request| ["pods", "localqueues"].contains(&&*it.resource);
    assert!(!lab.proxy.since(mark).iter().any(is_ours));

    let why = format!("why?workload=RayJob/{}/train", lab.ns.name);
    for part in ["workloads", "changes", "history", "timeline", "queues", &why] {
        let answer =
            await_answer(&daemon, &format!("environments/test/{part}"), |_| true).to_string();
        assert!(!answer.contains("marker-"), "{part}: {answer}");
        assert!(part != "changes" || answer.matches("(after)").count() >= 2, "{answer}");
    }
}

#[test]
fn a_token_guards_the_data_and_without_one_only_loopback_names_are_answered() {
    let lab = Lab::new("none");
    let open = daemon(&lab, "");
    assert_eq!(status_with(&open, "/api/environments", ("host", "localhost")), 200);
    assert_eq!(status_with(&open, "/api/environments", ("host", "site.example")), 403);

    let guarded = daemon(&lab, TOKEN);
    let bearer = format!("Bearer {TOKEN}");
    assert_eq!(status_with(&guarded, "/api/environments", ("authorization", &bearer)), 200);
    for path in ["/api/environments", "/api/updates", "/api/environments/test/workloads"] {
        assert_eq!(guarded.get(path).0, 401, "{path}");
    }
    assert_eq!(["/", "/healthz"].map(|path| guarded.get(path).0), [200; 2]);
}
