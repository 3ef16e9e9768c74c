//! What each message in a session leads to.

use std::pin::pin;

use tokio::time::timeout;

use super::{NEEDS_ID, SessionRequest, bookmark};
use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{FinalResponse, Outbox, Outcome};
use crate::adapter::core::tokens::QuestionId;
use crate::adapter::frontend::personal::PersonalCall;
use crate::adapter::frontend::replicas;
use crate::adapter::frontend::request::Permit;
use crate::adapter::frontend::sessions::StateChange;
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::headers::PARAM_PREFIX;
use crate::protocol::json::Object;
use crate::protocol::message::{Answer, Id, Invocation, Message, encode_response};
use crate::protocol::names::method;

impl SessionRequest {
    /// Serves a request. A cancelled one gets no response.
    pub(super) async fn answer(&self, outbox: &Outbox, id: &Id, mut request: Invocation) -> Option<Outcome> {
        let permit = match self.client.admit(Era::Legacy, &mut request) {
            Ok(permit) => permit,
            Err(refusal) => return Some(Err(refusal)),
        };
        let mut registration = self.client.endpoint.sessions.register(self.session.id, Some(id.clone()));
        let work = async {
            let (client, attempt) = (&*self.client, |request| self.serve(outbox, &permit, id, request));
            let Some(person) = client.acting_person() else {
                return client.call(&permit, pin!(attempt(request))).await;
            };
            let capabilities = self.session.declared();
            Box::pin(
                PersonalCall { request: client, person, permit: &permit, era: Era::Legacy, capabilities }
                    .run(request, attempt),
            )
            .await
        };
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = registration.cancelled() => None,
        }
    }

    pub fn final_response(&self, id: &Id, outcome: Outcome) -> FinalResponse {
        self.client.record.outcome(id, &outcome);
        FinalResponse::in_session(id, outcome)
    }

    async fn serve(&self, outbox: &Outbox, permit: &Permit, id: &Id, request: Invocation) -> Outcome {
        if request.method == method::PING {
            return Ok(Object::default());
        }
        self.client.check_mark(permit, || self.session.declared()).await?;
        let headers = &self.client.headers;
        if headers.keys().any(|name| name.as_str().starts_with(PARAM_PREFIX)) {
            self.client.endpoint.backend.check_param_headers(headers, &request).await?;
        }
        let (endpoint, context) = (&self.client.endpoint, self.client.context());
        let mut change = StateChange::asked_by(&request).transpose()?;
        if let Some(change) = change.take_if(|_| !endpoint.backend.keeps_state_of(&self.session)) {
            return Box::pin(self.change_state(change, request.encode(Some(id)))).await;
        }
        let log_level = endpoint.sessions.log_level(self.session.id);
        let result =
            endpoint.backend.call_in_session(&context, outbox, &self.session, log_level, request).await?;
        // A subscription keeps the server awake, and is renewed on the session's next process.
        if let Some(change) = change.filter(|_| self.client.policy().sleep.is_some()) {
            Box::pin(endpoint.sessions.change(self.session.id, context.caller(), change)).await?;
        }
        Ok(result)
    }

    /// Keeps what the server will not keep for this session, and tells the other replicas by `message`.
    async fn change_state(&self, change: StateChange, message: Vec<u8>) -> Outcome {
        let (endpoint, context) = (&self.client.endpoint, self.client.context());
        if self.session.is_made_up {
            return change
                .subscription()
                .map_or(Ok(Object::default()), |_| Err(Failure::invalid_params(NEEDS_ID)));
        }
        // The sibling that offers a change has checked it. No process need be started for it here.
        let _accepted = if self.client.sender == Sender::Offer && !self.session.pinned {
            None
        } else {
            Some(endpoint.backend.accept_change(&context, &self.session, change.subscription()).await?)
        };
        endpoint.sessions.change(self.session.id, context.caller(), change).await?;
        self.offer(message).await;
        Ok(Object::default())
    }

    /// Takes a notification or a response.
    pub async fn take(&self, message: Message) -> Result<(), Failure> {
        let work = async {
            match message {
                Message::Notification(notification) => self.notification(notification).await,
                Message::Response(Some(id), answer) if id != Id::from(bookmark::PING_ID) => {
                    self.response(id, answer).await
                }
                _ => Ok(()),
            }
        };
        timeout(limits::ANSWER_TIMEOUT, work).await.unwrap_or(Err(Failure::NotSent(Fault::Hung)))
    }

    async fn notification(&self, mut notification: Invocation) -> Result<(), Failure> {
        let name = notification.method.as_str();
        if name == method::CANCELLED {
            let id = notification.params.get("requestId").and_then(Id::parse);
            if id.is_some_and(|id| !self.client.endpoint.sessions.cancel(self.session.id, id)) {
                self.offer(notification.encode(None)).await;
            }
        } else if method::is_extension_notification(name) || (name == method::PROGRESS && self.session.pinned)
        {
            self.client.admit(Era::Legacy, &mut notification)?;
            let context = self.client.context();
            self.client.endpoint.backend.notify_in_session(&context, &self.session, notification).await?;
        }
        Ok(())
    }

    /// An answer that comes too late is dropped, as the protocol asks.
    async fn response(&self, id: Id, answer: Answer) -> Result<(), Failure> {
        let (backend, session) = (&self.client.endpoint.backend, self.session.id);
        match self.client.context().unseal::<QuestionId>(&id.text().unwrap_or_default(), &session.to_string())
        {
            Ok(question) => {
                if !backend.answer_question(question.number, answer.clone()) {
                    let body = encode_response(Some(&id), &answer).into();
                    replicas::forward(&self.client, question.replica, body).await?;
                }
            }
            Err(why) => {
                if !backend.answer_server(session, &id, &answer).await {
                    return Err(Failure::malformed(format!("The id of this response {}", why.cause())));
                }
            }
        }
        Ok(())
    }

    /// A pinned session is all on this replica. Any other may have a call or a stream on each.
    async fn offer(&self, message: Vec<u8>) {
        if !self.session.is_made_up && !self.session.pinned {
            replicas::offer(&self.client, message).await;
        }
    }
}
