//! An HTTP server: where it is, and which headers it gets.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use futures::future::join;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, Uri, header};
use http_body_util::Full;
use hyper::body::Incoming;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::connections::Connections;
use super::dialer::Dialer;
use super::status::{Status, shows_rate_limit};
use crate::adapter::core::limits;
use crate::adapter::core::secrets::{self, Concealed};
use crate::api::Header;
use crate::contract::{Fault, Workload};
use crate::protocol::headers::describes_request;

const USER_AGENT: &str = concat!("mcp-adapter/", env!("CARGO_PKG_VERSION"));
const USUAL_HEADERS: usize = 12;

/// Those of a client's headers that go on to the server.
pub type Forwarded = Vec<(HeaderName, HeaderValue)>;

pub struct HttpServer {
    /// Whether it has only the HTTP+SSE transport of 2024.
    pub is_sse: bool,
    /// Whether it is not told who is calling.
    pub hides_caller: bool,
    connections: Connections,
    /// With or without a final slash, as its redirects ask.
    path: Mutex<Uri>,
    is_rate_limited: AtomicBool,
    /// Whether the last message met an error that the next may well meet too.
    is_failing: AtomicBool,
    doubt: Notify,
    origin: String,
    host: HeaderValue,
    added: HeaderMap,
    forwarded: Vec<HeaderName>,
    _concealed: Vec<Concealed>,
}

impl HttpServer {
    pub fn new(url: &Url, dialer: Dialer, workload: &Workload) -> Result<Self> {
        let mut added: HeaderMap = workload.http.headers.iter().map(resolve).collect::<Result<_>>()?;
        let from_secrets = workload.http.headers.iter().filter(|it| it.value_from.is_some());
        let whole = from_secrets.filter_map(|it| added.get(&it.name)?.to_str().ok());
        let parts =
            added.values().filter_map(|it| it.to_str().ok()).chain(url.query()).flat_map(secrets::parts_of);
        let decoded = Vec::from_iter(url.query_pairs().map(|(_, value)| value));
        let _concealed = whole
            .chain(parts)
            .chain(decoded.iter().flat_map(|it| secrets::parts_of(it)))
            .map(Concealed::new)
            .collect();
        if dialer.is_remote {
            // Many firewalls in front of hosted servers refuse a request that has none.
            added.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        }
        let forwarded = workload.http.forward_headers.iter().map(|name| name.0.parse());
        Ok(Self {
            is_sse: workload.sse,
            hides_caller: workload.remote.as_ref().is_some_and(|remote| !remote.send_caller),
            connections: Connections::new(dialer),
            path: Mutex::new(
                path_of(url).context("the URL's path has a character that must be percent-encoded")?,
            ),
            is_rate_limited: AtomicBool::new(false),
            is_failing: AtomicBool::new(false),
            doubt: Notify::new(),
            origin: url.origin().ascii_serialization(),
            host: url.authority().parse()?,
            added,
            _concealed,
            forwarded: forwarded.collect::<Result<_, _>>()?,
        })
    }

    pub fn is_remote(&self) -> bool {
        self.connections.dialer.is_remote
    }

    /// Says that a caller has found the server wanting, so that a remote one need not wait for its next probe.
    pub fn doubt(&self) {
        if self.is_remote() {
            self.doubt.notify_one();
        }
    }

    /// Waits for a reason to probe the server early.
    pub async fn doubted(&self) {
        tokio::select! {
            _ = join(sleep(limits::REMOTE_LEAST_PAUSE), self.doubt.notified()) => {}
            () = self.connections.dialer.rules_changed() => {}
        }
    }

