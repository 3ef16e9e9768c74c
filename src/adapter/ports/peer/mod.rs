//! The port for holders of the server's keys: the operator, and sibling replicas.

mod examine;
mod sockets;

use std::sync::Arc;

use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use serde_json::json;

use self::examine::examine;
use self::sockets::listeners;
use super::Request;
use crate::adapter::arrival::Sender;
use crate::adapter::legacy::Sessions;
use crate::adapter::reply::{self, Response};
use crate::adapter::route::{Peers, Standing};
use crate::adapter::telemetry::{METRICS, vitals};
use crate::adapter::{Adapter, endpoint, limits};
use crate::contract::{EXAMINE_PATH, Examination, REPORT_PATH, Report};
use crate::protocol::headers::JSON;

pub async fn handle(adapter: Arc<Adapter>, request: Request) -> Response {
    let argument = request.uri().query().unwrap_or_default();
    let answer = match request.uri().path() {
        REPORT_PATH => json!(report(&adapter)),
        EXAMINE_PATH => match examination(&adapter, request).await {
            Some(examination) => json!(examination),
            None => return reply::empty(StatusCode::SERVICE_UNAVAILABLE),
        },
        Standing::PATH => json!(Standing::of(&adapter, argument)),
        Sessions::PATH => {
            adapter.peers.welcome(argument);
            json!(adapter.sessions.all_notes())
        }
        _ if argument == Peers::OFFER => return endpoint::handle(adapter, request, Sender::Offer).await,
        _ => return endpoint::handle(adapter, request, Sender::Peer).await,
    };
    reply::whole(StatusCode::OK, JSON, answer.to_string())
}

async fn examination(adapter: &Adapter, request: Request) -> Option<Examination> {
    let body = Limited::new(request.into_body(), limits::CHECKS).collect().await.ok()?;
    examine(&adapter.upstream, &serde_json::from_slice::<Vec<_>>(&body.to_bytes()).ok()?).await.ok()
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
        listeners: listeners(),
        vitals: vitals::read(),
    }
}
