//! The broker as an OAuth client, of the provider or of a service.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use http::Method;
use reqwest::{RequestBuilder, Url};
use serde_json::Value;

use super::http::{Http, secure, send};
use crate::broker::core::flow::Trip;
use crate::broker::core::limits;
use crate::broker::core::settings::ClientAuth;
use crate::broker::core::tokens::{Registration, Tokens, challenge_of, is_credential};
use crate::system::now;

/// The second is GitHub's.
const GRANT_REFUSED: [&str; 2] = ["invalid_grant", "bad_refresh_token"];
/// These say nothing of the person.
const OUTAGES: [&str; 4] = ["server_error", "temporarily_unavailable", "slow_down", "invalid_client"];

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("it has ended the grant")]
    GrantRefused,
    /// With OAuth's name for the reason. Its description could quote a token.
    #[error("it answered {0}")]
    Rejected(String),
    #[error(transparent)]
    Outage(#[from] anyhow::Error),
}

/// The folder in which each Secret is mounted under its name. They are read at each use, so a new value needs no restart.
#[derive(Clone)]
pub struct ClientSecrets(pub PathBuf);

impl ClientSecrets {
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let read = || {
            std::fs::read_to_string(self.0.join(name).join("clientSecret"))
                .with_context(|| format!("Secret {name:?} needs the key clientSecret"))
        };
        (!name.is_empty()).then(|| Ok(read()?.trim().to_owned())).transpose()
    }
}

/// Where a trip begins. `more` cannot replace what makes it safe.
pub fn authorize_url<'p>(
    endpoint: &str,
    client: &'p str,
    redirect: &'p str,
    flow: &str,
    trip: &Trip,
    more: impl Iterator<Item = (&'p str, &'p str)>,
) -> Result<Url> {
    let (mut url, state, challenge) =
        (secure(endpoint)?, format!("{flow}.{}", trip.nonce), challenge_of(&trip.verifier));
    let own = [
        ("response_type", "code"),
        ("client_id", client),
        ("redirect_uri", redirect),
        ("state", &state),
        ("code_challenge", &challenge),
        ("code_challenge_method", "S256"),
    ];
    let more = more.filter(|(name, value)| !value.is_empty() && own.iter().all(|it| it.0 != *name));
    url.query_pairs_mut().extend_pairs(own).extend_pairs(more);
    Ok(url)
}

pub struct OAuthClient<'h> {
    pub http: &'h Http,
    pub registration: Registration,
}

impl OAuthClient<'_> {
    /// Each gives the tokens, and any ID token.
    pub async fn redeem(
        &self,
        code: &str,
        redirect: &str,
        trip: &Trip,
    ) -> Result<(Tokens, Option<String>), TokenError> {
        self.tokens(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect),
            ("code_verifier", &trip.verifier),
        ])
        .await
    }

    pub async fn refresh(&self, token: &str) -> Result<(Tokens, Option<String>), TokenError> {
        let (mut tokens, id) =
            self.tokens(&[("grant_type", "refresh_token"), ("refresh_token", token)]).await?;
        tokens.refresh.get_or_insert(token.into());
        Ok((tokens, id))
    }

    pub async fn tokens(&self, fields: &[(&str, &str)]) -> Result<(Tokens, Option<String>), TokenError> {
        let resource = self.registration.resource.as_deref().map(|it| ("resource", it));
        let (request, issued) =
            (self.post(&self.registration.token_url, fields.iter().copied().chain(resource))?, now());
        let (status, answer) = send(request.timeout(limits::TOKEN_TIMEOUT), limits::UPSTREAM_ANSWER).await?;
        let text = |name: &str| answer[name].as_str().filter(|it| !it.is_empty()).map(String::from);
        // GitHub sends its errors with 200.
        match (text("error").filter(|_| !status.is_server_error() && status != 429), text("access_token")) {
            (Some(code), _) if GRANT_REFUSED.contains(&&*code) => Err(TokenError::GrantRefused),
            // A client that was registered for one person is theirs to replace.
            (Some(code), _)
                if OUTAGES.contains(&&*code) && !(code == "invalid_client" && resource.is_some()) =>
            {
                Err(anyhow!("it answered {code}").into())
            }
            (Some(code), _) => Err(TokenError::Rejected(error_name(&code).into())),
            (_, Some(access)) if status.is_success() && is_credential(&access) => {
                let expires =
                    seconds(&answer["expires_in"]).filter(|it| *it > 0).map(|it| issued.saturating_add(it));
                Ok((Tokens { access, refresh: text("refresh_token"), issued, expires }, text("id_token")))
            }
            _ => Err(anyhow!("it answered {status} with no usable token").into()),
        }
    }

    /// RFC 7009. Says whether the service confirmed it.
    pub async fn revoke(&self, tokens: &Tokens) -> Result<bool> {
        let Some(url) = &self.registration.revoke_url else { return Ok(false) };
        let token = tokens.refresh.as_ref().unwrap_or(&tokens.access);
        Ok(send(self.post(url, [("token", token.as_str())].into_iter())?, limits::UPSTREAM_ANSWER)
            .await?
            .0
            .is_success())
    }

    fn post<'f>(
        &'f self,
        url: &str,
        fields: impl Iterator<Item = (&'f str, &'f str)>,
    ) -> Result<RequestBuilder> {
        let (Registration { id, secret, auth, .. }, mut fields) =
            (&self.registration, Vec::from_iter(fields));
        let request = self.http.request(Method::POST, url)?;
        if let (Some(secret), ClientAuth::Basic) = (secret, auth) {
            let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
            return Ok(request.basic_auth(encoded(id), Some(encoded(secret))).form(&fields));
        }
        fields.extend(
            [("client_id", id.as_str())].into_iter().chain(secret.as_deref().map(|it| ("client_secret", it))),
        );
        Ok(request.form(&fields))
    }
}

fn error_name(code: &str) -> &str {
    let is_name = code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if is_name { code } else { "an error" }
}

/// Some send a number as a string.
fn seconds(value: &Value) -> Option<u64> {
    value.as_f64().map(|it| it as u64).or_else(|| value.as_str()?.parse().ok())
}
