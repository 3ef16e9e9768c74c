//! Questions that the adapter has put to legacy clients, whose answers may reach any replica.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Bridge;
use crate::adapter::core::system::random;
use crate::adapter::core::tokens::{QuestionId, SessionId};
use crate::protocol::error::{INTERNAL_ERROR, RpcError};
use crate::protocol::input::question_to_legacy;
use crate::protocol::message::{Answer, Id, Invocation};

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

/// Sends a request on the client's stream, and waits for its response.
pub(super) async fn ask(bridge: Bridge<'_>, session: SessionId, question: Invocation) -> Answer {
    let Bridge { context, questions, .. } = bridge;
    let (open, (sender, answer)) = (Open(questions, random()), oneshot::channel());
    questions.0.lock().insert(open.1, sender);
    let id = context.seal(&QuestionId { replica: context.replica, number: open.1 }, &session.to_string());
    let sent =
        bridge.outbox.send(question_to_legacy(question, &id).encode(Some(&Id::from(id.as_str())))).await;
    let unreachable = || {
        Err(RpcError::new(
            INTERNAL_ERROR,
            "The server asked for input, which needs an open text/event-stream response",
        ))
    };
    if sent { answer.await.unwrap_or_else(|_| unreachable()) } else { unreachable() }
}
