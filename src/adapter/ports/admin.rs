//! The port for the kubelet and Prometheus. It needs no credentials, so it tells nothing of callers.

use std::sync::Arc;

use http::StatusCode;

use super::Request;
use crate::adapter::Adapter;
use crate::adapter::reply::{self, Response};
use crate::adapter::telemetry::METRICS;
use crate::contract::{DRAINED_PATH, Fault, LIVE_PATH, METRICS_PATH, READY_PATH, SERVER_LIVE_PATH};

pub async fn handle(adapter: Arc<Adapter>, request: Request) -> Response {
    let (status, text) = match request.uri().path() {
        LIVE_PATH => (StatusCode::OK, "alive".into()),
        SERVER_LIVE_PATH => match adapter.upstream.fault() {
            Some(Fault::Hung) => (StatusCode::SERVICE_UNAVAILABLE, format!("the server {}", Fault::Hung)),
            _ => (StatusCode::OK, "alive".into()),
        },
        READY_PATH => match unready(&adapter) {
            None => (StatusCode::OK, "ready".into()),
            Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        },
        DRAINED_PATH => {
            adapter.drain.finished.cancelled().await;
            (StatusCode::OK, "drained".into())
        }
        METRICS_PATH => return reply::whole(StatusCode::OK, prometheus::TEXT_FORMAT, METRICS.text(&adapter)),
        _ => (StatusCode::NOT_FOUND, format!("try {LIVE_PATH}, {READY_PATH} or {METRICS_PATH}")),
    };
    reply::whole(status, "text/plain", text + "\n")
}

fn unready(adapter: &Adapter) -> Option<String> {
    if adapter.drain.begun.is_cancelled() {
        Some("the adapter is stopping".into())
    } else if adapter.settings.now().policy_digest.is_none() {
        Some("the policy is unreadable".into())
    } else if adapter.upstream.is_ready() {
        None
    } else {
        Some(
            adapter
                .upstream
                .fault()
                .map_or("the server is starting".into(), |fault| format!("the server {fault}")),
        )
    }
}
