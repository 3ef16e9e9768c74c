//! Working out which releases the spec calls for.

use serde_json::{Value, json};

use super::machine::{Target, Targets};
use crate::api::names::StoredKind;
use crate::api::{MCPServer, MCPServerSpec, Release, RolloutState};
use crate::contract::{Keys, digest};
use crate::controller::pass::Pass;
use crate::controller::problem::{Problem, StepError};
use crate::controller::{children, observe};

impl Pass<'_> {
    /// Enrols the spec's workload, and stores whatever the state may come to name. A pin that cannot be
    /// followed, or an image that cannot be read, leaves the good revision wanted and is returned as a problem.
    pub(super) async fn targets(
        &mut self,
        state: &mut RolloutState,
        keys: &Keys,
    ) -> Result<(Targets, Option<Problem>), StepError> {
        let (server, pin) = (self.server, self.server.spec.rollout.pin_revision);
        let own = self.enrol(state).await?;

        let good = state.good.as_ref().map(|good| good.revision);
        let mut wish_for = async |number: Option<u32>| match number {
            Some(number) => self.target(state, number, keys).await,
            None => Ok(None),
        };
        let wanted = wish_for(pin.or(own.clone().ok())).await?;
        let fallback = if wanted.as_ref().map(|target| target.release.revision) == good {
            None
        } else {
            wish_for(good).await?
        };
        let problem = pin.filter(|_| wanted.is_none()).map(|pin| {
            let known: Vec<_> = state.history.iter().map(|revision| revision.number).collect();
            Problem::new("UnknownRevision", format!("Revision {pin} is not kept: set spec.rollout.pinRevision to one of {known:?}, or remove it"))
        });
        let problem = problem.or(own.err().filter(|_| pin.is_none()));
        let Some(spec) = wanted.or(fallback.clone()) else {
            return Err(problem
                .unwrap_or_else(|| Problem::new("InvalidSpec", "The workload fields cannot be read back"))
                .into());
        };
        Ok((
            Targets {
                spec,
                fallback,
                gates: gates(server),
                paused: server.spec.replicas == 0,
                may_upgrade: false,
            },
            problem,
        ))
    }

    /// The workload fields of a revision.
    pub(super) async fn workload(
        &mut self,
        state: &RolloutState,
        number: u32,
    ) -> Result<Option<MCPServerSpec>, StepError> {
        let Some(revision) = state.revision(number) else { return Ok(None) };
        self.load(StoredKind::Workload, &revision.workload, number).await
    }

    async fn target(
        &mut self,
        state: &RolloutState,
        number: u32,
        keys: &Keys,
    ) -> Result<Option<Target>, StepError> {
        let Some(spec) = self.workload(state, number).await? else { return Ok(None) };
        let spec = MCPServerSpec { tls: self.server.spec.tls.clone(), ..spec };
        let (content, obstacle) =
            observe::references(self.context, self.server, &spec, keys, &mut self.memory.references).await?;
        let as_revision = MCPServer { metadata: self.server.metadata.clone(), spec, status: None };
        let template: Value =
            children::template(&as_revision, &self.context.shared.installation, number, &content);
        let release = Release { revision: number, template: children::template_digest(&template), content };
        self.store(StoredKind::Template, &release.template, number, &template).await?;
        Ok(Some(Target { release, obstacle }))
    }
}

fn gates(server: &MCPServer) -> String {
    digest(json!([server.spec.rollout, server.retry()]).to_string().as_bytes())
}
