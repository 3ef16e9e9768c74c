//! The services at which people connect an account by OAuth.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use reqwest::Url;

use super::discovery;
use super::http::Http;
use super::oauth::{ClientSecrets, OAuthClient, authorize_url};
use crate::broker::core::flow::Trip;
use crate::broker::core::settings::{OAuthSettings, ServiceKind, Settings};
use crate::broker::core::tokens::Registration;
use crate::contract::Remotes;

pub struct Services {
    settings: Arc<Settings>,
    secrets: ClientSecrets,
    http: BTreeMap<String, Http>,
}

impl Services {
    /// `remotes` says where a hosted server's metadata may lead.
    pub fn new(settings: Arc<Settings>, secrets: ClientSecrets, remotes: &Remotes) -> Result<Self> {
        let mut http = BTreeMap::new();
        for (name, service) in &settings.services {
            let ServiceKind::Oauth(oauth) = &service.kind else { continue };
            let client = if oauth.resource.is_some() {
                Http::guarded(&service.ca, remotes.clone())
            } else {
                Http::new(&service.ca)
            };
            http.insert(name.clone(), client.with_context(|| format!("correct signIn.services.{name}"))?);
        }
        Ok(Self { settings, secrets, http })
    }

    pub async fn begin(&self, service: &str, flow: &str) -> Result<(Url, Trip)> {
        let ((own, http), redirect) = (self.get(service)?, self.redirect(service));
        let (trip, endpoint, client, scopes) = match &own.resource {
            None => (Trip::new(None), own.authorize_url.clone(), own.client_id.clone(), Vec::new()),
            Some(resource) => {
                let found = discovery::register(http, resource, &redirect).await?;
                let client = found.registration.id.clone();
                (
                    Trip { registration: Some(found.registration), ..Trip::new(Some(found.issuer)) },
                    found.authorize_url,
                    client,
                    found.scopes,
                )
            }
        };
        let scope = if own.scopes.is_empty() { &scopes } else { &own.scopes }.join(" ");
        let more = [("scope", &*scope), ("resource", own.resource.as_deref().unwrap_or_default())];
        let more = more.into_iter().chain(own.parameters.iter().map(|(name, value)| (&**name, &**value)));
        Ok((authorize_url(&endpoint, &client, &redirect, flow, &trip, more)?, trip))
    }

    /// Each service has its own, so that none can pass its answer off as another's.
    pub fn redirect(&self, service: &str) -> String {
        format!("{}/callback/{service}", self.settings.url)
    }

    /// The one that was `registered` for a person, or else the administrator's.
    pub fn client(&self, service: &str, registered: Option<&Registration>) -> Result<OAuthClient<'_>> {
        let (own, http) = self.get(service)?;
        let registration = match registered {
            Some(registered) => registered.clone(),
            None => Registration {
                id: own.client_id.clone(),
                secret: self.secrets.read(&own.secret_name)?,
                auth: own.client_auth,
                token_url: own.token_url.clone(),
                revoke_url: own.revoke_url.clone(),
                resource: None,
            },
        };
        Ok(OAuthClient { http, registration })
    }

    fn get(&self, service: &str) -> Result<(&OAuthSettings, &Http)> {
        match (self.settings.services.get(service).map(|it| &it.kind), self.http.get(service)) {
            (Some(ServiceKind::Oauth(own)), Some(http)) => Ok((own, http)),
            _ => anyhow::bail!("{service} is no oauth service"),
        }
    }
}
