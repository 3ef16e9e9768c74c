//! `tools`: what a server offers this caller.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::Verdict;
use super::client::{Client, Credentials};
use super::cluster::Flags;
use super::output::{Output, cut, headed, note};

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    credentials: Credentials,
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    let tools = Client::new(kube, &options.name, options.credentials, Duration::ZERO).await?.tools().await?;
    let row = |tool: &Value| {
        let text = |key| tool[key].as_str().unwrap_or_default();
        let first_line = text("description").trim().lines().next().unwrap_or_default();
        let mark = if tool["annotations"]["readOnlyHint"] == true { " (read-only)" } else { "" };
        [format!("{}{mark}", text("name")), arguments(&tool["inputSchema"]), cut(first_line, 100)]
    };
    options.output.print(&tools, || headed(["TOOL", "ARGUMENTS", "DESCRIPTION"], tools.iter().map(row)))?;
    tools.is_empty().then(|| note("It has no tool that this caller may use. `can-i` says why for any one"));
    Ok(Verdict::Yes)
}

/// The required ones first, and the others in brackets.
fn arguments(schema: &Value) -> String {
    let is_required =
        |name: &&String| schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == *name));
    let names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let (required, optional): (Vec<_>, Vec<_>) = names.partition(is_required);
    let all =
        Vec::from_iter(required.into_iter().cloned().chain(optional.iter().map(|name| format!("[{name}]"))))
            .join(" ");
    cut(&all, 60)
}
