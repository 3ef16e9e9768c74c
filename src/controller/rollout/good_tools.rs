//! The tools with which the good revision passed, and whether its pods still list them.

use std::sync::Arc;

use super::examiner::Examiner;
use super::judge;
use crate::api::RolloutState;
use crate::api::names::StoredKind;
use crate::contract::{PeerTls, Toolset};
use crate::controller::observe::Replica;
use crate::controller::pass::Pass;
use crate::controller::problem::StepError;

/// How the warning begins.
pub const TOOL_DRIFT: &str = "The running server's tools changed outside a rollout";

/// Fetches the tools behind the digest in a serving pod's report, once.
#[derive(Clone, Default)]
pub struct Lister {
    examiner: Examiner,
    last: Option<Arc<Toolset>>,
}

impl Lister {
    /// There are none yet if the server is slow to list them.
    async fn list(&mut self, replica: &Replica, digest: &str, tls: &PeerTls) -> Option<Arc<Toolset>> {
        let is_wanted = |tools: &Arc<Toolset>| tools.digest() == digest;
        if !self.last.as_ref().is_some_and(is_wanted) {
            let found = self.examiner.examine(replica, tls, &[]).await;
            self.last = found.and_then(|found| found.tools).map(Arc::new).filter(is_wanted);
        }
        self.last.clone()
    }
}

/// The good release's pods that report their tools, each with the digest.
fn reported<'r>(state: &RolloutState, serving: &'r [Replica]) -> Vec<(&'r Replica, &'r str)> {
    serving
        .iter()
        .filter(|replica| state.good.as_ref().is_some_and(|good| replica.is_from(&good.template)))
        .filter_map(|replica| Some((replica, replica.report.as_ref()?.tools.as_ref()?.digest.as_str())))
        .collect()
}

/// The good revision's number, and the digest of its tools.
fn passed_with(state: &RolloutState) -> Option<(u32, &str)> {
    let revision = state.revision(state.good.as_ref()?.revision)?;
    Some((revision.number, revision.tools.as_deref()?))
}

impl Pass<'_> {
    pub(super) async fn good_tools(&mut self, state: &RolloutState) -> Result<Option<Toolset>, StepError> {
        let Some((number, digest)) = passed_with(state) else { return Ok(None) };
        self.load(StoredKind::Tools, digest, number).await
    }

    /// Gives the good revision its tools if it passed while they could not be listed. Without them
    /// `toolChanges` would have nothing to hold the next one to.
    pub(super) async fn record_missing_tools(
        &mut self,
        state: &mut RolloutState,
        serving: &[Replica],
        tls: &PeerTls,
    ) -> Result<(), StepError> {
        if let Some(&(replica, digest)) = reported(state, serving).first()
            && let Some(good) = &state.good
            && let Some(revision) = state.history.iter_mut().find(|it| it.number == good.revision)
            && revision.tools.is_none()
            && let Some(tools) = self.memory.lister.list(replica, digest, tls).await
        {
            self.store(StoredKind::Tools, digest, revision.number, &*tools).await?;
            revision.tools = Some(digest.into());
        }
        Ok(())
    }

    /// A warning if a pod of the good release lists other tools than those with which it passed.
    pub(super) async fn tool_drift(
        &mut self,
        state: &RolloutState,
        serving: &[Replica],
        tls: &PeerTls,
    ) -> Result<Option<String>, StepError> {
        let Some((_, passed)) = passed_with(state) else { return Ok(None) };
        // Loaded in every pass, which puts them back if their ControllerRevision was deleted.
        let before = self.good_tools(state).await?;
        let accepted = [Some(passed), self.server.spec.rollout.approved_tools.as_deref()];
        let drifted = reported(state, serving).into_iter().find(|(_, it)| !accepted.contains(&Some(it)));
        let Some((replica, digest)) = drifted else { return Ok(None) };
        let now = self.memory.lister.list(replica, digest, tls).await;
        let changes = before
            .zip(now)
            .and_then(|(before, now)| judge::describe(&before.changes(&now)))
            .unwrap_or_default();
        Ok(Some(format!("{TOOL_DRIFT}. To accept them, set spec.rollout.approvedTools: {digest}. {changes}")))
    }
}
