//! Tells the world outside how an environment is doing: a chat, and the commit on its forge.

mod chat;
mod forge;
mod post;

use std::sync::mpsc::{self, SyncSender};

pub use self::forge::{Forge, Kind};
use crate::error::Result;
use crate::{health, redact};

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
        let statuses =
            |mut forge: Forge| sender("set the commit's status", move |it| forge.tell(it));
        Ok(Self { chat: sender("send a notification", chat::tell), forge: forge.map(statuses) })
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

fn sender(
    attempt: &'static str,
    mut tell: impl FnMut(&Notice) -> Result<()> + Send + 'static,
) -> SyncSender<Notice> {
    let (queue, notices) = mpsc::sync_channel::<Notice>(256);
    std::thread::spawn(move || {
        for notice in notices {
            if let Err(error) = tell(&notice) {
                tracing::warn!(environment = notice.environment, "cannot {attempt}: {error}");
            }
        }
    });
    queue
}

/// Text that is safe to send, of at most `limit` bytes.
pub fn excerpt(text: &str, limit: usize) -> String {
    health::shorten(&redact::text(text), limit)
}
