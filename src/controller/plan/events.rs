//! An Event for what is news in a status.

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::children::MANAGER;
use super::problem::Problem;
use crate::api::conditions::{MEMBERS_READY, READY, ROLLED_BACK, STALLED};
use crate::api::{MCPServer, MCPServerStatus, RolloutState};
use crate::contract::digest;

const NORMAL: &str = "Normal";
const WARNING: &str = "Warning";

pub fn news(server: &MCPServer, after: &MCPServerStatus, now: Timestamp) -> Vec<Event> {
    let (before, mut news) = (server.status.clone().unwrap_or_default(), Vec::new());
    let mut tell = |severity, reason: &str, note: &str| {
        news.push(event(server, severity, Problem::new(reason, note), now));
    };
    if let Some(ready) = after.condition(READY)
        && (before.condition(READY).is_none_or(|was| was.reason != ready.reason)
            || weight(after) > weight(&before))
    {
        tell(if after.holds(STALLED) { WARNING } else { NORMAL }, &ready.reason, &ready.message);
    }
    if let Some(back) =
        after.condition(ROLLED_BACK).filter(|_| after.holds(ROLLED_BACK) && !before.holds(ROLLED_BACK))
    {
        tell(WARNING, ROLLED_BACK, &back.message);
    }
    if let Some(members) = after.condition(MEMBERS_READY)
        && before.condition(MEMBERS_READY).is_none_or(|was| was.reason != members.reason)
    {
        // Members that start along with their gateway are no cause for concern.
        let is_starting = members.reason == "Unavailable" && !before.holds(MEMBERS_READY);
        tell(
            if after.holds(MEMBERS_READY) || is_starting { NORMAL } else { WARNING },
            MEMBERS_READY,
            &members.message,
        );
    }
    if let Some((old, new)) =
        before.desired_replicas.zip(after.desired_replicas).filter(|(old, new)| old != new)
    {
        tell(
            NORMAL,
            "Scaled",
            &format!("The calls in flight call for {new} replicas, and no longer for {old}"),
        );
    }
    for revision in &after.rollout.history {
        let was = before.rollout.revision(revision.number).and_then(|was| was.tool_changes.as_ref());
        if let Some(changes) = revision.tool_changes.as_ref().filter(|changes| was != Some(changes)) {
            tell(NORMAL, "NewTools", &format!("Revision {} has other tools. {changes}", revision.number));
        }
    }
    for warning in after.warnings.iter().filter(|warning| !before.warnings.contains(warning)) {
        tell(WARNING, "NeedsAttention", warning);
    }
    news
}

fn weight(status: &MCPServerStatus) -> u32 {
    status.rollout.candidate.as_ref().and_then(|it| it.in_canary()).map_or(0, |it| it.weight)
}

/// Tells that the rollout's state had to be recovered. A first revision that starts over is no news.
pub fn recovery_notice(server: &MCPServer, recovered: &RolloutState, now: Timestamp) -> Option<Event> {
    let good = recovered.good.as_ref()?.revision;
    let note =
        format!("The status was missing or unreadable, and was recovered. Revision {good} is the good one");
    Some(event(server, WARNING, Problem::new("StatusRecovered", note), now))
}

/// The same news about the same version of a server has the same name, so a repeated pass repeats no Event.
/// kubectl lists Events by name, which the version puts in the order of time.
fn event(server: &MCPServer, severity: &str, Problem { reason, message }: Problem, now: Timestamp) -> Event {
    let version = server.resource_version().unwrap_or_default();
    let content = digest(format!("{reason} {message}").as_bytes());
    let name = format!("{}.{version:0>12}.{content:.8}", server.name_any());
    Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        regarding: Some(server.reference()),
        event_time: Some(MicroTime(now)),
        type_: Some(severity.into()),
        reason: Some(reason),
        note: Some(message),
        action: Some("Reconcile".into()),
        reporting_controller: Some(MANAGER.into()),
        reporting_instance: Some(MANAGER.into()),
        ..Event::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_differ_survive_a_repeated_pass_and_sort_by_time() {
        let warned = MCPServerStatus { warnings: vec!["a".into(), "b".into()], ..MCPServerStatus::default() };
        let names = |version: &str, now| {
            let mut server = crate::testing::server("{}");
            server.metadata.resource_version = Some(version.into());
            Vec::from_iter(news(&server, &warned, now).iter().map(ResourceExt::name_any))
        };
        let first = names("999", Timestamp::UNIX_EPOCH);
        assert!(first.len() == 2 && first[0] != first[1]);
        assert_eq!(names("999", Timestamp::MAX), first);
        assert!(names("1000", Timestamp::MAX).iter().min() > first.iter().max());
    }
}
