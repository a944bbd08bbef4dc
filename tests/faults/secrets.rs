//! Marker secrets appear in no output, nor in the state. Only `render` prints what it is given.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::daemon;
use crate::fleet::{JOB, file};
use crate::support::{Answer, Lab, Output, Running, Verdict};

/// Every planted secret starts with this, whose base64 is the same whatever follows it.
const MARKER: &str = "m4rk3r";

fn plant(lab: &Lab, version: u8) {
    let encoded = STANDARD.encode(format!("{MARKER}-data-{version}"));
    let secret = format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: keys}}\n\
         stringData:\n  plain: {MARKER}-text-{version}\ndata:\n  encoded: {encoded}\n"
    );
    let job = format!(
        "{JOB}env:\n  HF_TOKEN: {MARKER}-env-{version}\n\
         runtimeEnv:\n  env_vars: {{WANDB_API_KEY: {MARKER}-runtime-{version}}}\n  \
         working_dir: https://me:{MARKER}-url-{version}@example.com/code.zip\n"
    );
    lab.repo.write(&file("keys"), secret).write(&file("train"), job).commit("Plant");
}

#[track_caller]
fn assert_clean(lab: &Lab, output: Output) -> Output {
    output.never_says(MARKER).never_says(&STANDARD.encode(MARKER)).never_says(lab.proxy.token())
}

/// Runs each command that reports, in text and in JSON, and then a sync.
#[track_caller]
fn assert_all_clean(lab: &Lab) -> Output {
    for command in
        ["check", "diff", "diff --base HEAD~", "sync --dry-run", "status", "history", "why train"]
    {
        for format in ["", "-o json"] {
            assert_clean(lab, lab.rayform(&format!("{command} {format}")));
        }
    }
    assert_clean(lab, lab.rayform("diff --base HEAD~ -o markdown"));
    let sync = assert_clean(lab, lab.rayform("sync"));
    for kind in ["ConfigMap", "Lease", "Event"] {
        let stored = serde_json::to_string(&lab.ns.list(kind)).unwrap();
        assert!(!stored.contains(MARKER) && !stored.contains(&STANDARD.encode(MARKER)), "{stored}");
    }
    sync
}

fn planted(mode: &str) -> Lab {
    let lab = Lab::new(mode);
    lab.repo.commit("Start");
    plant(&lab, 1);
    lab
}

/// Servers and webhooks quote what they refuse: the request, or one value from it.
fn echo_refusals(lab: &Lab) {
    lab.proxy.intercept(|request| {
        if request.body.is_null() || request.is_bookkeeping() {
            return Verdict::Pass;
        }
        let body = request.body.to_string();
        let mut values = body.split(|c: char| !c.is_alphanumeric() && c != '-');
        let value = values.find(|value| value.contains(MARKER)).unwrap_or_default();
        let message = format!("denied: Invalid value: \"{value}\" in {body}");
        Verdict::Instead(Answer::Status(422, message))
    });
}

#[test]
fn creating_changing_and_removing_secrets_shows_none() {
    for mode in ["none", "appwrapper"] {
        let lab = planted(mode);
        assert_all_clean(&lab).success();
        assert_eq!(lab.ns.get("Secret", "keys")["data"].as_object().unwrap().len(), 2);
        lab.start("RayJob", "train");
        lab.kuberay().succeed("train");

        plant(&lab, 2);
        lab.rayform("diff").exits(1).says("HF_TOKEN").says("plain");
        assert_all_clean(&lab).success();

        lab.repo.remove(&file("keys")).commit("Remove the Secret");
        assert_all_clean(&lab).success().wrote(&["delete secrets/keys"]);
    }
}

#[test]
fn a_refusal_that_quotes_the_request_shows_none() {
    let lab = planted("kueue");
    echo_refusals(&lab);
    assert_all_clean(&lab).exits(2).says("denied");
}

#[test]
fn a_failure_message_that_quotes_the_environment_shows_none() {
    let lab = planted("none");
    lab.rayform("sync").success();
    lab.start("RayJob", "train");
    let message = format!(
        "cannot fetch https://me:{MARKER}-url-1@example.com/code.zip; 401 for {MARKER}-env-1"
    );
    lab.kuberay().fail("train", &message);
    assert_all_clean(&lab);
    lab.rayform("history train").says("cannot fetch");
}

#[test]
fn a_mistake_beside_a_secret_shows_none() {
    for (name, from, to) in [
        ("keys", "  plain: ", "  plain: \""),
        ("keys", "stringData:", "stringDatum:"),
        ("keys", "stringData:\n  plain: ", "stringData:\n  plain: [1]\n  other: "),
        ("keys", "  encoded: ", "  encoded: '!"),
        ("train", "  HF_TOKEN: ", "\tHF_TOKEN: "),
        ("train", "env_vars", "envvars"),
    ] {
        let lab = planted("none");
        lab.repo.edit(&file(name), from, to);
        for line in ["check", "check -o json", "sync"] {
            let output = assert_clean(&lab, lab.rayform(line));
            if line == "sync" {
                output.exits(2);
            }
        }
    }
}

#[test]
fn a_remote_that_fails_shows_no_credentials() {
    let lab = planted("none");
    let remote =
        format!("http://me:{MARKER}-git@127.0.0.1:{}/repo.git", crate::support::free_port());
    assert_clean(&lab, lab.rayform(&format!("sync --repo {remote}"))).exits(2).says("127.0.0.1");
}

#[test]
fn the_daemon_shows_none_at_its_finest_log_level() {
    for format in ["text", "json"] {
        let lab = planted("kueue");
        echo_refusals(&lab);
        let mut command = daemon::command(&lab, &format!("--interval 200ms -o {format}"));
        let mut running =
            Running::spawn(command.args(["--log-level", "trace"]).env("RUST_LOG", "trace"));
        running.wait_for("denied");
        lab.proxy.heal();
        plant(&lab, 2);
        lab.ns.wait_for("RayJob", "train", |job| job.to_string().contains("-env-2"));
        lab.start("RayJob", "train");
        lab.kuberay().fail("train", &format!("401 for {MARKER}-env-2"));
        running.wait_for("401 for");
        lab.repo.edit(&file("keys"), "  plain: ", "  plain: \"").commit("Break the Secret");
        running.wait_for("keys.yaml");
        assert_clean(&lab, running.stop());
        assert_all_clean(&lab);
    }
}
