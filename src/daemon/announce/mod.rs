//! Tells the world outside how an environment is doing: a chat, and the commit on its forge.

mod chat;
mod forge;

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use serde_json::Value;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

pub use self::forge::{Forge, Kind};
use crate::error::{Context, Error, Result};
use crate::{health, redact, source};

const RETRIES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(30)];
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// How an environment stands after a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub environment: String,
    pub commit: Option<String>,
    pub standing: Standing,
    /// What failed or is held, a line each.
    pub details: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Synced,
    Held,
    Failed,
    /// Not of the sync, but of work that it started.
    WorkloadFailed,
}

/// Sends from threads of its own, so that a slow receiver delays neither a sync nor the other.
pub struct Announcer {
    chat: SyncSender<Notice>,
    forge: Option<SyncSender<Notice>>,
}

impl Announcer {
    pub fn start(forge: Option<Forge>) -> Result<Self> {
        chat::url()?;
        let chat = sender("send a notification", agent(None), chat::post);
        let forge = forge.map(|forge| -> Result<_> {
            let agent = agent(private_roots()?);
            Ok(sender("set the commit's status", agent, move |notice| forge.post(notice).map(Some)))
        });
        Ok(Self { chat, forge: forge.transpose()? })
    }

    /// Passes on whatever is news to someone who was last told `before`.
    pub fn announce(&self, before: Option<&Notice>, now: &Notice) {
        if chat::is_news(before, now) {
            enqueue(&self.chat, now);
        }
        if let Some(forge) = self.forge.as_ref().filter(|_| forge::is_news(before, now)) {
            enqueue(forge, now);
        }
    }
}

fn enqueue(queue: &SyncSender<Notice>, notice: &Notice) {
    if queue.try_send(notice.clone()).is_err() {
        tracing::warn!(environment = notice.environment, "too many notices wait: one is dropped");
    }
}

struct Post {
    /// May be a secret.
    url: String,
    token: Option<String>,
    body: Value,
}

fn sender(
    attempt: &'static str,
    agent: ureq::Agent,
    post: impl Fn(&Notice) -> Result<Option<Post>> + Send + 'static,
) -> SyncSender<Notice> {
    let (queue, notices) = mpsc::sync_channel::<Notice>(256);
    std::thread::spawn(move || {
        for notice in notices {
            if let Err(error) =
                post(&notice).and_then(|post| post.map_or(Ok(()), |post| send(&agent, &post)))
            {
                tracing::warn!(environment = notice.environment, "cannot {attempt}: {error}");
            }
        }
    });
    queue
}

fn send(agent: &ureq::Agent, post: &Post) -> Result<()> {
    let mut pauses = RETRIES.iter();
    loop {
        let mut request = agent.post(&post.url);
        if let Some(token) = &post.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (problem, wait) = match request.send_json(&post.body) {
            Ok(answer) if answer.status().is_success() => return Ok(()),
            Ok(answer) => (format!("the server answered {}", answer.status()), least_wait(&answer)),
            Err(error) => (error.to_string(), Some(Duration::ZERO)),
        };
        match pauses.next().zip(wait) {
            Some((pause, wait)) => std::thread::sleep(wait.clamp(*pause, LONGEST_PAUSE)),
            None => return Err(Error::new(problem)),
        }
    }
}

/// `None` if trying again cannot help. GitHub throttles with a 403 that says how long to wait,
/// and GitLab answers 409 while another status of the commit is being set.
fn least_wait<T>(answer: &http::Response<T>) -> Option<Duration> {
    let asked = answer.headers().get(http::header::RETRY_AFTER);
    let asked = asked.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let passes = matches!(answer.status().as_u16(), 408 | 409 | 429 | 500..);
    asked.map(Duration::from_secs).or(passes.then_some(Duration::ZERO))
}

fn agent(roots: Option<RootCerts>) -> ureq::Agent {
    #[allow(deprecated, reason = "ring is the one provider that we build")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots.unwrap_or(RootCerts::PlatformVerifier));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(Duration::from_secs(10)))
        .http_status_as_error(false)
        // A redirected POST arrives as a GET, which would succeed and do nothing.
        .max_redirects(0)
        .user_agent(concat!("rayform/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}

/// A forge whose git server has a private authority has the same for its API.
fn private_roots() -> Result<Option<RootCerts>> {
    let Some(file) = source::authority() else { return Ok(None) };
    let pem = std::fs::read(&file).context(|| format!("cannot read {}", file.display()))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(Some(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>())))
}

/// Text that is safe to send, of at most `limit` bytes.
pub fn excerpt(text: &str, limit: usize) -> String {
    health::shorten(&redact::text(text), limit)
}
