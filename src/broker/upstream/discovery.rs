//! Finding the authorization server of a hosted MCP server, and registering there, as any MCP client would.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::http::{Http, secure, send};
use crate::broker::core::limits;
use crate::broker::core::settings::ClientAuth;
use crate::broker::core::tokens::Registration;
use crate::contract::METADATA_PATH;

#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

#[derive(Deserialize)]
struct Authority {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    registration_endpoint: String,
    revocation_endpoint: Option<String>,
    #[serde(default)]
    code_challenge_methods_supported: Vec<String>,
    #[serde(default)]
    authorization_response_iss_parameter_supported: bool,
}

pub struct Discovered {
    pub registration: Registration,
    pub authorize_url: String,
    /// With whether it promises to name itself in its answer.
    pub issuer: (String, bool),
    pub scopes: Vec<String>,
}

pub async fn register(http: &Http, resource: &str, redirect: &str) -> Result<Discovered> {
    let (origin, path) = split(resource)?;
    let described = Resource::deserialize(
        http.get_any([format!("{origin}{METADATA_PATH}{path}"), format!("{origin}{METADATA_PATH}")]).await?,
    )?;
    let (own_origin, own_path) = split(&described.resource)?;
    ensure!(
        own_origin == origin && format!("{path}/").starts_with(&format!("{own_path}/")),
        "it calls itself {:.200}",
        described.resource
    );

    let issuer = described.authorization_servers.first().context("it names no authorization server")?;
    let (origin, path) = split(issuer)?;
    let places = ["oauth-authorization-server", "openid-configuration"]
        .map(|name| format!("{origin}/.well-known/{name}{path}"));
    let authority = Authority::deserialize(
        http.get_any(places.into_iter().chain([format!("{origin}{path}/.well-known/openid-configuration")]))
            .await?,
    )?;
    ensure!(
        split(&authority.issuer)? == (origin, path),
        "its authorization server calls itself {:.200}",
        authority.issuer
    );
    ensure!(
        authority.code_challenge_methods_supported.iter().any(|it| it == "S256"),
        "its authorization server has no PKCE"
    );

    let metadata = json!({"client_name": "mcp-operator", "redirect_uris": [redirect], "token_endpoint_auth_method": "none", "grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"]});
    let (status, client) = send(
        http.request(Method::POST, &authority.registration_endpoint)?.json(&metadata),
        limits::UPSTREAM_ANSWER,
    )
    .await?;
    let id =
        client["client_id"].as_str().with_context(|| format!("it answered {status} to a registration"))?;
    let registration = Registration {
        id: id.into(),
        secret: client["client_secret"].as_str().map(String::from),
        auth: if client["token_endpoint_auth_method"] == "client_secret_basic" {
            ClientAuth::Basic
        } else {
            ClientAuth::Post
        },
        token_url: authority.token_endpoint,
        revoke_url: authority.revocation_endpoint,
        resource: Some(resource.into()),
    };
    let issuer = (authority.issuer, authority.authorization_response_iss_parameter_supported);
    Ok(Discovered {
        registration,
        authorize_url: authority.authorization_endpoint,
        issuer,
        scopes: described.scopes_supported,
    })
}

/// The origin, and the path with no final slash.
fn split(url: &str) -> Result<(String, String)> {
    let url = secure(url)?;
    Ok((url.origin().ascii_serialization(), url.path().trim_end_matches('/').into()))
}
