//! What answers a request that was admitted.
//!
//! The frontend sees only [`Backend`]. Which process or session of the [`server`] serves whom, and how a
//! request crosses the [`bridge`] between eras, stay in here. So do a gateway's [`group`] of members, and
//! what is [`stored`] of a server that sleeps.

mod bridge;
mod checks;
pub(super) mod group;
mod request_tokens;
mod server;
mod session;
mod stored;

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use bridge::{Bridge, Listening, ParkedCalls, Questions};
pub use bridge::{end_of_listen, task_replica};
use checks::Audit;
use futures::future::{Either, OptionFuture};
use futures::{Stream, StreamExt, stream};
use group::{Group, LateAnswers};
use http::{HeaderMap, HeaderValue};
pub use request_tokens::RequestTokens;
use server::Server;
pub use session::FeedSource;
pub use stored::Stored;
use tokio::sync::watch;

use crate::adapter::core::caller::{Authenticated, Caller, Holder};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::Digests;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::telemetry::{METRICS, MemberGauges, Routed};
use crate::adapter::transport::Transport;
use crate::api::Check;
use crate::contract::{CallStats, Catalogue, CheckResults, Fault, Report, Toolset, Workload};
use crate::protocol::Era;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::profile::own_request;

/// Which replica should serve a modern caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Affinity {
    Any,
    /// This one has the caller's state.
    Here,
    /// Another may have it. If none has, they must agree on one.
    Find,
}

#[derive(PartialEq)]
pub enum Health {
    Starting,
    Ready,
    Down(Fault),
    /// A remote server is down, and this replica goes on taking requests in order to say so.
    Outage,
}

pub struct Backend {
    behind: Behind,
    parked: ParkedCalls,
    questions: Questions,
}

enum Behind {
    Server(Box<Server>),
    Group(Box<Group>),
    Stored(Box<Stored>),
}

/// A gateway always has every list. It announces its members' changes by itself.
static GROUP_DIGESTS: LazyLock<watch::Sender<Digests>> = LazyLock::new(|| watch::Sender::new([1; 3]));

impl Backend {
    pub fn of_server(
        transport: Transport,
        workload: &Workload,
        policy: LivePolicy,
        revision: Option<u32>,
    ) -> Self {
        Self::new(Behind::Server(Box::new(Server::new(transport, workload, policy, revision))))
    }

    /// For the members that the policy names.
    pub fn of_group(policy: LivePolicy) -> Self {
        Self::new(Behind::Group(Box::new(Group::new(policy))))
    }

    /// For the stand-in.
    pub fn of_sleeper(policy: LivePolicy) -> Self {
        Self::new(Behind::Stored(Box::new(Stored::new(policy))))
    }

    pub fn stored(&self) -> Option<&Stored> {
        if let Behind::Stored(stored) = &self.behind { Some(stored) } else { None }
    }

    fn new(behind: Behind) -> Self {
        Self { behind, parked: ParkedCalls::default(), questions: Questions::default() }
    }

    fn server(&self) -> Option<&Server> {
        if let Behind::Server(server) = &self.behind { Some(server) } else { None }
    }

    fn group(&self) -> Option<&Group> {
        if let Behind::Group(group) = &self.behind { Some(group) } else { None }
    }

    /// Keeps the server running, or follows the members, for ever.
    pub async fn supervise(&self) {
        match &self.behind {
            Behind::Server(server) => server.supervise().await,
            Behind::Group(group) => group.supervise().await,
            Behind::Stored(_) => std::future::pending().await,
        }
    }

    /// Lets go of every process and session.
    pub fn stop(&self) {
        self.server().into_iter().for_each(Server::stop);
    }

