//! A gateway's backend: many servers as one.
//!
//! The [`roster`] has the [`member`]s that the policy names. A request that has one of their [`names`] becomes a
//! [`call`] to that one. For a list it must [`gather`] from all, and cut a [`page`]. Each member has its own adapter,
//! which translates for it, so the gateway keeps no session with any.

mod announce;
mod cache;
mod call;
mod gather;
mod items;
mod member;
pub mod names;
mod page;
pub mod ranking;
mod read;
mod rewrite;
mod roster;
mod search;
mod streams;
mod subscriptions;
mod turns;
mod voucher;
mod watch;

use std::sync::Arc;

use announce::Announcer;
pub use announce::LateAnswers;
use call::{InFlight, MemberCall};
use futures::future::join3;
use gather::Gatherer;
use names::Kind;
use page::Visible;
use read::Order;
use rewrite::Target;
use roster::{LiveRoster, Roster};
use serde_json::json;
pub use streams::GroupFeed;
use tokio::time::sleep;
use voucher::Voucher;

use super::bridge::{Asker, Upstream, in_rounds};
use super::request_tokens::RequestTokens;
use crate::adapter::core::caller::Via;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::core::shares::Ledger;
use crate::adapter::core::tokens::Session;
use crate::adapter::core::{limits, tool_search};
use crate::adapter::telemetry::{MemberGauges, Routed};
use crate::contract::{Report, Tool};
use crate::protocol::error::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, meta, method};
use crate::protocol::profile::Profile;
use crate::protocol::translate::{answer_to_legacy, severity};
use crate::protocol::{MODERN_VERSION, headers, tasks};

pub struct Group {
    roster: Arc<LiveRoster>,
    gatherer: Arc<Gatherer>,
    pub announcer: Arc<Announcer>,
    in_flight: InFlight,
    listens: Ledger,
    /// It says the same whatever its members can do, since they come and go within a session.
    profile: Profile,
    info: Json,
}

impl Group {
    pub fn new(policy: LivePolicy) -> Self {
        let announcer = Arc::new(Announcer::default());
        let roster = Arc::new(LiveRoster::new(policy, announcer.clone()));
        let name = roster.now().name().rsplit('/').next().map(String::from);
        let info = Json::from(json!({"name": name, "version": env!("CARGO_PKG_VERSION")}));
        let capabilities = json!({"tools": {}, "prompts": {}, "resources": {"subscribe": true}, "completions": {}, "logging": {}, "extensions": {tasks::EXTENSION: {}}});
        let discovered = Object::default()
            .with("supportedVersions", json!([MODERN_VERSION]))
            .with("capabilities", capabilities);
        let profile =
            Profile::from_discover(&signed(discovered, &info)).expect("it has all that a profile needs");
        let listens = Ledger::new("subscriptions at members");
        Self {
            roster,
            gatherer: Gatherer::new(announcer.clone()),
            announcer,
            in_flight: InFlight::default(),
            listens,
            profile,
            info,
        }
    }

    /// Follows the policy and the members, for ever.
    pub async fn supervise(&self) {
        let tidy = async {
            loop {
                sleep(limits::LIST_FRESH).await;
                self.gatherer.expire();
            }
        };
        join3(self.roster.follow(), self.announcer.run(), tidy).await;
    }

    pub fn initialize(&self, session: &Session) -> Object {
        let result = self.profile.initialize_result(&session.version, false);
        let capabilities = result.object("capabilities").map(|it| it.without(&["extensions"]));
        result.with_some("capabilities", capabilities)
    }

    pub async fn modern_call(
        &self,
        context: &CallContext<'_>,
        outbox: &Outbox,
        mut request: Invocation,
        tokens: &RequestTokens,
    ) -> Outcome {
        let roster = self.roster.now();
        if is_own(&roster, &request) {
            return Ok(signed(Box::pin(self.answer(&roster, context, &request)).await?, &self.info));
        }
        // Those that came with `call-tool` are not the tool's own.
        let was_unwrapped = roster.in_force.policy.tool_search().is_some()
            && headers::decoded(context.headers, &headers::NAME)
                .is_ok_and(|it| it.as_deref() == Some(tool_search::CALL));
        let via = Via { lacks_params: was_unwrapped, ..via(&roster, None) };
        let (method, member) = (request.method.clone(), call::route(&roster, &mut request)?);
        let call = MemberCall::begin(&self.in_flight, &roster, member, context, outbox, via)?;
        let result = call.outward(&method, call.call(request).await)?;
        // The member's tokens lead back to its own replica, so any of the gateway's can go on.
        Ok(signed(tokens.seal_result(&CallContext { replica: None, ..*context }, result), &self.info))
    }

    pub async fn legacy_call(
        &self,
        asker: Asker<'_>,
        session: &Session,
        log_level: Option<usize>,
        request: Invocation,
    ) -> Outcome {
        let (roster, Asker { context, outbox, .. }, method) =
            (self.roster.now(), asker, request.method.clone());
        if matches!(&*method, method::INITIALIZE | method::DISCOVER | method::LISTEN)
            || method::is_about_tasks(&method)
        {
            return Err(RpcError::method_not_found(&method).into());
        }
        let mut request = session.as_modern(request, log_level.or(severity("info")));
        if is_own(&roster, &request) {
            let answer = Failure::split(Box::pin(self.answer(&roster, context, &request)).await)?;
            return Ok(answer_to_legacy(&method, answer)?);
        }
        let lacks_params =
            !context.headers.keys().any(|name| name.as_str().starts_with(headers::PARAM_PREFIX));
        let via = Via { lacks_params, ..via(&roster, Some(session)) };
        let member = match call::route(&roster, &mut request) {
            Ok(member) => member,
            Err(unknown) => return Ok(answer_to_legacy(&method, Err(unknown))?),
        };
        let call = MemberCall::begin(&self.in_flight, &roster, member, context, outbox, via)?;
        call.outward(&method, in_rounds(&call, asker, request).await).map(unsigned)
    }

