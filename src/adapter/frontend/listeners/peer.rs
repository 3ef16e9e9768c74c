//! The port for holders of the server's keys: the operator, and sibling replicas.

use std::sync::{Arc, LazyLock};

use http::StatusCode;
use serde_json::json;
use tokio::time::Instant;

use super::sockets::listeners;
use super::tap;
use crate::adapter::core::caller::Caller;
use crate::adapter::core::context::Sender;
use crate::adapter::core::reply::{self, Response};
use crate::adapter::core::{limits, vouch};
use crate::adapter::frontend::connection::{Request, json_body};
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::frontend::pipeline;
use crate::adapter::frontend::replicas::{ClientAddress, Hop, Ownership, late};
use crate::adapter::frontend::sessions::Sessions;
use crate::adapter::frontend::sleeper::AWAKE_PATH;
use crate::adapter::telemetry::{METRICS, Record, Source, Use, audit_log};
use crate::contract::{
    ACTIVITY_PATH, CATALOGUE_PATH, CheckResults, DOZE_PATH, EXAMINE_PATH, FEATURES, KeyPurpose, LOCK_PATH,
    LOCK_VARIABLE, MAX_LOCK, REPORT_PATH, ROUSE_PATH, Report, SIBLINGS_TRIED, TAP_PATH, digest,
};
use crate::launcher::has_landlock;
use crate::protocol::headers::JSON;
use crate::protocol::message::{Id, Invocation, Message};

static LOCK_DIGEST: LazyLock<Option<String>> =
    LazyLock::new(|| package_lock().map(|text| digest(text.as_bytes())));

pub async fn handle(endpoint: Arc<Endpoint>, mut request: Request) -> Response {
    let argument = request.uri().query().unwrap_or_default();
    let answer = match request.uri().path() {
        REPORT_PATH => json!(report(&endpoint, argument).await),
        ACTIVITY_PATH => json!(endpoint.activity.read(endpoint.backend.links())),
        CATALOGUE_PATH => {
            let catalogue = endpoint.backend.catalogue(endpoint.revision).await;
            return reply::whole(StatusCode::OK, JSON, catalogue.map_or(b"null".into(), |it| it.text()));
        }
        LOCK_PATH => json!(package_lock()),
        EXAMINE_PATH => match run_checks(&endpoint, request).await {
            Some(results) => json!(results),
            None => return reply::empty(StatusCode::SERVICE_UNAVAILABLE),
        },
        TAP_PATH => return tap::handle(endpoint, request).await,
        DOZE_PATH => json!(doze(&endpoint)),
        ROUSE_PATH => {
            endpoint.activity.rouse();
            json!(true)
        }
        AWAKE_PATH => json!(endpoint.is_awake().then(|| endpoint.lists().server)),
        late::PATH => json!(late::take(&endpoint, request).await),
        Ownership::PATH => json!(Ownership::of(&endpoint, argument)),
        Sessions::PATH => {
            endpoint.peers.welcome(argument);
            json!(endpoint.sessions.all_states())
        }
        Sessions::GIFT_PATH => json!(endpoint.sessions.take_gift(request).await),
        _ => {
            let ((hop, is_vouched), source) = (Hop::read(argument), ClientAddress::read(argument));
            // A sibling of an earlier release forwards whatever headers a client made up.
            if !is_vouched {
                vouch::strip(request.headers_mut());
            }
            if let Some(address) = source {
                request.extensions_mut().insert(address);
            }
            return forwarded(endpoint, request, hop).await;
        }
    };
    reply::whole(StatusCode::OK, JSON, answer.to_string())
}

async fn forwarded(endpoint: Arc<Endpoint>, request: Request, hop: Hop) -> Response {
    match hop {
        Hop::Offer => pipeline::handle(endpoint, request, Sender::Offer).await,
        Hop::Owner => pipeline::handle_as_work(endpoint, request, Sender::Peer).await,
        Hop::Drawn if endpoint.takes_draws() => {
            pipeline::handle_as_work(endpoint, request, Sender::Peer).await
        }
        Hop::Held if endpoint.is_awake() => {
            let _arrival = endpoint.activity.begin(Use::Arrival);
            pipeline::handle_as_work(endpoint.clone(), request, Sender::Client).await
        }
        Hop::Drawn | Hop::Held => pipeline::not_begun(request),
    }
}

/// The Service has led to the stand-in for a while, where the clients that are sent away here arrive next.
fn doze(endpoint: &Endpoint) -> bool {
    let agrees = endpoint.sleeps_after().is_some_and(|after| endpoint.activity.doze(after));
    if agrees {
        endpoint.drain.streams.now();
        endpoint.drain.connections.now();
    }
    agrees
}

/// An install script could have put a link to the adapter's keys in its place.
fn package_lock() -> Option<String> {
    let path = std::env::var_os(LOCK_VARIABLE)?;
    let file = std::fs::symlink_metadata(&path).ok()?;
    (file.is_file() && file.len() <= MAX_LOCK as u64).then(|| std::fs::read_to_string(path).ok())?
}

async fn run_checks(endpoint: &Endpoint, request: Request) -> Option<CheckResults> {
    let checks: Vec<_> = json_body(request, limits::CHECKS).await?;
    audit_log::catch_up().await.ok()?;
    let settings = endpoint.settings.now();
    let audit = |id: &Id, call: &Invocation| {
        let record = Record::of_errand(&Caller::operator(), endpoint.revision);
        let source = Source::of_errand(&settings.signer, &settings.policy().audit_arguments);
        record.message(&source, &mut Message::Request(id.clone(), call.clone()));
        record
    };
    endpoint.backend.check(&checks, &audit).await.ok()
}

async fn report(endpoint: &Endpoint, siblings: &str) -> Report {
    *endpoint.last_report.lock() = Some(Instant::now());
    let siblings = Vec::from_iter(siblings.split(',').filter_map(|it| it.parse().ok()).take(SIBLINGS_TRIED));
    let lacks_dns = async { !siblings.is_empty() && endpoint.peers.lack_dns().await };
    let (unreachable_siblings, lacks_dns) = tokio::join!(endpoint.peers.unreachable(&siblings), lacks_dns);
    let (settings, server) = (endpoint.settings.now(), endpoint.backend.report());
    let alias =
        |caller: &Caller| format!("{:.8}", settings.signer.digest(KeyPurpose::Caller, caller.0.as_bytes()));
    Report {
        policy: settings.policy_digest.clone(),
        audit_fault: audit_log::fault(),
        stray_lines: METRICS.stray_lines.get(),
        package_lock: LOCK_DIGEST.clone(),
        listeners: listeners(),
        unreachable_siblings,
        lacks_dns,
        lacks_landlock: settings
            .policy()
            .personal_credential
            .as_ref()
            .is_some_and(|it| it.env.is_some() && !has_landlock()),
        activity: Some(endpoint.activity.read(endpoint.backend.links())),
        split: endpoint.counter.split().filter(|_| settings.policy().canary.is_some()),
        features: FEATURES.map(String::from).into(),
        stats: endpoint.counter.read(alias) + &server.stats,
        ..server
    }
}
