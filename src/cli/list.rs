//! `list`: every server and gateway, one on each line.

use anyhow::Result;
use kube::ResourceExt;
use serde::Serialize;

use super::Verdict;
use super::cluster::{Flags, as_argument};
use super::output::{Output, age, headed, note};
use crate::api::conditions::READY;
use crate::api::{MCPServer, Reading};

#[derive(clap::Args)]
pub struct Options {
    /// Those of every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    namespace: String,
    /// As the verbs take it.
    name: String,
    ready: bool,
    reason: String,
    message: String,
    replicas: i32,
    ready_replicas: i32,
    tools: Option<i32>,
    revision: Option<u32>,
    warnings: Vec<String>,
    url: Option<String>,
    #[serde(skip)]
    age: String,
}

pub async fn run(kube: &Flags, Options { all_namespaces, output }: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let objects = cluster.servers(all_namespaces).await?;
    let mut rows = objects.iter().map(|it| Ok(row(&Reading::of(it)?.server))).collect::<Result<Vec<_>>>()?;
    rows.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    if rows.is_empty() && output.format.is_none() {
        let place = if all_namespaces {
            "the cluster".into()
        } else {
            format!("namespace {}", cluster.0.default_namespace())
        };
        note(&format!("There is no MCPServer and no MCPGateway in {place}"));
        return Ok(Verdict::Yes);
    }
    let cells = |it: &Row| {
        let or_none = |number: Option<i64>| number.map(|it| it.to_string()).unwrap_or_default();
        [
            it.namespace.clone(),
            it.name.clone(),
            if it.ready { "yes" } else { "no" }.into(),
            it.reason.clone(),
            format!("{}/{}", it.ready_replicas, it.replicas),
            or_none(it.tools.map(Into::into)),
            or_none(it.revision.map(Into::into)),
            it.warnings.len().to_string(),
            it.age.clone(),
            it.url.clone().unwrap_or_default(),
        ]
    };
    let heading =
        ["NAMESPACE", "NAME", "READY", "REASON", "PODS", "TOOLS", "REVISION", "WARNINGS", "AGE", "URL"];
    output.print(&rows, || headed(heading, rows.iter().map(cells)))?;
    Ok(Verdict::Yes)
}

fn row(server: &MCPServer) -> Row {
    let status = server.status.clone().unwrap_or_default();
    let (reason, message) =
        status.condition(READY).map(|it| (it.reason.clone(), it.message.clone())).unwrap_or_default();
    let of_members = status.members.iter().filter_map(|it| it.tools).reduce(|a, b| a + b);
    Row {
        namespace: server.namespace().unwrap_or_default(),
        name: as_argument(server.resource_kind(), &server.name_any()),
        ready: status.holds(READY),
        reason,
        message,
        replicas: status.replicas,
        ready_replicas: status.ready_replicas,
        tools: status.tools.map(|it| it.count).or(of_members),
        revision: status.rollout.good.map(|it| it.revision),
        warnings: status.warnings,
        url: status.public_url.or(status.url),
        age: age(server.creation_timestamp().as_ref()),
    }
}
