//! The company's OIDC provider.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use http::Method;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::http::{Http, send};
use super::oauth::{ClientSecrets, OAuthClient, TokenError, authorize_url};
use crate::broker::core::flow::Trip;
use crate::broker::core::limits;
use crate::broker::core::settings::{ClientAuth, Settings};
use crate::broker::core::tokens::{Registration, Tokens};
use crate::jwt::{KeySet, claimed_origin};

const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    #[serde(default)]
    authorization_response_iss_parameter_supported: bool,
    #[serde(skip)]
    keys: KeySet,
}

#[derive(Default)]
struct Discovered {
    metadata: Option<(Arc<Metadata>, Instant)>,
    last_attempt: Option<Instant>,
}

pub struct Provider {
    settings: Arc<Settings>,
    secrets: ClientSecrets,
    http: Http,
    discovered: Mutex<Discovered>,
}

impl Provider {
    pub fn new(settings: Arc<Settings>, secrets: ClientSecrets) -> Result<Self> {
        secrets.read(&settings.provider.secret_name)?;
        Ok(Self { http: Http::new(&settings.provider.ca)?, settings, secrets, discovered: Mutex::default() })
    }

    /// It is sent no `resource`, which Entra ID refuses.
    pub async fn begin(&self, flow: &str) -> Result<(Url, Trip)> {
        let (metadata, own) = (self.metadata(None).await?, &self.settings.provider);
        let trip =
            Trip::new(Some((own.issuer.clone(), metadata.authorization_response_iss_parameter_supported)));
        let (scope, redirect) = (own.scopes.join(" "), self.redirect());
        let more = [("scope", &*scope), ("nonce", &trip.nonce)]
            .into_iter()
            .chain(own.parameters.iter().map(|(name, value)| (&**name, &**value)));
        Ok((
            authorize_url(&metadata.authorization_endpoint, &own.client_id, &redirect, flow, &trip, more)?,
            trip,
        ))
    }

    /// The tokens for a code, and the claims about whoever signed in.
    pub async fn finish(&self, code: &str, trip: &Trip) -> Result<(Tokens, Value), TokenError> {
        let (tokens, id) = self.client().await?.redeem(code, &self.redirect(), trip).await?;
        let claims = self.verified(&id.context("it gave no ID token")?).await?;
        (claims["nonce"] == trip.nonce).then_some(()).context("the ID token is for another sign-in")?;
        let claims = self.with_userinfo(claims, &tokens).await?;
        Ok((tokens, claims))
    }

    pub async fn refresh(&self, token: &str) -> Result<(Tokens, Option<String>), TokenError> {
        self.client().await?.refresh(token).await
    }

    /// What it says now of the person whom it knows as `sub`.
    pub async fn claims(&self, sub: &str, id_token: Option<&str>, tokens: &Tokens) -> Result<Value> {
        let claims = match id_token {
            Some(token) => self.verified(token).await?,
            None => serde_json::json!({"sub": sub}),
        };
        ensure!(claims["sub"] == sub, "the ID token is about someone else");
        self.with_userinfo(claims, tokens).await
    }

    /// RFC 8693.
    pub async fn exchange(
        &self,
        own: &Tokens,
        audience: &str,
        scopes: &[String],
    ) -> Result<Tokens, TokenError> {
        let scope = scopes.join(" ");
        let mut fields = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("subject_token", &own.access),
            ("subject_token_type", ACCESS_TOKEN),
            ("requested_token_type", ACCESS_TOKEN),
            ("audience", audience),
            ("scope", &scope),
        ];
        fields.retain(|(_, value)| !value.is_empty());
        Ok(self.client().await?.tokens(&fields).await?.0)
    }

    fn redirect(&self) -> String {
        format!("{}/callback", self.settings.url)
    }

    async fn client(&self) -> Result<OAuthClient<'_>> {
        let (metadata, own) = (self.metadata(None).await?, &self.settings.provider);
        let takes_basic = metadata
            .token_endpoint_auth_methods_supported
            .as_ref()
            .is_none_or(|all| all.iter().any(|it| it == "client_secret_basic"));
        let registration = Registration {
            id: own.client_id.clone(),
            secret: self.secrets.read(&own.secret_name)?,
            auth: if takes_basic { ClientAuth::Basic } else { ClientAuth::Post },
            token_url: metadata.token_endpoint.clone(),
            revoke_url: None,
            resource: None,
        };
        Ok(OAuthClient { http: &self.http, registration })
    }

    async fn verified(&self, id_token: &str) -> Result<Value> {
        let (own, key) = (&self.settings.provider, claimed_origin(id_token).and_then(|(_, key)| key));
        let claims = self.metadata(key.as_deref()).await?.keys.verify(
            id_token,
            &own.issuer,
            std::slice::from_ref(&own.client_id),
        );
        let claims = claims.map_err(|cause| anyhow!("the ID token {cause}"))?;
        ensure!(
            claims["sub"].is_string() && claims.get("azp").is_none_or(|it| *it == own.client_id),
            "the ID token names no subject, or another client"
        );
        Ok(claims)
    }

    /// Okta may give groups only there. Entra ID refuses a token that has scopes for another API, and has no more to say.
    async fn with_userinfo(&self, mut claims: Value, tokens: &Tokens) -> Result<Value> {
        let Some(url) = self.metadata(None).await?.userinfo_endpoint.clone() else { return Ok(claims) };
        let (status, more) =
            send(self.http.request(Method::GET, &url)?.bearer_auth(&tokens.access), limits::UPSTREAM_ANSWER)
                .await?;
        ensure!(!status.is_server_error() && status != 429, "its userinfo answered {status}");
        if let Some(more) = more.as_object().filter(|_| status.is_success()) {
            ensure!(more.get("sub") == claims.get("sub"), "its userinfo is about someone else");
            for (name, value) in more {
                claims
                    .as_object_mut()
                    .context("the claims are no object")?
                    .entry(name)
                    .or_insert(value.clone());
            }
        }
        Ok(claims)
    }

    /// It is fetched again if it is old, or lacks this key. A failure keeps what was known.
    async fn metadata(&self, key: Option<&str>) -> Result<Arc<Metadata>> {
        let mut known = self.discovered.lock().await;
        let is_good = known
            .metadata
            .as_ref()
            .is_some_and(|(it, fetched)| it.keys.knows(key) && fetched.elapsed() < limits::PROVIDER_FRESH);
        if !is_good && known.last_attempt.is_none_or(|it| it.elapsed() >= limits::PROVIDER_PAUSE) {
            match self.discover().await {
                Ok(metadata) => known.metadata = Some((Arc::new(metadata), Instant::now())),
                Err(error) => tracing::warn!("cannot read the identity provider's metadata: {error:#}"),
            }
            known.last_attempt = Some(Instant::now());
        }
        Ok(known.metadata.as_ref().context("its metadata could not be read")?.0.clone())
    }

    async fn discover(&self) -> Result<Metadata> {
        let issuer = &self.settings.provider.issuer;
        let document = self
            .http
            .get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))
            .await?;
        let metadata = Metadata::deserialize(document)?;
        ensure!(
            metadata.issuer == *issuer,
            "it calls itself {:?}: write that in signIn.provider.issuer",
            metadata.issuer
        );
        Ok(Metadata { keys: KeySet::parse(&self.http.get(&metadata.jwks_uri).await?), ..metadata })
    }
}
