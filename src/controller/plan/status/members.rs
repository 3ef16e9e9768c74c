//! What status says of a gateway's members, and of a member's gateways.

use super::Summary;
use crate::api::{MCPServerStatus, MemberState, MemberStatus};
use crate::controller::plan::pods::Replica;
use crate::controller::plan::problem::Problem;

/// How many members `MembersReady` names.
const SHOWN: usize = 3;

fn ready(summary: &Summary) -> impl Iterator<Item = &Replica> {
    summary.replicas.iter().filter(|replica| replica.is_ready())
}

fn is_in_force(summary: &Summary) -> bool {
    let has_stand_in = summary.stand_in_awaiting_policy == Some(0);
    (ready(summary).next().is_some() || has_stand_in)
        && ready(summary).all(|replica| replica.runs(&summary.policy))
}

/// While a new policy is on its way, those that the last one had too.
pub(super) fn gateways(summary: &Summary, previous: &MCPServerStatus) -> Vec<String> {
    summary
        .gateways
        .iter()
        .filter(|it| is_in_force(summary) || previous.gateways.contains(it))
        .cloned()
        .collect()
}

/// The members, with what the gateway's own replicas make of them.
pub(super) fn members(summary: &Summary, previous: &MCPServerStatus) -> Vec<MemberStatus> {
    let Some(members) = &summary.members else { return previous.members.clone() };
    let judged = |member: &MemberStatus| {
        let name = format!("{}/{}", member.namespace, member.name);
        let has_served = previous.members.iter().any(|it| {
            (&it.name, &it.namespace, &it.prefix) == (&member.name, &member.namespace, &member.prefix)
                && it.state.is_well()
        });
        let down =
            ready(summary).find_map(|replica| replica.report.as_ref()?.members_down.get(&name).cloned());
        let pending = (!is_in_force(summary) && !has_served)
            .then(|| "It has not reached the gateway's replicas yet".into());
        match pending.or(down).filter(|_| member.state.is_well()) {
            Some(cause) => {
                MemberStatus { state: MemberState::Unavailable, message: Some(cause), ..member.clone() }
            }
            None => member.clone(),
        }
    };
    members.iter().map(judged).collect()
}

/// The message of `MembersReady`, or why that does not hold. A mistake is named before an outage.
pub(super) fn verdict(summary: &Summary, members: &[MemberStatus]) -> Result<String, Problem> {
    let mut lacking = Vec::from_iter(members.iter().filter(|it| !it.state.is_well()));
    lacking.sort_by_key(|it| it.state == MemberState::Unavailable);
    let serving = format!("{} of {} members serve", members.len() - lacking.len(), members.len());
    if summary.members.is_none() {
        Err(Problem::new(
            "Unlisted",
            "The members stay as they were, since the operator has yet to list the MCPServers of a namespace: if this lasts, see its log",
        ))
    } else if members.is_empty() {
        Err(Problem::new(
            "NoMembers",
            "Name servers in spec.members, and this gateway in their spec.gateways",
        ))
    } else if let Some(first) = lacking.first() {
        let cause = |it: &&MemberStatus| {
            format!(". {}/{}: {}", it.namespace, it.name, it.message.as_deref().unwrap_or_default())
        };
        Err(Problem::new(
            &format!("{:?}", first.state),
            serving + &String::from_iter(lacking.iter().take(SHOWN).map(cause)),
        ))
    } else {
        Ok(serving)
    }
}
