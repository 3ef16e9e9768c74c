//! `audit`: the audit lines that the pods of one server, or of all, still have.

use std::cell::Cell;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Map, Value};

use super::audit_line::AuditLine;
use super::container_log::{Line, Logs, Range, clock, containers};
use crate::api::names::{ADAPTER, ROLE_LABEL, SERVER_LABEL, STAND_IN};
use crate::cli::cluster::{Flags, plain};
use crate::cli::output::{Output, headed, note, row};
use crate::cli::verdict::Verdict;
use crate::contract::Filter;
use crate::stdout;

const HEADING: [&str; 6] = ["TIME", "SERVER", "CALLER", "REQUEST", "OUTCOME", "TOOK"];
const WIDTHS: [usize; 6] = [20, 16, 32, 32, 18, 0];

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME [default: all of the namespace]
    name: Option<String>,
    /// Those of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: Filter,
}

pub async fn run(
    kube: &Flags,
    Options { name, all_namespaces, range, output, filter }: Options,
) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let only = match &name {
        Some(name) => Some(cluster.server(name).await?.name_any()),
        None => None,
    };
    let pods: Api<Pod> = if all_namespaces { Api::all(cluster.0.clone()) } else { cluster.api() };
    // The stand-in has the lines of every server that sleeps.
    let is_relevant = |pod: &&Pod| {
        only.is_none()
            || pod.labels().get(SERVER_LABEL) == only.as_ref()
            || pod.labels().get(ROLE_LABEL).is_some_and(|it| it == STAND_IN)
    };
    let unmatched = Cell::new(0);
    let logs = Logs {
        client: cluster.0.clone(),
        range,
        list: async || {
            let ours = pods
                .list(&ListParams::default().labels(ROLE_LABEL))
                .await
                .map_err(plain)
                .context("cannot list the pods")?;
            Ok(ours.iter().filter(is_relevant).flat_map(containers).filter(|it| it.name == ADAPTER).collect())
        },
        is_wanted: |line: &Line| {
            let is_ours =
                |it: &AuditLine| it.server.as_ref().zip(only.as_ref()).is_none_or(|(own, only)| own == only);
            let matches = AuditLine::read(&line.text).filter(is_ours).map(|it| it.matches(&filter));
            unmatched.update(|count| count + usize::from(matches == Some(false)));
            matches == Some(true)
        },
    };
    let cells = |line: &Line| {
        let read = AuditLine::read(&line.text).unwrap_or_default();
        let [caller, request, outcome, took] = read.cells();
        let namespace = read.namespace.filter(|_| all_namespaces).map(|it| it + "/").unwrap_or_default();
        [
            clock(line.time),
            namespace + read.server.as_ref().unwrap_or(&line.pod),
            caller,
            request,
            outcome,
            took,
        ]
    };
    let print = |line: Line| {
        let mut fields: Map<String, Value> = serde_json::from_str(&line.text)?;
        fields.insert("pod".into(), line.pod.clone().into());
        output.print_record(&fields, || row(WIDTHS, cells(&line)))
    };

    let (lines, last) = logs.so_far().await?;
    match (output.format, range.follow) {
        (None, false) if lines.is_empty() && unmatched.get() > 0 => {
            note(&format!("The filter matches none of the {} lines that the pods have", unmatched.get()))
        }
        (None, false) if lines.is_empty() => {
            note("There is no line. Lines go with their pod, unless a collector keeps them")
        }
        (None, false) => stdout::text(&headed(HEADING, lines.iter().map(cells)))?,
        (format, _) => {
            stdout::text(&format.map_or_else(|| row(WIDTHS, HEADING.map(String::from)), |_| String::new()))?;
            lines.into_iter().try_for_each(|line| print(line).map(drop))?;
        }
    }
    if range.follow {
        logs.follow(last, print).await?;
    }
    Ok(Verdict::Yes)
}
