//! Questions that the adapter has put to legacy clients, whose answers may reach any replica.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Client;
use crate::adapter::route::tokens::{Question, SessionId};
use crate::adapter::system::random;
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
pub(super) async fn ask(client: Client<'_>, session: SessionId, question: Invocation) -> Answer {
    let adapter = &client.arrival.adapter;
    let (open, (sender, answer)) = (Open(&adapter.questions, random()), oneshot::channel());
    adapter.questions.0.lock().insert(open.1, sender);
    let id =
        client.arrival.seal(&Question { replica: adapter.peers.own, number: open.1 }, &session.to_string());
    let sent =
        client.outbox.send(question_to_legacy(question, &id).encode(Some(&Id::from(id.as_str())))).await;
    let unreachable = || {
        Err(RpcError::new(
            INTERNAL_ERROR,
            "The server asked for input, which needs an open text/event-stream response",
        ))
    };
    if sent { answer.await.unwrap_or_else(|_| unreachable()) } else { unreachable() }
}
