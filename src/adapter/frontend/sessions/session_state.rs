//! What a legacy client sets after its handshake, and so cannot be in its session id.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::{self, Lists};
use crate::adapter::core::shares::{Holding, who_gives_way};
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
    /// A digest of its caller.
    pub owner: u32,
}

impl SessionState {
    pub fn size(&self) -> usize {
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
    pub fn write(
        &mut self,
        session: SessionId,
        caller: &Caller,
        change: StateChange,
        now: u64,
    ) -> Result<(), Failure> {
        let owner = lists::digest(caller.0.as_bytes());
        let mut state = SessionState {
            written: now,
            owner,
            ..self.by_session.get(&session).cloned().unwrap_or_default()
        };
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
        self.put(session, state);
        Ok(())
    }

    pub fn put(&mut self, session: SessionId, state: SessionState) {
        if self.size + state.size() > limits::ALL_SESSION_STATE {
            self.make_room();
        }
        self.size += state.size();
        self.size -= self.by_session.insert(session, state).map_or(0, |replaced| replaced.size());
    }

    /// Forgets the oldest sessions of whoever holds most. It frees a quarter, to spread its cost over many writes.
    fn make_room(&mut self) {
        let mut by_owner = HashMap::<u32, (usize, Vec<(u64, SessionId)>)>::new();
        for (session, state) in &self.by_session {
            let (held, sessions) = by_owner.entry(state.owner).or_default();
            *held += state.size();
            sessions.push((state.written, *session));
        }
        for (_, sessions) in by_owner.values_mut() {
            sessions.sort_unstable_by(|a, b| b.cmp(a));
        }
        while self.size > limits::ALL_SESSION_STATE / 4 * 3 {
            let holdings = by_owner.iter().map(|(owner, (held, _))| Holding {
                held: *held,
                is_askers: false,
                is_idle: true,
                thing: *owner,
            });
            let Some((held, sessions)) = who_gives_way(1, holdings).and_then(|it| by_owner.get_mut(&it))
            else {
                return;
            };
            let freed = sessions
                .pop()
                .and_then(|(_, oldest)| self.by_session.remove(&oldest))
                .map_or(*held, |it| it.size());
            (*held, self.size) = (*held - freed, self.size - freed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_states_stay_within_their_limit_at_the_cost_of_the_oldest_of_the_caller_who_has_most() {
        let [polite, greedy] = ["polite", "greedy"].map(|name| Caller(name.into()));
        let (mut states, long) =
            (SessionStates::default(), || StateChange::Subscribe("x".repeat(limits::SESSION_STATE / 2)));
        states.write(5000, &polite, long(), 0).unwrap();
        for session in 0..1000 {
            states.write(session, &greedy, long(), session).unwrap();
            assert!(
                states.by_session.values().map(SessionState::size).sum::<usize>()
                    <= limits::ALL_SESSION_STATE
            );
        }
        assert_eq!(
            [5000, 900, 0].map(|session| states.by_session.contains_key(&session)),
            [true, true, false]
        );
        assert!(
            states
                .write(999, &greedy, StateChange::Subscribe("y".repeat(limits::SESSION_STATE / 2)), 1000)
                .is_err()
        );
        assert_eq!(states.by_session[&999].subscriptions.len(), 1);
    }
}
