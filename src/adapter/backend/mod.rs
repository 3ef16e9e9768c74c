//! What answers a request that was admitted.
//!
//! The frontend sees only [`Backend`]. Which process or session of the [`server`] serves whom, and how a
//! request crosses the [`bridge`] between eras, stay in here.

mod bridge;
mod checks;
mod request_tokens;
mod server;
mod session;

use std::sync::atomic::Ordering;

use bridge::{Bridge, Listening, ParkedCalls, Questions};
pub use bridge::{FeedSource, end_of_listen, task_replica};
use checks::Audit;
use http::HeaderMap;
pub use request_tokens::RequestTokens;
use server::Server;
use tokio::sync::watch;

use crate::adapter::core::caller::Caller;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::lists::Digests;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::transport::Transport;
use crate::api::Check;
use crate::contract::{CallStats, Catalogue, CheckResults, Fault, Report, Workload};
use crate::protocol::json::Json;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;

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
    server: Server,
    parked: ParkedCalls,
    questions: Questions,
}

impl Backend {
    pub fn new(transport: Transport, workload: &Workload, policy: LivePolicy, revision: Option<u32>) -> Self {
        let server = Server::new(transport, workload, policy, revision);
        Self { server, parked: ParkedCalls::default(), questions: Questions::default() }
    }

    /// Keeps the server running, for ever.
    pub async fn supervise(&self) {
        self.server.supervise().await;
    }

    /// Lets go of every process and session.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// A modern client's call.
    pub fn call<'r>(
        &'r self,
        context: &'r CallContext<'r>,
        outbox: &'r Outbox,
        request: Invocation,
        tokens: &'r RequestTokens,
    ) -> impl Future<Output = Outcome> {
        bridge::modern_call(self.bridge(context, outbox, &request), request, tokens)
    }

    /// A modern client's `subscriptions/listen`.
    pub async fn listen(&self, context: &CallContext<'_>, request: Invocation) -> Result<Listening, Failure> {
        Listening::open(&self.server, context, request).await
    }

    /// The digests of the server's lists, as the adapter last read them.
    pub fn list_digests(&self) -> watch::Receiver<Digests> {
        self.server.list_digests().subscribe()
    }

    /// A modern client's notification.
    pub async fn notify(&self, context: &CallContext<'_>, notification: Invocation) -> Result<(), Failure> {
        bridge::modern_notification(&self.server, context, notification).await
    }

    pub async fn check_param_headers(
        &self,
        headers: &HeaderMap,
        request: &Invocation,
    ) -> Result<(), Failure> {
        self.server.check_param_headers(headers, request).await
    }

    pub fn affinity(&self, caller: &Caller) -> Affinity {
        if !self.server.remembers(caller) {
            Affinity::Any
        } else if self.server.holds(caller) {
            Affinity::Here
        } else {
            Affinity::Find
        }
    }

    /// Whether a new process or session of this caller's would not be refused.
    pub fn has_room_for(&self, caller: &Caller) -> bool {
        self.server.has_room_for(caller)
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.server.has_tool(name)
    }

    pub fn may_have_tool(&self, name: &str) -> bool {
        self.server.catalog.may_have(name)
    }

    /// Whether a call fits what the server lists, so that its failure is not the caller's mistake on the face of it.
    pub fn takes_call(&self, tool: &str, arguments: Option<&Json>) -> bool {
        self.server.catalog.takes_call(tool, arguments)
    }

    /// Runs a rollout's checks, each on the record that `audit` begins, and lists the tools.
    pub async fn check(&self, checks: &[Check], audit: &Audit<'_>) -> Result<CheckResults, Failure> {
        checks::run_checks(&self.server, checks, audit).await
    }

    /// How many tools wait for approval.
    pub fn hidden_tools(&self) -> usize {
        self.server.catalog.hidden().len()
    }

    pub fn catalogue(&self) -> Option<Catalogue> {
        self.server.catalog.catalogue()
    }

    pub fn stream_memory(&self) -> usize {
        self.server.transport().stream_memory()
    }

    pub fn health(&self) -> Health {
        if self.server.is_ready() {
            Health::Ready
        } else if self.server.stays_ready() {
            Health::Outage
        } else {
            self.server.fault().map_or(Health::Starting, Health::Down)
        }
    }

    /// The part of the report that is about the server.
    pub fn report(&self) -> Report {
        let (server, tools) = self.server.summary();
        Report {
            fault: self.server.fault(),
            outage: self.health() == Health::Outage,
            server,
            tools,
            stats: CallStats { crashes: self.server.crashes.load(Ordering::Relaxed), ..CallStats::default() },
            ..Report::default()
        }
    }

    fn bridge<'r>(
        &'r self,
        context: &'r CallContext<'r>,
        outbox: &'r Outbox,
        request: &Invocation,
    ) -> Bridge<'r> {
        let lists_tools = request.method == method::LIST_TOOLS;
        Bridge {
            context,
            outbox,
            server: &self.server,
            parked: &self.parked,
            questions: &self.questions,
            lists_tools,
        }
    }
}
