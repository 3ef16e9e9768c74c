//! What this replica knows of legacy sessions: their calls and streams on it, and their state.

mod session_state;

use std::collections::HashMap;
use std::net::SocketAddr;

use futures::future::join_all;
use parking_lot::Mutex;
use session_state::SessionStates;
pub use session_state::{SessionState, StateChange};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::connection::{Request, json_body};
use super::peers::Peers;
use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::Lists;
use crate::adapter::core::tokens::SessionId;
use crate::protocol::message::Id;
use crate::system::now;

/// A call by its id, or with none the session's GET stream.
type Key = (SessionId, Option<Id>);

/// What a call or a stream is told.
pub enum Signal {
    Cancel,
    /// Follow the session's new subscriptions, then drop the sender.
    Resubscribe(oneshot::Sender<()>),
}

#[derive(Default)]
pub struct Sessions {
    active: Mutex<HashMap<Key, mpsc::Sender<Signal>>>,
    /// Every replica has that of every session that is not pinned, since its stream may open anywhere.
    states: Mutex<SessionStates>,
}

impl Sessions {
    pub const PATH: &str = "/notes";
    pub const GIFT_PATH: &str = "/notes/given";

    /// A session has one stream, so a new one ends the one before.
    pub fn register(&self, session: SessionId, id: Option<Id>) -> Registration<'_> {
        let (key, (sender, signals)) = ((session, id), mpsc::channel(1));
        self.active.lock().insert(key.clone(), sender);
        Registration { sessions: self, key, signals }
    }

    /// Says whether the call was on this replica.
    pub fn cancel(&self, session: SessionId, id: Id) -> bool {
        let Some(call) = self.active.lock().get(&(session, Some(id))).cloned() else { return false };
        _ = call.try_send(Signal::Cancel);
        true
    }

    /// Returns once the session's stream, if it is here, follows the change.
    pub async fn change(
        &self,
        session: SessionId,
        caller: &Caller,
        change: StateChange,
    ) -> Result<(), Failure> {
        self.states.lock().write(session, caller, change, now())?;
        let stream = self.active.lock().get(&(session, None)).cloned();
        if let Some(stream) = stream {
            let (done, followed) = oneshot::channel();
            _ = timeout(limits::ANSWER_TIMEOUT, async {
                (stream.send(Signal::Resubscribe(done)).await, followed.await)
            })
            .await;
        }
        Ok(())
    }

    pub fn log_level(&self, session: SessionId) -> Option<usize> {
        self.states.lock().by_session.get(&session)?.log_level
    }

    pub fn state(&self, session: SessionId) -> Option<SessionState> {
        self.states.lock().by_session.get(&session).cloned()
    }

    /// Takes the state that a client has kept, unless this replica's is as new.
    pub fn restore(&self, session: SessionId, state: SessionState) {
        let mut states = self.states.lock();
        if states.by_session.get(&session).is_none_or(|own| own.written < state.written) {
            states.put(session, state);
        }
    }

    pub fn told(&self, session: SessionId, caller: &Caller, lists: Lists) {
        _ = self.states.lock().write(session, caller, StateChange::Told(lists), now());
    }

    pub fn all_states(&self) -> HashMap<SessionId, SessionState> {
        self.states.lock().by_session.clone()
    }

    /// Introduces a new replica to its siblings and copies their sessions' state, which so outlives every pod.
    pub async fn inherit(&self, peers: &Peers) {
        let Some(own) = peers.own else { return };
        self.copy_from(peers, peers.others().await, &own.to_string()).await;
    }

    /// `own` is the address by which the others should know this replica from now on.
    pub async fn copy_from(&self, peers: &Peers, others: impl IntoIterator<Item = SocketAddr>, own: &str) {
        let path = format!("{}?{own}", Self::PATH);
        let copy = async |peer| peers.get(peer, &path, 2 * limits::ALL_SESSION_STATE).await.ok().flatten();
        for theirs in join_all(others.into_iter().map(copy)).await.into_iter().flatten() {
            self.merge(theirs);
        }
    }

    /// For a server's first pod after a sleep, which has no sibling to copy from.
    pub async fn give_to(&self, peers: &Peers, pod: SocketAddr) {
        let all = self.all_states();
        if !all.is_empty() && !peers.tell(pod, Self::GIFT_PATH, &all).await {
            tracing::warn!(%pod, "cannot hand over the state of legacy sessions");
        }
    }

    /// Says whether it could be read.
    pub async fn take_gift(&self, request: Request) -> bool {
        json_body(request, 2 * limits::ALL_SESSION_STATE).await.map(|all| self.merge(all)).is_some()
    }

    fn merge(&self, others: HashMap<SessionId, SessionState>) {
        for (session, state) in others {
            self.restore(session, state);
        }
    }
}

/// Keeps a call or a stream known until it is dropped.
pub struct Registration<'s> {
    sessions: &'s Sessions,
    key: Key,
    pub signals: mpsc::Receiver<Signal>,
}

impl Registration<'_> {
    /// A call whose id the client used again can no longer be cancelled, but it goes on.
    pub async fn cancelled(&mut self) {
        if self.signals.recv().await.is_none() {
            std::future::pending().await
        }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.signals.close();
        let mut active = self.sessions.active.lock();
        if active.get(&self.key).is_some_and(mpsc::Sender::is_closed) {
            active.remove(&self.key);
        }
    }
}