    /// An extension's notification names no member, so it is for the one with no prefix.
    pub async fn notify(
        &self,
        context: &CallContext<'_>,
        session: Option<&Session>,
        notification: Invocation,
    ) -> Result<(), Failure> {
        let roster = self.roster.now();
        let Some(member) = roster.with_prefix("") else { return Ok(()) };
        let notification = match session {
            Some(session) => session.as_modern(notification, None),
            None => notification,
        };
        member.notify(&notification, context.client(), &Voucher::of(context, via(&roster, session))).await
    }

    async fn answer(&self, roster: &Roster, context: &CallContext<'_>, request: &Invocation) -> Outcome {
        if request.method == method::DISCOVER {
            let result = self.profile.discover_result().with("resultType", "complete");
            return Ok(result.with("ttlMs", 0).with("cacheScope", "private"));
        }
        if request.name().as_deref() == Some(tool_search::CALL) {
            return Ok(search::mistake(
                "Give `name` as that of a tool which find-tools returned, and `arguments` as an object",
            ));
        }
        let (listed, start) = (Listing::of(&request.method), page::start(context, request)?);
        let listing = listed.unwrap_or(Listing::TOOLS);
        // Another replica may have just told the client that they have connected an account.
        if let Some(person) = context.person.filter(|_| roster.in_use().any(|it| it.spec.is_personal)) {
            person.refresh().await;
        }
        let gathered =
            self.gatherer.gather(roster, Order::new(roster, context, listing, &request.meta)?).await;
        let visible = Visible { context, roster, listing, gathered: &gathered };
        Ok(if listed.is_some() { visible.page(start.as_deref()) } else { search::find(&visible, request) })
    }

    /// By the member's list for this caller.
    pub async fn is_read_only(
        &self,
        context: &CallContext<'_>,
        tool: &str,
        listing: &Invocation,
    ) -> Result<bool, Failure> {
        let roster = self.roster.now();
        let Some((member, _)) = roster.route(Kind::Name, tool).filter(|it| it.0.is_in_use()) else {
            return Ok(false);
        };
        let order = Order::new(&roster, context, Listing::TOOLS, &listing.meta)?;
        let unlisted = Failure::Unavailable(
            "It does not list its tools, so none is known to be read-only: try again shortly",
        );
        let tools = self
            .gatherer
            .current(member, order)
            .await
            .ok_or_else(|| unlisted.at_member(&member.spec.name))?;
        Ok(tools.get(tool).is_some_and(|it| Tool::is_read_only(&it.json)))
    }

    pub fn member_for(&self, request: &Invocation) -> Option<Routed> {
        let roster = self.roster.now();
        // A list has something of every member. A task's id is still sealed, so it may be any member's.
        let member = match Target::of(request).filter(|it| it.kind != Kind::Task && !is_own(&roster, request))
        {
            Some(target) => Some(roster.route(target.kind, &target.name)?.0.spec.name.as_str()),
            None => None,
        };
        Some(Routed { member: member.map(Into::into), is_untappable: roster.is_untappable(member) })
    }

    pub fn has_tool(&self, name: &str) -> bool {
        let roster = self.roster.now();
        let listed = roster.route(Kind::Name, name).and_then(|(member, _)| member.tools.lock().upgrade());
        listed.is_some_and(|tools| tools.get(name).is_some()) || tool_search::is_own(name)
    }

    pub fn members(&self) -> Vec<MemberGauges> {
        self.roster.now().in_use().map(|member| member.gauges()).collect()
    }

    pub fn report(&self) -> Report {
        let roster = self.roster.now();
        let down = roster.in_use().filter_map(|it| Some((it.spec.name.clone(), it.trouble()?)));
        Report { members_down: down.collect(), ..Report::default() }
    }
}

/// Whether the gateway answers it, and no one member.
fn is_own(roster: &Roster, request: &Invocation) -> bool {
    match request.method.as_str() {
        method::DISCOVER => true,
        method::CALL_TOOL => {
            roster.in_force.policy.tool_search().is_some()
                && request.name().is_some_and(|it| tool_search::is_own(&it))
        }
        other => Listing::of(other).is_some(),
    }
}

fn via(roster: &Roster, session: Option<&Session>) -> Via {
    let session = session.filter(|it| !it.is_made_up).map(|it| it.id);
    Via { gateway: roster.name().into(), session, ..Via::default() }
}

/// A modern result names its server, which to a client is the gateway.
fn signed(result: Object, info: &Json) -> Object {
    let meta = result.object("_meta").unwrap_or_default();
    result.with("_meta", meta.with(meta::SERVER_INFO, info.clone()))
}

/// A legacy result does not.
fn unsigned(result: Object) -> Object {
    let meta = result.object("_meta").map(|it| it.without(&[meta::SERVER_INFO])).filter(|it| !it.is_empty());
    result.without(&["_meta"]).with_some("_meta", meta)
}
