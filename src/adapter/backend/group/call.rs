//! A client's request, at the member that it names.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::member::Member;
use super::names::Kind;
use super::rewrite::{Outward, Target};
use super::roster::Roster;
use super::voucher::Voucher;
use crate::adapter::backend::bridge::{Followed, Upstream};
use crate::adapter::core::caller::Via;
use crate::adapter::core::context::{CallContext, Client};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::core::shares::Share;
use crate::protocol::error::{INVALID_PARAMS, RpcError};
use crate::protocol::message::Invocation;

/// The member for a request, which then has that member's own name in it.
pub fn route<'r>(roster: &'r Roster, request: &mut Invocation) -> Result<&'r Arc<Member>, RpcError> {
    let Some(target) = Target::of(request) else {
        return roster.with_prefix("").ok_or_else(|| RpcError::method_not_found(&request.method));
    };
    let (member, own) =
        roster.route(target.kind, &target.name).ok_or_else(|| unknown(target.kind, &target.name))?;
    target.rename(request, &own);
    Ok(member)
}

pub fn unknown(kind: Kind, name: &str) -> RpcError {
    let error = |message| RpcError::new(INVALID_PARAMS, message);
    let unlisted =
        format!("No member of this gateway has {name:.128}: use a name from its lists, with the prefix");
    match kind {
        Kind::Name => error(unlisted),
        Kind::Uri => error(unlisted).with_data(json!({"uri": name})),
        Kind::Task => error("The member that had this task has left the gateway".into()),
    }
}

/// The calls in flight to all members.
#[derive(Default)]
pub struct InFlight(AtomicUsize);

impl InFlight {
    /// A member gets a call only while it has fewer than are left, so one that hangs never takes them all.
    fn take(&self, roster: &Roster, member: &Member, context: &CallContext) -> Result<Place<'_>, Failure> {
        let free = (roster.in_force.policy.per_replica.in_flight as usize)
            .saturating_sub(self.0.load(Ordering::Relaxed));
        let limit = if roster.in_use().nth(1).is_some() { free.max(1) } else { usize::MAX };
        let share =
            member.calls.take(context.claimant, limit).map_err(|it| it.at_member(&member.spec.name))?;
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(Place { all: self, _share: share })
    }
}

struct Place<'r> {
    all: &'r InFlight,
    _share: Share,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.all.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// One call to one member, in all its rounds.
pub struct MemberCall<'r> {
    member: &'r Arc<Member>,
    context: &'r CallContext<'r>,
    outbox: &'r Outbox,
    caller: Voucher,
    lacks_params: bool,
    _place: Place<'r>,
}

impl<'r> MemberCall<'r> {
    pub fn begin(
        in_flight: &'r InFlight,
        roster: &Roster,
        member: &'r Arc<Member>,
        context: &'r CallContext<'r>,
        outbox: &'r Outbox,
        via: Via,
    ) -> Result<Self, Failure> {
        let _place = in_flight.take(roster, member, context)?;
        Ok(Self {
            member,
            context,
            outbox,
            lacks_params: via.lacks_params,
            caller: Voucher::of(context, via),
            _place,
        })
    }

    /// The outcome, with the names that clients know.
    pub fn outward(&self, method: &str, outcome: Outcome) -> Outcome {
        let outward = Outward(&self.member.spec.prefix);
        Ok(outward.result(method, Failure::split(outcome)?.map_err(|error| outward.error(error))?))
    }
}

impl Upstream for MemberCall<'_> {
    async fn call(&self, round: Invocation) -> Outcome {
        let client = self.context.client();
        let completed =
            self.lacks_params.then(|| self.member.with_param_headers(client.headers, &round)).flatten();
        let client = Client { headers: completed.as_ref().unwrap_or(client.headers), ..client };
        self.member.call(&round, client, &self.caller, Some(self.outbox)).await
    }

    async fn ask(&self, request: Invocation) -> Outcome {
        self.member.ask(&request, &self.caller).await
    }

    fn follow(&self, cancel: Invocation) -> Followed {
        let (member, caller) = (self.member.clone(), self.caller.clone());
        Followed::new(async move { _ = member.ask(&cancel, &caller).await })
    }

    async fn gone(&self) -> Failure {
        self.member.retired.cancelled().await;
        Failure::Revoked("The member has left the gateway".into()).at_member(&self.member.spec.name)
    }
}
