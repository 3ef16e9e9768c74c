//! The port for the kubelet and Prometheus. It needs no credentials, so it tells nothing of callers.

use std::sync::Arc;

use http::StatusCode;

use crate::adapter::backend::Health;
use crate::adapter::core::reply::Response;
use crate::adapter::core::{memory, reply};
use crate::adapter::frontend::connection::Request;
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::telemetry::{Gauges, METRICS};
use crate::contract::{DRAINED_PATH, Fault, LIVE_PATH, METRICS_PATH, READY_PATH, SERVER_LIVE_PATH};

pub async fn handle(endpoint: Arc<Endpoint>, request: Request) -> Response {
    let (status, text) = match request.uri().path() {
        LIVE_PATH => (StatusCode::OK, "alive".into()),
        SERVER_LIVE_PATH => match endpoint.backend.health() {
            Health::Down(Fault::Hung) => {
                (StatusCode::SERVICE_UNAVAILABLE, format!("the server {}", Fault::Hung))
            }
            _ => (StatusCode::OK, "alive".into()),
        },
        READY_PATH => match endpoint.unready() {
            None => (StatusCode::OK, "ready".into()),
            Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        },
        DRAINED_PATH => {
            endpoint.drain.finished.cancelled().await;
            (StatusCode::OK, "drained".into())
        }
        METRICS_PATH => {
            return reply::whole(StatusCode::OK, prometheus::TEXT_FORMAT, METRICS.text(&gauges(&endpoint)));
        }
        _ => (StatusCode::NOT_FOUND, format!("try {LIVE_PATH}, {READY_PATH} or {METRICS_PATH}")),
    };
    reply::whole(status, "text/plain", text + "\n")
}

fn gauges(endpoint: &Endpoint) -> Gauges {
    let settings = endpoint.settings.now();
    Gauges {
        is_server_up: endpoint.backend.health() == Health::Ready,
        is_disabled: settings.policy().disabled,
        tools_hidden: endpoint.backend.hidden_tools(),
        members: endpoint.backend.members(),
        calls_in_flight: endpoint.calls.held(),
        calls_in_flight_limit: settings.policy().per_replica.in_flight,
        open_streams: endpoint.streams.held(),
        open_streams_limit: memory::stream_limit(endpoint.backend.stream_memory()),
    }
}
