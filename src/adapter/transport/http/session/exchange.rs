//! One request in a session, and telling a lost session from a refused request.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::{HttpSession, RECONNECT};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::calls::{CallTable, Purpose};
use crate::adapter::transport::http::response::{Messages, mentions_session};
use crate::adapter::transport::http::server::Forwarded;
use crate::adapter::transport::http::status::Status;
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::{INTERNAL_ERROR, METHOD_NOT_FOUND, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::{Answer, Id, Invocation, Message};
use crate::protocol::names::method;

const IDLE_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
struct Sent {
    number: u64,
    purpose: Purpose,
    /// Another request, by which to try the session if this one is refused.
    test: &'static str,
}

/// How a server turned a request down.
pub(super) struct Refusal<'r> {
    pub code: StatusCode,
    pub error: Option<&'r RpcError>,
}

impl HttpSession {
    /// Sends request `number`. Its outcome goes to the table.
    pub fn start(
        self: &Arc<Self>,
        number: u64,
        purpose: Purpose,
        request: Invocation,
        client: &HeaderMap,
    ) -> AbortHandle {
        let client = (!client.is_empty()).then(|| self.server.passed(client));
        let test = if request.method == method::LIST_TOOLS { method::PING } else { method::LIST_TOOLS };
        let is_callers_key = self.credential.is_some()
            || client.as_ref().is_some_and(|passed| self.server.is_any_forwarded(passed));
        let session = self.clone();
        let exchange = async move {
            let exchange = pin!(session.exchange(Sent { number, purpose, test }, request, client));
            if let Some(Err(failure)) = session.calls.while_open(exchange).await {
                if purpose.is_call() && failure.is_fault() {
                    session.server.doubt();
                }
                session.calls.finish(
                    number,
                    Err(if is_callers_key { failure.with_forwarded_headers() } else { failure }),
                );
            }
        };
        tokio::spawn(Box::pin(exchange)).abort_handle()
    }

    async fn exchange(
        self: &Arc<Self>,
        sent: Sent,
        request: Invocation,
        client: Option<Forwarded>,
    ) -> Result<(), Failure> {
        let in_session = self.is_stateful();
        let id = Id::from(sent.number);
        let content = move || (self.headers_about(&request, client.as_ref()), request.encode(Some(&id)));
        let mut response = self.post(content).await.map_err(|fault| match fault {
            _ if fault.is_out_of_reach() => Failure::NotSent(fault),
            _ => Failure::Interrupted(fault),
        })?;
        let status = response.status;
        if (status == Status::Accepted && self.era == Era::Legacy)
            || (status.is_success() && self.server.is_sse)
        {
            return Ok(());
        }
        let (answer, has_begun) = self.until_answer(sent.number, &mut response).await?;
        let error = answer.as_ref().and_then(|answer| answer.as_ref().err());
        if in_session
            && may_be_lost(&response, error)
            && Box::pin(self.is_lost(sent.test, Refusal { code: response.code, error })).await
        {
            self.retire();
            let may_have_run = has_begun || may_have_run(status, error);
            return Err(if may_have_run { Failure::Interrupted } else { Failure::NotSent }(
                Fault::SessionEnded,
            ));
        }
        match (answer, status) {
            // Neither the adapter's credential nor the server's load is an error in the client's request.
            (answer @ None, _) | (answer, Status::Unauthorized | Status::Throttled) => {
                return Err(response.failure(answer.and_then(Result::err)));
            }
            // An error that any request would get is no sign of life.
            (_, Status::ServerError | Status::Forbidden) if sent.purpose == Purpose::Housekeeping => {
                return Err(response.failure(None));
            }
            (Some(answer), Status::ServerError | Status::Forbidden) => {
                self.calls.finish(sent.number, answer.map_err(Failure::Rpc))
            }
            (Some(answer), _) => self.calls.answer(Some(sent.number), answer),
        }
        if response.events.is_some() {
            // Only a stream that is read to its end leaves a connection to use again.
            _ = Box::pin(timeout(RECONNECT, response.read_events(self.response_size()))).await;
        }
        Ok(())
    }

    /// Delivers what comes before the answer to call `number`, and says whether anything did.
    async fn until_answer(
        &self,
        number: u64,
        response: &mut Messages,
    ) -> Result<(Option<Answer>, bool), Failure> {
        let mut has_begun = false;
        loop {
            response.claimant = self.calls.claimant(number);
            match response.next(Some(number), &self.calls).await? {
                // A stream may carry another call's response. A body that is one text is about this call.
                Some(Message::Response(Some(id), answer))
                    if response.events.is_some() && id.number().is_some_and(|other| other != number) =>
                {
                    self.calls.answer(id.number().filter(|_| !self.calls.is_for_everyone()), answer);
                }
                Some(Message::Response(_, answer)) => return Ok((Some(answer), has_begun)),
                Some(message) => Box::pin(self.deliver(message, Some(number))).await,
                None if Box::pin(self.resume(response)).await? => {}
                None => return Ok((None, has_begun)),
            }
            has_begun = true;
        }
    }

    /// Whether another request meets the same refusal, which shows that it is about the session. That is
    /// surer than any wording, and it is why a request that was so refused can be sent again.
    pub(super) async fn is_lost(&self, test: &str, refusal: Refusal<'_>) -> bool {
        let number = CallTable::spare_number();
        let request = Invocation::new(test, Object::default()).encode(Some(&Id::from(number)));
        let is_same = async {
            let mut response = self.post(|| (self.headers(None), request.clone())).await.ok()?;
            let Some(first) = refusal.error.filter(|_| response.code == refusal.code) else {
                return Some(response.code == refusal.code && !response.status.is_success());
            };
            let second = self.until_answer(number, &mut response).await.ok()?.0?.err()?;
            // With an error status, the words may have a request's id or the time in them.
            Some(if response.status.is_success() { second == *first } else { second.code == first.code })
        };
        timeout(limits::ANSWER_TIMEOUT, is_same).await == Ok(Some(true))
    }

    /// Ends a lost session. Its other requests get the time to learn for themselves whether they ran.
    pub(super) fn retire(self: &Arc<Self>) {
        let calls = self.calls.clone();
        calls.refuse_new(Fault::SessionEnded);
        tokio::spawn(async move {
            let idle = async {
                while calls.has_requests() {
                    sleep(IDLE_POLL).await;
                }
            };
            _ = timeout(limits::ANSWER_TIMEOUT, idle).await;
            calls.close(Fault::SessionEnded);
        });
    }
}

/// A refusal of a credential, and an ordinary error, are suspect only if they speak of the session.
fn may_be_lost(response: &Messages, error: Option<&RpcError>) -> bool {
    match response.status {
        Status::Refused | Status::ServerError if error.is_none_or(|it| it.code != METHOD_NOT_FOUND) => true,
        Status::Throttled | Status::Redirect => false,
        _ => response.mentions_session || error.is_some_and(|error| mentions_session(&error.message)),
    }
}

/// An error status below 500 is given before a request is read. A gateway gives 200 also when its own
/// session ends during the call, so there the error must say that the session was never found.
fn may_have_run(status: Status, error: Option<&RpcError>) -> bool {
    let was_never_found = |error: &RpcError| {
        let words = error.message.to_ascii_lowercase();
        let signs = ["not found", "no such", "unknown", "valid", "expired", "missing", "initiali"];
        error.code != INTERNAL_ERROR && signs.iter().any(|sign| words.contains(sign))
    };
    status == Status::ServerError || (status.is_success() && !error.is_some_and(was_never_found))
}