    /// A modern client's call.
    pub fn call<'r>(
        &'r self,
        context: &'r CallContext<'r>,
        outbox: &'r Outbox,
        request: Invocation,
        tokens: &'r RequestTokens,
    ) -> impl Future<Output = Outcome> {
        match &self.behind {
            Behind::Server(server) => Either::Left(bridge::modern_call(
                self.bridge(server, context, outbox, &request),
                request,
                tokens,
            )),
            Behind::Group(group) => {
                Either::Right(Either::Left(Box::pin(group.modern_call(context, outbox, request, tokens))))
            }
            Behind::Stored(stored) => {
                Either::Right(Either::Right(std::future::ready(stored.answer(&request, Era::Modern))))
            }
        }
    }

    /// A modern client's `subscriptions/listen`.
    pub async fn listen(
        &self,
        context: &CallContext<'_>,
        request: Invocation,
    ) -> Result<Listening<'_>, Failure> {
        match &self.behind {
            Behind::Server(server) if context.who.is_watch() => bridge::watch(server).await,
            Behind::Server(server) => Listening::open(server, context, request).await,
            Behind::Group(group) => group.listen(context, request).await,
            Behind::Stored(stored) => stored.listen(&request),
        }
    }

    /// A modern client's notification.
    pub async fn notify(&self, context: &CallContext<'_>, notification: Invocation) -> Result<(), Failure> {
        match &self.behind {
            Behind::Server(server) => bridge::modern_notification(server, context, notification).await,
            Behind::Group(group) => group.notify(context, None, notification).await,
            Behind::Stored(_) => Ok(()),
        }
    }

    /// The digests of the server's lists, as the adapter last read them.
    pub fn list_digests(&self) -> watch::Receiver<Digests> {
        match &self.behind {
            Behind::Server(server) => server.list_digests().subscribe(),
            Behind::Group(_) => GROUP_DIGESTS.subscribe(),
            Behind::Stored(stored) => stored.digests.subscribe(),
        }
    }

    /// A gateway leaves this to the member.
    pub async fn check_param_headers(
        &self,
        headers: &HeaderMap,
        request: &Invocation,
    ) -> Result<(), Failure> {
        OptionFuture::from(self.server().map(|it| it.check_param_headers(headers, request)))
            .await
            .unwrap_or(Ok(()))
    }

    pub fn affinity(&self, holder: &Holder) -> Affinity {
        match self.server().filter(|server| server.remembers(holder)) {
            None => Affinity::Any,
            Some(server) if server.holds(holder) => Affinity::Here,
            Some(_) => Affinity::Find,
        }
    }

    /// Whether any replica can serve this request, wherever its caller's state is.
    pub fn needs_no_state(&self, who: &Authenticated, request: &Invocation) -> bool {
        self.server().is_none_or(|server| server.needs_no_state(who, request))
    }

    /// Whether a new process or session of this caller's would not be refused.
    pub fn has_room_for(&self, caller: &Caller) -> bool {
        self.server().is_none_or(|server| server.has_room_for(caller))
    }

    pub fn has_tool(&self, name: &str) -> bool {
        match &self.behind {
            Behind::Server(server) => server.has_tool(name),
            Behind::Group(group) => group.has_tool(name),
            Behind::Stored(_) => false,
        }
    }

    pub fn may_have_tool(&self, name: &str) -> bool {
        self.server().is_none_or(|server| server.live_lists.may_have(name))
    }

    /// Whether the tool is marked read-only in the list of a client with these capabilities.
    pub async fn is_read_only(
        &self,
        context: &CallContext<'_>,
        tool: &str,
        capabilities: Object,
    ) -> Result<bool, Failure> {
        let mut listing = own_request(Era::Modern, method::LIST_TOOLS, Object::default());
        listing.meta.set(meta::CAPABILITIES, capabilities);
        match &self.behind {
            Behind::Server(server) => server.is_read_only(context, tool, &listing).await,
            Behind::Group(group) => group.is_read_only(context, tool, &listing).await,
            // The stand-in runs no tool, and the pod that gets the call decides.
            Behind::Stored(_) => Ok(false),
        }
    }

    /// The values of those of a client's headers that go on to the server.
    pub fn forwarded(&self, headers: &HeaderMap) -> Vec<HeaderValue> {
        let forwarded = self.server().map(|server| server.transport().forwarded(headers));
        forwarded.into_iter().flatten().map(|(_, value)| value).collect()
    }

    /// Whether a call fits what the server lists, so that its failure is not the caller's mistake on the face of it.
    pub fn takes_call(&self, tool: &str, arguments: Option<&Json>) -> bool {
        self.server().is_none_or(|server| server.live_lists.takes_call(tool, arguments))
    }

    /// Runs a rollout's checks, each on the record that `audit` begins, and lists the tools. A gateway has neither.
    pub async fn check(&self, checks: &[Check], audit: &Audit<'_>) -> Result<CheckResults, Failure> {
        match self.server() {
            Some(server) => checks::run_checks(server, checks, audit).await,
            None => {
                Ok(CheckResults { failed_check: None, tools: Some(Toolset::default()), definitions: None })
            }
        }
    }

    /// How many tools wait for approval.
    pub fn hidden_tools(&self) -> usize {
        self.server().map_or(0, |server| server.live_lists.hidden().len())
    }

    pub async fn catalogue(&self, revision: Option<u32>) -> Option<Catalogue> {
        self.server()?.catalogue(revision).await
    }

    /// How many processes or sessions callers have here.
    pub fn links(&self) -> usize {
        self.server().map_or(0, Server::links)
    }

    pub fn stream_memory(&self) -> usize {
        self.server().map_or(limits::STREAM_MEMORY, |server| server.transport().stream_memory())
    }

    /// A gateway's does not depend on its members.
    pub fn health(&self) -> Health {
        match self.server().filter(|server| !server.is_ready()) {
            None => Health::Ready,
            Some(server) if server.stays_ready() => Health::Outage,
            Some(server) => server.fault().map_or(Health::Starting, Health::Down),
        }
    }

    /// The part of the report that is about the server, or the members.
    pub fn report(&self) -> Report {
        let server = match &self.behind {
            Behind::Server(server) => server,
            Behind::Group(group) => return group.report(),
            Behind::Stored(_) => return Report::default(),
        };
        let (summary, tools) = server.summary();
        Report {
            // The first release would drop a report with this fault. The count says the same.
            fault: server.fault().map(|it| if it == Fault::OutOfMemory { Fault::Killed(9) } else { it }),
            outage: self.health() == Health::Outage,
            server: summary,
            tools,
            evictions: METRICS.evictions.get(),
            stats: CallStats {
                out_of_memory: METRICS.out_of_memory.get(),
                crashes: server.crashes.load(Ordering::Relaxed),
                ..CallStats::default()
            },
            ..Report::default()
        }
    }

    pub fn members(&self) -> Vec<MemberGauges> {
        self.group().map(Group::members).unwrap_or_default()
    }

    /// Where a gateway sends a request.
    pub fn member_for(&self, request: &Invocation) -> Option<Routed> {
        self.group()?.member_for(request)
    }

    /// What a gateway's other replicas should tell their clients, from now on.
    pub fn late_answers(&self) -> impl Stream<Item = LateAnswers> + use<> {
        stream::iter(self.group().map(|group| group.announcer.late_answers())).flatten()
    }

    pub fn take_late_answers(&self, late: LateAnswers) {
        if let Some(group) = self.group() {
            group.announcer.tell_for_sibling(late);
        }
    }

    fn bridge<'r>(
        &'r self,
        server: &'r Server,
        context: &'r CallContext<'r>,
        outbox: &'r Outbox,
        request: &Invocation,
    ) -> Bridge<'r> {
        let lists_tools = request.method == method::LIST_TOOLS;
        Bridge { context, outbox, server, parked: &self.parked, questions: &self.questions, lists_tools }
    }
}
