//! Working out which releases the spec calls for.

use serde_json::{Value, json};

use super::machine::{Target, Targets};
use crate::api::{MCPServer, MCPServerSpec, Release, RolloutState, SleepState};
use crate::contract::digest;
use crate::controller::plan::children::{self, Installation};
use crate::controller::plan::problem::Problem;

/// `own` is the spec's revision, and `target` gives a revision as it would run today. A pin that cannot be
/// followed, or an `own` that is refused, leaves the good revision wanted and is returned as a problem.
pub fn targets(
    server: &MCPServer,
    state: &RolloutState,
    own: Result<u32, Problem>,
    pin: Option<u32>,
    mut target: impl FnMut(u32) -> Option<Target>,
) -> Result<(Targets, Option<Problem>), Problem> {
    let good = state.good.as_ref().map(|good| good.revision);
    let written = own.clone().ok();
    let wanted = pin.or(written).and_then(&mut target);
    let fallback = good.filter(|_| wanted.as_ref().map(|it| it.release.revision) != good).and_then(target);
    let problem = pin.filter(|_| wanted.is_none()).map(|pin| {
        let known: Vec<_> = state.history.iter().map(|revision| revision.number).collect();
        let message = format!(
            "Revision {pin} is not kept: set spec.rollout.pinRevision to one of {known:?}, or remove it"
        );
        Problem::new("UnknownRevision", message)
    });
    let problem = problem.or(own.err().filter(|_| pin.is_none()));
    let Some(spec) = wanted.or(fallback.clone()) else {
        return Err(
            problem.unwrap_or_else(|| Problem::new("InvalidSpec", "The workload fields cannot be read back"))
        );
    };
    let paused =
        server.spec.replicas == 0 || (server.spec.disabled && server.sleep_state() == SleepState::Asleep);
    Ok((
        Targets {
            spec,
            fallback,
            written,
            gates: gates(server),
            paused,
            weights: server.spec.rollout.canary.iter().flat_map(|it| &it.steps).map(|it| it.weight).collect(),
            is_held_up: false,
            may_upgrade: false,
        },
        problem,
    ))
}

/// The release that today's operator makes of a workload, and its pod template.
pub fn release_for(
    server: &MCPServer,
    installation: &Installation,
    workload: MCPServerSpec,
    revision: u32,
    content: String,
) -> (Release, Value) {
    let spec = MCPServerSpec {
        tls: server.spec.tls.clone(),
        membership: server.spec.membership.clone(),
        ..workload
    };
    let as_revision = MCPServer { metadata: server.metadata.clone(), spec, status: None };
    let template = children::template(&as_revision, installation, revision, &content);
    (Release { revision, template: children::template_digest(&template), content }, template)
}

pub fn gates(server: &MCPServer) -> String {
    digest(json!([server.spec.rollout, server.retry()]).to_string().as_bytes())
}
