//! The least MCP server, so that a benchmark measures what stands in front of it. On stdio it is
//! legacy, which every proxy can serve. With an address it is a modern HTTP server.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::sync::LazyLock;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Request<'t> {
    id: Option<&'t RawValue>,
    method: &'t str,
    params: Option<Params<'t>>,
}

#[derive(Deserialize)]
struct Params<'t> {
    #[serde(borrow)]
    arguments: Option<Arguments<'t>>,
}

#[derive(Deserialize)]
struct Arguments<'t> {
    #[serde(borrow)]
    text: &'t RawValue,
}

const CAPABILITIES: &str = r#""capabilities":{"tools":{"listChanged":true}}"#;

/// `echo`, and as many of a usual size as make the number in the variable `TOOL_COUNT`.
static TOOLS: LazyLock<Value> = LazyLock::new(|| {
    let count = std::env::var("TOOL_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(1);
    let argument = json!({"type": "string", "description": "What the tool is to work on, in a few words"});
    let schema =
        json!({"type": "object", "properties": {"text": argument, "other": argument}, "required": ["text"]});
    let description =
        "Stands for a tool of a real server, with a sentence or two that tell a model when to use it.";
    let others = (1..count).map(
        |number| json!({"name": format!("tool{number}"), "description": description, "inputSchema": schema}),
    );
    std::iter::once(json!({"name": "echo", "inputSchema": {"type": "object"}})).chain(others).collect()
});

fn answer(request: &[u8], is_modern: bool) -> Option<String> {
    let Request { id, method, params } = serde_json::from_slice(request).ok()?;
    let members = match (method, is_modern) {
        ("tools/call", _) => format!(r#""content":[{{"type":"text","text":{}}}]"#, params?.arguments?.text),
        ("tools/list", _) => format!(r#""tools":{}"#, *TOOLS),
        ("server/discover", true) => format!(r#""supportedVersions":["2026-07-28"],{CAPABILITIES}"#),
        ("initialize", false) => {
            format!(
                r#""protocolVersion":"2025-11-25","serverInfo":{{"name":"echo","version":"1"}},{CAPABILITIES}"#
            )
        }
        ("ping", false) => String::new(),
        _ => {
            return Some(format!(
                r#"{{"jsonrpc":"2.0","id":{},"error":{{"code":-32601,"message":"Unknown"}}}}"#,
                id?
            ));
        }
    };
    let kind = if is_modern { r#""resultType":"complete","# } else { "" };
    Some(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{{kind}{members}}}}}"#, id?))
}

fn main() -> anyhow::Result<()> {
    if let Some(address) = std::env::args().nth(1) {
        return tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(http(&address));
    }
    let (mut input, mut output) =
        (BufReader::with_capacity(64 << 10, std::io::stdin()), BufWriter::new(std::io::stdout()));
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        if let Some(response) = answer(&line, false) {
            writeln!(output, "{response}")?;
        }
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

async fn http(address: &str) -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await?;
    let service = hyper::service::service_fn(|request: http::Request<Incoming>| async {
        let body = answer(&request.into_body().collect().await?.to_bytes(), true).unwrap_or_default();
        anyhow::Ok(
            http::Response::builder()
                .header("content-type", "application/json")
                .body(Full::new(Bytes::from(body)))?,
        )
    });
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(hyper_util::rt::TokioIo::new(stream), service),
        );
    }
}
