//! Fetching and keeping the keys of OIDC issuers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use http::Uri;
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, redirect};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::api::Provider;
use crate::contract::CA_VARIABLE;
use crate::jwt::KeySet;

/// By provider name. They outlive a change of policy, so that one during an issuer's outage locks nobody out.
#[derive(Default)]
pub struct Issuers {
    known: Mutex<HashMap<String, Arc<Issuer>>>,
    fetches: Arc<AtomicU64>,
}

struct Issuer {
    provider: Provider,
    known: Mutex<Option<(Arc<KeySet>, Instant)>>,
    /// Held while fetching, so that there is one fetch at a time.
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

impl Issuers {
    /// The provider's keys. They are fetched again first if they lack `key_id`, and in the background if they are old.
    pub async fn keys(&self, provider: &Provider, key_id: Option<&str>) -> Result<Arc<KeySet>, Failure> {
        let issuer = self.issuer(provider);
        let known = issuer.known.lock().clone().filter(|(keys, _)| keys.knows(key_id));
        // A task of its own, so that a client that leaves cannot cut short a fetch that others wait for.
        let refresh = || tokio::spawn(issuer.clone().refresh(self.fetches.clone()));
        match known {
            Some((keys, fetched)) => {
                if fetched.elapsed() > limits::ISSUER_KEYS_FRESH && issuer.last_attempt.try_lock().is_ok() {
                    refresh();
                }
                Ok(keys)
            }
            None => {
                _ = refresh().await;
                issuer.known.lock().clone().map(|(keys, _)| keys).ok_or(Failure::IssuerUnreachable)
            }
        }
    }

    /// How often any issuer's keys were replaced.
    pub fn fetches(&self) -> u64 {
        self.fetches.load(Ordering::Relaxed)
    }

    fn issuer(&self, provider: &Provider) -> Arc<Issuer> {
        let source = |it: &Provider| (it.issuer.clone(), it.jwks_uri.clone(), it.ca.clone());
        let mut issuers = self.known.lock();
        if let Some(issuer) =
            issuers.get(&provider.name).filter(|issuer| source(&issuer.provider) == source(provider))
        {
            return issuer.clone();
        }
        let issuer = Arc::new(Issuer {
            provider: provider.clone(),
            known: Mutex::default(),
            last_attempt: Default::default(),
        });
        issuers.insert(provider.name.clone(), issuer.clone());
        issuer
    }
}

impl Issuer {
    /// Asks the issuer at most once in a while, however many unknown key ids arrive. A failure keeps the old keys.
    async fn refresh(self: Arc<Self>, fetches: Arc<AtomicU64>) {
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_some_and(|attempt| attempt.elapsed() < limits::ISSUER_PAUSE) {
            return;
        }
        match timeout(limits::ANSWER_TIMEOUT, fetch(&self.provider)).await.context("timed out").flatten() {
            Ok(keys) => {
                *self.known.lock() = Some((Arc::new(keys), Instant::now()));
                fetches.fetch_add(1, Ordering::Relaxed);
            }
            Err(error) => {
                tracing::warn!(provider = self.provider.name, "cannot fetch the issuer's keys: {error:#}")
            }
        }
        *last_attempt = Some(Instant::now());
    }
}

async fn fetch(provider: &Provider) -> Result<KeySet> {
    let client = client(provider)?;
    let location = match &provider.jwks_uri {
        Some(location) => location.clone(),
        None => discover(&client, &provider.issuer).await?,
    };
    let keys = KeySet::parse(&get(&client, &location).await?);
    ensure!(keys.knows(None), "{location} has no key for verifying");
    Ok(keys)
}

async fn discover(client: &Client, issuer: &str) -> Result<String> {
    let url: Uri = issuer.parse()?;
    let origin = format!(
        "{}://{}",
        url.scheme_str().unwrap_or_default(),
        url.authority().context("the issuer has no host")?
    );
    let path = url.path().trim_end_matches('/');
    let mut document = get(client, &format!("{origin}{path}/.well-known/openid-configuration")).await;
    for name in ["oauth-authorization-server", "openid-configuration"] {
        if document.is_err() {
            document = get(client, &format!("{origin}/.well-known/{name}{path}")).await.or(document);
        }
    }
    let document = document?;
    ensure!(
        document["issuer"] == issuer,
        "the issuer calls itself {}: write that in the spec",
        document["issuer"]
    );
    let location = document["jwks_uri"].as_str().context("the issuer names no jwks_uri")?;
    ensure!(
        location.starts_with("https://") || url.scheme_str() == Some("http"),
        "the issuer's jwks_uri is not https"
    );
    Ok(location.to_owned())
}

async fn get(client: &Client, url: &str) -> Result<Value> {
    let request = client.get(url).header("accept", "application/json");
    let response = request.send().await.with_context(|| format!("cannot reach {url}"))?;
    ensure!(response.status().is_success(), "{url} answered {}", response.status());
    let body = Limited::new(reqwest::Body::from(response), limits::ISSUER_DOCUMENT)
        .collect()
        .await
        .map_err(anyhow::Error::from_boxed)?;
    Ok(serde_json::from_slice(&body.to_bytes())?)
}

/// It takes the proxy that the usual variables name.
fn client(provider: &Provider) -> Result<Client> {
    let builder = Client::builder().user_agent("mcp-adapter").redirect(redirect::Policy::none());
    let builder = match &provider.ca {
        Some(pem) => builder.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?),
        None => builder.tls_certs_merge(Certificate::from_pem_bundle(
            std::env::var(CA_VARIABLE).unwrap_or_default().as_bytes(),
        )?),
    };
    let is_local = matches!(provider.issuer.parse::<Uri>()?.host(), Some("localhost" | "127.0.0.1"));
    Ok(if is_local { builder.no_proxy() } else { builder }.build()?)
}
