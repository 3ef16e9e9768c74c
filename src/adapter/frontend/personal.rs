//! The call of a person who acts as themselves: with a renewed credential if theirs is refused, and with a link to
//! connect their account if they have none, in whichever form their client can show.

use std::pin::pin;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::request::{ClientRequest, Permit};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::people::{NOT_CONNECTED, Person};
use crate::adapter::core::reply::Outcome;
use crate::contract::Fault;
use crate::protocol::error::{LEGACY_URL_ELICITATION, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, method};
use crate::protocol::{Era, input};
use crate::system::random_text;

/// The tool that stands in for those of a server which lists none without a credential.
const CONNECT: &str = "connect";
/// The key of the adapter's own question in an `input_required`.
const QUESTION: &str = "dev.mcp-operator/connect";

pub struct PersonalCall<'r> {
    pub request: &'r ClientRequest,
    pub person: &'r Person,
    pub permit: &'r Permit,
    pub era: Era,
    /// The client's.
    pub capabilities: Object,
}

impl PersonalCall<'_> {
    pub async fn run<F: Future<Output = Outcome>>(
        self,
        mut call: Invocation,
        attempt: impl Fn(Invocation) -> F,
    ) -> Outcome {
        let (person, is_accepted) = (self.person, take_response(&mut call));
        let can_elicit = || {
            method::may_ask(&call.method)
                && is_accepted != Some(false)
                && input::can_answer(&self.capabilities, &self.question())
        };
        let work = async {
            // A legacy client's retry looks like any other call.
            let is_retry = person.is_unconnected()
                && can_elicit()
                && (is_accepted.is_some() || (self.era == Era::Legacy && person.prompt()));
            if is_retry {
                _ = timeout(limits::CONNECT_WAIT, until_connected(person)).await;
            }
            if (is_retry || is_accepted.is_some())
                && !person.is_unconnected()
                && call.method == method::CALL_TOOL
                && call.name().as_deref() == Some(CONNECT)
                && !self.request.endpoint.backend.has_tool(CONNECT)
            {
                return Ok(self.text("Connected. List the tools again to see them."));
            }
            loop {
                let outcome = attempt(call.clone()).await;
                if !person.should_repeat(outcome.as_ref().err()).await {
                    return outcome
                        .or_else(|failure| self.list_in_place(&call.method, &failure).ok_or(failure));
                }
            }
        };
        // Only now does it become a result, so that a rollout does not count it against the tool.
        match self.request.call(self.permit, pin!(work)).await {
            Err(Failure::Refused(error)) if error.code == NOT_CONNECTED && can_elicit() => self.elicit(),
            Err(Failure::Refused(error))
                if error.code == NOT_CONNECTED && call.method == method::CALL_TOOL =>
            {
                Ok(self.text(&error.message).with("isError", json!(true)))
            }
            outcome => outcome,
        }
    }

    fn question(&self) -> Invocation {
        let (title, url) = self.person.link();
        let message = format!("Connect your {title} account, so that this can act as you there.");
        Invocation::new(
            method::ELICIT,
            Object::default().with("mode", "url").with("url", &*url).with("message", &*message),
        )
    }

    fn elicit(&self) -> Outcome {
        if self.era == Era::Modern {
            return Ok(input::required([(QUESTION.into(), self.question())]));
        }
        self.person.prompt();
        let wanted = input::question_to_legacy(self.question(), &random_text::<8>()).params;
        let message = self.person.not_connected().to_string();
        Err(Failure::Refused(
            RpcError::new(LEGACY_URL_ELICITATION, message)
                .with_data(Object::default().with("elicitations", vec![wanted.into()])),
        ))
    }

    /// Clients ask for every list when they start, and give up on a server that fails one.
    fn list_in_place(&self, method: &str, failure: &Failure) -> Option<Object> {
        let is_for_want_of_one = match failure {
            Failure::Refused(error) => error.code == NOT_CONNECTED,
            Failure::NotSent(fault) | Failure::Interrupted(fault) => {
                matches!(fault, Fault::HttpStatus(401 | 403))
            }
            _ => false,
        };
        let listing = Listing::of(method).filter(|_| is_for_want_of_one && self.person.is_unconnected())?;
        let description = format!(
            "Gives the link at which the user connects their {} account. This server's other tools appear after that.",
            self.person.link().0
        );
        let connect = json!({"name": CONNECT, "description": description, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
        let page = Object::default()
            .with(listing.member, json!(Vec::from_iter((listing == Listing::TOOLS).then_some(connect))));
        Some(if self.era == Era::Modern {
            self.complete(page).with("ttlMs", 0).with("cacheScope", "private")
        } else {
            page
        })
    }

    fn text(&self, text: &str) -> Object {
        self.complete(Object::default().with("content", json!([{"type": "text", "text": text}])))
    }

    fn complete(&self, result: Object) -> Object {
        result.with_some("resultType", (self.era == Era::Modern).then_some("complete"))
    }
}

/// Takes out the answer to the adapter's own question, and says whether that was to go ahead.
fn take_response(call: &mut Invocation) -> Option<bool> {
    let mut responses = call.params.object("inputResponses")?;
    let own = responses.remove(QUESTION)?;
    call.params = call
        .params
        .clone()
        .without(&["inputResponses"])
        .with_some("inputResponses", Some(responses).filter(|it| !it.is_empty()));
    Some(own.object().is_some_and(|it| it.text("action").as_deref() == Some("accept")))
}

async fn until_connected(person: &Person) {
    while person.is_unconnected() {
        sleep(limits::BROKER_PAUSE).await;
        person.refresh().await;
    }
}
