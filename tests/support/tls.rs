//! HTTPS in front of a server that has none, as a hosted server's load balancer is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::issuer::self_signed;

pub struct Front {
    pub url: String,
    /// Its certificate, in PEM.
    pub ca: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    connections: AtomicUsize,
    is_down: AtomicBool,
    went_down: Notify,
}

impl Front {
    /// Listens on `host`, an address that its certificate is for, and leads to the host and port of `behind`.
    pub async fn start(host: &str, behind: &str) -> Self {
        let behind: http::Uri = behind.parse().unwrap();
        let (tls, ca) = self_signed(host);
        let listener = TcpListener::bind((host, 0)).await.unwrap();
        let url = format!("https://{}{}", listener.local_addr().unwrap(), behind.path());
        let front = Self { url, ca, state: Arc::default() };
        let state = front.state.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                state.connections.fetch_add(1, Ordering::Relaxed);
                let (state, tls, address) =
                    (state.clone(), tls.clone(), behind.authority().unwrap().to_string());
                let relay = async move {
                    stream.set_nodelay(true)?;
                    copy_bidirectional(
                        &mut tls.accept(stream).await?,
                        &mut TcpStream::connect(address).await?,
                    )
                    .await
                };
                tokio::spawn(async move {
                    tokio::select! {
                        _ = relay, if !state.is_down.load(Ordering::Relaxed) => {}
                        () = state.went_down.notified(), if !state.is_down.load(Ordering::Relaxed) => {}
                        else => {}
                    }
                });
            }
        });
        front
    }

    /// How many it has ever taken.
    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::Relaxed)
    }

    /// While it is down it closes every connection.
    pub fn set_down(&self, is_down: bool) {
        self.state.is_down.store(is_down, Ordering::Relaxed);
        if is_down {
            self.state.went_down.notify_waiters();
        }
    }
}
