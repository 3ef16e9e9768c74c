//! `history`: a server's revisions.

use anyhow::Result;

use super::Verdict;
use super::cluster::Flags;
use super::output::{Output, headed};
use crate::api::Revision;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    #[command(flatten)]
    output: Output,
}

pub async fn run(kube: &Flags, Options { name, output }: Options) -> Result<Verdict> {
    let server = kube.cluster().await?.server(&name).await?;
    let state = server.status.unwrap_or_default().rollout;
    let roles = [
        (state.good.as_ref().map(|good| good.revision), "good"),
        (state.candidate.as_ref().map(|candidate| candidate.release.revision), "candidate"),
        (server.spec.rollout.pin_revision, "pinned"),
    ];
    let row = |it: &Revision| {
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
            format!("{:.80}", it.tool_changes.as_deref().unwrap_or_default().trim_start_matches("Changes: ")),
        ]
    };
    let heading = ["REVISION", "NOW", "OUTCOME", "REASON", "RUNS", "TOOL CHANGES"];
    output.print(&state.history, || headed(heading, state.history.iter().map(row)))?;
    Ok(Verdict::Yes)
}
