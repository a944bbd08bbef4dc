//! The daemon and Argo CD, following a git server over HTTP: how soon they act, and what they cost.

use std::time::Duration;

use rayform::json::text;

use crate::argo::Argo;
use crate::fleet::{Fleet, Member};
use crate::measure::{self, median, timed};
use crate::push::{Deployer, Witness};
use crate::resident::Residents;
use crate::server::Server;
use crate::site::Site;
use crate::support::{Crds, Repo, Running, free_port, wait_until};
use crate::table::{Table, count, memory, ratio, time};
use crate::{Bench, sync};

const SECRET: &str = "benchmark-secret";
const TRIALS: usize = 15;
const ARGO_TRIALS: usize = 5;
/// The largest fleet that Argo CD is timed on.
const MOST_FOR_ARGO: usize = 2000;

struct Daemon<'a> {
    running: Running,
    repo: &'a Repo,
    url: String,
    agent: ureq::Agent,
}

/// The times of some trials.
struct Trials(Vec<Duration>);

/// What the daemon and Argo CD are compared by.
struct Figures {
    edit: Trials,
    drift: Trials,
    resident_kib: u64,
}

pub fn run(bench: &Bench) -> Table {
    let argo = (bench.size() <= MOST_FOR_ARGO).then(|| {
        let plane = sync::warm_plane(bench, Crds::Standard);
        let site = Site::new(bench, &plane, Fleet::of(bench.size()));
        let argo = Argo::start(&site);
        site.report_running();
        Figures::of(&argo, &Witness::of(&argo, &site), ARGO_TRIALS)
    });

    let plane = sync::warm_plane(bench, Crds::Standard);
    let site = Site::new(bench, &plane, Fleet::of(bench.size()));
    measure::once(&site.rayform("sync"), 0);
    site.report_running();
    let server = Server::of(&site.repo);
    let daemon = Daemon::start(&site, &server.url());
    let witness = Witness::of(&daemon, &site);

    let mut table = Figures::of(&daemon, &witness, TRIALS).against(argo, bench);
    let mut row =
        |what: &str, figure: String| table.row(what, [figure, String::new(), String::new()]);
    let new_job = |trial| {
        let job = Member::new(2 * (bench.size() + trial) + 1);
        site.repo.write(&job.path(), job.definition()).commit("Add a job");
        witness.new_job(&job.name)
    };
    row("Webhook to a new job", Trials::of(TRIALS, new_job).to_string());
    daemon.settle();
    for path in ["/", "/metrics", "/api/environments", "/api/environments/prod/workloads"] {
        let get = |_| timed(|| assert!(daemon.answers(path), "{path}"));
        row(&format!("`GET {path}`"), Trials::of(TRIALS, get).to_string());
    }

    daemon.settle();
    let process = daemon.residents();
    let (state, cpu, idle) = (versions(&site), process.cpu(), Duration::from_secs(bench.idle));
    std::thread::sleep(idle);
    let share = 100.0 * (process.cpu() - cpu).div_duration_f64(idle);
    let writes = witness.other_changes()
        + versions(&site).iter().filter(|version| !state.contains(version)).count();
    row("Resident memory when idle", memory(process.memory("VmRSS")));
    row("Of that, not mapped from files", memory(process.memory("RssAnon")));
    row("Peak memory", memory(process.memory("VmHWM")));
    row(&format!("Share of a core over {} idle seconds", bench.idle), format!("{share:.2}%"));
    row("Workload and state writes in that time", writes.to_string());
    table
}

fn versions(site: &Site) -> Vec<String> {
    let state = site.ns.list("ConfigMap");
    state.iter().map(|object| text(&object["metadata"]["resourceVersion"]).into()).collect()
}

impl Trials {
    fn of(count: usize, trial: impl Fn(usize) -> Duration) -> Self {
        Self((0..count).map(trial).collect())
    }

    fn median(&self) -> Duration {
        median(self.0.clone())
    }
}

impl std::fmt::Display for Trials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", time(self.median()), time(*self.0.iter().max().unwrap()))
    }
}

impl Figures {
    fn of(deployer: &dyn Deployer, witness: &Witness, trials: usize) -> Self {
        let edit = Trials::of(trials, |trial| witness.edit(trial));
        let drift = Trials::of(trials, |trial| witness.drift(trial));
        deployer.settle();
        Self { edit, drift, resident_kib: deployer.residents().memory("VmRSS") }
    }

    fn against(self, argo: Option<Self>, bench: &Bench) -> Table {
        let heading = format!("{} workloads", count(bench.size()));
        let mut table = Table::new(&[&heading, "rayform", "Argo CD", "Ratio"]);
        let mut row = |what, ours, theirs: &dyn Fn(&Self) -> [String; 2]| {
            let theirs = argo.as_ref().map_or(["not run".into(), String::new()], theirs);
            table.row(what, [ours].into_iter().chain(theirs));
        };
        let times = |theirs: &Trials, ours: &Trials| {
            [theirs.to_string(), ratio(theirs.median(), ours.median())]
        };
        row("Webhook to a changed cluster", self.edit.to_string(), &|it| {
            times(&it.edit, &self.edit)
        });
        row("Drift to its repair", self.drift.to_string(), &|it| times(&it.drift, &self.drift));
        row("Resident memory after those", memory(self.resident_kib), &|it| {
            [
                memory(it.resident_kib),
                format!("{:.1}x", it.resident_kib as f64 / self.resident_kib as f64),
            ]
        });
        table
    }
}

impl<'a> Daemon<'a> {
    fn start(site: &'a Site, remote: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = site.rayform(&format!("daemon --repo {remote} --listen {address}"));
        let mut running = Running::spawn(command.env("RAYFORM_WEBHOOK_SECRET", SECRET));
        running.wait_for("in sync");
        let agent = ureq::Agent::config_builder().proxy(None).build().into();
        let daemon = Self { running, repo: &site.repo, url: format!("http://{address}"), agent };
        wait_until("the daemon to be ready", || daemon.answers("/readyz"));
        daemon
    }

    fn answers(&self, path: &str) -> bool {
        let answer = self.agent.get(format!("{}{path}", self.url)).call();
        answer.is_ok_and(|it| {
            std::io::copy(&mut it.into_body().as_reader(), &mut std::io::sink()).is_ok()
        })
    }
}

impl Deployer for Daemon<'_> {
    fn relabel(&self, cluster: &Member, value: &str) {
        cluster.relabel(self.repo, value);
    }

    fn cue(&self) {
        let request = self.agent.post(format!("{}/webhook", self.url));
        request.header("X-Gitlab-Token", SECRET).send(r#"{"ref": "refs/heads/main"}"#).unwrap();
    }

    fn settle(&self) {
        self.residents().settle();
    }

    fn residents(&self) -> Residents {
        Residents(vec![self.running.process.id()])
    }
}
