//! A running daemon, and a server that records what it is sent.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::Value;

use crate::server::{Request, Server, listen, respond};
use crate::support::{Lab, Output, Running, Verdict, wait_for, wait_until};

pub const SECRET: &str = "marker-webhook-41d8";
pub const CLUSTER: &str = "kind: RayCluster\nlabels: {tier: one}\n";

/// A lab with the committed cluster `first`, and a git server for it.
pub fn served(admission: &str) -> (Lab, Server) {
    let lab = Lab::new(admission);
    lab.repo.write("workloads/first.yaml", CLUSTER).commit("Start");
    let server = Server::of(&lab.repo);
    (lab, server)
}

/// Commits a new cluster.
pub fn add(lab: &Lab, name: &str) -> String {
    lab.repo.write(&format!("workloads/{name}.yaml"), CLUSTER).commit(name)
}

#[track_caller]
pub fn appears(lab: &Lab, kind: &str, name: &str) {
    wait_until(&format!("{kind} {name}"), || lab.ns.exists(kind, name));
}

/// Edits a label in the cluster, and waits until the daemon has put it back.
#[track_caller]
pub fn repairs_drift(lab: &Lab, name: &str) {
    let drift = serde_json::json!({"metadata": {"labels": {"tier": "drifted"}}});
    lab.ns.by("kubectl-edit").patch("RayCluster", name, drift);
    lab.ns.wait_for("RayCluster", name, |it| it["metadata"]["labels"]["tier"] == "one");
}

/// Holds up each creation of a resource until what this gives is dropped.
pub fn stall_creations(lab: &Lab, resource: &'static str) -> mpsc::Sender<()> {
    let (closed, gate) = mpsc::channel();
    let gate = Mutex::new(gate);
    lab.proxy.intercept(move |request| {
        if request.verb == "create" && request.resource == resource {
            let _ = gate.lock().unwrap().recv();
        }
        Verdict::Pass
    });
    closed
}

pub struct Daemon {
    pub running: Running,
    pub url: String,
}

impl Daemon {
    /// With an interval so long that only a webhook or a watch can explain what it does.
    pub fn following(lab: &Lab, server: &Server) -> Self {
        Self::start(&mut Self::command(lab, &format!("--repo {} --interval 1h", server.url())))
    }

    pub fn command(lab: &Lab, flags: &str) -> Command {
        let mut command = lab.command(&format!("daemon --listen 127.0.0.1:0 {flags}"));
        command.env("RAYFORM_WEBHOOK_SECRET", SECRET);
        command
    }

    pub fn start(command: &mut Command) -> Self {
        let mut running = Running::spawn(command);
        let first = logs(&running.wait_for("\"listening\"")).remove(0);
        Self { running, url: first["url"].as_str().unwrap().into() }
    }

    #[track_caller]
    pub fn says(&mut self, text: &str) {
        self.running.wait_for(text);
    }

    /// Waits for a line of the log with this commit and this text in its message.
    #[track_caller]
    pub fn says_of(&mut self, commit: &str, text: &str) {
        wait_until(&format!("{text:?} of {commit}"), || {
            let is_it = |line: &Value| {
                line["commit"] == commit && line["message"].as_str().unwrap().contains(text)
            };
            logs(&self.running.output()).iter().any(is_it)
        });
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let mut answer = agent().get(format!("{}{path}", self.url)).call().unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    pub fn post(&self, token: &str, body: &str) -> u16 {
        let request = agent().post(format!("{}/webhook", self.url));
        request.header("X-Gitlab-Token", token).send(body).unwrap().status().as_u16()
    }

    #[track_caller]
    pub fn webhook(&self) {
        assert_eq!(self.post(SECRET, r#"{"ref": "refs/heads/main"}"#), 202);
    }

    /// The value of the first series that starts like this.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (_, text) = self.get("/metrics");
        text.lines().find(|line| line.starts_with(series))?.rsplit(' ').next()?.parse().ok()
    }

    #[track_caller]
    pub fn measures(&self, series: &str, value: f64) {
        wait_until(&format!("{series} to be {value}"), || self.metric(series) == Some(value));
    }
}

/// Every whole line of stderr, each of which must be JSON.
pub fn logs(output: &Output) -> Vec<Value> {
    let lines = output.stderr.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

/// Stands in for a chat and for a forge's API.
pub struct Receiver {
    pub url: String,
    received: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    /// Gives these answers to the first requests, and 200 to the rest. A blank line ends a head.
    pub fn answering(answers: &'static [&str]) -> Self {
        Self::start(answers, None)
    }

    pub fn with_tls(config: Arc<rustls::ServerConfig>) -> Self {
        Self::start(&[], Some(config))
    }

    fn start(answers: &'static [&str], tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let received = Arc::<Mutex<Vec<Request>>>::default();
        let (record, count) = (received.clone(), Arc::new(AtomicUsize::new(0)));
        let port = listen(tls, move |mut stream| {
            let request = Request::read(&mut stream)?;
            record.lock().unwrap().push(request);
            let answer = answers.get(count.fetch_add(1, Ordering::SeqCst)).unwrap_or(&"200 OK");
            let (head, body) = answer.split_once("\n\n").unwrap_or((answer, ""));
            respond(&mut stream, head, body.as_bytes())
        });
        Self { url: format!("{scheme}://127.0.0.1:{port}"), received }
    }

    /// The next request: its path, its authorisation and its body.
    #[track_caller]
    pub fn next(&self) -> (String, String, Value) {
        let request = wait_for("a request", || {
            let mut received = self.received.lock().unwrap();
            (!received.is_empty()).then(|| received.remove(0))
        });
        let (authorisation, body) = (request.header("authorization").into(), &request.body);
        (request.target.clone(), authorisation, serde_json::from_slice(body).unwrap())
    }
}
