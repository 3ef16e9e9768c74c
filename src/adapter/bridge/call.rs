//! A modern client's call, to a server of either era.

use serde_json::json;

use super::Client;
use crate::adapter::failure::Failure;
use crate::adapter::reply::Outcome;
use crate::adapter::upstream::{Event, Link, Purpose, Upstream};
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::{Era, MODERN_VERSION, translate};

pub async fn call(upstream: &Upstream, client: Client<'_>, request: Invocation) -> Outcome {
    upstream.check_param_headers(client.headers, &request).await?;
    match attempt(upstream, client, request.clone()).await {
        // The server refused the session before it read the request, so this is no replay.
        Err(Failure::NotSent(Fault::SessionEnded)) => attempt(upstream, client, request).await,
        outcome => outcome,
    }
}

async fn attempt(upstream: &Upstream, client: Client<'_>, request: Invocation) -> Outcome {
    let link = upstream.link_for(client.caller, client.headers).await?;
    let log_level = translate::requested_log_level(&request);
    let method = request.method.clone();
    if link.server.era == Era::Modern {
        let result = relay(&link, client, request, log_level).await?;
        // The server may know later revisions than the adapter does.
        return Ok(if method == method::DISCOVER {
            result.with("supportedVersions", json!([MODERN_VERSION]))
        } else {
            result
        });
    }
    let answer = if method == method::DISCOVER {
        Ok(link.server.discover_result())
    } else if !link.understands(&method) || method.starts_with("tasks/") {
        Err(RpcError::method_not_found(&method))
    } else {
        match relay(&link, client, translate::request_to_legacy(request), log_level).await {
            Ok(result) => Ok(result),
            Err(Failure::Rpc(error)) => Err(error),
            Err(failure) => return Err(failure),
        }
    };
    Ok(translate::answer_to_modern(&method, answer, &link.server)?)
}

async fn relay(link: &Link, client: Client<'_>, request: Invocation, log_level: Option<usize>) -> Outcome {
    let mut call = link.channel.call(request, Purpose::Call, client.headers).await?;
    loop {
        match call.next().await {
            Event::Notification(notification) if translate::passes_log_level(&notification, log_level) => {
                client.outbox.notify(&notification).await;
            }
            Event::Notification(_) => {}
            Event::Outcome(outcome) => return outcome,
        }
    }
}

/// Passes an extension's notification to a modern server. Others have no meaning here: a modern
/// client cancels by closing its stream.
pub async fn notify(upstream: &Upstream, notification: Invocation) {
    if method::is_extension_notification(&notification.method)
        && let Ok(link) = upstream.primary().await
        && link.server.era == Era::Modern
    {
        _ = link.channel.notify(notification).await;
    }
}
