//! `diff`: how the tools of two revisions differ.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::ControllerRevision;
use serde_json::json;

use super::Verdict;
use super::cluster::{Cluster, Flags, plain};
use super::output::{Output, headed, note};
use crate::api::names::{self, StoredKind};
use crate::api::{MCPServer, RolloutState};
use crate::contract::Toolset;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer
    name: String,
    /// The earlier revision [default: the last that passed before the later one]
    #[arg(long, value_name = "REVISION")]
    from: Option<u32>,
    /// The later revision [default: the newest whose tools were seen]
    #[arg(long, value_name = "REVISION")]
    to: Option<u32>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&options.name).await?;
    let state = server.status.clone().unwrap_or_default().rollout;
    let seen = || state.history.iter().filter(|revision| revision.tools.is_some());
    let to = options
        .to
        .or(seen().next_back().map(|it| it.number))
        .context("no revision has listed its tools yet")?;
    let from =
        options.from.or(seen().rfind(|it| it.has_passed && it.number < to).map(|it| it.number)).unwrap_or(to);
    let (before, after) =
        (tools(&cluster, &server, &state, from).await?, tools(&cluster, &server, &state, to).await?);
    let changes = before.changes(&after);

    let all = json!({"from": from, "to": to, "digest": after.digest(), "changes": changes});
    options.output.print(&all, || match &changes[..] {
        [] if from == to && options.from.is_none() => {
            format!("No earlier revision has passed, so there is nothing to compare revision {to} with\n")
        }
        [] => format!("Revisions {from} and {to} have the same tools\n"),
        _ => {
            let rows =
                changes.iter().map(|it| [if it.breaking { "yes" } else { "no" }.into(), it.text.clone()]);
            let table = headed(["BREAKING", &format!("FROM REVISION {from} TO {to}")], rows);
            format!("{table}\nIts digest, for spec.rollout.approvedTools: {}\n", after.digest())
        }
    })?;
    for drift in server.status.iter().flat_map(|it| &it.warnings).filter(|it| it.contains("approvedTools")) {
        note(drift);
    }
    Ok(changes.is_empty().into())
}

async fn tools(cluster: &Cluster, server: &MCPServer, state: &RolloutState, number: u32) -> Result<Toolset> {
    let revision =
        state.revision(number).with_context(|| format!("revision {number} is not kept: see `history`"))?;
    let digest =
        revision.tools.as_ref().with_context(|| format!("revision {number} never listed its tools"))?;
    let stored =
        cluster.api::<ControllerRevision>().get(&names::stored(server, StoredKind::Tools, digest)).await;
    let data =
        stored.map_err(plain).with_context(|| format!("cannot read the tools of revision {number}"))?.data;
    Ok(serde_json::from_str(data.unwrap_or_default().0["json"].as_str().unwrap_or_default())?)
}
