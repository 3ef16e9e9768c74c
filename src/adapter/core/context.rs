//! What the layers below the frontend know of a client's request.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use super::caller::{Authenticated, Caller};
use super::drain::Drain;
use super::people::Person;
use super::shares::Claimant;
use super::tokens::Replica;
use crate::protocol::json::Json;
use crate::protocol::names::List;
use crate::seal::{Sealed, Sealer, Unsealable};
use crate::system::now;

/// Where a request came from.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Client,
    /// A sibling replica, which hands the request over. It is never forwarded again.
    Peer,
    /// A sibling that has served and recorded the request itself, and tells the others.
    Offer,
}

/// What the policy lets one caller see.
pub trait Grants: Sync {
    fn shows(&self, list: List, name: &str, item: &Json) -> bool;
}

#[derive(Clone, Copy)]
pub struct CallContext<'r> {
    pub who: &'r Authenticated,
    /// One who has signed in.
    pub person: Option<&'r Arc<Person>>,
    pub grants: &'r dyn Grants,
    pub headers: &'r HeaderMap,
    pub claimant: &'r Claimant,
    pub sealer: &'r Sealer,
    /// `spec.limits.timeout`.
    pub timeout: Duration,
    /// The address by which a token leads back here.
    pub replica: Replica,
    pub drain: &'r Drain,
}

/// On whose behalf a request goes to the server.
#[derive(Clone, Copy)]
pub struct Client<'r> {
    /// An HTTP server gets the allowed ones.
    pub headers: &'r HeaderMap,
    /// Whose memory the server's messages are. None for the adapter's own.
    pub claimant: Option<&'r Claimant>,
}

impl<'r> Client<'r> {
    /// The adapter itself.
    pub fn own(headers: &'r HeaderMap) -> Self {
        Self { headers, claimant: None }
    }
}

impl CallContext<'_> {
    pub fn caller(&self) -> &Caller {
        &self.who.caller
    }

    /// The caller, if the server is to get their own credential.
    pub fn acting_person(&self) -> Option<&Person> {
        self.person.map(Arc::as_ref).filter(|it| it.acts_as_self())
    }

    pub fn client(&self) -> Client<'_> {
        Client { headers: self.headers, claimant: Some(self.claimant) }
    }

    /// A token that only this caller can bring back, and only for the same `subject`.
    pub fn seal<T: Sealed>(&self, content: &T, subject: &str) -> String {
        self.sealer.seal(content, &self.caller().0, subject, now())
    }

    pub fn unseal<T: Sealed>(&self, token: &str, subject: &str) -> Result<T, Unsealable> {
        self.sealer.open(token, &self.caller().0, subject, now())
    }
}
