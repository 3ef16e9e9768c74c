//! The three ports: for clients, for the kubelet and Prometheus ([`admin`]), and for siblings and the
//! operator ([`peer`]), which a [`gateway`] uses too.

mod admin;
mod gateway;
mod peer;
mod sockets;
mod tap;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;

use super::connection::{Request, accept, serve_connection};
use super::endpoint::Endpoint;
use super::pipeline;
use super::replicas::late;
use crate::adapter::core::context::Sender;
use crate::adapter::core::drain::Drain;
use crate::adapter::core::{limits, vouch};
use crate::contract::{MCP_PATH, fingerprint};
use crate::protocol::headers;
use crate::tls::Certificate;

/// How long the last responses on the other ports, such as to the kubelet's `preStop` request, have to leave.
/// They include the refusal of what a sibling was just sending.
const LAST_RESPONSE_TIMEOUT: Duration = limits::NEW_CONNECTION;

/// The ports in front of one endpoint.
#[derive(Clone)]
pub struct Listeners {
    drain: Arc<Drain>,
    endpoint: Arc<Endpoint>,
    /// The connections that are not clients'.
    others: TaskTracker,
}

impl Listeners {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { drain: endpoint.drain.clone(), endpoint, others: TaskTracker::new() }
    }

    pub async fn serve_clients(self, listener: TcpListener, certificate: Option<Certificate>) {
        let scheme = if certificate.is_some() { "https" } else { "http" };
        if let Ok(address) = listener.local_addr() {
            tracing::info!(url = format!("{scheme}://{address}{MCP_PATH}"), "serving MCP");
        }
        let accepting = accept(listener, &self.drain.work, |stream, slot| {
            let (Self { drain, endpoint, .. }, acceptor) =
                (self.clone(), certificate.as_ref().map(Certificate::acceptor));
            async move {
                let stream = match acceptor {
                    None => Either::Left(stream),
                    Some(acceptor) => {
                        let handshake = timeout(limits::RECEIVE_TIMEOUT, Box::pin(acceptor.accept(stream)));
                        let Some(Ok(Ok(secured))) = drain.closed.run_until_cancelled(handshake).await else {
                            return;
                        };
                        Either::Right(Box::new(secured))
                    }
                };
                let handle = |mut request: Request| {
                    vouch::strip(request.headers_mut());
                    pipeline::handle(endpoint.clone(), request, Sender::Client)
                };
                serve_connection(stream, &slot, || endpoint.is_leaving(), &drain.connections.next(), handle)
                    .await;
            }
        });
        self.drain.closed.run_until_cancelled(accepting).await;
    }

    pub async fn serve_admin(self, listener: TcpListener) {
        if let Ok(address) = listener.local_addr() {
            tracing::info!(url = format!("http://{address}"), "serving probes");
        }
        let serve = |stream, slot| {
            let Self { drain, endpoint, .. } = self.clone();
            async move {
                let handle = |request| admin::handle(endpoint.clone(), request);
                serve_connection(stream, &slot, || drain.begun.is_cancelled(), &drain.finished, handle).await;
            }
        };
        accept(listener, &self.others, serve).await;
    }

    pub async fn serve_peers(self, listener: TcpListener) {
        let serve = |stream, slot| {
            let Self { drain, endpoint, .. } = self.clone();
            async move {
                let settings = endpoint.settings.now();
                let (handshake, own) = (settings.acceptor.accept(stream), settings.fingerprint.clone());
                drop(settings);
                let Ok(Ok(stream)) = timeout(limits::RECEIVE_TIMEOUT, handshake).await else { return };
                let Some([certificate, ..]) = stream.get_ref().1.peer_certificates() else { return };
                let foreign =
                    Some(fingerprint(certificate)).filter(|it| *it != own).map(|it| headers::encode(&it));
                let handle = |request| match &foreign {
                    Some(certificate) => {
                        Either::Left(gateway::handle(endpoint.clone(), request, certificate.clone()))
                    }
                    None => Either::Right(peer::handle(endpoint.clone(), request)),
                };
                let is_leaving =
                    || drain.begun.is_cancelled() || (foreign.is_some() && endpoint.is_leaving());
                serve_connection(stream, &slot, is_leaving, &drain.finished, handle).await;
            }
        };
        self.drain.finished.run_until_cancelled(accept(listener, &self.others, serve)).await;
    }

    /// Introduces this replica to its siblings, copies what they know of legacy sessions, and keeps them informed.
    pub async fn join_peers(&self) {
        self.endpoint.sessions.inherit(&self.endpoint.peers).await;
        let endpoint = self.endpoint.clone();
        tokio::spawn(async move { late::tell_siblings(&endpoint).await });
    }

    /// Lets the last responses on the admin and peer ports leave.
    pub async fn flush(&self) {
        self.others.close();
        _ = timeout(LAST_RESPONSE_TIMEOUT, self.others.wait()).await;
    }
}
