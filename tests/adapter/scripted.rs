//! A legacy HTTP server within the test, which the test can make answer any request in any way.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub type Response = http::Response<Full<Bytes>>;

/// A request, as a script sees it.
pub struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub message: Value,
    /// Whether it names a session that the server does not have.
    pub is_lost: bool,
}

impl Seen {
    pub fn is(&self, method: &str) -> bool {
        self.message["method"] == method
    }

    pub fn result(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.message["id"], "result": result})
    }

    pub fn error(&self, message: &str) -> Value {
        json!({"jsonrpc": "2.0", "id": self.message["id"], "error": {"code": -32000, "message": message}})
    }
}

#[derive(Default)]
pub struct State {
    pub sessions: Vec<String>,
    /// Sessions that were ever opened.
    pub opened: usize,
    /// Tools that were run. Each call answers with its own number.
    pub runs: usize,
    pub requests: usize,
}

pub struct Scripted {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Scripted {
    /// Where `script` gives no response, the server gives an ordinary one.
    pub async fn start(
        script: impl Fn(&Seen, &mut State) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Self { url: format!("http://{}/mcp", listener.local_addr().unwrap()), state: Arc::default() };
        let shared = Arc::new((server.state.clone(), script));
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let shared = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let message = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
                let (session, mut state) = (head.headers.get("mcp-session-id"), shared.0.lock());
                state.requests += 1;
                state
                    .sessions
                    .retain(|id| head.method != Method::DELETE || session.is_none_or(|it| it != id));
                let is_lost = session.is_some_and(|it| state.sessions.iter().all(|id| it != id));
                let seen = Seen { path: head.uri.path().into(), headers: head.headers, message, is_lost };
                anyhow::Ok(shared.1(&seen, &mut state).unwrap_or_else(|| ordinary(&seen, &mut state)))
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        server
    }
}

pub fn ordinary(seen: &Seen, state: &mut State) -> Response {
    let result = |result| respond(200, &[], seen.result(result));
    match seen.message["method"].as_str() {
        None => respond(405, &[], ""),
        _ if seen.is_lost => respond(404, &[], ""),
        _ if seen.message["id"].is_null() => respond(202, &[], ""),
        Some("initialize") => {
            state.opened += 1;
            state.sessions.push(state.opened.to_string());
            let version = &seen.message["params"]["protocolVersion"];
            let profile = json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "scripted", "version": "1"}});
            respond(200, &[("mcp-session-id", &state.opened.to_string())], seen.result(profile))
        }
        Some("ping") => result(json!({})),
        Some("tools/list") => {
            result(json!({"tools": [{"name": "count", "inputSchema": {"type": "object"}}]}))
        }
        Some("tools/call") => {
            state.runs += 1;
            result(json!({"content": [], "structuredContent": {"value": state.runs}}))
        }
        Some(_) => respond(400, &[], seen.error("No session")),
    }
}

/// It is JSON, unless `headers` say otherwise.
pub fn respond(status: u16, headers: &[(&'static str, &str)], body: impl ToString) -> Response {
    let mut response = Response::new(Full::from(body.to_string()));
    *response.status_mut() = status.try_into().unwrap();
    for (name, value) in [("content-type", "application/json")].iter().chain(headers) {
        response.headers_mut().insert(*name, value.parse().unwrap());
    }
    response
}
