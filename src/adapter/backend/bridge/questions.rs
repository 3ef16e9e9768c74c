//! Questions that the adapter has put to legacy clients, whose answers may reach any replica.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Outbox;
use crate::adapter::core::tokens::{QuestionId, SessionId};
use crate::protocol::error::{INTERNAL_ERROR, RpcError};
use crate::protocol::input::question_to_legacy;
use crate::protocol::message::{Answer, Id, Invocation};
use crate::system::random;

/// There is at most one for each call in flight.
#[derive(Default)]
pub struct Questions(Mutex<HashMap<u64, oneshot::Sender<Answer>>>);

impl Questions {
    /// Says whether the question was still open.
    pub fn answer(&self, number: u64, answer: Answer) -> bool {
        self.0.lock().remove(&number).is_some_and(|asker| asker.send(answer).is_ok())
    }
}

struct Open<'q>(&'q Questions, u64);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

/// The way to one legacy client, during one of its calls.
#[derive(Clone, Copy)]
pub struct Asker<'r> {
    pub context: &'r CallContext<'r>,
    pub outbox: &'r Outbox,
    pub questions: &'r Questions,
    pub session: SessionId,
}

impl Asker<'_> {
    /// Sends a request on the client's stream, and waits for its response unless the server is `gone` first.
    pub(super) async fn ask(
        self,
        question: Invocation,
        gone: impl Future<Output = Failure>,
    ) -> Result<Answer, Failure> {
        tokio::select! {
            answer = self.answer_to(question) => Ok(answer),
            failure = gone => Err(failure),
        }
    }

    async fn answer_to(self, question: Invocation) -> Answer {
        let Self { context, outbox, questions, session } = self;
        let (open, (sender, answer)) = (Open(questions, random()), oneshot::channel());
        questions.0.lock().insert(open.1, sender);
        let id = context.seal(&QuestionId { replica: context.replica, number: open.1 }, &session.to_string());
        let sent = outbox.send(question_to_legacy(question, &id).encode(Some(&Id::from(id.as_str())))).await;
        let unreachable = || {
            Err(RpcError::new(
                INTERNAL_ERROR,
                "The server asked for input, which needs an open text/event-stream response",
            ))
        };
        if sent { answer.await.unwrap_or_else(|_| unreachable()) } else { unreachable() }
    }
}
