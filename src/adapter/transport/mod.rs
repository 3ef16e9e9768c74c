//! Messages to and from one server, over [`stdio`] or [`http`].
//!
//! A [`Channel`] is one process or one HTTP session. Its table of [`calls`] gives every message to the
//! call that it belongs to. Nothing here decides what a caller may do.

mod calls;
mod channel;
mod early_output;
mod http;
mod stdio;

use std::sync::Arc;

use ::http::HeaderMap;
pub use calls::{Audience, CallTable, Event, Purpose, Shared};
use channel::Wire;
pub use channel::{Call, Channel};

use self::http::HttpSession;
pub use self::http::{Dialer, Forwarded, HttpServer, MemberEndpoint, Reply};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::people::LiveCredential;
use crate::contract::Fault;
use crate::launcher::Launcher;
use crate::protocol::Era;

/// How the server is reached.
#[derive(Clone)]
pub enum Transport {
    Stdio(Arc<Launcher>),
    Http(Arc<HttpServer>),
}

impl Transport {
    /// Starts a process or a session. `owner` has the headers of the client that it is for.
    pub async fn open(
        &self,
        era: Era,
        owner: &HeaderMap,
        credential: Option<LiveCredential>,
        calls: Arc<CallTable>,
    ) -> Result<Channel, Failure> {
        let wire = match self {
            Self::Stdio(launcher) => {
                let first = credential.as_ref().map(LiveCredential::now);
                Wire::Stdio(
                    stdio::spawn(launcher, first.as_deref(), calls.clone())
                        .await
                        .map_err(Failure::NotSent)?,
                )
            }
            Self::Http(server) => Wire::Http(
                HttpSession::open(server.clone(), era, owner, credential.clone(), calls.clone()).await?,
            ),
        };
        Ok(Channel::new(calls, wire, credential))
    }

    /// Whether each channel is a process that the adapter starts and ends, and that holds one era.
    pub fn owns_process(&self) -> bool {
        matches!(self, Self::Stdio(_))
    }

    /// Whether a call on one channel can keep the server from answering on another.
    pub fn links_share_a_process(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    /// The memory that one client's stream may need.
    pub fn stream_memory(&self) -> usize {
        limits::STREAM_MEMORY * if matches!(self, Self::Http(_)) { 2 } else { 1 }
    }

    /// Whether the server sees HTTP headers.
    pub fn carries_headers(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    /// Whether a legacy server keeps its clients apart by sessions, which cost little.
    pub fn has_sessions(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    /// Whether the server can speak only a legacy revision, so that there is no need to ask.
    pub fn is_legacy_only(&self) -> bool {
        matches!(self, Self::Http(server) if server.is_sse)
    }

    /// Whether the server has shown that it limits the rate of requests, of which clients then need every one.
    pub fn is_rate_limited(&self) -> bool {
        matches!(self, Self::Http(server) if server.is_rate_limited())
    }

    /// Whether an HTTP server's last answer was an error of its own, or a refusal of the credential.
    pub fn is_failing(&self) -> bool {
        matches!(self, Self::Http(server) if server.is_failing())
    }

    /// Finds out, with no request, whether the server is there. A process's end is seen by itself.
    pub async fn reach(&self) -> Result<(), Fault> {
        match self {
            Self::Stdio(_) => Ok(()),
            Self::Http(server) => server.reach().await,
        }
    }

    /// The server, if someone else runs it. It is asked less often, and its outage is no fault of this replica's.
    pub fn remote(&self) -> Option<&HttpServer> {
        if let Self::Http(server) = self { Some(&**server).filter(|it| it.is_remote()) } else { None }
    }

    /// Those of a client's headers that the server gets because `forwardHeaders` lists them.
    pub fn forwarded(&self, client: &HeaderMap) -> Forwarded {
        match self {
            Self::Stdio(_) => Forwarded::new(),
            Self::Http(server) => server.forwarded(client),
        }
    }
}
