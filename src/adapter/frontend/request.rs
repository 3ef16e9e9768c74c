//! A request from an authenticated caller.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::OptionFuture;
use http::{HeaderMap, Method};
use tokio::time::{sleep, timeout};

use super::endpoint::Endpoint;
use super::guard;
use super::guard::access::Need;
use super::guard::{access, challenge};
use super::settings::Settings;
use super::wakefulness;
use crate::adapter::core::caller::Authenticated;
use crate::adapter::core::context::{CallContext, Grants, Sender};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::lists::Lists;
use crate::adapter::core::memory::{self, Claim, StreamClaim};
use crate::adapter::core::people::Person;
use crate::adapter::core::reply::{self, FinalResponse, Outbox, Outcome, Pending};
use crate::adapter::core::shares::{Claimant, Share};
use crate::adapter::core::{limits, tool_search};
use crate::adapter::telemetry::{Record, Source, Use};
use crate::contract::Policy;
use crate::protocol::Era;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Id, Invocation, Message};
use crate::protocol::names::{List, meta, method};
use crate::system::now;

pub struct ClientRequest {
    pub endpoint: Arc<Endpoint>,
    /// As they were when the request arrived.
    pub settings: Arc<Settings>,
    pub method: Method,
    pub headers: HeaderMap,
    pub who: Arc<Authenticated>,
    pub person: Option<Arc<Person>>,
    pub sender: Sender,
    pub record: Record,
    pub claimant: Claimant,
    /// Which access rules are for the caller, once a list has needed that.
    pub rules: OnceLock<Vec<bool>>,
    /// That of its body.
    pub _memory: Claim,
}

/// Leave to serve one message, which holds for as long as the policy would give it again.
pub struct Permit {
    era: Era,
    /// None for a legacy session's stream.
    method: Option<String>,
    need: Need,
    /// Those of a tool's call.
    arguments: Option<Json>,
    /// For a server that may sleep, the question or the task that the message comes back for.
    awaited: Option<String>,
}

impl Grants for ClientRequest {
    fn shows(&self, list: List, name: &str, item: &Json) -> bool {
        self.view().shows(list, name, item)
    }
}

impl ClientRequest {
    pub fn policy(&self) -> &Policy {
        self.settings.policy()
    }

