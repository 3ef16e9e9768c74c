//! The port for holders of the server's keys: the operator, and sibling replicas.

use std::sync::Arc;

use http::StatusCode;
use serde_json::json;

use super::arrival::Sender;
use super::legacy::Sessions;
use super::listen::Request;
use super::metrics::METRICS;
use super::reply::{self, Response};
use super::route::Standing;
use super::{Adapter, endpoint, ports};
use crate::contract::{REPORT_PATH, Report};
use crate::protocol::headers::JSON;

pub async fn handle(adapter: Arc<Adapter>, request: Request) -> Response {
    let argument = request.uri().query().unwrap_or_default();
    let answer = match request.uri().path() {
        REPORT_PATH => json!(report(&adapter)),
        Standing::PATH => json!(Standing::of(&adapter, argument)),
        Sessions::PATH => {
            adapter.peers.welcome(argument);
            json!(adapter.sessions.all_notes())
        }
        _ => return endpoint::handle(adapter, request, Sender::Peer).await,
    };
    reply::whole(StatusCode::OK, JSON, answer.to_string())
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
