//! The port for holders of the server's keys.

use std::sync::Arc;

use http::StatusCode;

use super::listen::Request;
use super::metrics::METRICS;
use super::reply::{self, Response};
use super::{Adapter, ports};
use crate::contract::{REPORT_PATH, Report};
use crate::protocol::headers::JSON;

pub async fn handle(adapter: Arc<Adapter>, request: Request) -> Response {
    match request.uri().path() {
        REPORT_PATH => reply::whole(StatusCode::OK, JSON, serde_json::json!(report(&adapter)).to_string()),
        _ => reply::empty(StatusCode::NOT_FOUND),
    }
}

fn report(adapter: &Adapter) -> Report {
    let (server, tools) = adapter.upstream.summary();
    let settings = adapter.settings.now();
    Report {
        policy: settings.policy_digest.clone(),
        fault: adapter.upstream.fault(),
        server,
        tools,
        stray_lines: METRICS.stray_lines.get(),
        listeners: ports::listeners(),
    }
}
