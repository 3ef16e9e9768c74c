//! `diff`: how two revisions differ, or the tools that a server lists now from the approved ones.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::changes::{self, Definition};
use super::stored;
use crate::api::{MCPServer, Revision, RevisionOutcome, RolloutState};
use crate::cli::cluster::{Cluster, Flags};
use crate::cli::output::{Output, headed, note};
use crate::cli::verdict::Verdict;
use crate::contract::ToolChange;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer
    name: String,
    /// The earlier revision [default: the good one, or the last that passed before the later one]
    #[arg(long, value_name = "REVISION")]
    from: Option<u32>,
    /// The later revision [default: the newest that has listed its tools or has failed]
    #[arg(long, value_name = "REVISION")]
    to: Option<u32>,
    /// Show how the running server has changed its tools since they were approved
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
    let [earlier, later] = choose(&state, &options)?;
    let (from, to) = (earlier.number, later.number);
    let read = async |revision| {
        anyhow::Ok((
            stored::workload(&cluster, &server, revision).await?.spec,
            stored::tools(&cluster, &server, revision).await?,
        ))
    };
    let ((old_spec, before), (new_spec, after)) = (read(&earlier).await?, read(&later).await?);
    // If the earlier one never listed any, an approval admits them all.
    let before = before.unwrap_or_default();
    let both = after.as_ref().map(|after| (&before, after));
    let changes = both.map(|(before, after)| before.set.changes(&after.set));
    let definitions = both.map(|(before, after)| changes::definitions(before, after)).unwrap_or_default();
    let (digest, spec) = (after.as_ref().map(|it| it.set.digest()), changes::of_specs(&old_spec, &new_spec)?);

    let all = json!({"from": from, "to": to, "digest": digest, "changes": changes, "definitions": definitions,
        "spec": {"changes": changes::fields(&old_spec, &new_spec), "before": old_spec, "after": new_spec}});
    options.output.print(&all, || {
        let tools = match (changes.as_deref(), &digest) {
            _ if earlier == later && options.from.is_none() => {
                format!("No earlier revision has passed, so there is nothing to compare revision {to} with\n")
            }
            (Some([]), _) => format!("Revisions {from} and {to} have the same tools\n"),
            (Some(changes), Some(digest)) => format!(
                "{}\nIts digest, for spec.rollout.approvedTools: {digest}\n",
                in_full(changes, &definitions, &format!("FROM REVISION {from} TO {to}"))
            ),
            _ => format!("Revision {to} never listed its tools\n"),
        };
        if spec.is_empty() {
            tools
        } else {
            format!("The spec, from revision {from} to {to}:\n{spec}\n{tools}")
        }
    })?;
    for drift in server.status.iter().flat_map(|it| &it.warnings).filter(|it| it.contains("approvedTools")) {
        note(drift);
    }
    Ok(changes.is_some_and(|it| it.is_empty()).into())
}

/// By default, what the last rollout was held to, and what it brought.
fn choose(state: &RolloutState, options: &Options) -> Result<[Revision; 2]> {
    let kept = |number| {
        state
            .revision(number)
            .cloned()
            .with_context(|| format!("revision {number} is not kept: see `history`"))
    };
    let good = state.good.as_ref().map(|it| it.revision);
    // A restart of the good revision, as for a new Secret, can bring other tools too.
    let refused = state.rejected.iter().find(|it| it.reason == "ToolsChanged" && it.tools.is_some());
    let later = match (options.to, refused) {
        (Some(number), _) => kept(number)?,
        (None, Some(refused)) => Revision { tools: refused.tools.clone(), ..kept(refused.release.revision)? },
        (None, None) => {
            // A script is always given a digest.
            let has_failed =
                |it: &Revision| it.outcome == RevisionOutcome::Failed && options.output.format.is_none();
            let newest = state.history.iter().rfind(|it| it.tools.is_some() || has_failed(it));
            newest.cloned().context("no revision has listed its tools yet")?
        }
    };
    let is_held_to_good = |good: &u32| *good < later.number || (options.to.is_none() && refused.is_some());
    let passed =
        state.history.iter().rfind(|it| it.has_passed && it.number < later.number).map(|it| it.number);
    Ok([kept(options.from.or(good.filter(is_held_to_good)).or(passed).unwrap_or(later.number))?, later])
}

/// The digest is made from the text that is shown, so an approval admits nothing else.
async fn drift(
    cluster: &Cluster,
    server: &MCPServer,
    state: &RolloutState,
    output: Output,
) -> Result<Verdict> {
    let good = state
        .good
        .as_ref()
        .and_then(|it| state.revision(it.revision))
        .context("no revision has passed yet")?;
    let approved =
        stored::tools(cluster, server, good).await?.context("the good revision never listed its tools")?;
    let (listed, accepted) = (stored::listed(cluster, server).await?, &server.spec.rollout.approved_tools);
    let reported = server.status.iter().flat_map(|it| &it.tools).map(|it| &it.digest).next();
    ensure!(
        listed.is_some() || [good.tools.as_ref(), accepted.as_ref()].contains(&reported),
        "the operator has not stored the changed tools yet: try again shortly"
    );
    let now = listed.as_ref().unwrap_or(&approved);
    let (changes, digest, definitions) =
        (approved.set.changes(&now.set), now.set.digest(), changes::definitions(&approved, now));
    let hidden = Vec::from_iter(definitions.iter().filter_map(|it| it.after));
    output.print(
        &json!({"digest": digest, "changes": changes, "hidden": hidden, "definitions": definitions}),
        || {
            if changes.is_empty() {
                return "The server lists the tools that are approved\n".into();
            }
            let text = in_full(&changes, &definitions, "SINCE IT WAS APPROVED");
            format!("{text}\nTo approve all of this, set spec.rollout.approvedTools: {digest}\n")
        },
    )?;
    Ok(changes.is_empty().into())
}

fn in_full(changes: &[ToolChange], definitions: &[Definition], heading: &str) -> String {
    let rows = changes.iter().map(|it| [if it.breaking { "yes" } else { "no" }.into(), it.text.clone()]);
    headed(["BREAKING", heading], rows) + &String::from_iter(definitions.iter().map(Definition::text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tools_that_were_refused_are_compared_with_those_that_serve() {
        let release = |revision: u32| json!({"revision": revision, "template": "", "content": ""});
        let history = [(1, "Passed"), (2, "Passed"), (3, "Failed")].map(|(number, outcome)| {
            json!({"number": number, "written": "", "workload": "", "image": "", "outcome": outcome, "hasPassed": number < 3, "tools": format!("of {number}")})
        });
        let restart = json!({"release": release(2), "gates": "", "phase": "Trial", "reason": "ToolsChanged", "message": "", "tools": "new"});
        for (good, rejected, expected) in [
            (1, json!([]), ["of 1", "of 3"]),
            (2, json!([]), ["of 2", "of 3"]),
            (2, json!([restart]), ["of 2", "new"]),
        ] {
            let state = serde_json::from_value(
                json!({"good": release(good), "rejected": rejected, "history": history}),
            )
            .unwrap();
            let options = Options {
                name: String::new(),
                from: None,
                to: None,
                drift: false,
                output: Output { format: None },
            };
            assert_eq!(choose(&state, &options).unwrap().map(|it| it.tools.unwrap()), expected);
        }
    }
}
