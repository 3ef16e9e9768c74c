//! The lane for 2026-07-28 clients: what becomes of a message once it is admitted.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::timeout;

use super::guard::challenge;
use super::personal::PersonalCall;
use super::replicas;
use super::request::{ClientRequest, Permit};
use crate::adapter::backend::{RequestTokens, end_of_listen};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{FinalResponse, Outbox, Outcome, Pending, Response};
use crate::adapter::telemetry::Use;
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::subscription::is_for_lists_alone;

/// Runs a request in a task of its own, so that the timeout holds even if the client stops reading.
pub fn serve(
    request: Arc<ClientRequest>,
    permit: Permit,
    id: Id,
    call: Invocation,
    tokens: RequestTokens,
) -> Pending {
    let (outbox, pending) = request.outbox();
    // Boxed, or the runtime would copy it four times.
    request.endpoint.drain.work.clone().spawn(Box::pin(async move {
        let work = async {
            if call.method == method::LISTEN {
                return Box::pin(listen(&request, &outbox, &permit, &id, call, &tokens)).await;
            }
            let context = request.context();
            let attempt = |call: Invocation| async {
                request.check_mark(&permit, || call.capabilities()).await?;
                request.endpoint.backend.call(&context, &outbox, call, &tokens).await
            };
            let Some(person) = request.acting_person() else {
                return request.call(&permit, pin!(attempt(call))).await;
            };
            let capabilities = call.capabilities();
            Box::pin(
                PersonalCall { request: &request, person, permit: &permit, era: Era::Modern, capabilities }
                    .run(call, attempt),
            )
            .await
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            // Closing the stream is how a modern client cancels.
            () = outbox.client_left() => return,
        };
        // It keeps the request's body, which would be a third copy beside the answer's two.
        drop(permit);
        outbox.finish(request.final_response(&id, outcome, Era::Modern)).await;
    }));
    pending
}

/// Holds the stream open. If the server ends it or this replica is leaving, the client gets the result that
/// marks a deliberate end. If the server goes away, it gets an error.
async fn listen(
    request: &ClientRequest,
    outbox: &Outbox,
    permit: &Permit,
    id: &Id,
    call: Invocation,
    tokens: &RequestTokens,
) -> Outcome {
    if !outbox.streams() {
        return Err(Failure::Accept);
    }
    let (_counted, context) = (request.count_stream(call.params.size())?, request.context());
    let _in_use = (!is_for_lists_alone(&call)).then(|| request.endpoint.activity.begin(Use::Subscription));
    let dismissed = request.endpoint.drain.streams.next();
    let send = async |mut notification: Invocation| {
        tokens.restore_tasks(&mut notification.params);
        notification.meta.set(meta::SUBSCRIPTION, id.clone());
        outbox.notify(&notification).await;
    };
    let relay = async {
        let mut listening = loop {
            match Box::pin(request.endpoint.backend.listen(&context, call.clone())).await {
                Err(failure) if request.should_repeat(Some(&failure)).await => {}
                opened => break opened?,
            }
        };
        drop(call);
        let (mut seen, mut heard) =
            (request.seen(request.endpoint.lists()), Vec::from_iter(listening.first.take()));
        loop {
            for notification in heard.into_iter().filter(|it| request.may_hear(it)) {
                send(notification).await;
            }
            heard = tokio::select! {
                next = listening.next() => match next? {
                    Some(notification) => vec![notification],
                    None => return Ok::<_, Failure>(()),
                },
                lists = request.changed_lists(&mut seen, false) => {
                    lists.into_iter().map(Invocation::list_changed).filter(|it| listening.lists.wants(it)).collect()
                }
            };
        }
    };
    tokio::select! {
        // What there is to tell is told before the stream is sent elsewhere.
        biased;
        ended = relay => ended.map_err(|it| challenge::for_member(request.policy(), &request.who.identity, it))?,
        () = dismissed.cancelled() => {}
        failure = request.revoked(permit) => return Err(failure),
    }
    Ok(end_of_listen(id))
}

pub async fn notify(request: &ClientRequest, notification: Invocation) -> Result<(), Failure> {
    let context = request.context();
    let passed = timeout(limits::ANSWER_TIMEOUT, request.endpoint.backend.notify(&context, notification));
    passed.await.map_err(|_| Failure::NotSent(Fault::Hung))?
}

/// Passes on the response of the replica that `call` was forwarded to.
pub fn relay(
    request: &ClientRequest,
    id: &Id,
    call: &Invocation,
    response: Response,
) -> Result<Response, Failure> {
    if call.method != method::LISTEN {
        return Ok(response);
    }
    let last = FinalResponse::new(Some(id), Ok(end_of_listen(id)), Era::Modern);
    replicas::until_leaving(request, response, Some(last))
}
