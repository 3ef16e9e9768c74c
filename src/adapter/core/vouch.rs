//! The headers in which a gateway tells a member who is calling.
//!
//! They count only on a connection that a gateway's certificate opened, and on a sibling's forward of such a request.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::caller::{AuthMethod, Identity, Via};

/// A [`Vouch`], as URL-safe Base64 of its JSON.
pub const CALLER: HeaderName = HeaderName::from_static("mcp-operator-caller");
/// The fingerprint of the gateway's certificate, written by the replica that took its connection.
pub const CERTIFICATE: HeaderName = HeaderName::from_static("mcp-operator-certificate");

/// A gateway and its members may be of different releases, so a new field needs a default.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Vouch {
    via: Via,
    method: AuthMethod,
    provider: String,
    subject: String,
    groups: BTreeSet<String>,
    /// As the token has them: what they imply is for each server to say.
    scopes: BTreeSet<String>,
    roles: BTreeSet<String>,
    expires: Option<u64>,
}

pub fn write(identity: &Identity, via: Via) -> HeaderValue {
    let Identity { method, provider, subject, groups, token_scopes: scopes, roles, expires, .. } =
        identity.clone();
    let text = serde_json::to_vec(&Vouch { via, method, provider, subject, groups, scopes, roles, expires });
    BASE64_URL_SAFE_NO_PAD.encode(text.expect("it is plain data")).try_into().expect("Base64 is printable")
}

pub fn read(header: &str) -> Option<(Identity, Via)> {
    let Vouch { via, method, provider, subject, groups, scopes: token_scopes, roles, expires } =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(header).ok()?).ok()?;
    let scopes = BTreeSet::new();
    Some((Identity { method, provider, subject, groups, scopes, token_scopes, roles, expires }, via))
}

pub fn strip(headers: &mut HeaderMap) {
    headers.remove(CALLER);
    headers.remove(CERTIFICATE);
}
