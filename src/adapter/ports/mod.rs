//! The three ports: for clients, for the kubelet and Prometheus ([`admin`]), and for siblings and the
//! operator ([`peer`]).

mod admin;
mod connection;
mod crowd;
mod peer;
mod tls;

use std::sync::Arc;

pub use connection::Request;
pub use crowd::Seat;
pub use tls::Certificate;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;

use super::arrival::Sender;
use super::{Adapter, endpoint, limits};
use crate::contract::MCP_PATH;

pub async fn serve_clients(adapter: Arc<Adapter>, listener: TcpListener, certificate: Option<Certificate>) {
    let scheme = if certificate.is_some() { "https" } else { "http" };
    if let Ok(address) = listener.local_addr() {
        tracing::info!(url = format!("{scheme}://{address}{MCP_PATH}"), "serving MCP");
    }
    let accepting = connection::accept(listener, &adapter.drain.work, |stream, seat| {
        let (adapter, acceptor) = (adapter.clone(), certificate.as_ref().map(Certificate::acceptor));
        async move {
            let (drain, handle) =
                (&adapter.drain, |request| endpoint::handle(adapter.clone(), request, Sender::Client));
            let stream = match acceptor {
                None => Either::Left(stream),
                Some(acceptor) => match drain
                    .closed
                    .run_until_cancelled(timeout(limits::ARRIVAL, Box::pin(acceptor.accept(stream))))
                    .await
                {
                    Some(Ok(Ok(secured))) => Either::Right(Box::new(secured)),
                    _ => return,
                },
            };
            connection::speak(stream, &seat, &drain.begun, &drain.closed, handle).await;
        }
    });
    adapter.drain.closed.run_until_cancelled(accepting).await;
}

pub async fn serve_admin(adapter: Arc<Adapter>, listener: TcpListener, tasks: TaskTracker) {
    if let Ok(address) = listener.local_addr() {
        tracing::info!(url = format!("http://{address}"), "serving probes");
    }
    let serve = |stream, seat| {
        let adapter = adapter.clone();
        async move {
            let drain = &adapter.drain;
            connection::speak(stream, &seat, &drain.begun, &drain.finished, |request| {
                admin::handle(adapter.clone(), request)
            })
            .await;
        }
    };
    connection::accept(listener, &tasks, serve).await;
}

pub async fn serve_peers(adapter: Arc<Adapter>, listener: TcpListener, tasks: TaskTracker) {
    let serve = |stream, seat| {
        let adapter = adapter.clone();
        async move {
            let Ok(Ok(stream)) =
                timeout(limits::ARRIVAL, adapter.settings.now().tls.acceptor.accept(stream)).await
            else {
                return;
            };
            let drain = &adapter.drain;
            connection::speak(stream, &seat, &drain.begun, &drain.finished, |request| {
                peer::handle(adapter.clone(), request)
            })
            .await;
        }
    };
    adapter.drain.finished.run_until_cancelled(connection::accept(listener, &tasks, serve)).await;
}
