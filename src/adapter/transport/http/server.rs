//! A Streamable HTTP server: where it is, and which headers it gets.

use anyhow::{Context, Result, ensure};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};

use super::connections::Connections;
use crate::api::{Header, Http};
use crate::protocol::headers::PARAM_PREFIX;

const USUAL_HEADERS: usize = 12;
const TRACE_CONTEXT: [&str; 3] = ["traceparent", "tracestate", "baggage"];

/// The callers' headers that `forwardHeaders` lets through.
pub type Forwarded = Vec<(HeaderName, HeaderValue)>;

pub struct HttpServer {
    pub(super) connections: Connections,
    pub(super) path: Uri,
    host: HeaderValue,
    added: HeaderMap,
    forwarded: Vec<HeaderName>,
}

impl HttpServer {
    pub fn new(url: Uri, settings: &Http) -> Result<Self> {
        ensure!(
            url.scheme_str() == Some("http"),
            "the upstream must be an http:// URL, such as http://localhost:3000/mcp"
        );
        let address = format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(80));
        let (host, path) =
            (address.parse()?, url.path_and_query().map_or("/", |path| path.as_str()).parse()?);
        let added = settings.headers.iter().map(resolve).collect::<Result<_>>()?;
        let forwarded =
            settings.forward_headers.iter().map(|name| name.0.parse()).collect::<Result<_, _>>()?;
        Ok(Self { connections: Connections::new(address), path, host, added, forwarded })
    }

    pub fn forwarded(&self, client: &HeaderMap) -> Forwarded {
        let values = |name: &HeaderName| {
            client.get_all(name).iter().map(|value| (name.clone(), value.clone())).collect::<Vec<_>>()
        };
        self.forwarded.iter().flat_map(values).collect()
    }

    /// Only listed headers pass, because some servers let a header choose the tenant or their own
    /// upstream's URL. Of two with one name, the operator's wins over the caller's.
    pub(super) fn headers_for(&self, client: &HeaderMap) -> HeaderMap {
        let allowed = |name: &HeaderName| {
            name.as_str().starts_with(PARAM_PREFIX)
                || TRACE_CONTEXT.contains(&name.as_str())
                || self.forwarded.contains(name)
        };
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        for (name, value) in client.iter().filter(|(name, _)| allowed(name)) {
            headers.append(name, value.clone());
        }
        headers.extend(self.added.clone());
        headers.insert(header::HOST, self.host.clone());
        headers
    }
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
