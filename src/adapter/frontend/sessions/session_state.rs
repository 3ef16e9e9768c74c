//! What a legacy client sets after its handshake, and so cannot be in its session id.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::Lists;
use crate::adapter::core::tokens::SessionId;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::translate::severity;

/// About what an entry, or one URI in it, takes beyond its text.
const OVERHEAD: usize = 64;

#[derive(Clone)]
pub enum StateChange {
    Subscribe(String),
    Unsubscribe(String),
    LogLevel(usize),
    Told(Lists),
}

impl StateChange {
    pub fn asked_by(request: &Invocation) -> Option<Result<Self, Failure>> {
        let text = |key| request.params.read::<String>(key);
        let (change, help) = match request.method.as_str() {
            method::SUBSCRIBE => (text("uri").map(Self::Subscribe), "Set params.uri"),
            method::UNSUBSCRIBE => (text("uri").map(Self::Unsubscribe), "Set params.uri"),
            method::SET_LEVEL => (
                text("level").and_then(|level| severity(&level)).map(Self::LogLevel),
                "Set params.level, from debug to emergency",
            ),
            _ => return None,
        };
        Some(change.ok_or_else(|| Failure::invalid_params(help)))
    }

    /// The resource that it subscribes to.
    pub fn subscription(&self) -> Option<&str> {
        if let Self::Subscribe(uri) = self { Some(uri) } else { None }
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct SessionState {
    pub subscriptions: BTreeSet<String>,
    pub log_level: Option<usize>,
    /// What the client was last told of its lists, if it was since the handshake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lists: Option<Lists>,
    /// The Unix time of the last change.
    pub written: u64,
}

impl SessionState {
    fn size(&self) -> usize {
        OVERHEAD + self.subscriptions.iter().map(|uri| uri.len() + OVERHEAD).sum::<usize>()
    }
}

/// The state of all sessions.
#[derive(Default)]
pub struct SessionStates {
    pub by_session: HashMap<SessionId, SessionState>,
    size: usize,
}

impl SessionStates {
    pub fn write(&mut self, session: SessionId, change: StateChange, now: u64) -> Result<(), Failure> {
        let mut state =
            SessionState { written: now, ..self.by_session.get(&session).cloned().unwrap_or_default() };
        match change {
            StateChange::Subscribe(uri) => _ = state.subscriptions.insert(uri),
            StateChange::Unsubscribe(uri) => _ = state.subscriptions.remove(&uri),
            StateChange::Told(lists) => state.lists = Some(lists),
            StateChange::LogLevel(level) => state.log_level = Some(level),
        }
        if state.size() > limits::SESSION_STATE {
            return Err(Failure::invalid_params(
                "This session has too many subscriptions: unsubscribe from some",
            ));
        }
        self.put(session, state, now);
        Ok(())
    }

    /// Makes room by dropping the older half, so that the cost of doing so is spread over many writes.
    pub fn put(&mut self, session: SessionId, state: SessionState, now: u64) {
        if self.size + state.size() > limits::ALL_SESSION_STATE {
            let mut newest_first: Vec<_> = self.by_session.drain().collect();
            newest_first.sort_by_key(|(_, state)| std::cmp::Reverse(state.written));
            self.size = 0;
            for (session, state) in newest_first {
                if self.size < limits::ALL_SESSION_STATE / 2
                    && state.written + limits::SESSION_LIFETIME.as_secs() > now
                {
                    self.size += state.size();
                    self.by_session.insert(session, state);
                }
            }
        }
        self.size += state.size();
        self.size -= self.by_session.insert(session, state).map_or(0, |replaced| replaced.size());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_states_stay_within_their_limit_and_keep_the_newest() {
        let (mut states, long) =
            (SessionStates::default(), || StateChange::Subscribe("x".repeat(limits::SESSION_STATE / 2)));
        for session in 0..1000 {
            states.write(session, long(), session).unwrap();
            assert!(
                states.by_session.values().map(SessionState::size).sum::<usize>()
                    <= limits::ALL_SESSION_STATE
            );
        }
        assert!(states.by_session.contains_key(&900) && !states.by_session.contains_key(&0));
        assert!(
            states.write(999, StateChange::Subscribe("y".repeat(limits::SESSION_STATE / 2)), 1000).is_err()
        );
        assert_eq!(states.by_session[&999].subscriptions.len(), 1);
    }
}
