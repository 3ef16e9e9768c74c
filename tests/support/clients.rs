//! Clients of each era that send every request to the next of several replicas.

use std::sync::atomic::{AtomicUsize, Ordering};

use http::Method;
use serde_json::{Value, json};

use super::{Reply, Request};

/// A plain round robin, with a new connection for each request.
pub struct Balancer {
    pub urls: Vec<String>,
    next: AtomicUsize,
    token: Option<String>,
}

impl Balancer {
    pub fn new(urls: impl IntoIterator<Item = String>) -> Self {
        Self { urls: urls.into_iter().collect(), next: AtomicUsize::new(0), token: None }
    }

    pub fn one(url: &str) -> Self {
        Self::new([url.to_owned()])
    }

    /// Sends this token with every request.
    pub fn with_token(self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    pub fn pick(&self) -> &str {
        &self.urls[self.next.fetch_add(1, Ordering::Relaxed) % self.urls.len()]
    }

    pub fn authorize(&self, request: Request) -> Request {
        self.token.iter().fold(request, |request, token| request.bearer(token))
    }

    pub async fn send(&self, request: Request) -> Reply {
        self.authorize(request).send(self.pick()).await
    }
}

pub fn initialize(version: &str, capabilities: Value) -> Request {
    let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
    Request::post(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}))
}

fn accept(text: &Value) -> Value {
    json!({"action": "accept", "content": {"text": text}})
}

/// A legacy client's session. Every request has the id 1.
pub struct Session {
    pub id: String,
    pub version: String,
    pub result: Value,
}

impl Session {
    pub async fn open(replicas: &Balancer) -> Self {
        Self::open_as(replicas, "2025-11-25").await
    }

    pub async fn open_as(replicas: &Balancer, version: &str) -> Self {
        let reply = replicas.send(initialize(version, json!({"elicitation": {}, "roots": {}}))).await;
        let id = reply.header("mcp-session-id").map(str::to_owned);
        let result = reply.result().await;
        let session =
            Self { id: id.unwrap(), version: result["protocolVersion"].as_str().unwrap().into(), result };
        assert_eq!(
            replicas.send(session.notification("notifications/initialized", json!({}))).await.status,
            202
        );
        session
    }

    pub fn within(&self, request: Request) -> Request {
        request.header("mcp-session-id", &self.id).header("mcp-protocol-version", &self.version)
    }

    pub fn notification(&self, method: &str, params: Value) -> Request {
        self.within(Request::post(json!({"jsonrpc": "2.0", "method": method, "params": params})))
    }

    pub fn request(&self, method: &str, params: Value) -> Request {
        self.notification(method, params).edit(|body| body["id"] = 1.into())
    }

    pub fn tool(&self, name: &str, arguments: Value) -> Request {
        self.request(
            "tools/call",
            json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 1}}),
        )
    }

    pub fn stream(&self) -> Request {
        self.within(Request::bare(Method::GET).header("accept", "text/event-stream"))
    }

    pub fn answer(&self, question: &Value) -> Request {
        self.within(Request::post(
            json!({"jsonrpc": "2.0", "id": question["id"], "result": accept(&question["params"]["message"])}),
        ))
    }

    /// Makes a call, answers each question with its own message, and returns every message of the stream.
    pub async fn converse(&self, replicas: &Balancer, call: Request) -> Vec<Value> {
        let (mut reply, mut heard) = (replicas.send(call).await, Vec::new());
        while let Some(message) = reply.next().await {
            if message["method"] == "elicitation/create" {
                assert_eq!(replicas.send(self.answer(&message)).await.status, 202);
            }
            heard.push(message);
        }
        heard
    }
}

/// A modern client's call that can be asked for input.
pub fn asking(name: &str, arguments: Value) -> Request {
    Request::tool(name, arguments).meta("clientCapabilities", json!({"elicitation": {}}))
}

/// The retry of `call` that answers each question in `result` with its own message.
pub fn retry(call: &Request, result: &Value) -> Request {
    let questions = result["inputRequests"].as_object().unwrap();
    let responses: Value =
        questions.iter().map(|(key, question)| (key, accept(&question["params"]["message"]))).collect();
    call.clone().edit(|body| {
        (body["params"]["inputResponses"], body["params"]["requestState"]) =
            (responses, result["requestState"].clone())
    })
}

/// Makes a modern call through all of its rounds, and returns every message of every round.
pub async fn converse(replicas: &Balancer, call: Request) -> Vec<Value> {
    let mut heard = replicas.send(call.clone()).await.all().await;
    while let Some(result) =
        heard.last().map(|last| &last["result"]).filter(|result| result["resultType"] == "input_required")
    {
        let next = replicas.send(retry(&call, result)).await.all().await;
        heard.extend(next);
    }
    heard
}

/// What one of the fixture's tools returned, at the end of a conversation.
pub fn final_value(heard: &[Value]) -> &Value {
    let last = heard.last().unwrap();
    assert!(last["result"].is_object(), "{last}");
    &last["result"]["structuredContent"]["value"]
}
