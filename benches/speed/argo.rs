//! Argo CD's controller, repo server and Redis, tuned for speed, with the fleet as one Application
//! of finished manifests.

use std::path::PathBuf;
use std::sync::LazyLock;

use rayform::json::text;
use serde_json::{Value, json};

use crate::fleet::Member;
use crate::push::Deployer;
use crate::resident::Residents;
use crate::server::Server;
use crate::site::Site;
use crate::support::plane::{assets, crds};
use crate::support::process::Process;
use crate::support::{Api, Namespace, Repo, free_port, wait_until};

const PACKAGES: [&str; 2] = ["argocd-cli==3.4.3", "redis-server==8.8.0"];
const APPLICATION: &str = "fleet";

pub struct Argo {
    ns: Namespace,
    repo: Repo,
    processes: [Process; 3],
    _server: Server,
}

fn program(name: &str) -> PathBuf {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| assets::installed(&PACKAGES));
    PREFIX.join("bin").join(name)
}

impl Argo {
    /// Returns once it has deployed the fleet.
    pub fn start(site: &Site) -> Self {
        let repo = site.fleet.empty_repository();
        for object in site.objects() {
            repo.write(&path(text(&object["metadata"]["name"])), object.to_string());
        }
        repo.commit("Add the fleet");
        let server = Server::of(&repo);
        let ns = configure(&site.ns, &server.url());
        let argo = Self { processes: launch(&repo, &ns), ns, repo, _server: server };
        wait_until("Argo CD to deploy", || argo.status()["operationState"].is_object());
        argo.settle();
        argo
    }

    fn status(&self) -> Value {
        self.ns.get("Application", APPLICATION)["status"].take()
    }
}

impl Deployer for Argo {
    fn relabel(&self, cluster: &Member, value: &str) {
        let path = path(&cluster.name);
        let mut object: Value = serde_json::from_str(&self.repo.read(&path)).unwrap();
        object["metadata"]["labels"]["edit"] = value.into();
        self.repo.write(&path, object.to_string()).commit(value);
    }

    /// What Argo CD's server does with a webhook.
    fn cue(&self) {
        let refresh =
            json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
        self.ns.patch("Application", APPLICATION, refresh);
    }

    fn settle(&self) {
        self.residents().settle();
        wait_until("Argo CD to be in sync", || {
            let status = self.status();
            status["sync"]["status"] == "Synced" && status["operationState"]["phase"] == "Succeeded"
        });
        self.residents().settle();
    }

    fn residents(&self) -> Residents {
        Residents(self.processes.iter().map(Process::id).collect())
    }
}

fn path(name: &str) -> String {
    format!("manifests/{name}.json")
}

/// Gives Argo CD a namespace of its own, with its settings and the Application.
fn configure(destination: &Namespace, remote: &str) -> Namespace {
    let kinds = ["Application", "AppProject"];
    crds::add_untyped(&destination.api, "argoproj.io/v1alpha1", &kinds);
    let ns = Namespace::fresh(&Api::new(destination.api.kubeconfig()));
    let named = |name| json!({"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    let only_ray = json!([{"apiGroups": ["ray.io"], "kinds": ["*"], "clusters": ["*"]}]);
    let settings = json!({"resource.inclusions": only_ray.to_string()});
    let here = json!({"server": "https://kubernetes.default.svc", "namespace": destination.name});
    let application = json!({
        "project": "default",
        "source": {"repoURL": remote, "targetRevision": "main", "path": "manifests"},
        "destination": here,
        "syncPolicy": {
            "automated": {"selfHeal": true},
            "syncOptions": ["ApplyOutOfSyncOnly=true", "Validate=false"],
        },
    });
    for object in [
        json!({"kind": "ConfigMap", "metadata": named("argocd-cm"), "data": settings}),
        json!({"kind": "Secret", "metadata": named("argocd-secret"), "stringData": {"server.secretkey": "unused"}}),
        json!({"kind": "AppProject", "metadata": named("default"), "spec": {"sourceRepos": ["*"], "destinations": [here]}}),
        json!({"kind": "Application", "metadata": named(APPLICATION), "spec": application}),
    ] {
        ns.create(object);
    }
    ns
}

fn launch(repo: &Repo, ns: &Namespace) -> [Process; 3] {
    let [redis, rpc, repo_metrics, metrics] = [(); 4].map(|()| free_port());
    let start = |binary: &str, role: &str, flags: String, port: u16| {
        let mut command = repo.program(program(binary), &flags);
        command.env("KUBECONFIG", ns.api.kubeconfig()).envs([
            ("ARGOCD_BINARY_NAME", role),
            ("ARGOCD_FAKE_IN_CLUSTER", "true"),
            ("ARGOCD_GPG_ENABLED", "false"),
            ("ARGOCD_K8S_CLIENT_QPS", "5000"),
            ("ARGOCD_K8S_CLIENT_BURST", "10000"),
        ]);
        let process = Process::logged(&mut command, &repo.home().join(format!("{role}.log")));
        wait_until(role, || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        process
    };
    let shared = format!("--redis 127.0.0.1:{redis} --loglevel error");
    let repo_server = format!(
        "{shared} --disable-tls --address 127.0.0.1 --port {rpc} \
         --metrics-address 127.0.0.1 --metrics-port {repo_metrics}"
    );
    let controller = format!(
        "{shared} --namespace {} --repo-server 127.0.0.1:{rpc} --repo-server-plaintext \
         --metrics-port {metrics} --self-heal-backoff-timeout-seconds 0",
        ns.name
    );
    [
        start("redis-server", "redis", format!("--bind 127.0.0.1 --port {redis} --save ''"), redis),
        start("argocd", "argocd-repo-server", repo_server, rpc),
        start("argocd", "argocd-application-controller", controller, metrics),
    ]
}
