//! What each kind of token holds. Tokens outlive upgrades, so a new field needs a default.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limits;
use super::lists::Lists;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::profile;
use crate::protocol::translate::request_to_modern;
use crate::seal::Sealed;
use crate::system::random;

/// A replica's peer address. An adapter that runs alone has none.
pub type Replica = Option<SocketAddr>;

pub type SessionId = u64;

/// `Mcp-Session-Id`: what a legacy client said in its handshake.
#[derive(Clone, Deserialize, Serialize)]
pub struct Session {
    pub id: SessionId,
    pub version: String,
    pub capabilities: Value,
    pub client: Value,
    /// Whether it has a process or an HTTP session of its own. That is on `replica`, unless the server has slept since.
    pub pinned: bool,
    pub replica: Replica,
    /// As they were at the handshake.
    #[serde(default)]
    pub lists: Lists,
    /// Whether it stands in for one request of a client that sent no id.
    #[serde(skip)]
    pub is_made_up: bool,
}

impl Session {
    pub fn new(version: &str, capabilities: Value, client: Value) -> Self {
        let (id, version) = (random(), version.into());
        Self {
            id,
            version,
            capabilities,
            client,
            pinned: false,
            replica: None,
            lists: Lists::default(),
            is_made_up: false,
        }
    }

    /// Its client's capabilities.
    pub fn declared(&self) -> Object {
        Json::from(self.capabilities.clone()).object().unwrap_or_default()
    }

    /// Its handshake, as far as the token has it.
    pub fn initialize(&self) -> Invocation {
        let client = Some(self.client.clone()).filter(|it| !it.is_null());
        profile::initialize(&self.version, self.declared().without(&["roots"]), client)
    }

    /// One of its requests as a modern client would send it, with what the handshake said.
    pub fn as_modern(&self, request: Invocation, log_level: Option<usize>) -> Invocation {
        request_to_modern(request, &self.capabilities.clone().into(), &self.client.clone().into(), log_level)
    }
}

impl Sealed for Session {
    const PURPOSE: &str = "session";
    const LIFETIME: Duration = limits::SESSION_LIFETIME;
}

/// `requestState`: how a call that asked for input goes on.
#[derive(Deserialize, Serialize)]
pub struct Round {
    pub replica: Replica,
    pub state: RoundState,
}

#[derive(Deserialize, Serialize)]
pub enum RoundState {
    /// A modern server's own, which may be under a key that only its process has.
    Server(Value),
    /// A legacy server's call that is waiting for the answer.
    Parked(u64),
}

impl Sealed for Round {
    const PURPOSE: &str = "round";
    const LIFETIME: Duration = limits::ROUND_LIFETIME;
}

/// The id of a question to a legacy client.
#[derive(Deserialize, Serialize)]
pub struct QuestionId {
    pub replica: Replica,
    pub number: u64,
}

impl Sealed for QuestionId {
    const PURPOSE: &str = "question";
    const LIFETIME: Duration = limits::ROUND_LIFETIME;
}

/// A task's id.
#[derive(Deserialize, Serialize)]
pub struct Task {
    pub replica: Replica,
    pub id: String,
}

impl Sealed for Task {
    const PURPOSE: &str = "task";
    const LIFETIME: Duration = limits::TASK_LIFETIME;
}

/// A gateway's `nextCursor`: the last name on the page, which means the same whatever the replica and the members.
#[derive(Deserialize, Serialize)]
pub struct Cursor(pub String);

impl Sealed for Cursor {
    const PURPOSE: &str = "cursor";
    const LIFETIME: Duration = limits::ROUND_LIFETIME;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seal::Sealer;
    use crate::testing::{stored, stored_keys};

    fn open<T: Sealed>(server: &str, subject: &str) -> T {
        let sealer = Sealer::new(&stored_keys(server).signer().sealing_key()).unwrap();
        let token = stored("tokens")[server][T::PURPOSE].take();
        sealer.open(token.as_str().unwrap(), "anonymous", subject, 0).unwrap()
    }

    #[test]
    fn every_kind_of_token_of_format_1_opens() {
        let (shared, private): (Session, Session) = (open("pinned", ""), open("private", ""));
        assert_eq!(
            (shared.version.as_str(), shared.pinned, &shared.client["name"]),
            ("2025-11-25", false, &"test".into())
        );
        assert!(private.pinned && private.replica.is_some());
        assert!(open::<QuestionId>("pinned", &shared.id.to_string()).replica.is_some());
        assert!(open::<Task>("pinned", "").id.starts_with("only-pinned"));
        assert!(matches!(open::<Round>("pinned", "tools/call ask").state, RoundState::Server(_)));
        assert!(matches!(open::<Round>("private", "tools/call ask").state, RoundState::Parked(_)));
    }
}
