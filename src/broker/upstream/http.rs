//! Requests for JSON. None follows a redirect, and no error quotes an answer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, Url, redirect};
use serde_json::Value;

use crate::broker::core::limits;
use crate::broker::core::settings::is_secure;
use crate::contract::{CA_VARIABLE, Place, Remotes};

pub struct Http {
    client: Client,
    guard: Option<Arc<Guard>>,
}

/// Keeps URLs that someone else has chosen away from the cluster's own addresses.
struct Guard(Remotes);

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let (remotes, place) =
            (self.0.clone(), Place { host: name.as_str().trim_end_matches('.').into(), is_https: true });
        Box::pin(async move {
            remotes.check_name(&place)?;
            let addresses: Vec<SocketAddr> =
                tokio::net::lookup_host((remotes.lookup_name(&place), 0)).await?.collect();
            addresses.iter().try_for_each(|it| remotes.check(&place, it.ip()))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

impl Http {
    /// For URLs that the administrator wrote. It takes the proxy that the usual variables name.
    pub fn new(ca: &str) -> Result<Self> {
        Ok(Self { client: builder(ca)?.build()?, guard: None })
    }

    pub fn guarded(ca: &str, remotes: Remotes) -> Result<Self> {
        let guard = Arc::new(Guard(remotes));
        Ok(Self { client: builder(ca)?.no_proxy().dns_resolver(guard.clone()).build()?, guard: Some(guard) })
    }

    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let url = secure(url)?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        // An address is never looked up.
        if let (Some(guard), Ok(address)) = (&self.guard, host.parse::<IpAddr>()) {
            let checked =
                guard.0.check(&Place { host: host.into(), is_https: url.scheme() == "https" }, address);
            checked.with_context(|| format!("{host} is not allowed"))?;
        }
        Ok(self.client.request(method, url).header("accept", "application/json"))
    }

    pub async fn get(&self, url: &str) -> Result<Value> {
        let (status, document) = send(self.request(Method::GET, url)?, limits::UPSTREAM_ANSWER).await?;
        ensure!(status.is_success() && document.is_object(), "{url} answered {status} with no JSON object");
        Ok(document)
    }

    /// From the first of these that has it.
    pub async fn get_any(&self, urls: impl IntoIterator<Item = String>) -> Result<Value> {
        let mut first_error = None;
        for url in urls {
            match self.get(&url).await {
                Err(error) => _ = first_error.get_or_insert(error),
                found => return found,
            }
        }
        Err(first_error.context("there is no URL to try")?)
    }
}

pub fn secure(url: &str) -> Result<Url> {
    url.parse().ok().filter(is_secure).with_context(|| format!("{url:.200} is not an https:// URL"))
}

/// An answer that is not JSON is null.
pub async fn send(request: RequestBuilder, limit: usize) -> Result<(StatusCode, Value)> {
    let response = request.send().await?;
    let status = response.status();
    let body = Limited::new(reqwest::Body::from(response), limit)
        .collect()
        .await
        .map_err(anyhow::Error::from_boxed)?;
    Ok((status, serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
}

/// `ca` has the certificates to trust, or is empty for the public ones and the installation's.
fn builder(ca: &str) -> Result<ClientBuilder> {
    let builder = Client::builder()
        .user_agent("mcp-operator")
        .redirect(redirect::Policy::none())
        .timeout(limits::UPSTREAM_TIMEOUT);
    let read = |pem: &str| {
        Certificate::from_pem_bundle(pem.as_bytes()).context("a ca cannot be read: paste it whole, in PEM")
    };
    Ok(match ca {
        "" => builder.tls_certs_merge(read(&std::env::var(CA_VARIABLE).unwrap_or_default())?),
        own => builder.tls_certs_only(read(own)?),
    })
}
