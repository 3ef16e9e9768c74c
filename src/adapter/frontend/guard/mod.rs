//! The checks that a request passes before the server sees a byte of it.

pub mod access;
mod auth;
pub mod body;
pub mod challenge;
pub mod cors;
pub mod legacy;
pub mod modern;
mod origin;
mod rate;
mod view;

use std::sync::Arc;

use auth::Authenticator;
pub use auth::Issuers;
use http::{HeaderMap, HeaderValue, header};
pub use origin::AllowedOrigins;
use rate::Rates;
use view::KnownMatches;
pub use view::View;

use crate::adapter::core::caller::{Authenticated, Caller};
use crate::adapter::core::failure::Failure;
use crate::api::Limits;
use crate::contract::{Policy, Signer};
use crate::protocol::message::Message;
use crate::protocol::names::{meta, method};
use crate::protocol::{Era, LEGACY_VERSIONS, headers};

/// The TypeScript SDK still takes this revision, which came before the first published one.
const FIRST_DRAFT: &str = "2024-10-07";

/// One policy, in the form in which requests are checked against it.
pub struct Guard {
    pub policy: Arc<Policy>,
    pub matches: KnownMatches,
    is_readable: bool,
    origins: AllowedOrigins,
    authenticator: Authenticator,
    rates: Option<Rates>,
}

impl Guard {
    /// With no policy, it refuses everything.
    pub fn new(policy: Option<Policy>, signer: Signer) -> Self {
        let is_readable = policy.is_some();
        let policy = policy.unwrap_or_else(|| Policy::closed(&Limits::default()));
        Self {
            matches: KnownMatches::default(),
            is_readable,
            origins: AllowedOrigins::new(&policy.allowed_origins),
            authenticator: Authenticator::new(&policy, signer),
            rates: Rates::new(&policy.per_replica),
            policy: Arc::new(policy),
        }
    }

    /// The request's origin, if it has one and that one is allowed.
    pub fn check_origin<'h>(&self, headers: &'h HeaderMap) -> Result<Option<&'h HeaderValue>, Failure> {
        if !self.is_readable {
            return Err(Failure::UnreadablePolicy);
        }
        match headers::agreed(headers, &header::ORIGIN) {
            Some(None) => Ok(None),
            Some(Some(origin)) if origin.to_str().is_ok_and(|origin| self.origins.allow(origin)) => {
                Ok(Some(origin))
            }
            _ => Err(Failure::Origin),
        }
    }

    /// Whether the server takes any request with these headers, whoever sends it.
    pub fn check_open(&self, headers: &HeaderMap) -> Result<(), Failure> {
        self.check_origin(headers)?;
        if self.policy.disabled { Err(Failure::Disabled) } else { Ok(()) }
    }

    /// All that is decided from the headers.
    pub async fn identify(
        &self,
        issuers: &Issuers,
        headers: &HeaderMap,
    ) -> Result<Arc<Authenticated>, Failure> {
        self.check_open(headers)?;
        self.authenticator.authenticate(&self.policy, issuers, headers).await
    }

    /// Takes one request out of the caller's allowance.
    pub fn check_rate(&self, caller: &Caller) -> Result<(), Failure> {
        self.rates.as_ref().map_or(Ok(()), |rates| rates.spend(caller))
    }
}

/// A lax server would run a call that has no id, and no check of requests would have seen it.
pub fn check_shape(message: &Message) -> Result<(), Failure> {
    match message {
        Message::Notification(it) if !it.method.starts_with("notifications/") => Err(Failure::malformed(
            format!("Invalid message: {:.128} is a request, so it needs an `id`", it.method),
        )),
        _ => Ok(()),
    }
}

/// A request is modern if its body or its version header says so. With neither, it is legacy.
pub fn era(headers: &HeaderMap, message: Option<&Message>) -> Result<Era, Failure> {
    let by_body = matches!(message, Some(Message::Request(_, it) | Message::Notification(it)) if it.meta.has(meta::VERSION));
    // The header of an `initialize` says nothing yet, and the official servers do not read it.
    let is_handshake = matches!(message, Some(Message::Request(_, it)) if it.method == method::INITIALIZE);
    let by_header =
        headers::single(headers, &headers::VERSION).map_err(Failure::BadRequest)?.is_some_and(|version| {
            !LEGACY_VERSIONS.contains(&version) && version != FIRST_DRAFT && !is_handshake
        });
    Ok(if by_body || by_header { Era::Modern } else { Era::Legacy })
}