    fn view(&self) -> guard::View<'_> {
        guard::View {
            policy: self.policy(),
            known: &self.settings.guard.matches,
            who: &self.who.identity,
            rules: &self.rules,
        }
    }

    /// What the backend may know of this request.
    pub fn context(&self) -> CallContext<'_> {
        CallContext {
            who: &self.who,
            person: self.person.as_ref(),
            grants: self,
            headers: &self.headers,
            claimant: &self.claimant,
            sealer: &self.settings.sealer,
            timeout: self.policy().timeout(),
            replica: self.endpoint.peers.own,
            drain: &self.endpoint.drain,
        }
    }

    /// The caller, if the server is to get their own credential.
    pub fn acting_person(&self) -> Option<&Person> {
        self.person.as_deref().filter(|it| it.acts_as_self())
    }

    /// Whether what failed so is to be tried again, because the server refused a person's credential.
    pub async fn should_repeat(&self, failure: Option<&Failure>) -> bool {
        let Some(person) = self.acting_person() else { return false };
        Box::pin(person.should_repeat(failure)).await
    }

    /// What a stream's lists depend on as it begins, given the part that is the same for all callers.
    pub fn seen(&self, lists: Lists) -> (Lists, String) {
        (lists, self.person.as_ref().map(|it| it.connections()).unwrap_or_default())
    }

    /// Waits until the client should read some lists again, and says which.
    pub async fn changed_lists(
        &self,
        (lists, connections): &mut (Lists, String),
        has_own_server: bool,
    ) -> Vec<List> {
        let by_person = self.person.as_ref().map(|it| Box::pin(it.connections_changed(connections)));
        tokio::select! {
            changed = self.endpoint.changed_lists(lists, has_own_server) => changed,
            Some(()) = OptionFuture::from(by_person) => List::ALL.into(),
        }
    }

    /// The two ends of its response.
    pub fn outbox(&self) -> (Outbox, Pending) {
        reply::open(&self.headers, &self.claimant)
    }

    /// Puts one of its messages on record.
    pub fn record_message(&self, message: &mut Message) {
        let source = Source {
            sender: self.sender,
            headers: &self.headers,
            signer: &self.settings.signer,
            audit_arguments: &self.policy().audit_arguments,
            is_listed: &|tool| self.endpoint.backend.has_tool(tool),
            has_tool_search: self.policy().tool_search().is_some(),
            member_for: &|message| self.endpoint.backend.member_for(message),
            forwarded: &|| self.endpoint.backend.forwarded(&self.headers),
        };
        self.record.message(&source, message);
    }

    /// Checks access and then the rate, and writes who is calling into the message for the server.
    pub fn admit(&self, era: Era, message: &mut Invocation) -> Result<Permit, Failure> {
        if self.who.is_watch() && message.method != method::LISTEN {
            return Err(Failure::Forbidden("With no caller, a gateway may only listen for changes of lists"));
        }
        if let Some(meant) = self.policy().tool_search().and_then(|_| tool_search::unwrapped(message)) {
            access::check(self.policy(), &self.who.identity, &Need::of(message))?;
            *message = meant;
        }
        message.meta.remove(meta::CALLER);
        if let Some(described) = &self.who.described {
            message.meta.set(meta::CALLER, described.clone());
        }
        let permit = self.permit(era, Some(message.method.clone()), Need::of(message))?;
        let awaited = self.policy().sleep.as_ref().and_then(|_| wakefulness::token_in(message));
        Ok(Permit { arguments: message.params.get("arguments").cloned(), awaited, ..permit })
    }

    /// The same for a legacy session's stream, which asks for nothing by itself.
    pub fn admit_stream(&self) -> Result<Permit, Failure> {
        self.permit(Era::Legacy, None, Need::NOTHING)
    }

    fn permit(&self, era: Era, method: Option<String>, need: Need) -> Result<Permit, Failure> {
        access::check(self.policy(), &self.who.identity, &need)?;
        if self.sender != Sender::Offer {
            self.settings.guard.check_rate(&self.who.caller)?;
        }
        Ok(Permit { era, method, need, arguments: None, awaited: None })
    }

    /// The part of access that depends on the server's list. It comes before each attempt at a call.
    pub async fn check_mark(
        &self,
        permit: &Permit,
        capabilities: impl FnOnce() -> Object,
    ) -> Result<(), Failure> {
        let refusal = access::unless_read_only(self.policy(), &self.who.identity, &permit.need);
        let Some((refusal, tool)) = refusal.zip(permit.need.tool()) else { return Ok(()) };
        let is_marked =
            Box::pin(self.endpoint.backend.is_read_only(&self.context(), tool, capabilities())).await?;
        is_marked.then_some(()).ok_or(refusal)
    }

    /// Runs a call, within the limits on their number and their length.
    pub async fn call(&self, permit: &Permit, work: Pin<&mut impl Future<Output = Outcome>>) -> Outcome {
        let policy = self.policy();
        let _place = self.endpoint.calls.take(&self.claimant, policy.per_replica.in_flight as usize)?;
        let (method, tool) = (permit.method.as_deref().unwrap_or_default(), permit.need.tool());
        let backend = &self.endpoint.backend;
        // What members do says nothing of a gateway's own revision.
        let counter = policy.group.is_none().then_some(&self.endpoint.counter);
        let mut counted =
            counter.and_then(|it| it.begin(&self.who.caller, method, tool, |it| backend.may_have_tool(it)));
        if let (Some(split), Some(counted)) = (&policy.canary, &mut counted)
            && split.covers(method, tool)
        {
            counted.in_period(split.period);
        }
        let activity = &self.endpoint.activity;
        let _in_use = wakefulness::is_call(method, policy.sleep.as_ref()).then(|| activity.begin(Use::Call));
        let cut_short = async {
            let brief = limits::BRIEF_CALL.min(policy.timeout());
            sleep(brief).await;
            match Box::pin(timeout(policy.timeout() - brief, self.interrupted(permit))).await {
                // The call may have begun, so its client must not take this for a refusal and repeat it.
                Ok(failure) if failure.is_refusal() => Failure::Revoked(failure.to_string()),
                Ok(failure) => failure,
                Err(_) => Failure::Timeout(policy.timeout()),
            }
        };
        let outcome = tokio::select! {
            biased;
            failure = cut_short => Err(failure),
            outcome = work => outcome,
        };
        if let Some(counted) = counted {
            counted.end(&outcome, || {
                tool.is_some_and(|tool| !backend.takes_call(tool, permit.arguments.as_ref()))
            });
        }
        if policy.sleep.is_some() {
            wakefulness::note(activity, permit.awaited.as_deref(), &outcome, policy.timeout());
        }
        match outcome {
            Ok(result) => Ok(self.view().filter(method, result)),
            Err(failure) => Err(challenge::for_member(policy, &self.who.identity, failure)),
        }
    }

    /// Counts a stream that has no end of its own, for as long as the result is held.
    /// `subscriptions` is the size of what it asks to hear of.
    pub fn count_stream(&self, subscriptions: usize) -> Result<(StreamClaim, Share), Failure> {
        self.count(self.endpoint.backend.stream_memory(), subscriptions)
    }

    /// The same for a stream that a sibling serves.
    pub fn count_hop(&self) -> Result<(StreamClaim, Share), Failure> {
        self.count(limits::HOP_MEMORY, 0)
    }

    fn count(&self, each: usize, subscriptions: usize) -> Result<(StreamClaim, Share), Failure> {
        let memory = StreamClaim::new(&self.claimant, each, subscriptions)?;
        Ok((memory, self.endpoint.streams.take(&self.claimant, memory::stream_limit(each))?))
    }

    /// Records an outcome, and gives it the form in which it is sent.
    pub fn final_response(&self, id: &Id, outcome: Outcome, era: Era) -> FinalResponse {
        self.record.outcome(id, &outcome);
        FinalResponse::new(Some(id), outcome, era)
    }

    /// A subscription may be older than the policy, and may cover resources that were not granted.
    pub fn may_hear(&self, message: &Invocation) -> bool {
        message.method != method::RESOURCE_UPDATED || self.may_ask(message)
    }

    /// Whether the access rules grant it.
    pub fn may_ask(&self, message: &Invocation) -> bool {
        access::check(self.policy(), &self.who.identity, &Need::of(message)).is_ok()
    }

    /// Waits until a stream that has no end of its own must end with a failure. A call may outlast its token; this may not.
    pub async fn revoked(&self, permit: &Permit) -> Failure {
        let left = self
            .who
            .identity
            .expires
            .map_or(Duration::MAX, |expiry| Duration::from_secs(expiry.saturating_sub(now())));
        tokio::select! {
            () = sleep(left) => challenge::invalid_token(self.policy(), "has expired"),
            failure = self.interrupted(permit) => failure,
        }
    }

    /// Waits until the replica must stop, a new policy or the broker would refuse the request, or it must give way.
    async fn interrupted(&self, permit: &Permit) -> Failure {
        let objection = async {
            let mut settings = self.settings.clone();
            loop {
                settings = self.endpoint.settings.after(&settings).await;
                if let Err(failure) = Box::pin(self.check_again(&settings, permit)).await {
                    return failure;
                }
            }
        };
        let of_person = self.person.as_ref().map(|it| Box::pin(it.objection()));
        tokio::select! {
            failure = objection => failure,
            Some(it) = OptionFuture::from(of_person) => challenge::objection(self.policy(), it),
            failure = self.claimant.gave_way() => failure,
            () = self.endpoint.drain.expired.cancelled() => Failure::ShutDown,
        }
    }

    async fn check_again(&self, settings: &Settings, permit: &Permit) -> Result<(), Failure> {
        settings.guard.check_open(&self.headers)?;
        if permit.era == Era::Legacy {
            guard::legacy::check_lane(settings.policy(), &self.headers, None)?;
        }
        // A call may outlast its token, so an unrelated change must not hold its expiry against it.
        let who = match self.who.identity.expires {
            Some(expiry) if expiry <= now() + 1 && self.who.via.is_none() => self.who.clone(),
            _ => settings.guard.identify(&self.endpoint.issuers, &self.headers).await?,
        };
        access::check(settings.policy(), &who.identity, &permit.need)?;
        // A call that has needed the mark before has it.
        if access::unless_read_only(self.policy(), &self.who.identity, &permit.need).is_none()
            && let Some((refusal, tool)) =
                access::unless_read_only(settings.policy(), &who.identity, &permit.need)
                    .zip(permit.need.tool())
            && !self.endpoint.backend.is_read_only(&self.context(), tool, Object::default()).await?
        {
            return Err(refusal);
        }
        // What such a stream passes on is filtered by who the caller was when it opened.
        let is_stale = permit.method.is_none()
            && (who.identity != self.who.identity || settings.policy().access != self.policy().access);
        if is_stale {
            Err(Failure::Forbidden("The policy has changed: open the stream again"))
        } else {
            Ok(())
        }
    }
}
