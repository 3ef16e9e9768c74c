//! The three ports: for browsers and clients, for adapters, and for the kubelet and Prometheus.

mod connections;
mod message;
mod metadata;
mod person;
mod routes;
mod token;
mod web;

use std::sync::Arc;

use connections::{accept, serve_connection};
use http::StatusCode;
use message::{Request, Response};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use super::core::limits;
use super::state::Broker;
use super::telemetry::METRICS;
use crate::contract::{LIVE_PATH, METRICS_PATH, READY_PATH, fingerprint};
use crate::system::now;
use crate::tls::Certificate;

#[derive(Clone)]
pub struct Ports {
    pub broker: Arc<Broker>,
    /// The replica has been told to stop, and then takes no more requests.
    pub leaving: CancellationToken,
    pub closed: CancellationToken,
}

impl Ports {
    pub async fn serve_public(self, listener: TcpListener, certificate: Option<Certificate>) {
        let serve = |stream| {
            let (Self { broker, leaving, closed }, acceptor) =
                (self.clone(), certificate.as_ref().map(Certificate::acceptor));
            async move {
                let stream = match acceptor {
                    Some(acceptor) => Either::Left(
                        timeout(limits::RECEIVE_TIMEOUT, acceptor.accept(stream)).await.ok()?.ok()?,
                    ),
                    None => Either::Right(stream),
                };
                serve_connection(stream, &broker.work, [&leaving, &closed], |request| {
                    routes::route(broker.clone(), request)
                })
                .await
            }
        };
        self.closed.run_until_cancelled(accept(listener, limits::CONNECTIONS, serve)).await;
    }

    /// Any certificate gets a connection. Each question is checked against that of the server which it names.
    pub async fn serve_peers(self, listener: TcpListener) {
        let serve = |stream| {
            let Self { broker, leaving, closed } = self.clone();
            async move {
                let stream = timeout(limits::RECEIVE_TIMEOUT, broker.ring().acceptor(now()).accept(stream))
                    .await
                    .ok()?
                    .ok()?;
                let certificate = fingerprint(stream.get_ref().1.peer_certificates()?.first()?);
                let handle = |request| person::handle(broker.clone(), request, certificate.clone());
                serve_connection(stream, &broker.work, [&leaving, &closed], handle).await
            }
        };
        self.closed.run_until_cancelled(accept(listener, limits::CONNECTIONS, serve)).await;
    }

    pub async fn serve_admin(self, listener: TcpListener) {
        let serve = |stream| {
            let ports = self.clone();
            async move {
                let handle = |request| std::future::ready(ports.admin(&request));
                serve_connection(stream, &ports.broker.work, [&ports.leaving, &ports.closed], handle).await
            }
        };
        accept(listener, limits::ADMIN_CONNECTIONS, serve).await;
    }

    fn admin(&self, request: &Request) -> Response {
        let is_ready = self.broker.is_ready() && !self.leaving.is_cancelled();
        METRICS.ready.set(is_ready.into());
        let (status, text) = match request.uri().path() {
            METRICS_PATH => (StatusCode::OK, METRICS.registry.text()),
            LIVE_PATH => (StatusCode::OK, "alive\n".into()),
            READY_PATH if is_ready => (StatusCode::OK, "ready\n".into()),
            READY_PATH => (
                StatusCode::SERVICE_UNAVAILABLE,
                "it is stopping, has not listed the people and servers yet, or cannot reach the API server\n"
                    .into(),
            ),
            _ => (StatusCode::NOT_FOUND, format!("try {LIVE_PATH}, {READY_PATH} or {METRICS_PATH}\n")),
        };
        message::whole(status, prometheus::TEXT_FORMAT, text)
    }
}
