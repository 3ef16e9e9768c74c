//! An HTTP client that speaks MCP by hand, and waiting for conditions. Shared by the test suites.

#![allow(dead_code, reason = "each suite uses a part")]

pub mod clients;
pub mod issuer;
pub mod markdown;
pub mod metrics;
pub mod otlp;
pub mod process;
pub mod program;
pub mod tls;
pub mod web;

use std::time::{Duration, Instant};

use base64::Engine;
use http::{HeaderMap, HeaderName, Method};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

/// Far beyond what any step takes, even on a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(180);

pub const MODERN: &str = "2026-07-28";

/// Polls until `probe` gives a value. Its error says what is still amiss.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(amiss) => assert!(start.elapsed() < DEADLINE, "gave up waiting: {amiss}"),
        }
        tokio::time::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(700)),
        )
        .await;
    }
}

pub fn require(holds: bool, amiss: impl std::fmt::Debug) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| format!("{amiss:?}"))
}

pub type Connections = Client<HttpConnector, Full<bytes::Bytes>>;

/// A pool that keeps its connections alive.
pub fn connections() -> Connections {
    Client::builder(TokioExecutor::new()).build_http()
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Value,
    /// Sent in place of `body`.
    pub text: Option<String>,
}

impl Request {
    pub fn post(body: Value) -> Self {
        Self { method: Method::POST, headers: HeaderMap::new(), body, text: None }
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
    }

    pub fn bare(method: Method) -> Self {
        Self { method, headers: HeaderMap::new(), body: Value::Null, text: Some(String::new()) }
    }

    /// A well-formed 2026-07-28 request. Every one has the id 1.
    pub fn modern(method: &str, mut params: Value) -> Self {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str());
        let name = name.map(|name| format!("=?base64?{}?=", base64::prelude::BASE64_STANDARD.encode(name)));
        let request = Self::post(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let request = request.header("mcp-protocol-version", MODERN).header("mcp-method", method);
        name.iter().fold(request, |request, name| request.header("mcp-name", name))
    }

    pub fn tool(name: &str, arguments: Value) -> Self {
        Self::modern(
            "tools/call",
            json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 1}}),
        )
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }

    /// Beside any that it has.
    pub fn another_header(mut self, name: &str, value: &str) -> Self {
        self.headers.append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {}", token.trim()))
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.remove(header);
        self
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        change(&mut self.body);
        self
    }

    pub fn meta(self, key: &str, value: Value) -> Self {
        self.edit(|body| body["params"]["_meta"][format!("io.modelcontextprotocol/{key}")] = value)
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Sends it on a new connection.
    pub async fn send(self, url: &str) -> Reply {
        self.send_on(&connections(), url).await.unwrap()
    }

    pub async fn send_on(self, connections: &Connections, url: &str) -> Result<Reply, String> {
        let body = self.text.unwrap_or_else(|| self.body.to_string());
        let mut request =
            http::Request::builder().method(self.method).uri(url).body(Full::from(body)).unwrap();
        *request.headers_mut() = self.headers;
        let response =
            tokio::time::timeout(DEADLINE, connections.request(request)).await.expect("no response");
        let (head, body) = response.map_err(|error| format!("{error:?}"))?.into_parts();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
            unread: Vec::new(),
            last_event: None,
        })
    }
}

/// A response, read as it arrives. Dropping it closes the stream.
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    body: Incoming,
    unread: Vec<u8>,
    /// The id of the last event that had one.
    pub last_event: Option<String>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    async fn read_more(&mut self) -> bool {
        let frame = tokio::time::timeout(DEADLINE, self.body.frame()).await.expect("the stream stalled");
        frame.and_then(Result::ok).map(|frame| self.unread.extend(frame.into_data().unwrap())).is_some()
    }

    pub async fn text(&mut self) -> String {
        while self.read_more().await {}
        String::from_utf8_lossy(&std::mem::take(&mut self.unread)).into()
    }

    /// The next message, whether the response is JSON or a stream.
    pub async fn next(&mut self) -> Option<Value> {
        if !self.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
            return Some(self.text().await)
                .filter(|text| !text.is_empty())
                .map(|text| serde_json::from_str(&text).unwrap());
        }
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < DEADLINE, "the stream had only comments");
            match memchr::memmem::find(&self.unread, b"\n\n") {
                Some(end) => {
                    let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                    if let Some(id) = event.lines().find_map(|line| line.strip_prefix("id: ")) {
                        self.last_event = Some(id.into());
                    }
                    if let Some(data) =
                        event.lines().find_map(|line| line.strip_prefix("data: ")).filter(|it| !it.is_empty())
                    {
                        return Some(serde_json::from_str(data).unwrap());
                    }
                }
                None if self.read_more().await => {}
                None => return None,
            }
        }
    }

    /// Waits for so many comments on a stream that is otherwise quiet.
    pub async fn comments(&mut self, count: usize) {
        while memchr::memmem::find_iter(&self.unread, b"\n\n").count() < count {
            assert!(self.read_more().await, "the stream has ended");
        }
    }

    pub async fn all(mut self) -> Vec<Value> {
        let mut messages = Vec::new();
        while let Some(message) = self.next().await {
            messages.push(message);
        }
        messages
    }

    pub async fn last(self) -> Value {
        self.all().await.pop().unwrap_or_default()
    }

    pub async fn result(self) -> Value {
        let mut last = self.last().await;
        assert!(last["result"].is_object(), "{last}");
        last["result"].take()
    }

    /// What one of the fixture's tools returned.
    pub async fn value(self) -> Value {
        self.result().await["structuredContent"]["value"].take()
    }

    /// The HTTP status, and the error's code and message.
    pub async fn error(self) -> (u16, i64, String) {
        let (status, last) = (self.status, self.last().await);
        let code = last["error"]["code"].as_i64().unwrap_or_else(|| panic!("not an error: {last}"));
        (status, code, last["error"]["message"].as_str().unwrap().to_owned())
    }
}
