//! Headless Chromium, driven through ChromeDriver.

use std::process::Command;

use base64::Engine;
use rayform::json::{items, text};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, free_port, path_variable, wait_for, wait_until};

/// What WebDriver calls an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    session: String,
    _driver: Process,
    _dir: TempDir,
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

fn post(url: &str, body: Value) -> Result<Value, String> {
    let mut answer = agent().post(url).send_json(body).map_err(|error| error.to_string())?;
    let value = answer.body_mut().read_json::<Value>().unwrap()["value"].take();
    if answer.status().is_success() { Ok(value) } else { Err(value["message"].to_string()) }
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).env("TMPDIR", dir.path());
        let driver = Process::logged(&mut command, &dir.path().join("log"));
        let root = format!("http://127.0.0.1:{port}");
        wait_until("ChromeDriver", || agent().get(format!("{root}/status")).call().is_ok());

        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium refuses to start as root otherwise.
        if std::os::unix::fs::MetadataExt::uid(&dir.path().metadata().unwrap()) == 0 {
            flags.push("--no-sandbox");
        }
        let wanted =
            json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session =
            post(&format!("{root}/session"), json!({"capabilities": {"alwaysMatch": wanted}}));
        let session = format!("{root}/session/{}", text(&session.unwrap()["sessionId"]));
        let browser = Self { session, _driver: driver, _dir: dir };
        browser.resize(1280, 800);
        browser.send("url", json!({"url": url}));
        browser
    }

    #[track_caller]
    fn send(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body).unwrap()
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.send("goog/cdp/execute", json!({"cmd": command, "params": params}))
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until the first element that matches shows this text.
    #[track_caller]
    pub fn sees(&self, selector: &str, wanted: &str) {
        let shown = format!(
            "[document.querySelector({selector:?})].find(it => it?.checkVisibility())?.innerText"
        );
        wait_until(&format!("{wanted:?} in {selector}"), || {
            text(&self.evaluate(&shown)).contains(wanted)
        });
    }

    #[track_caller]
    pub fn counts(&self, selector: &str, count: usize) {
        let found = format!("document.querySelectorAll({selector:?}).length");
        wait_until(&format!("{count} of {selector}"), || self.evaluate(&found) == count);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({"text": keys}));
    }

    /// A live update may replace the element between finding and using it.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let query = json!({"using": "css selector", "value": selector});
        wait_for(&format!("to {action} {selector}"), || {
            let element = post(&format!("{}/element", self.session), query.clone()).ok()?;
            post(
                &format!("{}/element/{}/{action}", self.session, text(&element[ELEMENT])),
                body.clone(),
            )
            .ok()
        });
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The system's setting: `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    /// Saves a picture, if `RAYFORM_TEST_SCREENSHOTS` names a folder for them.
    pub fn screenshot(&self, name: &str) {
        if let Some(folder) = path_variable("RAYFORM_TEST_SCREENSHOTS") {
            let shot = self.devtools("Page.captureScreenshot", json!({}));
            let png = base64::prelude::BASE64_STANDARD.decode(text(&shot["data"])).unwrap();
            std::fs::write(folder.join(format!("{name}.png")), png).unwrap();
        }
    }

    /// Uncaught errors, and whatever the content security policy refused.
    pub fn complaints(&self) -> Vec<Value> {
        let log = self.send("se/log", json!({"type": "browser"}));
        items(&log)
            .iter()
            .filter(|it| it["level"] == "SEVERE" && it["source"] != "network")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = json!({"script": "return document.body.innerText", "args": []});
            eprintln!("{:?}", post(&format!("{}/execute/sync", self.session), script));
        }
        let _ = agent().delete(&self.session).call();
    }
}
