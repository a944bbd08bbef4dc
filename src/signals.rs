//! The signals that ask a command to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Context, Result};

/// SIGTERM and SIGINT, which from now on no longer end the process by themselves.
pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).context(|| "cannot listen for signals");
        Ok(Self([listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
