//! A real control plane on loopback: etcd, kube-apiserver with RBAC, and the garbage collector.

pub mod assets;
pub mod crds;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

pub use self::crds::Crds;
use super::api::{self, Api};
use super::process::{Process, Scratch};
use super::{Namespace, free_port, path_variable, unique, wait_until};

/// The control plane with these CRDs that all tests of this binary share.
///
/// It starts on first use, unless `RAYFORM_TEST_PLANES` names a folder of running ones.
pub fn shared(crds: Crds) -> Api {
    static PLANES: [LazyLock<Plane>; 3] = [
        LazyLock::new(|| Plane::start(Crds::Standard)),
        LazyLock::new(|| Plane::start(Crds::Mcad)),
        LazyLock::new(|| Plane::start(Crds::None)),
    ];
    static APIS: [std::sync::OnceLock<Api>; 3] = [const { std::sync::OnceLock::new() }; 3];
    let connect = || match path_variable("RAYFORM_TEST_PLANES") {
        Some(folder) => Api::new(&folder.join(crds.name())),
        None => PLANES[crds as usize].api.clone(),
    };
    APIS[crds as usize].get_or_init(connect).clone()
}

/// A control plane of one's own, which ends when it is dropped.
pub struct Plane {
    /// An administrator's view.
    pub api: Api,
    ports: Ports,
    _collector: Process,
    server: Process,
    _etcd: Process,
    dir: Scratch,
}

#[derive(Clone, Copy)]
struct Ports {
    etcd: u16,
    server: u16,
}

impl Plane {
    pub fn start(crds: Crds) -> Self {
        let dir = Scratch::default();
        let (token, kubeconfig) = (unique(), dir.path().join("kubeconfig"));
        let ports = Ports { etcd: free_port(), server: free_port() };
        let admin = format!("{token},admin,admin,system:masters\n");
        std::fs::write(dir.path().join("tokens.csv"), admin).unwrap();

        let _etcd = start_etcd(dir.path(), ports);
        let mut server = start_server(dir.path(), ports);
        // The server writes its key after its certificate.
        await_server(&mut server, dir.path(), || dir.path().join("apiserver.key").exists());
        let cluster = json!({
            "server": format!("https://127.0.0.1:{}", ports.server),
            "certificate-authority": dir.path().join("apiserver.crt"),
        });
        api::write_kubeconfig(&kubeconfig, &cluster, &token);
        let api = Api::new(&kubeconfig);
        await_server(&mut server, dir.path(), || api.get("/readyz").is_ok());

        crds.install(&api);
        // The collector looks for new kinds only twice a minute, so it starts after the CRDs.
        let _collector = start_collector(dir.path(), &kubeconfig);
        Self { api, ports, _collector, server, _etcd, dir }
    }

    pub fn namespace(&self) -> Namespace {
        Namespace::fresh(&self.api)
    }

    /// `kill -9` of the API server. What etcd holds survives.
    pub fn crash(&mut self) {
        self.server.kill();
    }

    /// Starts the API server again on the same port.
    pub fn recover(&mut self) {
        self.server = start_server(self.dir.path(), self.ports);
        await_server(&mut self.server, self.dir.path(), || self.api.get("/readyz").is_ok());
    }
}

fn start_etcd(dir: &Path, ports: Ports) -> Process {
    let clients = format!("http://127.0.0.1:{}", ports.etcd);
    let mut command = program("etcd", dir);
    command.args(["--data-dir=etcd", "--unsafe-no-fsync", "--listen-peer-urls=http://127.0.0.1:0"]);
    command.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
    let etcd = Process::logged(&mut command, &dir.join("etcd.log"));
    wait_until("etcd to listen", || {
        std::net::TcpStream::connect(("127.0.0.1", ports.etcd)).is_ok()
    });
    etcd
}

fn start_server(dir: &Path, ports: Ports) -> Process {
    let mut command = program("kube-apiserver", dir);
    command.args([
        &format!("--etcd-servers=http://127.0.0.1:{}", ports.etcd),
        &format!("--secure-port={}", ports.server),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        // The key that the server makes for itself signs tokens too, so we need not make one.
        "--service-account-key-file=apiserver.key",
        "--service-account-signing-key-file=apiserver.key",
        "--service-account-issuer=https://127.0.0.1",
        // Pods may name accounts and priority classes that no test has made.
        "--disable-admission-plugins=ServiceAccount,Priority",
    ]);
    Process::logged(&mut command, &server_log(dir))
}

fn start_collector(dir: &Path, kubeconfig: &Path) -> Process {
    let mut command = program("kube-controller-manager", dir);
    command.arg("--kubeconfig").arg(kubeconfig).args([
        "--controllers=garbagecollector,namespace,pvc-protection",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=1000",
        "--kube-api-burst=1000",
    ]);
    Process::logged(&mut command, &dir.join("collector.log"))
}

fn program(name: &str, dir: &Path) -> Command {
    let mut command = Command::new(assets::program(name));
    command.current_dir(dir).env_clear();
    command
}

fn server_log(dir: &Path) -> PathBuf {
    dir.join("server.log")
}

fn await_server(server: &mut Process, dir: &Path, ready: impl Fn() -> bool) {
    wait_until("kube-apiserver to start", || {
        let log = || std::fs::read_to_string(server_log(dir)).unwrap();
        assert!(server.status().is_none(), "kube-apiserver ended:\n{}", log());
        ready()
    });
}
