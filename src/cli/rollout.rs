//! `rollback`, `retry`, `promote` and `abort`: the ways to steer a rollout.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::Verdict;
use super::cluster::{Cluster, Flags, as_argument, plain};
use super::output::note;
use super::status::{Watch, headline};
use crate::api::names::{ABORT_ANNOTATION, PROMOTE_ANNOTATION, RETRY_ANNOTATION};
use crate::api::{MCPServer, RevisionOutcome, RolloutState};
use crate::readiness::{self, is_ready};
use crate::stdout;

#[derive(clap::Args)]
pub struct Rollback {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// The revision to pin [default: the last that served well before the one that is wanted now]
    #[arg(long, value_name = "REVISION")]
    to: Option<u32>,
    /// Remove the pin, so that the spec's own workload runs
    #[arg(long, conflicts_with = "to")]
    unpin: bool,
    #[command(flatten)]
    watch: Watch,
}

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    #[command(flatten)]
    watch: Watch,
}

pub async fn rollback(kube: &Flags, Rollback { name, to, unpin, watch }: Rollback) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let state = server.status.clone().unwrap_or_default().rollout;
    let (pin, done) = if unpin {
        (None, format!("{name} follows its spec"))
    } else {
        let number = to.or(previous(&state, server.spec.rollout.pin_revision));
        let number = number.context("no earlier revision has passed: choose one from `history` with --to")?;
        let kept = Vec::from_iter(state.history.iter().map(|revision| revision.number));
        ensure!(kept.contains(&number), "revision {number} is not kept: give --to one of {kept:?}");
        if state.revision(number).is_some_and(|it| !it.has_passed) {
            note(&format!("Revision {number} has never passed, so it serves only if it does now"));
        }
        (
            Some(number),
            format!("{name} is pinned to revision {number}, whatever its spec says, until --unpin"),
        )
    };
    steer(&cluster, &server, json!({"spec": {"rollout": {"pinRevision": pin}}}), &done, &watch).await
}

pub async fn retry(kube: &Flags, Options { name, watch }: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let annotations =
        json!({RETRY_ANNOTATION: Timestamp::now(), ABORT_ANNOTATION: null, PROMOTE_ANNOTATION: null});
    let patch = json!({"metadata": {"annotations": annotations}});
    end_back_offs(&cluster, &server).await;
    steer(&cluster, &server, patch, &format!("{name} is tried again"), &watch).await
}

/// The kubelet waits up to five minutes before it starts a failed container again, and a new pod does not.
async fn end_back_offs(cluster: &Cluster, server: &MCPServer) {
    let has_failed = |pod: &&Pod| {
        let mut states = readiness::containers(pod).filter_map(|it| it.state.as_ref());
        !is_ready(pod)
            && states.any(|it| {
                it.terminated.as_ref().is_some_and(|end| end.exit_code != 0)
                    || it.waiting.iter().flat_map(|it| &it.reason).any(|reason| reason.ends_with("BackOff"))
            })
    };
    for name in
        cluster.pods(server).await.unwrap_or_default().iter().filter(has_failed).map(ResourceExt::name_any)
    {
        if let Err(error) = cluster.api::<Pod>().delete(&name, &Default::default()).await {
            note(&format!(
                "The pod {name} starts again only after its back-off, since it cannot be deleted: {}",
                plain(error)
            ));
        }
    }
}

pub async fn promote(kube: &Flags, Options { name, watch }: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let candidate = server
        .status
        .as_ref()
        .and_then(|it| it.rollout.candidate.as_ref())
        .filter(|it| it.in_canary().is_some());
    let number = candidate
        .with_context(|| format!("{name} has no canary to promote. {}", headline(&server)))?
        .release
        .revision;
    let patch = json!({"metadata": {"annotations": {PROMOTE_ANNOTATION: number.to_string()}}});
    steer(
        &cluster,
        &server,
        patch,
        &format!("Revision {number} of {name} skips the rest of its canary"),
        &watch,
    )
    .await
}

pub async fn abort(kube: &Flags, Options { name, watch }: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let RolloutState { good, candidate, .. } = server.status.clone().unwrap_or_default().rollout;
    let numbers = good
        .zip(candidate)
        .map(|(good, it)| (good.revision, it.release.revision))
        .filter(|(old, new)| old != new);
    let (good, number) = numbers
        .with_context(|| format!("{name} is not moving to another revision. {}", headline(&server)))?;
    let patch = json!({"metadata": {"annotations": {ABORT_ANNOTATION: number.to_string()}}});
    steer(
        &cluster,
        &server,
        patch,
        &format!("Revision {number} of {name} fails, and revision {good} serves, until `retry`"),
        &watch,
    )
    .await
}

async fn steer(
    cluster: &Cluster,
    server: &MCPServer,
    patch: Value,
    done: &str,
    watch: &Watch,
) -> Result<Verdict> {
    cluster.patch(server, patch).await?;
    stdout::text(&format!("{done}\n"))?;
    Ok(if watch.watch {
        watch.follow(cluster, &as_argument(server.resource_kind(), &server.name_any())).await?.1
    } else {
        Verdict::Yes
    })
}

/// While another revision is wanted than the good one, going back means staying with that.
fn previous(state: &RolloutState, pinned: Option<u32>) -> Option<u32> {
    let good = state.good.as_ref()?.revision;
    let tried =
        state.candidate.iter().map(|it| &it.release).chain(state.rejected.iter().map(|it| &it.release));
    if tried.map(|release| release.revision).chain(pinned).any(|wanted| wanted != good) {
        return Some(good);
    }
    let earlier = state.history.iter().filter(|it| it.has_passed && it.number < good);
    earlier
        .rev()
        .find(|it| !it.taken_back && it.outcome != RevisionOutcome::Failed)
        .map(|revision| revision.number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Release, Revision};

    #[test]
    fn going_back_skips_what_never_passed_or_was_taken_back() {
        let history = [true, false, true].into_iter().zip(1..);
        let state = |good| RolloutState {
            good: Some(Release { revision: good, template: String::new(), content: String::new() }),
            history: history
                .clone()
                .map(|(has_passed, number)| Revision { number, has_passed, ..Default::default() })
                .collect(),
            ..RolloutState::default()
        };
        assert_eq!(
            [previous(&state(3), None), previous(&state(1), Some(1)), previous(&state(3), Some(2))],
            [Some(1), None, Some(3)]
        );

        let mut state = state(3);
        state.history[1].has_passed = true;
        assert_eq!(previous(&state, None), Some(2));
        state.history[1].taken_back = true;
        assert_eq!(previous(&state, None), Some(1));
    }
}
