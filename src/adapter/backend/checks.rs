//! Running a rollout's checks for the operator.

use std::time::Duration;

use http::HeaderMap;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::server::{Link, Server};
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::telemetry::Record;
use crate::adapter::transport::Purpose;
use crate::api::Check;
use crate::contract::{CHECKS_TIME, CheckResults, MAX_TOOLSET};
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::method;
use crate::protocol::profile::own_request;

/// One hiccup of the server's own upstream should not fail a revision.
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

/// Begins the record of one call.
pub type Audit<'a> = dyn Fn(&Id, &Invocation) -> Record + Sync + 'a;

pub async fn run_checks(
    server: &Server,
    checks: &[Check],
    audit: &Audit<'_>,
) -> Result<CheckResults, Failure> {
    let link = server.primary().await?;
    let mut running = 0;
    let run_all = async {
        for (index, check) in checks.iter().enumerate() {
            running = index;
            passes(server, &link, check, audit).await?;
        }
        Ok(())
    };
    let verdict = timeout(CHECKS_TIME, run_all)
        .await
        .unwrap_or_else(|_| Err(format!("did not finish within the {CHECKS_TIME:?} that all checks have")));
    let tools = server.toolset(&link).await;
    let room = MAX_TOOLSET.checked_sub(json!(tools).to_string().len());
    Ok(CheckResults {
        failed_check: verdict.err().map(|cause| (running, cause)),
        tools: tools.filter(|_| room.is_some()),
        definitions: server.definitions().filter(|it| Some(it.len()) <= room),
    })
}

async fn passes(server: &Server, link: &Link, check: &Check, audit: &Audit<'_>) -> Result<(), String> {
    for _ in 1..ATTEMPTS {
        if attempt(server, link, check, audit).await.is_ok() {
            return Ok(());
        }
        sleep(PAUSE).await;
    }
    attempt(server, link, check, audit).await
}

/// The cause never quotes the server: it goes into status.
async fn attempt(server: &Server, link: &Link, check: &Check, audit: &Audit<'_>) -> Result<(), String> {
    let params =
        Object::default().with("name", check.tool.as_str()).with("arguments", json!(check.arguments));
    let request = own_request(link.profile.era, method::CALL_TOOL, params);
    let headers = server.with_param_headers(link, &HeaderMap::new(), &request).await;
    let id = Id::from("check");
    let record = audit(&id, &request);
    let call =
        async { link.channel.call(request, Purpose::OwnCall, Client::own(&headers)).await?.outcome().await };
    let outcome =
        timeout(limits::ANSWER_TIMEOUT, call).await.unwrap_or(Err(Failure::Timeout(limits::ANSWER_TIMEOUT)));
    record.outcome(&id, &outcome);
    let result = match outcome {
        Err(Failure::Timeout(time)) => return Err(format!("got no answer within {time:?}")),
        Err(Failure::Rpc(error)) => return Err(format!("got the error {}", error.code)),
        Err(failure) => return Err(format!("failed: {failure}")),
        Ok(result) => result,
    };
    if result.read("isError") == Some(true) {
        return Err("got a result with isError".into());
    }
    if result.read::<String>("resultType").is_some_and(|kind| kind != "complete") {
        return Err("got no final result".into());
    }
    let result: Value = serde_json::from_slice(Json::from(result).as_bytes()).unwrap_or_default();
    let content = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let structured = result.get("structuredContent").map(Value::to_string);
    let mut texts = content
        .iter()
        .filter_map(|part| part["text"].as_str().or(part["resource"]["text"].as_str()))
        .chain(structured.as_deref());
    match &check.contains {
        Some(wanted) if !texts.any(|text| text.contains(wanted)) => {
            Err(format!("got a result without {wanted:?}"))
        }
        _ => Ok(()),
    }
}
