//! What most cluster tests need, in one value.

use std::process::Command;

use super::standin::{AppWrapper, KubeRay, Kueue, Mcad};
use super::{Api, Crds, Namespace, Output, Proxy, Repo, Running, command, plane};

/// The image that workloads inherit.
pub const IMAGE: &str = "rayproject/ray:2.52.0";

/// A fresh namespace, and a repository with the project `demo`, whose one environment, `test`,
/// deploys there through the queue `main`. Nothing is committed yet.
pub struct Lab {
    pub repo: Repo,
    pub ns: Namespace,
    /// Every command's requests go through this.
    pub proxy: Proxy,
}

impl Lab {
    /// `admission` is `none`, `kueue`, `appwrapper` or `mcad`.
    pub fn new(admission: &str) -> Self {
        Self::on(&plane::shared(Crds::for_mode(admission)), admission)
    }

    pub fn on(api: &Api, admission: &str) -> Self {
        Self::within(Namespace::fresh(api), admission)
    }

    pub fn within(ns: Namespace, admission: &str) -> Self {
        let repo = Repo::new();
        let queue =
            if matches!(admission, "kueue" | "appwrapper") { "  queue: main\n" } else { "" };
        repo.write("rayform.yaml", format!("project: demo\ndefaults:\n  image: {IMAGE}\n"));
        repo.write(
            "environments/test.yaml",
            format!("namespace: {}\npolicy:\n  admission: {admission}\n{queue}", ns.name),
        );
        Self { repo, proxy: Proxy::to(&ns.api), ns }
    }

    /// From now on rayform has the rights of this account, and the proxy starts afresh.
    pub fn act_as(&mut self, account: &Api) {
        self.proxy = Proxy::to(account);
    }

    /// Runs rayform, and records its requests in the output.
    #[track_caller]
    pub fn rayform(&self, line: &str) -> Output {
        self.run(&mut self.command(line))
    }

    /// The same for a [`Self::command`] that was adjusted.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Output {
        let mark = self.proxy.mark();
        let mut output = command::run(command);
        output.requests = self.proxy.since(mark);
        output
    }

    /// Starts rayform in the background. Its requests are in [`Self::proxy`].
    pub fn spawn(&self, line: &str) -> Running {
        Running::spawn(&mut self.command(line))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.repo.command(line);
        command.env("KUBECONFIG", self.proxy.kubeconfig());
        command
    }

    pub fn kueue(&self) -> Kueue {
        Kueue::new(&self.ns)
    }

    pub fn kuberay(&self) -> KubeRay {
        KubeRay::new(&self.ns)
    }

    pub fn appwrapper(&self) -> AppWrapper {
        AppWrapper::new(&self.ns)
    }

    pub fn mcad(&self) -> Mcad {
        Mcad::new(&self.ns)
    }

    /// Every step from submitted to running, under any admission mode.
    #[track_caller]
    pub fn start(&self, kind: &str, name: &str) {
        super::standin::start(&self.ns, kind, name);
    }
}
