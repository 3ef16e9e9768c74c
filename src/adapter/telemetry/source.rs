//! What a record is told along with a message.

use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};

use crate::adapter::core::context::Sender;
use crate::adapter::core::secrets::{self, Secrets};
use crate::contract::Signer;
use crate::protocol::message::Invocation;

/// Where a message came from, and what may be told of it.
pub struct Source<'r> {
    pub sender: Sender,
    pub headers: &'r HeaderMap,
    /// Makes the digest of the arguments.
    pub signer: &'r Signer,
    /// The arguments whose values may be logged.
    pub audit_arguments: &'r [String],
    /// Whether the server lists a tool.
    pub is_listed: &'r dyn Fn(&str) -> bool,
    /// Whether `call-tool` stands for another tool, which is then the one on record.
    pub has_tool_search: bool,
    pub member_for: &'r dyn Fn(&Invocation) -> Option<Routed>,
    /// The values of the headers that go on to the server.
    pub forwarded: &'r dyn Fn() -> Vec<HeaderValue>,
}

impl<'r> Source<'r> {
    /// For what no client has sent.
    pub fn of_errand(signer: &'r Signer, audit_arguments: &'r [String]) -> Self {
        static NO_HEADERS: LazyLock<HeaderMap> = LazyLock::new(HeaderMap::new);
        Self {
            sender: Sender::Peer,
            headers: &NO_HEADERS,
            signer,
            audit_arguments,
            is_listed: &|_| false,
            has_tool_search: false,
            member_for: &|_| None,
            forwarded: &Vec::new,
        }
    }

    /// Those that the adapter holds, and those that the request has brought.
    pub(super) fn secrets(&self) -> Vec<Secrets> {
        let values =
            Vec::from_iter(self.headers.get(AUTHORIZATION).cloned().into_iter().chain((self.forwarded)()));
        let own = values.iter().filter_map(|it| it.to_str().ok()).flat_map(secrets::parts_of);
        vec![secrets::held(), own.map(Arc::from).collect()]
    }
}

/// Where a gateway sends a message.
pub struct Routed {
    /// None if the message does not say.
    pub member: Option<CompactString>,
    pub is_untappable: bool,
}
