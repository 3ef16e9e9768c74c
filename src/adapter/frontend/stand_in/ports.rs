//! The stand-in's own two ports: for the kubelet and Prometheus, and for the operator.

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use http::StatusCode;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::attend;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{self, Response};
use crate::adapter::frontend::connection::{Request, accept, json_body, serve_connection};
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::frontend::sleeper::{OperatorLink, Sleeper};
use crate::adapter::telemetry::{STAND_IN_METRICS, audit_log};
use crate::contract::{
    LIVE_PATH, MAX_POLL, METRICS_PATH, POLL_PATH, POLL_WAIT, Poll, READY_PATH, SleeperReport, Sleepers,
};
use crate::protocol::headers::JSON;

pub struct StandIn {
    pub endpoints: Vec<Arc<Endpoint>>,
    pub operator: Arc<OperatorLink>,
}

impl StandIn {
    fn sleepers(&self) -> impl Iterator<Item = (&Endpoint, &Sleeper)> {
        self.endpoints.iter().filter_map(|endpoint| Some((&**endpoint, endpoint.sleeper.as_ref()?)))
    }

    /// Follows every server, for ever.
    pub async fn attend(&self) {
        join_all(self.sleepers().map(|(endpoint, sleeper)| attend(endpoint, sleeper))).await;
        std::future::pending().await
    }

    pub async fn serve_admin(self: Arc<Self>, listener: TcpListener) {
        if let Ok(address) = listener.local_addr() {
            tracing::info!(url = format!("http://{address}"), "serving probes");
        }
        let serve = |stream, slot| {
            let own = self.clone();
            async move {
                let handle = |request: Request| std::future::ready(own.probe(request.uri().path()));
                serve_connection(stream, &slot, || false, &CancellationToken::new(), handle).await;
            }
        };
        accept(listener, &TaskTracker::new(), serve).await;
    }

    /// It stays open while the stand-in stops, since the calls that it holds still need their pods.
    pub async fn serve_operator(
        self: Arc<Self>,
        listener: TcpListener,
        acceptor: impl Fn() -> Result<TlsAcceptor>,
    ) {
        let serve = |stream, slot| {
            let (own, acceptor) = (self.clone(), acceptor());
            async move {
                let Ok(acceptor) = acceptor else { return };
                let Ok(Ok(stream)) = timeout(limits::RECEIVE_TIMEOUT, acceptor.accept(stream)).await else {
                    return;
                };
                serve_connection(stream, &slot, || false, &CancellationToken::new(), |it| own.poll(it)).await;
            }
        };
        accept(listener, &TaskTracker::new(), serve).await;
    }

    /// A Service that has no other pod goes on using one that is stopping, for as long as that says that it is ready.
    fn probe(&self, path: &str) -> Response {
        let is_closed = || self.endpoints.iter().any(|it| it.drain.closed.is_cancelled());
        match path {
            READY_PATH if is_closed() || audit_log::fault().is_some() => {
                reply::empty(StatusCode::SERVICE_UNAVAILABLE)
            }
            LIVE_PATH | READY_PATH => reply::whole(StatusCode::OK, "text/plain", "ready\n"),
            METRICS_PATH => {
                for (_, sleeper) in self.sleepers() {
                    STAND_IN_METRICS
                        .held_calls
                        .with_label_values(&[&sleeper.name])
                        .set(sleeper.held() as i64);
                }
                reply::whole(StatusCode::OK, prometheus::TEXT_FORMAT, STAND_IN_METRICS.registry.text())
            }
            _ => reply::empty(StatusCode::NOT_FOUND),
        }
    }

    async fn poll(&self, request: Request) -> Response {
        let is_poll = request.uri().path() == POLL_PATH;
        let Some(Poll { seen, servers }) = json_body(request, MAX_POLL).await.filter(|_| is_poll) else {
            return reply::empty(StatusCode::NOT_FOUND);
        };
        self.operator.polled();
        for (_, sleeper) in self.sleepers() {
            servers.get(&sleeper.name).inspect(|news| sleeper.tell(news));
        }
        let mut news = self.operator.news.subscribe();
        _ = timeout(POLL_WAIT, news.wait_for(|()| self.report().digest() != seen)).await;
        reply::whole(StatusCode::OK, JSON, json!(self.report()).to_string())
    }

    fn report(&self) -> Sleepers {
        let report = |(endpoint, sleeper): (&Endpoint, &Sleeper)| {
            let policy = endpoint.settings.now().policy_digest.clone();
            let stored = endpoint.backend.stored();
            let (catalogue, unlisted) = stored.map(|it| (it.digest(), it.unlisted())).unwrap_or_default();
            (sleeper.name.clone(), SleeperReport { policy, catalogue, unlisted, wanted: sleeper.is_wanted() })
        };
        Sleepers(self.sleepers().map(report).collect())
    }
}
