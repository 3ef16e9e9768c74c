//! The tokens that clients get from the broker, and those that it gets from the provider and from services.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::limits;
use super::settings::ClientAuth;
use crate::contract::Secret;
use crate::seal::Sealed;

/// For what is sealed and has its end elsewhere.
pub const UNDATED: Duration = Duration::from_hours(100 * 365 * 24);

/// A refresh token. It outlives upgrades, so a new field needs a default.
#[derive(Clone, Deserialize, Serialize)]
pub struct Pass {
    /// The name of the `MCPPerson`.
    pub person: String,
    pub grant: String,
    pub generation: i64,
    #[serde(default)]
    pub issued: u64,
    /// The client's short id.
    pub client: String,
    pub server: String,
    /// Those that the person consented to, whether or not they may hold them.
    pub scopes: BTreeSet<String>,
}

impl Sealed for Pass {
    const PURPOSE: &str = "refresh";
    const LIFETIME: Duration = UNDATED;
}

#[derive(Deserialize, Serialize)]
pub struct Code {
    pub pass: Pass,
    pub challenge: String,
    pub redirect: String,
}

impl Sealed for Code {
    const PURPOSE: &str = "code";
    const LIFETIME: Duration = limits::CODE;
}

/// PKCE's `S256`.
pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, verifier.as_bytes()))
}

/// What a provider or a service has issued, or a key that was pasted.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub issued: u64,
    pub expires: Option<u64>,
}

impl Tokens {
    pub fn is_due(&self, now: u64) -> bool {
        let ahead = |end: u64| limits::RENEW_AHEAD.as_secs().min(end.saturating_sub(self.issued) / 2);
        self.expires.is_some_and(|end| now + ahead(end) >= end)
    }

    pub fn is_good(&self, now: u64) -> bool {
        self.expires.is_none_or(|end| now < end)
    }

    pub fn secret(&self) -> Secret {
        Secret { value: self.access.clone(), issued: self.issued }
    }
}

/// Whether it can stand in a header or a variable.
pub fn is_credential(text: &str) -> bool {
    (1..=limits::CREDENTIAL).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The broker as someone else's OAuth client.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub id: String,
    pub secret: Option<String>,
    pub auth: ClientAuth,
    pub token_url: String,
    pub revoke_url: Option<String>,
    /// RFC 8707's, for a hosted MCP server.
    pub resource: Option<String>,
}
