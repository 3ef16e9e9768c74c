//! `diff`: how the tools of two revisions differ, or those that a server lists now from the approved ones.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::Verdict;
use super::cluster::{Cluster, Flags, plain};
use super::output::{Output, headed, note};
use crate::api::names::{self, StoredKind};
use crate::api::{MCPServer, RolloutState};
use crate::contract::{CATALOGUE_FILE, Catalogue, Tool, ToolChange, Toolset};
use crate::protocol::json::Json;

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
    /// Print the definitions that toolDrift hides, and the digest that approves them
    #[arg(long, conflicts_with_all = ["from", "to"])]
    drift: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&options.name).await?;
    ensure!(
        server.spec.membership.is_none(),
        "a gateway has no tools of its own: give one of the members that `status` lists"
    );
    let state = server.status.clone().unwrap_or_default().rollout;
    if options.drift {
        return drift(&cluster, &server, &state, options.output).await;
    }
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
            let table = changes_table(&changes, &format!("FROM REVISION {from} TO {to}"));
            format!("{table}\nIts digest, for spec.rollout.approvedTools: {}\n", after.digest())
        }
    })?;
    for drift in server.status.iter().flat_map(|it| &it.warnings).filter(|it| it.contains("approvedTools")) {
        note(drift);
    }
    Ok(changes.is_empty().into())
}

/// The digest is made from the text that is shown, so an approval admits nothing else.
async fn drift(
    cluster: &Cluster,
    server: &MCPServer,
    state: &RolloutState,
    output: Output,
) -> Result<Verdict> {
    let good = state.good.as_ref().context("no revision has passed yet")?.revision;
    let (listed, approved) = (listed(cluster, server).await?, tools(cluster, server, state, good).await?);
    let read = Vec::from_iter(listed.iter().filter_map(|item| Some((Tool::read(item)?, item))));
    let now = Toolset(read.iter().map(|((name, it), _)| (name.clone(), Tool::of(it))).collect());
    let hidden = read.iter().filter(|((name, it), _)| approved.0.get(name) != Some(&Tool::of(it)));
    let hidden = Vec::from_iter(hidden.map(|((_, definition), _)| definition));
    let (changes, digest) = (approved.changes(&now), now.digest());
    output.print(&json!({"digest": digest, "changes": changes, "hidden": hidden}), || {
        if changes.is_empty() {
            return "The server lists the tools that are approved\n".into();
        }
        let definitions = String::from_iter(hidden.iter().map(|it| visible(&format!("\n{it:#}\n"))));
        let table = changes_table(&changes, "SINCE IT WAS APPROVED");
        format!("{table}{definitions}\nTo approve all of this, set spec.rollout.approvedTools: {digest}\n")
    })?;
    Ok(changes.is_empty().into())
}

async fn listed(cluster: &Cluster, server: &MCPServer) -> Result<Vec<Json>> {
    let stored = cluster.api::<ConfigMap>().get_opt(&names::catalogue(server)).await.map_err(plain);
    let packed =
        stored.context("cannot read the catalogue")?.and_then(|it| it.binary_data?.remove(CATALOGUE_FILE));
    let packed = packed.context("there is no catalogue: it is kept under spec.rollout.toolDrift: Hide")?;
    let tools = Catalogue::unpack(&packed.0).context("cannot read the catalogue")?.tools;
    let tools =
        tools.context("the server's tools are too large to be kept: `status` has their names and digest")?;
    Ok(tools.iter().map(|tool| Json::from(&**tool)).collect())
}

/// JSON text with every character beyond ASCII that is no letter or digit as an escape. A model reads those
/// that a terminal does not show.
fn visible(text: &str) -> String {
    let escaped =
        |c: char| String::from_iter(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
    text.chars().map(|c| if c < '\x7f' || c.is_alphanumeric() { c.into() } else { escaped(c) }).collect()
}

fn changes_table(changes: &[ToolChange], heading: &str) -> String {
    let rows = changes.iter().map(|it| [if it.breaking { "yes" } else { "no" }.into(), it.text.clone()]);
    headed(["BREAKING", heading], rows)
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
