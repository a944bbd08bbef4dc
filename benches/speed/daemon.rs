//! The daemon, following a git server over HTTP: how soon it acts, and what it costs at rest.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rayform::json::text;
use serde_json::{Value, json};

use crate::fleet::{Fleet, Member};
use crate::measure::{self, median, timed};
use crate::server::Server;
use crate::site::Site;
use crate::support::{Crds, PATIENCE, Running, free_port, wait_until};
use crate::table::{Table, count, memory, time};
use crate::wire::Wire;
use crate::{Bench, sync};

const SECRET: &str = "benchmark-secret";
const TRIALS: usize = 15;
/// Linux counts a process's CPU time in these.
const TICK: Duration = Duration::from_millis(10);

struct Daemon {
    running: Running,
    url: String,
    agent: ureq::Agent,
}

pub fn run(bench: &Bench) -> Table {
    let plane = sync::warm_plane(bench, Crds::Standard);
    let site = Site::new(bench, &plane, Fleet::of(bench.size()));
    measure::once(&site.rayform("sync"), 0);
    site.report_running();
    let (server, wire) = (Server::of(&site.repo), Wire::to(plane.api.kubeconfig()));
    let [clusters, jobs] = ["RayCluster", "RayJob"].map(|kind| wire.watch(&site.collection(kind)));
    let daemon = Daemon::start(&site, &server.url());

    let heading = format!("{} workloads", count(bench.size()));
    let mut table = Table::new(&[&heading, "Median", "Slowest"]);
    let mut row = |what: &str, trial: &dyn Fn(usize) -> Duration| {
        let times: Vec<_> = (0..TRIALS).map(trial).collect();
        let slowest = *times.iter().max().unwrap();
        table.row(what, [time(median(times)), time(slowest)]);
    };
    let cluster = |trial| site.fleet.clusters().nth(trial).unwrap();
    row("Webhook to a changed cluster on the API server", &|trial| {
        let value = format!("edit-{trial}");
        cluster(trial).relabel(&site.repo, &value);
        daemon.push(&clusters, |object| object["metadata"]["labels"]["edit"] == value)
    });
    row("Webhook to a new job on the API server", &|trial| {
        let job = Member::new(2 * (bench.size() + trial) + 1);
        site.repo.write(&job.path(), job.definition()).commit("Add a job");
        daemon.push(&jobs, |object| object["metadata"]["name"] == job.name)
    });
    row("Drift to its repair", &|trial| {
        let Member { name, team, .. } = cluster(trial);
        daemon.settle();
        let drift = json!({"metadata": {"labels": {"team": "drifted"}}});
        site.ns.by("kubectl-edit").patch("RayCluster", &name, drift);
        let has_team = |team| move |object: &Value| object["metadata"]["labels"]["team"] == team;
        let drifted = heard(&clusters, has_team("drifted"));
        heard(&clusters, has_team(team)) - drifted
    });
    daemon.settle();
    let at_work = daemon.memory("VmRSS");
    for path in ["/", "/metrics", "/api/environments", "/api/environments/prod/workloads"] {
        row(&format!("`GET {path}`"), &|_| timed(|| assert!(daemon.answers(path), "{path}")));
    }

    daemon.settle();
    let (state, cpu, idle) = (versions(&site), daemon.cpu(), Duration::from_secs(bench.idle));
    std::thread::sleep(idle);
    let share = 100.0 * (daemon.cpu() - cpu).div_duration_f64(idle);
    let writes = clusters.try_iter().chain(jobs.try_iter()).count()
        + versions(&site).iter().filter(|version| !state.contains(version)).count();
    for (what, figure) in [
        ("Resident memory after the pushes".into(), memory(at_work)),
        ("Resident memory when idle".into(), memory(daemon.memory("VmRSS"))),
        ("Of that, not mapped from files".into(), memory(daemon.memory("RssAnon"))),
        ("Peak memory".into(), memory(daemon.memory("VmHWM"))),
        (format!("Share of a core over {} idle seconds", bench.idle), format!("{share:.2}%")),
        ("Workload and state writes in that time".into(), writes.to_string()),
    ] {
        table.row(&what, [figure, String::new()]);
    }
    table
}

/// When a watch next shows such an object.
fn heard(watch: &Receiver<(Instant, Value)>, is_it: impl Fn(&Value) -> bool) -> Instant {
    let mut events = std::iter::repeat_with(|| watch.recv_timeout(PATIENCE).expect("no change"));
    events.find(|(_, object)| is_it(object)).unwrap().0
}

fn versions(site: &Site) -> Vec<String> {
    let state = site.ns.list("ConfigMap");
    state.iter().map(|object| text(&object["metadata"]["resourceVersion"]).into()).collect()
}

impl Daemon {
    fn start(site: &Site, remote: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = site.rayform(&format!("daemon --repo {remote} --listen {address}"));
        command.env("RAYFORM_WEBHOOK_SECRET", SECRET).env("TMPDIR", site.repo.home());
        let agent = ureq::Agent::config_builder().proxy(None).build().into();
        let url = format!("http://{address}");
        let daemon = Self { running: Running::spawn(&mut command), url, agent };
        wait_until("the daemon to be ready", || daemon.answers("/readyz"));
        // Until its watches have made their first lists, it may only seem to be at rest.
        daemon.rest(Duration::from_secs(2));
        daemon
    }

    fn answers(&self, path: &str) -> bool {
        let answer = self.agent.get(format!("{}{path}", self.url)).call();
        answer.is_ok_and(|it| {
            std::io::copy(&mut it.into_body().as_reader(), &mut std::io::sink()).is_ok()
        })
    }

    /// From sending the webhook for a commit until a watch shows its effect.
    fn push(&self, watch: &Receiver<(Instant, Value)>, is_it: impl Fn(&Value) -> bool) -> Duration {
        self.settle();
        let request = self.agent.post(format!("{}/webhook", self.url));
        let sent = Instant::now();
        request.header("X-Gitlab-Token", SECRET).send(r#"{"ref": "refs/heads/main"}"#).unwrap();
        heard(watch, is_it) - sent
    }

    fn settle(&self) {
        self.rest(Duration::from_millis(150));
    }

    /// Waits until it has used next to no CPU time for this long.
    fn rest(&self, span: Duration) {
        wait_until("the daemon to rest", || {
            let before = self.cpu();
            std::thread::sleep(span);
            self.cpu() == before
        });
    }

    fn cpu(&self) -> Duration {
        let stat = self.process_file("stat");
        let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        user_and_system.map(|ticks| TICK * ticks.parse().unwrap()).sum()
    }

    fn memory(&self, field: &str) -> u64 {
        let status = self.process_file("status");
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    fn process_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.running.process.id())).unwrap()
    }
}
