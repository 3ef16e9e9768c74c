//! The headers in which a gateway tells a member who is calling.
//!
//! They count only on a connection that a gateway's certificate opened, and on a sibling's forward of such a request.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::caller::Via;
use crate::contract::{AuthMethod, Identity};

/// A [`Vouch`], as URL-safe Base64 of its JSON.
pub const CALLER: HeaderName = HeaderName::from_static("mcp-operator-caller");
/// The fingerprint of the gateway's certificate, written by the replica that took its connection.
pub const CERTIFICATE: HeaderName = HeaderName::from_static("mcp-operator-certificate");

/// A gateway and its members may be of different releases, so a new field needs a default.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Vouch {
    via: Via,
    method: AuthMethod,
    provider: String,
    subject: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    client_id: String,
    groups: BTreeSet<String>,
    /// As the token has them: what they imply is for each server to say.
    scopes: BTreeSet<String>,
    roles: BTreeSet<String>,
    expires: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    statement: Option<String>,
}

/// The caller's own token never goes on. A `statement` takes its place for a member that must ask the broker.
pub fn write(identity: &Identity, via: Via, statement: Option<Arc<str>>) -> HeaderValue {
    let Identity {
        method,
        provider,
        subject,
        name,
        client_id,
        groups,
        token_scopes: scopes,
        roles,
        expires,
        ..
    } = identity.clone();
    let statement = statement.map(|it| it.to_string());
    let text = serde_json::to_vec(&Vouch {
        via,
        method,
        provider,
        subject,
        name,
        client_id,
        groups,
        scopes,
        roles,
        expires,
        statement,
    });
    BASE64_URL_SAFE_NO_PAD.encode(text.expect("it is plain data")).try_into().expect("Base64 is printable")
}

pub fn read(header: &str) -> Option<(Identity, Via)> {
    let Vouch {
        via,
        method,
        provider,
        subject,
        name,
        client_id,
        groups,
        scopes: token_scopes,
        roles,
        expires,
        statement,
    } = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(header).ok()?).ok()?;
    let (scopes, proof) = (BTreeSet::new(), statement.map(Arc::from));
    Some((
        Identity {
            method,
            provider,
            subject,
            name,
            client_id,
            groups,
            scopes,
            token_scopes,
            roles,
            expires,
            proof,
        },
        via,
    ))
}

pub fn strip(headers: &mut HeaderMap) {
    headers.remove(CALLER);
    headers.remove(CERTIFICATE);
}
