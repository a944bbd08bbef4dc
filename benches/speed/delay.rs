//! A loopback relay that makes the API server seem far away. TLS passes through it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rayform::json::text;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::time::{Instant, sleep, sleep_until};

use crate::support::api::cluster_of;

pub struct Delay {
    _runtime: Runtime,
    folder: TempDir,
}

impl Delay {
    pub fn before(kubeconfig: &Path, round_trip: Duration) -> Self {
        let server = text(&cluster_of(kubeconfig)["server"]).replace("https://", "");
        let (runtime, folder) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let relayed = std::fs::read_to_string(kubeconfig).unwrap();
        let relayed = relayed.replace(&server, &listener.local_addr().unwrap().to_string());
        runtime.spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(relay(near, server.clone(), round_trip));
            }
        });
        let delay = Self { _runtime: runtime, folder };
        std::fs::write(delay.kubeconfig(), relayed).unwrap();
        delay
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }
}

async fn relay(near: TcpStream, server: String, round_trip: Duration) {
    // What TCP's own handshake would take.
    sleep(round_trip).await;
    let [(from_near, to_near), (from_far, to_far)] =
        [near, TcpStream::connect(server).await.unwrap()].map(|stream| {
            stream.set_nodelay(true).unwrap();
            stream.into_split()
        });
    tokio::join!(
        carry(from_near, to_far, round_trip / 2),
        carry(from_far, to_near, round_trip / 2)
    );
}

/// Delays each byte, and limits no bandwidth.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) {
    let (sender, mut under_way) = tokio::sync::mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    };
    let write = async move {
        while let Some((arrival, bytes)) = under_way.recv().await {
            sleep_until(arrival).await;
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
    };
    tokio::join!(read, write);
}
