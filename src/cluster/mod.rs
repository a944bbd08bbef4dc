//! The cluster end: everything that talks to the API server.

mod api;
mod client;
mod execute;
mod failure;
pub mod lease;
mod observe;
mod resource;
mod store;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};

pub use execute::{Executor, Outcome};
pub use failure::Failure;
pub use observe::Observer;
pub use resource::Resource;
pub use store::Store;

use crate::error::{Context, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Which cluster to talk to.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig file, rather than KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context, rather than the environment's or the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

/// A connection to an API server. Cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    name: Arc<str>,
    /// What discovery has found, by API version and kind.
    resources: Arc<Mutex<HashMap<(String, String), Resource>>>,
}

impl Connection {
    /// Sends nothing yet. `preferred` is the environment's context, which `--context` overrides.
    pub async fn open(&self, preferred: Option<&str>) -> Result<Cluster> {
        let context = self.context.as_deref().or(preferred);
        let (mut config, context) = match self.read_kubeconfig() {
            Ok(kubeconfig) => configure(kubeconfig, context).await?,
            // In a pod there is one cluster. An environment that names a context may mean another.
            Err(error) if context.is_some() || self.has_kubeconfig() => return Err(error),
            Err(error) => (kube::Config::incluster().map_err(|_| error)?, "this cluster".into()),
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // A creation must never be repeated blindly.
        config.default_retry = false;
        let server = config.cluster_url.to_string();
        let name = crate::redact::text(&format!("{context} ({})", server.trim_end_matches('/')))
            .into_owned();
        let client = client::build(config).map_err(|cause| {
            failure::lack_of_credentials(&name, &cause).unwrap_or_else(|| {
                Error::new(format!("cannot set up a client for {name}: {cause}"))
            })
        })?;
        Ok(Cluster::new(client, &name))
    }

    /// Whether one was named or lies in the usual place, however broken it may be.
    fn has_kubeconfig(&self) -> bool {
        self.kubeconfig.is_some()
            || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty())
            || std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists())
    }

    pub fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        use kube::config::KubeconfigError::Parse;
        self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(|cause| {
            // The parser's message quotes the file, which holds credentials.
            let cause = match cause {
                Parse(_) => "it is not a valid kubeconfig".into(),
                other => other.to_string(),
            };
            Error::new(format!("cannot read the kubeconfig: {cause}"))
                .hint("name one with --kubeconfig or KUBECONFIG; `render`, `check` and `diff --base` need no cluster")
        })
    }
}

async fn configure(
    kubeconfig: Kubeconfig,
    context: Option<&str>,
) -> Result<(kube::Config, String)> {
    let known: Vec<&str> =
        kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let wanted = context.or(kubeconfig.current_context.as_deref()).unwrap_or_default().to_owned();
    if !known.contains(&wanted.as_str()) {
        let missing = if wanted.is_empty() {
            "current context".into()
        } else {
            format!("context `{wanted}`")
        };
        return Err(Error::new(format!("the kubeconfig has no {missing}")).hint(format!(
            "choose one with --context or the environment's `context`; it has: {}",
            known.join(", ")
        )));
    }
    let options = KubeConfigOptions { context: Some(wanted.clone()), ..Default::default() };
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await;
    Ok((config.context(|| format!("cannot use context `{wanted}`"))?, wanted))
}

impl Cluster {
    pub fn new(client: kube::Client, name: &str) -> Self {
        Self { client, name: name.into(), resources: Arc::default() }
    }

    /// The context and the server's address.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For streams, such as logs.
    pub fn client(&self) -> &kube::Client {
        &self.client
    }
}
