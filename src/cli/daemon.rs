use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Exit;
use crate::cluster::Connection;
use crate::daemon::announce::{Forge, Kind};
use crate::daemon::{self, Feed, Settings, log};
use crate::error::{Context, Error, Result};
use crate::source::{self, Guards};

#[derive(clap::Args)]
#[command(after_help = "\
Secrets come from variables, or from the files that NAME_FILE names:
  RAYFORM_WEBHOOK_SECRET   turns on /webhook
  RAYFORM_DASHBOARD_TOKEN  for the page at /, which needs one off loopback
  RAYFORM_GIT_TOKEN        for an HTTPS remote (for SSH: RAYFORM_GIT_SSH_KEY, a key or its path)
  RAYFORM_NOTIFY_URL       a Slack-compatible webhook, told of failures and holds
  RAYFORM_FORGE_TOKEN      for --commit-status")]
pub struct Args {
    #[arg(from_global)]
    directory: Option<PathBuf>,
    /// The git repository to follow, in which -C names a folder; without it, the working folder
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The branch or tag; by default the repository's own default
    #[arg(long, requires = "repo", alias = "rev", alias = "tag")]
    branch: Option<String>,
    /// An environment to reconcile; by default all of them
    #[arg(short = 'e', long = "environment", alias = "env", value_name = "ENV")]
    environments: Vec<String>,
    /// How often to fetch and to look again, whatever webhooks and watches say
    #[arg(long, default_value = "60s", value_parser = interval)]
    interval: Duration,
    /// Where to serve the dashboard, webhooks, probes and metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    guards: Guards,
    #[command(flatten)]
    connection: Connection,
    /// The `context` by which environments name the cluster that the daemon runs in
    #[arg(long, value_name = "NAME")]
    own_context: Option<String>,
    /// Set a status on each commit
    #[arg(long, value_name = "FORGE")]
    commit_status: Option<Kind>,
    /// The root of the forge's API, if it does not follow from the repository's URL
    #[arg(long, value_name = "URL", requires = "commit_status")]
    forge_api: Option<url::Url>,
    /// By default text on a terminal, and JSON elsewhere
    #[arg(long, short = 'o', alias = "output", value_name = "FORMAT")]
    log_format: Option<log::Format>,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

pub fn run(args: Args) -> Result<Exit> {
    source::start_git();
    let feed = Arc::new(args.feed()?);
    let forge = |kind| Forge::new(kind, feed.clone(), args.forge_api.as_ref());
    let forge = args.commit_status.map(forge).transpose()?;
    let Args { environments, interval, listen, connection, own_context, .. } = args;
    let settings =
        Settings { feed, environments, interval, listen, connection, own_context, forge };

    log::start(args.log_format, args.log_level);
    // Each thread keeps memory of its own, and a node may have a hundred cores.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let runtime = runtime.context(|| "cannot start threads")?;
    let outcome = runtime.block_on(daemon::run(settings));
    // Long enough to drop temporary folders, and not to wait for a fetch that has stalled.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome.map(|()| Exit::Fine)
}

impl Args {
    fn feed(&self) -> Result<Feed> {
        let Some(url) = &self.repo else {
            if self.guards != Guards::default() {
                return Err(Error::new("--policy-ref and --signers need --repo"));
            }
            return Feed::folder(self.directory.as_deref().unwrap_or(Path::new(".")));
        };
        let folder = self.directory.clone().unwrap_or_default();
        Feed::remote(url, self.branch.as_deref().unwrap_or("HEAD"), &folder, self.guards.clone())
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    let span = crate::duration::parse(text).ok();
    let allowed = Duration::from_millis(100)..=Duration::from_secs(24 * 3600);
    span.filter(|span| allowed.contains(span))
        .ok_or_else(|| "write a time from 100ms to 24h, such as 60s or 5m".into())
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or_else(|| "write HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080".into())
}
