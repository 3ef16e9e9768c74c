//! A client of either era, on stdio or HTTP, that asks for a server's handshake and lists.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::{MODERN, Request};

/// That of the TypeScript SDK. A server that ignores `server/discover` costs this much.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 100;
/// Each method, and its result's member.
const LISTS: [(&str, &str); 4] = [
    ("tools/list", "tools"),
    ("prompts/list", "prompts"),
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Legacy,
    Modern,
}

#[derive(Debug)]
pub struct Answers {
    pub version: String,
    /// Each part of the handshake, and each list or the code of its error.
    parts: BTreeMap<&'static str, Value>,
}

impl Answers {
    pub fn counts(&self) -> String {
        let count =
            |member| self.parts[member].as_array().map_or("–".into(), |items| items.len().to_string());
        ["tools", "prompts", "resources"].map(count).join(", ")
    }

    /// The error names the parts that differ. Both forms of each go to stderr.
    pub fn same_as(&self, direct: &Self) -> Result<(), String> {
        let differing =
            Vec::from_iter(self.parts.keys().copied().filter(|part| self.parts[part] != direct.parts[part]));
        for part in &differing {
            let texts = [direct, self].map(|answers| format!("{:#}", answers.parts[part]));
            let first = texts[0].lines().zip(texts[1].lines()).find(|(direct, adapted)| direct != adapted);
            eprintln!("The first lines of {part} that differ, directly and through the adapter: {first:?}");
        }
        if differing.is_empty() { Ok(()) } else { Err(format!("other {}", differing.join(", "))) }
    }
}

enum Wire {
    Stdio(Box<(Child, Lines<BufReader<ChildStdout>>)>),
    Http { url: String, session: Option<String> },
}

pub struct Client {
    era: Era,
    wire: Wire,
    requests: u64,
}

impl Client {
    pub fn stdio(era: Era, command: std::process::Command) -> Self {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { era, wire: Wire::Stdio(Box::new((child, lines))), requests: 0 }
    }

    pub fn http(era: Era, url: &str) -> Self {
        Self { era, wire: Wire::Http { url: url.into(), session: None }, requests: 0 }
    }

    pub async fn answers(mut self) -> Result<Answers, String> {
        let (version, mut handshake) = self.handshake().await?;
        // The adapter can change a list itself, and the two eras' tasks are different things.
        for list in ["tools", "prompts", "resources"] {
            handshake["capabilities"]
                .get_mut(list)
                .and_then(Value::as_object_mut)
                .map(|it| it.remove("listChanged"));
        }
        handshake["capabilities"].as_object_mut().map(|all| all.remove("tasks"));
        let mut parts = BTreeMap::from(
            ["capabilities", "serverInfo", "instructions"].map(|it| (it, handshake[it].take())),
        );
        for (method, member) in LISTS {
            parts.insert(member, self.list(method, member).await?);
        }
        Ok(Answers { version, parts })
    }

    async fn handshake(&mut self) -> Result<(String, Value), String> {
        if self.era == Era::Modern {
            let mut result = self.ask("server/discover", json!({})).await?["result"].take();
            result["supportedVersions"].as_array().ok_or("it refuses server/discover")?;
            result["serverInfo"] = result["_meta"]["io.modelcontextprotocol/serverInfo"].take();
            return Ok((MODERN.into(), result));
        }
        let info = json!({"name": "corpus", "version": "1"});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        let mut response = self.ask("initialize", params).await?;
        let version = response["result"]["protocolVersion"].as_str().map(String::from);
        let version = version.ok_or(format!("it refuses initialize: {}", response["error"]["message"]))?;
        self.send(Request::post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))).await?;
        Ok((version, response["result"].take()))
    }

    async fn list(&mut self, method: &str, member: &str) -> Result<Value, String> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let response = self.ask(method, params).await?;
            let Some(page) = response["result"][member].as_array() else {
                return Ok(response["error"]["code"].clone());
            };
            items.extend_from_slice(page);
            let Some(cursor) = response["result"]["nextCursor"].as_str() else { break };
            params = json!({"cursor": cursor});
        }
        Ok(items.into())
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Value, String> {
        let request = match self.era {
            Era::Modern => Request::modern(method, params),
            Era::Legacy => Request::post(json!({"jsonrpc": "2.0", "method": method, "params": params})),
        };
        self.requests += 1;
        let request = request.edit(|body| body["id"] = self.requests.into());
        tokio::time::timeout(REQUEST_TIMEOUT, self.send(request))
            .await
            .map_err(|_| format!("it does not answer {method}"))?
    }

    /// The response, if the message is a request.
    async fn send(&mut self, request: Request) -> Result<Value, String> {
        match &mut self.wire {
            Wire::Http { url, session } => {
                let reply =
                    session.iter().fold(request, |it, id| it.header("mcp-session-id", id)).send(url).await;
                *session = reply.header("mcp-session-id").map(String::from).or(session.take());
                Ok(reply.last().await)
            }
            Wire::Stdio(pipes) => {
                let ((child, lines), id) = (&mut **pipes, &request.body["id"]);
                _ = child.stdin.as_mut().unwrap().write_all(format!("{}\n", request.body).as_bytes()).await;
                while !id.is_null() {
                    let line = lines.next_line().await.ok().flatten().ok_or("it exits")?;
                    let message: Value = serde_json::from_str(&line).unwrap_or_default();
                    if message["id"] == *id && message["method"].is_null() {
                        return Ok(message);
                    }
                }
                Ok(Value::Null)
            }
        }
    }
}
