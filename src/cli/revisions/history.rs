//! `history`: a server's revisions, or the spec of one.

use anyhow::{Context, Result};
use futures::future::join_all;
use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::{changes, stored};
use crate::api::{MCPServer, Revision, RolloutState};
use crate::cli::cluster::Flags;
use crate::cli::output::{Output, cut, harmless, headed};
use crate::cli::verdict::Verdict;
use crate::stdout::to_yaml;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// Print the spec of this revision
    #[arg(long, value_name = "NUMBER")]
    revision: Option<u32>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'r> {
    #[serde(flatten)]
    revision: &'r Revision,
    created: Option<Time>,
    /// Since the revision before it in the history.
    spec_changes: Vec<String>,
}

pub async fn run(kube: &Flags, Options { name, revision, output }: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let state = server.status.clone().unwrap_or_default().rollout;
    if let Some(number) = revision {
        let kept = Vec::from_iter(state.history.iter().map(|it| it.number));
        let revision = state
            .revision(number)
            .with_context(|| format!("revision {number} is not kept: give one of {kept:?}"))?;
        let spec = stored::workload(&cluster, &server, revision).await?.spec;
        let text = harmless(&to_yaml(&spec)?);
        return output.print(&spec, || text).map(|()| Verdict::Yes);
    }
    // Someone who may not read ControllerRevisions still gets what status has.
    let workloads =
        join_all(state.history.iter().map(async |it| stored::workload(&cluster, &server, it).await.ok()))
            .await;
    let entries = Vec::from_iter(state.history.iter().enumerate().map(|(index, revision)| {
        let (before, own) =
            (index.checked_sub(1).and_then(|it| workloads[it].as_ref()), workloads[index].as_ref());
        Entry {
            revision,
            created: own.and_then(|it| it.created.clone()),
            spec_changes: before
                .zip(own)
                .map(|(before, own)| changes::fields(&before.spec, &own.spec))
                .unwrap_or_default(),
        }
    }));
    output.print(&entries, || revisions(&server, &state, &entries) + &restarts(&state))?;
    Ok(Verdict::Yes)
}

fn revisions(server: &MCPServer, state: &RolloutState, entries: &[Entry]) -> String {
    let roles = [
        (state.good.as_ref().map(|good| good.revision), "good"),
        (state.candidate.as_ref().map(|candidate| candidate.release.revision), "candidate"),
        (server.spec.rollout.pin_revision, "pinned"),
    ];
    let row = |Entry { revision: it, created, spec_changes }: &Entry| {
        let roles = roles.iter().filter(|(number, _)| *number == Some(it.number)).map(|(_, role)| *role);
        let image = it.image.split_once("@sha256:").map(|(name, digest)| format!("{name} ({digest:.12})"));
        [
            it.number.to_string(),
            Vec::from_iter(roles).join(", "),
            format!("{:?}", it.outcome),
            it.reason
                .clone()
                .or(it.taken_back.then(|| "TakenBack".into()))
                .or(it.canary.clone())
                .unwrap_or_default(),
            image.filter(|_| it.package.is_none()).unwrap_or(it.source().into()),
            created.as_ref().map(|it| it.0.to_string()).unwrap_or_default(),
            cut(&spec_changes.join(", "), 60),
            cut(it.tool_changes.as_deref().unwrap_or_default().trim_start_matches("Changes: "), 80),
        ]
    };
    let heading =
        ["REVISION", "ROLE", "OUTCOME", "REASON", "RUNS", "CREATED", "SPEC CHANGES", "TOOL CHANGES"];
    headed(heading, entries.iter().map(row))
}

fn restarts(state: &RolloutState) -> String {
    let all = state.history.iter().flat_map(|it| it.restarts.iter().map(|restart| (it.number, restart)));
    let rows = Vec::from_iter(all.sorted_by_key(|(_, it)| &it.time).map(|(number, it)| {
        let outcome = it.reason.as_ref().map_or("Passed".into(), |reason| format!("Failed: {reason}"));
        [it.time.0.to_string(), number.to_string(), it.cause.clone(), outcome]
    }));
    if rows.is_empty() {
        String::new()
    } else {
        format!("\n{}", headed(["RESTARTED", "REVISION", "CAUSE", "OUTCOME"], rows))
    }
}
