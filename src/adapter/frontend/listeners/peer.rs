//! The port for holders of the server's keys: the operator, and sibling replicas.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::json;

use super::sockets::listeners;
use crate::adapter::core::caller::Caller;
use crate::adapter::core::context::Sender;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{self, Response};
use crate::adapter::frontend::connection::Request;
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::frontend::pipeline;
use crate::adapter::frontend::replicas::{OFFER, Ownership};
use crate::adapter::frontend::sessions::Sessions;
use crate::adapter::telemetry::{METRICS, Record, Source, audit_log};
use crate::contract::{CheckResults, EXAMINE_PATH, FEATURES, KeyPurpose, REPORT_PATH, Report};
use crate::protocol::headers::JSON;
use crate::protocol::message::{Id, Invocation, Message};

pub async fn handle(endpoint: Arc<Endpoint>, request: Request) -> Response {
    let argument = request.uri().query().unwrap_or_default();
    let answer = match request.uri().path() {
        REPORT_PATH => json!(report(&endpoint)),
        EXAMINE_PATH => match run_checks(&endpoint, request).await {
            Some(results) => json!(results),
            None => return reply::empty(StatusCode::SERVICE_UNAVAILABLE),
        },
        Ownership::PATH => json!(Ownership::of(&endpoint, argument)),
        Sessions::PATH => {
            endpoint.peers.welcome(argument);
            json!(endpoint.sessions.all_states())
        }
        _ if argument == OFFER => return pipeline::handle(endpoint, request, Sender::Offer).await,
        _ => return pipeline::handle(endpoint, request, Sender::Peer).await,
    };
    reply::whole(StatusCode::OK, JSON, answer.to_string())
}

async fn run_checks(endpoint: &Endpoint, request: Request) -> Option<CheckResults> {
    let body = Limited::new(request.into_body(), limits::CHECKS).collect().await.ok()?;
    let checks: Vec<_> = serde_json::from_slice(&body.to_bytes()).ok()?;
    audit_log::catch_up().await.ok()?;
    let (settings, headers) = (endpoint.settings.now(), HeaderMap::new());
    let audit = |id: &Id, call: &Invocation| {
        let record = Record::of_check(endpoint.revision);
        let source = Source {
            sender: Sender::Peer,
            headers: &headers,
            signer: &settings.signer,
            audit_arguments: &settings.policy().audit_arguments,
            is_listed: &|_| false,
        };
        record.message(&source, &mut Message::Request(id.clone(), call.clone()));
        record
    };
    endpoint.backend.check(&checks, &audit).await.ok()
}

fn report(endpoint: &Endpoint) -> Report {
    let (settings, server) = (endpoint.settings.now(), endpoint.backend.report());
    let alias =
        |caller: &Caller| format!("{:.8}", settings.signer.digest(KeyPurpose::Caller, caller.0.as_bytes()));
    Report {
        policy: settings.policy_digest.clone(),
        audit_fault: audit_log::fault(),
        stray_lines: METRICS.stray_lines.get(),
        listeners: listeners(),
        features: FEATURES.map(String::from).into(),
        stats: endpoint.counter.read(alias) + &server.stats,
        ..server
    }
}
