//! A modern client's call, to a server of either era.

use serde_json::json;

use super::parked::{Parked, Running};
use super::{Client, Pause};
use crate::adapter::arrival::Arrival;
use crate::adapter::failure::Failure;
use crate::adapter::reply::Outcome;
use crate::adapter::route::Carried;
use crate::adapter::route::tokens::RoundState;
use crate::adapter::upstream::{Lease, Purpose};
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::translate::{answer_to_modern, request_to_legacy, requested_log_level};
use crate::protocol::{Era, MODERN_VERSION, input};

/// The key of the one question in an `input_required` that stands for a legacy server's request.
const QUESTION: &str = "question";

pub async fn modern_call(client: Client<'_>, request: Invocation, carried: &Carried) -> Outcome {
    client.arrival.adapter.upstream.check_param_headers(&client.arrival.headers, &request).await?;
    if let Some(number) = carried.parked {
        return Box::pin(resume(client, number, &request, carried)).await;
    }
    match attempt(client, &request, carried).await {
        // The server refused the session before it read the request, so this is no replay.
        Err(Failure::NotSent(Fault::SessionEnded)) => Box::pin(attempt(client, &request, carried)).await,
        outcome => outcome,
    }
}

async fn attempt(client: Client<'_>, request: &Invocation, carried: &Carried) -> Outcome {
    let (arrival, method) = (client.arrival, request.method.as_str());
    let upstream = &arrival.adapter.upstream;
    // Describing the server is not worth a process or a session of the caller's own.
    let mut link = match method {
        method::DISCOVER => Lease::shared(upstream.primary().await?),
        _ => upstream.for_modern(&arrival.known.caller, &arrival.headers, request).await?,
    };
    if link.server.era == Era::Modern {
        let call = link.channel.call(request.clone(), Purpose::Call, &arrival.headers).await?;
        let result =
            carried.seal_result(arrival, client.relay_to_end(call, requested_log_level(request)).await?);
        // The server may know later revisions than the adapter does.
        return Ok(if method == method::DISCOVER {
            result.with("supportedVersions", json!([MODERN_VERSION]))
        } else {
            result
        });
    }
    if method == method::DISCOVER {
        return Ok(answer_to_modern(method, Ok(link.server.discover_result()), &link.server)?);
    }
    if !link.understands(method) || method::is_about_tasks(method) {
        return Err(RpcError::method_not_found(method).into());
    }
    let purpose = if method::may_ask(method) { Purpose::Asking } else { Purpose::Call };
    if purpose == Purpose::Asking && upstream.is_per_caller() {
        link.take_turn().await;
    }
    let call = link.channel.call(request_to_legacy(request.clone()), purpose, &arrival.headers).await?;
    follow(client, Running { call, link }, request, carried).await
}

/// Follows a legacy server's call to its end, or to a question, at which it is parked.
async fn follow(
    client: Client<'_>,
    mut running: Running,
    request: &Invocation,
    carried: &Carried,
) -> Outcome {
    let capabilities = || request.meta.object(meta::CAPABILITIES).unwrap_or_default();
    let answer = loop {
        match client.relay(&mut running.call, requested_log_level(request)).await {
            Pause::Outcome(outcome) => break Failure::split(outcome)?,
            Pause::Question(id, question) if input::can_answer(&capabilities(), &question) => {
                return park(client, Parked { running, id, question }, carried);
            }
            Pause::Question(id, question) => {
                running.link.channel.answer(&id, &Err(RpcError::method_not_found(&question.method))).await;
            }
        }
    };
    if let (Err(error), true) = (&answer, method::may_ask(&request.method))
        && let Some(result) = input::from_url_error(
            error,
            &capabilities(),
            &request.params.object("inputResponses").unwrap_or_default(),
        )
    {
        return Ok(result);
    }
    Ok(answer_to_modern(&request.method, answer, &running.link.server)?)
}

fn park(client: Client<'_>, parked: Parked, carried: &Carried) -> Outcome {
    let result = input::required([(QUESTION.to_owned(), parked.question.clone())]);
    let number = super::ParkedCalls::park(client.arrival, parked)?;
    Ok(result.with("requestState", carried.seal_round(client.arrival, RoundState::Parked(number)).as_str()))
}

async fn resume(client: Client<'_>, number: u64, request: &Invocation, carried: &Carried) -> Outcome {
    let mut parked = client.arrival.adapter.parked.take(number).ok_or_else(|| {
        Failure::invalid_params(
            "The call that asked for this input is no longer waiting: it was answered already, timed out or lost its replica, and may have run in part",
        )
    })?;
    let Some(response) =
        request.params.object("inputResponses").and_then(|responses| responses.object(QUESTION))
    else {
        return park(client, parked, carried);
    };
    parked.running.call.continue_as(request);
    parked.running.link.channel.answer(&parked.id, &Ok(response)).await;
    follow(client, parked.running, request, carried).await
}

pub async fn modern_notification(arrival: &Arrival, notification: Invocation) -> Result<(), Failure> {
    let link =
        arrival.adapter.upstream.for_modern(&arrival.known.caller, &arrival.headers, &notification).await?;
    if link.server.era == Era::Modern {
        link.channel.notify(notification).await.map_err(Failure::NotSent)?;
    } else if link.survives_the_unknown() {
        link.channel.notify(request_to_legacy(notification)).await.map_err(Failure::NotSent)?;
    }
    Ok(())
}
