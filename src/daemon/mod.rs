//! The daemon: keeps clusters in step with a repository.
//!
//! ```text
//! interval, webhook, watcher -> supervisor (one fetch) -> a task for each environment
//!                                                          |- intake: the last good render
//!                                                          |- link: ownership, and the reconciler
//!                                                          '- journal: log, Events, announcements
//! ```

pub mod announce;
mod environment;
mod events;
mod feed;
mod intake;
mod journal;
mod link;
pub mod log;
mod metrics;
mod overview;
mod ownership;
mod replica;
mod server;
mod supervisor;
mod watcher;
mod webhook;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};

use self::announce::{Announcer, Forge};
use self::feed::Delivery;
pub use self::feed::Feed;
use self::metrics::Metrics;
pub use self::overview::{Overview, Status};
use self::replica::Load;
use self::supervisor::Supervisor;
use self::webhook::Webhooks;
use crate::cluster::{Cluster, Connection};
use crate::desired::Target;
use crate::error::{Context, Error, Result};
use crate::signals::Signals;
use crate::source::secret;

/// How long the passes in flight get to finish after a signal. A write may take 40 seconds.
pub const GRACE: Duration = Duration::from_secs(50);

pub struct Settings {
    pub feed: Arc<Feed>,
    /// With none, all that the repository has.
    pub environments: Vec<String>,
    pub interval: Duration,
    pub listen: SocketAddr,
    pub connection: Connection,
    /// The name that environments have for the cluster that the daemon runs in.
    pub own_context: Option<String>,
    pub forge: Option<Forge>,
}

/// What the daemon's tasks have in common.
struct Shared {
    interval: Duration,
    connection: Connection,
    own_context: Option<String>,
    /// The current context at the start. `kubectl config use-context` must not move an environment.
    default_context: Option<String>,
    /// Asks for a fetch. It holds at most one request, which is what merges a burst.
    cue: Arc<Notify>,
    deliveries: watch::Sender<Option<Delivery>>,
    overview: watch::Sender<Overview>,
    load: Load,
    metrics: Arc<Metrics>,
    announcer: Announcer,
}

impl Shared {
    async fn connect(&self, target: &Target) -> Result<Cluster> {
        let context = target.context.as_deref().filter(|_| target.context != self.own_context);
        self.connection.open(context.or(self.default_context.as_deref())).await
    }
}

fn current_context(connection: &Connection) -> Option<String> {
    connection.read_kubeconfig().ok()?.current_context.filter(|name| !name.is_empty())
}

/// The pause before the next try, after so many earlier ones. The interval caps it too.
fn backoff(tries: u32) -> Duration {
    Duration::from_secs(1 << tries.min(8))
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(settings: Settings) -> Result<()> {
    let Settings { feed, environments, interval, listen, connection, own_context, forge } =
        settings;
    let mut signals = Signals::listen()?;
    let takes_webhooks = secret::read(webhook::SECRET)?.is_some();
    let listener =
        TcpListener::bind(listen).await.context(|| format!("cannot listen on {listen}"))?;
    let address = listener.local_addr().unwrap_or(listen);

    let (repository, started) = (feed.name(), jiff::Timestamp::now());
    let url = format!("http://{address}");
    tracing::info!(url, repository, webhooks = takes_webhooks, "listening");
    let shared = Arc::new(Shared {
        interval,
        default_context: current_context(&connection),
        connection,
        own_context,
        cue: Arc::default(),
        deliveries: watch::Sender::default(),
        overview: watch::Sender::new(Overview { repository, started, ..Overview::default() }),
        load: Load::default(),
        metrics: Arc::new(Metrics::new()),
        announcer: Announcer::start(forge)?,
    });
    tokio::spawn(server::serve(listener, routes(&shared, address)?));

    let mut supervisor = Supervisor::new(shared.clone(), feed, environments);
    tokio::select! {
        () = supervisor.run() => {}
        () = signals.next() => tracing::info!("stopping"),
    }
    let cut_short = Error::new("stopped in the middle of a sync")
        .hint("`rayform status` shows any run in doubt");
    tokio::select! {
        () = supervisor.stop() => Ok(()),
        () = signals.next() => Err(cut_short),
        () = tokio::time::sleep(GRACE) => Err(cut_short),
    }
}

fn routes(shared: &Shared, address: SocketAddr) -> Result<axum::Router> {
    let webhooks = Webhooks::new(shared.cue.clone(), shared.metrics.clone());
    let page = crate::web::routes(shared.overview.subscribe(), address)?;
    Ok(server::routes(shared.overview.subscribe(), shared.metrics.clone(), webhooks).merge(page))
}
