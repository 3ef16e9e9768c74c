//! Speaking MCP to a cluster's server: through a [`tunnel`], with a [`token`].

mod reply;
mod token;
pub mod tunnel;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use http_body_util::Full;
use parking_lot::Mutex;
pub use reply::Reply;
use serde_json::Value;
use token::Tokens;
pub use token::{Credentials, admitted};

use super::cluster::{Cluster, Flags};
use super::output::note;
use super::status::headline;
use crate::api::MCPServer;
use crate::contract::MCP_PATH;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Answer, Id, Invocation, Message};
use crate::protocol::names::{meta, method};
use crate::protocol::paging::{MOST_PAGES, next_cursor};
use crate::protocol::params::{self, Mirror};
use crate::protocol::profile::own_request;
use crate::protocol::{Era, headers};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Client {
    cluster: Cluster,
    /// As it was written.
    name: String,
    server: MCPServer,
    tokens: Tokens,
    /// How long a request waits for a replica that can take it.
    patience: Duration,
    /// By tool, as of the last listing.
    mirrors: Mutex<HashMap<String, Vec<Mirror>>>,
}

impl Client {
    pub async fn new(kube: &Flags, name: &str, credentials: Credentials, patience: Duration) -> Result<Self> {
        let cluster = kube.cluster().await?;
        let server = cluster.server(name).await?;
        let tokens = Tokens::new(credentials, &server)?;
        Ok(Self { cluster, name: name.into(), server, tokens, patience, mirrors: Mutex::default() })
    }

    /// Tries again only while it is certain that the server has not seen the request.
    pub async fn send(&self, method: Method, mut headers: HeaderMap, body: Bytes) -> Result<Reply> {
        headers.extend(self.tokens.header(&self.cluster).await?.map(|token| (header::AUTHORIZATION, token)));
        let accept = (header::ACCEPT, "application/json, text/event-stream");
        for (name, value) in [(header::HOST, "localhost"), (header::CONTENT_TYPE, headers::JSON), accept] {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let mut request = http::Request::builder().method(method).uri(MCP_PATH).body(Full::new(body))?;
        *request.headers_mut() = headers;
        let start = Instant::now();
        loop {
            let is_last = start.elapsed() >= self.patience;
            match tunnel::open(&self.cluster, &self.server).await {
                Ok(Some(mut connection)) => {
                    let sent = connection.send_request(request.clone()).await;
                    let response =
                        sent.context("the connection broke, so the request's outcome is unknown")?;
                    if is_last || response.status() != StatusCode::SERVICE_UNAVAILABLE {
                        return Ok(Reply::new(response));
                    }
                }
                Ok(None) if is_last => {
                    bail!("no replica is ready. {}", headline(&self.cluster.server(&self.name).await?))
                }
                Err(error) if is_last => return Err(error),
                _ => {}
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// The headers that 2026-07-28 wants with this message.
    pub fn mirror(&self, message: &Invocation) -> HeaderMap {
        let mut sent = HeaderMap::new();
        sent.extend(
            message.meta.read::<String>(meta::VERSION).map(|it| (headers::VERSION, headers::encode(&it))),
        );
        headers::mirror(message, &mut sent);
        if let Some(tool) = message.name().filter(|_| message.method == method::CALL_TOOL) {
            for mirror in self.mirrors.lock().get(&*tool).into_iter().flatten() {
                mirror.write(&message.params, &mut sent);
            }
        }
        sent
    }

    /// The server's answer to a modern request. The adapter's refusal is an error.
    pub async fn ask(&self, request: &Invocation, notify: impl Fn(Invocation)) -> Result<Answer> {
        let body = request.encode(Some(&Id::from(1))).into();
        let mut reply = self.send(Method::POST, self.mirror(request), body).await?;
        while let Some(text) = reply.next().await? {
            match (Message::parse(&text), reply.status.as_u16()) {
                (Ok(Message::Response(_, Err(refusal))), 401 | 403) => {
                    bail!("{refusal}. {}", self.tokens.advice().await)
                }
                (Ok(Message::Response(_, Err(refusal))), 413 | 429 | 503) => bail!(refusal),
                (Ok(Message::Response(_, answer)), _) => return Ok(answer),
                (Ok(Message::Notification(notification)), _) => notify(notification),
                _ => {}
            }
        }
        bail!("the response ended early, so the request's outcome is unknown")
    }

    pub async fn tools(&self) -> Result<Vec<Value>> {
        let (mut tools, mut names, mut cursor) = (Vec::new(), HashSet::new(), None);
        for _ in 0..MOST_PAGES {
            let request = own_request(
                Era::Modern,
                method::LIST_TOOLS,
                Object::default().with_some("cursor", cursor.clone()),
            );
            let page = self.ask(&request, drop).await?.context("the server does not list its tools")?;
            if let Some(missing) = page.object("_meta").and_then(|it| it.read::<Vec<String>>(meta::MISSING))
                && cursor.is_none()
            {
                note(&format!(
                    "The members with these prefixes gave no list, so their tools are missing: {missing:?}"
                ));
            }
            let listed = page.get("tools").and_then(Json::items).unwrap_or_default();
            let is_new = |tool: &Value| names.insert(tool["name"].to_string());
            tools.extend(listed.iter().filter_map(Json::read).filter(is_new));
            cursor = next_cursor(&page, cursor.as_ref());
            if cursor.is_none() {
                let mirrors =
                    |it: &Value| Some((it["name"].as_str()?.to_owned(), params::mirrors(&it["inputSchema"])));
                *self.mirrors.lock() = tools.iter().filter_map(mirrors).collect();
                return Ok(tools);
            }
        }
        bail!("the server's list of tools has more than {MOST_PAGES} pages")
    }
}
