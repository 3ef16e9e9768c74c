//! The chart's `signIn` values, which has their defaults.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Span;
use crate::pattern::matches_pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The issuer, which is an origin.
    pub url: String,
    pub provider: ProviderSettings,
    pub clients: ClientSettings,
    pub lifetimes: Lifetimes,
    #[serde(default)]
    pub services: BTreeMap<String, Service>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProviderSettings {
    pub issuer: String,
    pub client_id: String,
    #[serde(default)]
    pub secret_name: String,
    #[serde(default)]
    pub ca: String,
    pub scopes: Vec<String>,
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    pub claims: ClaimNames,
    #[serde(default)]
    pub require: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaimNames {
    pub subject: String,
    pub groups: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ClientSettings {
    pub redirects: Vec<String>,
    pub metadata_hosts: BTreeSet<String>,
    pub known: Vec<KnownClient>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownClient {
    pub id: String,
    pub name: String,
    pub redirects: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lifetimes {
    pub token: Span,
    pub idle: Span,
    pub grant: Span,
    pub refresh_grace: Span,
}

#[derive(Deserialize)]
pub struct Service {
    /// Patterns of `NAMESPACE/NAME`.
    servers: Vec<String>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub ca: String,
    #[serde(flatten)]
    pub kind: ServiceKind,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum ServiceKind {
    Oauth(OAuthSettings),
    Key {
        help_url: Option<String>,
    },
    Exchange {
        audience: String,
        #[serde(default)]
        scopes: Vec<String>,
    },
}

/// Either `resource`, from which the rest is discovered, or the two URLs and `client_id`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OAuthSettings {
    pub resource: Option<String>,
    pub authorize_url: String,
    pub token_url: String,
    pub revoke_url: Option<String>,
    pub client_id: String,
    pub secret_name: String,
    pub client_auth: ClientAuth,
    pub scopes: Vec<String>,
    pub parameters: BTreeMap<String, String>,
}

/// How a client's secret is sent.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ClientAuth {
    #[default]
    Post,
    Basic,
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self> {
        let read = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text));
        let mut settings: Self = read.map_err(|error| anyhow::anyhow!("correct signIn.{error}"))?;
        let url = secure_url("url", &settings.url)?;
        ensure!(
            url.path() == "/" && url.query().is_none(),
            "write signIn.url with no path, such as https://sign-in.example.com"
        );
        settings.url = url.origin().ascii_serialization();
        secure_url("provider.issuer", &settings.provider.issuer)?;
        ensure!(
            settings.provider.scopes.iter().any(|it| it == "openid"),
            "add openid to signIn.provider.scopes"
        );
        let Lifetimes { token, idle, grant, refresh_grace } = settings.lifetimes;
        ensure!(
            [refresh_grace.0, token.0, idle.0, grant.0].is_sorted() && token.0.as_secs() > 0,
            "in signIn.lifetimes, make each of refreshGrace, token, idle and grant at least as long as the one before"
        );
        for (name, service) in &mut settings.services {
            service.check(name)?;
            service.title = if service.title.is_empty() { name } else { &service.title }.clone();
        }
        Ok(settings)
    }

    /// The service, if this server may use it.
    pub fn service_for(&self, name: &str, server: &str) -> Option<&Service> {
        self.services.get(name).filter(|it| it.servers.iter().any(|pattern| matches_pattern(pattern, server)))
    }

    pub fn patterns(&self) -> BTreeMap<String, Vec<String>> {
        self.services.iter().map(|(name, service)| (name.clone(), service.servers.clone())).collect()
    }
}

impl Service {
    pub fn scopes(&self) -> &[String] {
        match &self.kind {
            ServiceKind::Oauth(OAuthSettings { scopes, .. }) | ServiceKind::Exchange { scopes, .. } => scopes,
            ServiceKind::Key { .. } => &[],
        }
    }

    fn check(&self, name: &str) -> Result<()> {
        let urls = match &self.kind {
            ServiceKind::Oauth(OAuthSettings { resource: Some(url), .. }) => vec![("oauth.resource", url)],
            ServiceKind::Oauth(it) => {
                ensure!(
                    !it.client_id.is_empty(),
                    "set signIn.services.{name}.oauth.clientId, or else its resource"
                );
                let urls = [("oauth.authorizeUrl", &it.authorize_url), ("oauth.tokenUrl", &it.token_url)];
                urls.into_iter().chain(it.revoke_url.iter().map(|url| ("oauth.revokeUrl", url))).collect()
            }
            ServiceKind::Key { help_url } => help_url.iter().map(|url| ("key.helpUrl", url)).collect(),
            ServiceKind::Exchange { .. } => Vec::new(),
        };
        urls.into_iter()
            .try_for_each(|(field, url)| secure_url(&format!("services.{name}.{field}"), url).map(drop))
    }
}

/// Credentials travel in the clear only within one machine.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

pub fn is_loopback(url: &Url) -> bool {
    url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

fn secure_url(field: &str, text: &str) -> Result<Url> {
    let url = text.parse().ok().filter(is_secure);
    url.with_context(|| {
        format!("write signIn.{field} as an https:// URL; for a private authority, add its certificate in ca")
    })
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;
    use crate::merge::merged;

    /// The chart's defaults, with these values.
    pub fn with(values: Value) -> Result<Settings> {
        let chart: Value = serde_yaml::from_str(include_str!("../../../charts/mcp-operator/values.yaml"))?;
        let defaults = ["provider", "clients", "lifetimes"].map(|name| (name, chart["signIn"][name].clone()));
        let needed = json!({"url": "https://Sign-In.example.com/", "provider": {"issuer": "https://login.example.com", "clientId": "mcp"}});
        Settings::parse(&merged(merged(Value::from_iter(defaults), needed), values).to_string())
    }

    #[test]
    fn a_mistake_names_its_value() {
        assert_eq!(with(json!({})).unwrap().url, "https://sign-in.example.com");
        let service = |kind: Value| json!({"services": {"a": merged(json!({"servers": ["*"]}), kind)}});
        for (values, help) in [
            (json!({"url": "https://example.com/sign-in"}), "signIn.url with no path"),
            (json!({"url": "http://example.com"}), "signIn.url as an https"),
            (json!({"provider": {"scopes": ["email"]}}), "add openid"),
            (json!({"lifetimes": {"refreshGrace": "1h"}}), "signIn.lifetimes"),
            (json!({"lifetimes": {"token": "soon"}}), "signIn.lifetimes.token"),
            (service(json!({"oauth": {"clientId": "a"}})), "signIn.services.a.oauth.authorizeUrl"),
            (service(json!({"key": {"helpUrl": "javascript:alert(1)"}})), "signIn.services.a.key.helpUrl"),
            (service(json!({})), "signIn.services.a"),
        ] {
            let error = with(values).err().unwrap().to_string();
            assert!(error.contains(help), "{error}");
        }
    }
}
