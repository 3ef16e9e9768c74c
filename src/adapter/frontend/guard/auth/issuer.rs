//! Fetching and keeping the keys of OIDC issuers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Uri;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::jwt::KeySet;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::api::Provider;

type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Empty<Bytes>>;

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
    let request =
        http::Request::get(url).header("accept", "application/json").header("user-agent", "mcp-adapter");
    let response =
        client.request(request.body(Empty::new())?).await.with_context(|| format!("cannot reach {url}"))?;
    ensure!(response.status().is_success(), "{url} answered {}", response.status());
    let body = Limited::new(response.into_body(), limits::ISSUER_DOCUMENT)
        .collect()
        .await
        .map_err(anyhow::Error::from_boxed)?;
    Ok(serde_json::from_slice(&body.to_bytes())?)
}

fn client(provider: &Provider) -> Result<Client> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(match &provider.ca {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let tls =
        rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
    Ok(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector))
}
