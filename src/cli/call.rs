//! `call`: one call of one tool.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::Verdict;
use super::client::{Client, Credentials};
use super::cluster::Flags;
use super::output::{Output, harmless, note};
use crate::pattern::nearest;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::profile::own_request;
use crate::protocol::{Era, input};

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// The tool
    tool: String,
    /// Each value is text if the tool's schema says so, and otherwise JSON
    #[arg(value_name = "KEY=VALUE", value_parser = pair)]
    arguments: Vec<(String, String)>,
    /// The arguments as one JSON object, or - for standard input. KEY=VALUE adds to them
    #[arg(long, value_name = "OBJECT")]
    json: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    credentials: Credentials,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("write KEY=VALUE, or use --json")
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    let json = match options.json.as_deref() {
        Some("-") => std::io::read_to_string(std::io::stdin())?,
        given => given.unwrap_or("{}").into(),
    };
    let mut arguments: Map<_, _> = serde_json::from_str(&json).context("--json takes one JSON object")?;
    let client = Client::new(kube, &options.name, options.credentials, Duration::ZERO).await?;
    // A server may serve a tool that it does not list.
    let tools = client.tools().await?;
    let tool = tools.iter().find(|tool| tool["name"] == options.tool).unwrap_or(&Value::Null);
    let suggest = || {
        let names = Vec::from_iter(tools.iter().filter_map(|it| it["name"].as_str()));
        let guess = nearest(&options.tool, &names).map(|it| format!(": is it {it:?}?")).unwrap_or_default();
        tool.is_null()
            .then(|| note(&format!("`kubectl mcp tools {}` does not list that tool{guess}", options.name)));
    };
    for (key, text) in &options.arguments {
        let value = typed(text, &tool["inputSchema"]["properties"][key]);
        arguments.insert(key.clone(), value.with_context(|| format!("cannot use the argument {key}"))?);
    }

    let params = Object::default().with("name", options.tool.as_str()).with("arguments", json!(arguments));
    let mut request = own_request(Era::Modern, method::CALL_TOOL, params);
    request.meta.set(meta::PROGRESS_TOKEN, 1);
    let result = match client.ask(&request, tell_progress).await.inspect_err(|_| suggest())? {
        Ok(result) => result,
        Err(error) => {
            note(&format!("The call failed with the error {}: {}", error.code, error.message));
            suggest();
            options
                .output
                .print(&json!({"error": Json::from(error.to_object()).read::<Value>()}), String::new)?;
            return Ok(Verdict::No);
        }
    };
    ensure!(
        !input::is_required(&result),
        "the tool asks for input: use a client, through `kubectl mcp connect`"
    );
    let result: Value =
        serde_json::from_slice(Json::from(result).as_bytes()).context("the result nests too deeply")?;
    let text =
        || if std::io::stdout().is_terminal() { harmless(&content(&result)) } else { content(&result) };
    options.output.print(&result, text)?;
    if result["isError"] == true {
        suggest();
    }
    Ok((result["isError"] != true).into())
}

/// `007` stays text where the tool takes text, and `7` becomes a number where it takes one.
fn typed(text: &str, schema: &Value) -> Result<Value> {
    let alternatives =
        ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    let stated = std::iter::once(schema).chain(alternatives).map(|it| &it["type"]);
    let types = stated.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    let types = Vec::from_iter(types.filter_map(Value::as_str));
    match serde_json::from_str(text) {
        _ if types.contains(&"string") => Ok(text.into()),
        Err(_) if types.is_empty() => Ok(text.into()),
        parsed => parsed.with_context(|| format!("write its {} as JSON", types.join(" or "))),
    }
}

fn tell_progress(notification: Invocation) {
    if notification.method == method::PROGRESS {
        let number = |key| notification.params.read::<f64>(key);
        let total = number("total").map(|total| format!("/{total}")).unwrap_or_default();
        let message = notification.params.read::<String>("message").unwrap_or_default();
        note(format!("progress {}{total} {message}", number("progress").unwrap_or_default()).trim_end());
    }
}

fn content(result: &Value) -> String {
    let part = |part: &Value| match (
        part["text"].as_str().or(part["resource"]["text"].as_str()),
        part["uri"].as_str(),
    ) {
        (Some(text), _) | (_, Some(text)) => format!("{}\n", text.strip_suffix('\n').unwrap_or(text)),
        _ => format!("({}, which -o json has)\n", part["type"].as_str().unwrap_or("content")),
    };
    match (result["content"].as_array().filter(|parts| !parts.is_empty()), result.get("structuredContent")) {
        (Some(parts), _) => parts.iter().map(part).collect(),
        (None, structured) => structured.map(|it| format!("{it:#}\n")).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_has_the_type_that_the_schema_gives_it() {
        let optional_text = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
        for (text, schema, expected) in [
            ("7", json!({"type": "string"}), Some(json!("7"))),
            ("true", optional_text, Some(json!("true"))),
            ("7", json!({"type": ["integer", "null"]}), Some(json!(7))),
            ("[1]", json!({"type": "array"}), Some(json!([1]))),
            ("seven", json!({"type": "number"}), None),
            ("7", Value::Null, Some(json!(7))),
            ("a=b", Value::Null, Some(json!("a=b"))),
        ] {
            assert_eq!(typed(text, &schema).ok(), expected, "{text} as {schema}");
        }
    }
}