    pub fn is_rate_limited(&self) -> bool {
        self.is_rate_limited.load(Ordering::Relaxed)
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    pub async fn reach(&self) -> Result<(), Fault> {
        self.connections.dialer.connect().await.map(drop)
    }

    /// Sends a request to `target`, or else to the endpoint, and follows a local server's redirects within its origin.
    /// `content` is asked again for each redirect, so that no other request pays for a copy.
    pub(super) async fn send(
        &self,
        method: Method,
        target: Option<&Uri>,
        content: impl Fn() -> (HeaderMap, Vec<u8>),
    ) -> Result<(Status, Response<Incoming>), Fault> {
        let (mut path, mut redirects) = (target.cloned().unwrap_or_else(|| self.path.lock().clone()), 0);
        loop {
            let (headers, body) = content();
            let mut request = Request::new(Full::from(body));
            (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
                (method.clone(), path.clone(), headers);
            let response = self.connections.send(request).await?;
            let status = match (response.status().as_u16(), self.is_remote()) {
                (301 | 302 | 307 | 308, true) => return Err(Fault::Redirects),
                (303, true) => Status::Refused,
                // It is about the adapter's credential, and is nothing that a caller could act on.
                (403, true) => Status::Unauthorized,
                _ => Status::of(&method, response.status(), response.headers()),
            };
            if shows_rate_limit(response.status(), response.headers()) {
                self.is_rate_limited.store(true, Ordering::Relaxed);
            }
            let location = (status == Status::Redirect && redirects < limits::REDIRECTS)
                .then(|| self.within_origin(&path, response.headers().get(header::LOCATION)?.as_bytes()));
            if let Some(next) = location.flatten() {
                (path, redirects) = (next, redirects + 1);
                continue;
            }
            if method == Method::POST {
                let is_failing =
                    matches!(status, Status::Unauthorized | Status::Forbidden | Status::ServerError);
                self.is_failing.store(is_failing, Ordering::Relaxed);
                if redirects > 0 && status.is_success() {
                    self.learn_slash(path);
                }
            }
            return Ok((status, response));
        }
    }

    /// Any other redirect may be meant for one request or one caller, so it is never remembered.
    fn learn_slash(&self, redirected: Uri) {
        let mut path = self.path.lock();
        if path.path().trim_end_matches('/') == redirected.path().trim_end_matches('/')
            && path.query() == redirected.query()
        {
            *path = redirected;
        }
    }

    /// The path that an `endpoint` event names.
    pub(super) fn endpoint(&self, reference: &[u8]) -> Option<Uri> {
        self.within_origin(&self.path.lock(), reference)
    }

    fn within_origin(&self, base: &Uri, reference: &[u8]) -> Option<Uri> {
        let base = Url::parse(&format!("{}{base}", self.origin)).ok()?;
        let url =
            base.join(str::from_utf8(reference).ok()?).ok().filter(|url| url.origin() == base.origin())?;
        path_of(&url)
    }

    pub fn forwarded(&self, client: &HeaderMap) -> Forwarded {
        let values = |name: &HeaderName| {
            client.get_all(name).iter().map(|value| (name.clone(), value.clone())).collect::<Vec<_>>()
        };
        self.forwarded.iter().flat_map(values).collect()
    }

    pub(super) fn is_any_forwarded(&self, passed: &Forwarded) -> bool {
        passed.iter().any(|(name, _)| self.forwarded.contains(name))
    }

    /// Only listed headers pass, because some servers let a header choose the tenant or their own upstream's URL.
    pub(super) fn passed(&self, client: &HeaderMap) -> Forwarded {
        let allowed = |name: &HeaderName| describes_request(name) || self.forwarded.contains(name);
        client
            .iter()
            .filter(|(name, _)| allowed(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// Of two headers with one name, the operator's wins over the caller's.
    pub(super) fn headers_with(&self, passed: &Forwarded) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        for (name, value) in passed {
            headers.append(name, value.clone());
        }
        if !self.added.is_empty() {
            headers.extend(self.added.clone());
        }
        headers.insert(header::HOST, self.host.clone());
        headers
    }
}

pub(super) fn path_of(url: &Url) -> Option<Uri> {
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("{}{query}", url.path()).parse().ok()
}

fn resolve(header: &Header) -> Result<(HeaderName, HeaderValue)> {
    let (name, variable) = (&header.name, header.variable());
    let text = header.value.clone().or_else(|| std::env::var(&variable).ok());
    let text = text.with_context(|| {
        format!("the {name} header comes from a Secret: put its value in the variable {variable}")
    })?;
    // A Secret made from a file usually ends in a line break.
    let mut value = HeaderValue::from_str(text.trim())
        .with_context(|| format!("the value of the {name} header must be one line"))?;
    value.set_sensitive(true);
    Ok((name.parse()?, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reference_leads_out_of_the_origin() {
        let url = "http://localhost:3000/a/sse".parse().unwrap();
        let server = HttpServer::new(&url, Dialer::local(&url).unwrap(), &Workload::default()).unwrap();
        for (reference, expected) in [
            ("/in?session=1", Some("/in?session=1")),
            ("in", Some("/a/in")),
            ("http://LOCALHOST:3000/mcp/#x", Some("/mcp/")),
            ("http://localhost:3001/mcp", None),
            ("https://localhost:3000/mcp", None),
            ("//other.test/mcp", None),
            ("http://localhost:3000@other.test/", None),
        ] {
            assert_eq!(
                server.endpoint(reference.as_bytes()).map(|it| it.to_string()).as_deref(),
                expected,
                "{reference}"
            );
        }
    }
}
