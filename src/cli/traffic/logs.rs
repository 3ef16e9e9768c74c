//! `logs`: what all of a server's containers have printed, but for audit lines.

use anyhow::Result;
use serde_json::{Map, Value};

use super::audit_line::AuditLine;
use super::container_log::{Line, Logs, Range, clock, containers};
use crate::api::names::ADAPTER;
use crate::cli::cluster::Flags;
use crate::cli::output::{Output, note, row};
use crate::cli::verdict::Verdict;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// Only this container, such as server, adapter or install-package
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    output: Output,
}

pub async fn run(kube: &Flags, Options { name, container, range, output }: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let logs = Logs {
        client: cluster.0.clone(),
        range,
        list: async || {
            let all = Vec::from_iter(cluster.pods(&server).await?.iter().flat_map(containers));
            Ok(all.into_iter().filter(|it| container.as_ref().is_none_or(|name| it.name == *name)).collect())
        },
        is_wanted: |line: &Line| line.container != ADAPTER || AuditLine::read(&line.text).is_none(),
    };
    let (lines, last) = logs.so_far().await?;
    if lines.is_empty() && !range.follow {
        note("There is no such line. A log goes with its pod, and a sleeping server has none");
    }
    let widths = [0, lines.iter().map(|it| it.pod.len()).max().unwrap_or(0), ADAPTER.len(), 0];
    let print = |line: Line| {
        let text =
            (line.container == ADAPTER).then(|| in_words(&line.text)).flatten().unwrap_or(line.text.clone());
        output.print_record(&line, || {
            row(widths, [clock(line.time), line.pod.clone(), line.container.clone(), text])
        })
    };
    for line in lines {
        print(line)?;
    }
    if range.follow {
        logs.follow(last, print).await?;
    }
    Ok(Verdict::Yes)
}

/// An adapter's line of JSON.
fn in_words(text: &str) -> Option<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(text).ok()?;
    let [_, level, message] = ["timestamp", "level", "message"].map(|key| fields.remove(key));
    let rest = String::from_iter(fields.iter().map(|(key, value)| format!(" {key}={value}")));
    Some(format!("{} {}{rest}", level?.as_str()?, message?.as_str()?))
}
