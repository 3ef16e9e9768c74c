//! What a client needs before it can ask: the server's metadata, and an id.

use http::StatusCode;
use serde_json::json;

use super::message::{self, Response};
use crate::broker::core::clients::{Client, Voucher};
use crate::broker::core::refusal::{Cause, Result};
use crate::broker::core::settings::Settings;

const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

/// RFC 8414.
pub fn describe(Settings { url, .. }: &Settings) -> Response {
    let document = json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": format!("{url}/token"),
        "registration_endpoint": format!("{url}/register"),
        "revocation_endpoint": format!("{url}/revoke"),
        "jwks_uri": format!("{url}/jwks"),
        "response_types_supported": ["code"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    });
    message::json(StatusCode::OK, &document)
}

/// RFC 7591. It stores nothing. Whatever else the client asks for, it is told what it gets.
pub fn register(settings: &Settings, body: &[u8]) -> Result<Response> {
    let metadata = serde_json::from_slice(body)
        .map_err(|_| Cause::InvalidRequest.saying("Send the client's metadata as JSON"))?;
    let mut client = Client::described(&metadata, Voucher::Nobody);
    let registered = json!({
        "client_id": client.register(&settings.clients)?,
        "client_name": client.name,
        "redirect_uris": client.redirects,
        "token_endpoint_auth_method": "none",
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    });
    Ok(message::json(StatusCode::CREATED, &registered))
}
