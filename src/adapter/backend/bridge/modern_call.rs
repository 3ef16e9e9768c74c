//! A modern client's call, to a server of either era.

use serde_json::json;

use super::parked::{Parked, Running};
use super::tasks::{Followed, about};
use super::{Bridge, Pause};
use crate::adapter::backend::request_tokens::RequestTokens;
use crate::adapter::backend::server::{Lease, Server};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::tokens::RoundState;
use crate::adapter::transport::Purpose;
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::profile::announcing_changes;
use crate::protocol::translate::{answer_to_modern, request_to_legacy, requested_log_level};
use crate::protocol::{Era, MODERN_VERSION, input, tasks};

/// The key of the one question in an `input_required` that stands for a legacy server's request.
const QUESTION: &str = "question";

pub async fn modern_call(bridge: Bridge<'_>, request: Invocation, tokens: &RequestTokens) -> Outcome {
    let mut bridge = bridge;
    bridge.server.check_approval(&request).await?;
    let (completed, context);
    if bridge.context.who.via.as_ref().is_some_and(|via| via.lacks_params) {
        let link = bridge.server.primary().await?;
        completed = Box::pin(bridge.server.with_param_headers(&link, bridge.context.headers, &request)).await;
        context = CallContext { headers: &completed, ..*bridge.context };
        bridge.context = &context;
    } else {
        bridge.server.check_param_headers(bridge.context.headers, &request).await?;
    }
    if let Some(number) = tokens.parked {
        return Box::pin(resume(bridge, number, &request, tokens)).await;
    }
    match attempt(bridge, &request, tokens).await {
        // The server refused the session before it read the request, so this is no replay.
        Err(Failure::NotSent(Fault::SessionEnded)) => Box::pin(attempt(bridge, &request, tokens)).await,
        outcome => outcome,
    }
}

async fn attempt(bridge: Bridge<'_>, request: &Invocation, tokens: &RequestTokens) -> Outcome {
    let (Bridge { context, server, .. }, method) = (bridge, request.method.as_str());
    let mut link = server.for_modern(context, request).await?;
    if link.profile.era == Era::Modern {
        let call = link.channel.call(request.clone(), Purpose::Call, context.client()).await?;
        let result =
            tokens.seal_result(context, bridge.relay_to_end(call, requested_log_level(request)).await?);
        // The server may know later revisions than the adapter does.
        return Ok(if method == method::DISCOVER {
            let capabilities = result.object("capabilities").map(announcing_changes);
            result.with("supportedVersions", json!([MODERN_VERSION])).with_some("capabilities", capabilities)
        } else {
            result
        });
    }
    if method == method::DISCOVER {
        return Ok(answer_to_modern(method, Ok(link.profile.discover_result()), &link.profile)?);
    }
    if method::is_about_tasks(method) {
        return Err(RpcError::method_not_found(method).into());
    }
    link.check(request)?;
    let purpose = if method::may_ask(method) { Purpose::Asking } else { Purpose::Call };
    if purpose == Purpose::Asking && server.is_per_caller() {
        link.take_turn().await;
    }
    let legacy = request_to_legacy(request.clone());
    if server.needs_task(request) && link.profile.serves("tasks") {
        return Box::pin(as_task(bridge, link, legacy, request, tokens)).await;
    }
    let call = link.channel.call(legacy, purpose, context.client()).await?;
    follow(bridge, Running { call, task: None, link }, request, tokens).await
}

/// Calls a tool that the legacy server runs only as a task, and waits for the task's result.
async fn as_task(
    bridge: Bridge<'_>,
    link: Lease,
    mut legacy: Invocation,
    request: &Invocation,
    tokens: &RequestTokens,
) -> Outcome {
    let client = bridge.context.client();
    legacy.params.set("task", Object::default());
    let begun =
        Failure::split(link.channel.call(legacy.clone(), Purpose::Call, client).await?.outcome().await)?;
    let Some(id) = begun.as_ref().ok().and_then(tasks::created) else {
        return Ok(answer_to_modern(&request.method, begun, &link.profile)?);
    };
    let task = Some(Followed::on(link.link(), about(&legacy, tasks::CANCEL, &id)));
    let fetch = async {
        let call = link.channel.call(about(&legacy, tasks::RESULT, &id), Purpose::Asking, client).await?;
        follow(bridge, Running { call, task, link }, request, tokens).await
    };
    fetch.await.map_err(Failure::once_begun)
}

/// Follows a legacy server's call to its end, or to a question, at which it is parked.
async fn follow(
    bridge: Bridge<'_>,
    mut running: Running,
    request: &Invocation,
    tokens: &RequestTokens,
) -> Outcome {
    let capabilities = || request.capabilities();
    let answer = loop {
        match bridge.relay(&mut running.call, requested_log_level(request)).await {
            Pause::Outcome(outcome) => break Failure::split(outcome)?,
            Pause::Question(id, question) if input::can_answer(&capabilities(), &question) => {
                return park(bridge, Parked { running, id, question }, tokens);
            }
            Pause::Question(id, question) => {
                running.link.channel.answer(&id, &Err(RpcError::method_not_found(&question.method))).await;
            }
        }
    };
    running.task.take().into_iter().for_each(Followed::finish);
    if let (Err(error), true) = (&answer, method::may_ask(&request.method))
        && let Some(result) = input::from_url_error(
            error,
            &capabilities(),
            &request.params.object("inputResponses").unwrap_or_default(),
        )
    {
        return Ok(result);
    }
    Ok(answer_to_modern(&request.method, answer, &running.link.profile)?)
}

fn park(bridge: Bridge<'_>, parked: Parked, tokens: &RequestTokens) -> Outcome {
    let result = input::required([(QUESTION.to_owned(), parked.question.clone())]);
    let number = bridge.parked.park(bridge.context, parked)?;
    Ok(result.with("requestState", tokens.seal_round(bridge.context, RoundState::Parked(number)).as_str()))
}

async fn resume(bridge: Bridge<'_>, number: u64, request: &Invocation, tokens: &RequestTokens) -> Outcome {
    let mut parked = bridge.parked.take(number).ok_or_else(|| {
        Failure::invalid_params(
            "The call that asked for this input is no longer waiting: it was answered already, timed out or lost its replica, and may have run in part",
        )
    })?;
    let Some(response) =
        request.params.object("inputResponses").and_then(|responses| responses.object(QUESTION))
    else {
        return park(bridge, parked, tokens);
    };
    parked.running.call.continue_as(request);
    parked.running.link.channel.answer(&parked.id, &Ok(response)).await;
    follow(bridge, parked.running, request, tokens).await
}

pub async fn modern_notification(
    server: &Server,
    context: &CallContext<'_>,
    notification: Invocation,
) -> Result<(), Failure> {
    let link = server.for_modern(context, &notification).await?;
    if link.profile.era == Era::Modern {
        link.channel.notify(notification).await?;
    } else if link.survives_the_unknown() {
        link.channel.notify(request_to_legacy(notification)).await?;
    }
    Ok(())
}
