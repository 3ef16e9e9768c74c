//! What this replica knows of legacy sessions: their calls and streams on it, and their notes.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::notes::{Change, Notebook, Notes};
use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::route::Peers;
use crate::adapter::route::tokens::SessionId;
use crate::adapter::system::now;
use crate::protocol::message::Id;

/// A call by its id, or with none the session's GET stream.
type Key = (SessionId, Option<Id>);

/// What a call or a stream is told.
pub enum Order {
    Cancel,
    /// Follow the session's new subscriptions, then drop the sender.
    Resubscribe(oneshot::Sender<()>),
}

#[derive(Default)]
pub struct Sessions {
    active: Mutex<HashMap<Key, mpsc::Sender<Order>>>,
    /// Every replica has those of every session that is not pinned, since its stream may open anywhere.
    notebook: Mutex<Notebook>,
}

impl Sessions {
    pub const PATH: &str = "/notes";

    /// A session has one stream, so a new one ends the one before.
    pub(super) fn register(&self, session: SessionId, id: Option<Id>) -> Registration<'_> {
        let (key, (sender, orders)) = ((session, id), mpsc::channel(1));
        self.active.lock().insert(key.clone(), sender);
        Registration { sessions: self, key, orders }
    }

    /// Says whether the call was on this replica.
    pub(super) fn cancel(&self, session: SessionId, id: Id) -> bool {
        let Some(call) = self.active.lock().get(&(session, Some(id))).cloned() else { return false };
        _ = call.try_send(Order::Cancel);
        true
    }

    /// Returns once the session's stream, if it is here, follows the change.
    pub(super) async fn note(&self, session: SessionId, change: Change) -> Result<(), Failure> {
        self.notebook.lock().write(session, change, now())?;
        let stream = self.active.lock().get(&(session, None)).cloned();
        if let Some(stream) = stream {
            let (done, followed) = oneshot::channel();
            _ = timeout(limits::PATIENCE, async {
                (stream.send(Order::Resubscribe(done)).await, followed.await)
            })
            .await;
        }
        Ok(())
    }

    pub(super) fn log_level(&self, session: SessionId) -> Option<usize> {
        self.notebook.lock().pages.get(&session)?.log_level
    }

    pub(super) fn subscriptions(&self, session: SessionId) -> BTreeSet<String> {
        self.notebook.lock().pages.get(&session).map(|notes| notes.subscriptions.clone()).unwrap_or_default()
    }

    pub fn all_notes(&self) -> HashMap<SessionId, Notes> {
        self.notebook.lock().pages.clone()
    }

    /// Introduces a new replica to its siblings and copies their notes, which so outlive every pod.
    pub async fn inherit(&self, peers: &Peers) {
        let Some(own) = peers.own else { return };
        let path = format!("{}?{own}", Self::PATH);
        let copy = async |peer| {
            let theirs: HashMap<SessionId, Notes> =
                peers.get(peer, &path, 2 * limits::ALL_NOTES).await.ok().flatten().unwrap_or_default();
            let mut notebook = self.notebook.lock();
            for (session, notes) in theirs {
                if !notebook.pages.contains_key(&session) {
                    notebook.put(session, notes, now());
                }
            }
        };
        join_all(peers.others().await.into_iter().map(copy)).await;
    }
}

/// Keeps a call or a stream known until it is dropped.
pub(super) struct Registration<'s> {
    sessions: &'s Sessions,
    key: Key,
    pub orders: mpsc::Receiver<Order>,
}

impl Registration<'_> {
    /// A call whose id the client used again can no longer be cancelled, but it goes on.
    pub async fn cancelled(&mut self) {
        if self.orders.recv().await.is_none() {
            std::future::pending().await
        }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.orders.close();
        let mut active = self.sessions.active.lock();
        if active.get(&self.key).is_some_and(mpsc::Sender::is_closed) {
            active.remove(&self.key);
        }
    }
}
