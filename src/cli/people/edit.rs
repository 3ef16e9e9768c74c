//! `revoke`, `block` and `unblock`.

use anyhow::{Context, Result, bail};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::Home;
use crate::api::MCPPersonSpec;
use crate::cli::cluster::{Flags, plain};
use crate::cli::output::{harmless, note};
use crate::cli::verdict::Verdict;
use crate::stdout;

/// The person's programs may be refreshing their tokens at the same time.
const ATTEMPTS: usize = 20;

#[derive(clap::Args)]
pub struct Who {
    /// A name or a subject that one person has
    who: String,
}

#[derive(clap::Args)]
pub struct Revoke {
    #[command(flatten)]
    who: Who,
    /// Only the programs with this name
    #[arg(long, value_name = "NAME", conflicts_with = "service")]
    client: Option<String>,
    /// Only for this server or gateway
    #[arg(long, value_name = "NAMESPACE/NAME")]
    server: Option<String>,
    /// Disconnect their account at this service, and leave their programs alone
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
}

impl Revoke {
    fn apply(&self, person: &mut MCPPersonSpec) {
        let is_meant = |server: &str| self.server.as_ref().is_none_or(|it| it == server);
        let Some(service) = &self.service else {
            return person.grants.retain(|it| {
                !(self.client.as_ref().is_none_or(|name| *name == it.client)
                    && it.server.split_once('/').is_some_and(|(_, name)| is_meant(name)))
            });
        };
        person.credentials.retain_mut(|it| {
            it.servers.retain(|server| it.service != *service || !is_meant(server));
            !it.servers.is_empty()
        });
    }
}

pub async fn revoke(kube: &Flags, options: Revoke) -> Result<Verdict> {
    let (before, after) = edit(kube, &options.who, |person| options.apply(person)).await?;
    let (name, ended) = (harmless(&after.name), before.grants.len() - after.grants.len());
    if before == after {
        note(&format!(
            "{name} has nothing that matches: `kubectl mcp people {}` shows what they have",
            after.subject
        ));
        return Ok(Verdict::No);
    }
    stdout::text(&match options.service {
        Some(service) => format!(
            "Within 15 s, the account of {name} at {service} is no longer used. The credential itself is not revoked there.\n"
        ),
        None => format!(
            "Ended {ended} of the grants of {name}, within 15 s. They can sign in again, and their accounts stay connected.\n"
        ),
    })?;
    Ok(Verdict::Yes)
}

pub async fn set_blocked(kube: &Flags, who: Who, is_blocked: bool) -> Result<Verdict> {
    let change = |person: &mut MCPPersonSpec| {
        person.blocked = is_blocked;
        person.grants.retain(|_| !is_blocked);
    };
    let name = harmless(&edit(kube, &who, change).await?.1.name);
    let effect = if is_blocked {
        "is out within 15 s, and cannot sign in. Their credentials are kept, and are not revoked at the services"
    } else {
        "can sign in again"
    };
    stdout::text(&format!("{name} {effect}.\n")).map(|()| Verdict::Yes)
}

/// Gives the person as they were, and as they are.
async fn edit(
    kube: &Flags,
    Who { who }: &Who,
    change: impl Fn(&mut MCPPersonSpec),
) -> Result<(MCPPersonSpec, MCPPersonSpec)> {
    let home = Home::find(kube).await?;
    let (api, mut stored) = (home.api(), home.person(who).await?);
    for _ in 0..ATTEMPTS {
        let mut after = stored.spec.clone();
        change(&mut after);
        let spec =
            json!({"blocked": after.blocked, "grants": after.grants, "credentials": after.credentials});
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": stored.resource_version()}, "spec": spec}));
        if after == stored.spec {
            return Ok((stored.spec, after));
        }
        match api.patch(&stored.name_any(), &PatchParams::default(), &patch).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {
                stored = api.get(&stored.name_any()).await.map_err(plain)?
            }
            written => {
                return written
                    .map(|_| (stored.spec, after))
                    .map_err(plain)
                    .context("cannot change the person");
            }
        }
    }
    bail!("the person keeps being changed by others: try again")
}
