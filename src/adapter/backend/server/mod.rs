//! The server behind the adapter.
//!
//! A [`Link`] is one conversation with it: a process, or an HTTP session. The primary link is kept
//! alive by the [`supervisor`] and decides readiness. Links that belong to one caller are in the [`pool`].

mod approval;
mod catalogue;
mod changes;
mod choose;
mod connect;
mod handshake;
mod health;
mod last_session;
mod link;
mod live_lists;
mod marks;
mod personal;
mod pool;
mod supervisor;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use approval::Approval;
pub use changes::Changes;
use connect::Connector;
use http::HeaderMap;
pub use link::Link;
pub use pool::Lease;
use pool::Pool;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::Digests;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::transport::Transport;
use crate::api::{ServerSummary, StdioMode, ToolSummary};
use crate::contract::{Fault, Toolset, Workload};
use crate::protocol::message::Invocation;
use crate::protocol::names::method;

#[derive(Clone)]
enum State {
    Starting,
    Up(Arc<Link>),
    /// The server has ended the adapter's `own` session, which still describes it. A caller's shows that it lives.
    Vouched {
        own: Arc<Link>,
        by: Arc<Link>,
    },
    Down(Fault),
}

impl State {
    fn link(&self) -> Result<&Arc<Link>, Failure> {
        let (primary, living) = match self {
            Self::Starting => return Err(Failure::Starting),
            Self::Up(link) => (link, link),
            Self::Vouched { own, by } => (own, by),
            Self::Down(fault) => return Err(Failure::NotSent(fault.clone())),
        };
        living.channel.calls.fault().map_or(Ok(primary), |fault| Err(Failure::NotSent(fault)))
    }
}

pub struct Server {
    connector: Connector,
    state: watch::Sender<State>,
    pool: Pool,
    per_caller: bool,
    pub live_lists: live_lists::LiveLists,
    /// How often the server failed after it had been ready.
    pub crashes: AtomicU64,
    has_been_ready: AtomicBool,
    /// Whether a server that is for people alone last gave a session to a modern client, and to a legacy one.
    people_keep_state: [AtomicBool; 2],
    borrower: last_session::Borrower,
}

impl Server {
    pub fn new(transport: Transport, workload: &Workload, policy: LivePolicy, revision: Option<u32>) -> Self {
        let stdio = &workload.stdio;
        let (capacity, idle_timeout) = if transport.owns_process() {
            (stdio.max_processes as usize, stdio.idle_timeout.0)
        } else {
            (limits::HTTP_SESSIONS, limits::HTTP_SESSION_IDLE)
        };
        Self {
            state: watch::Sender::new(State::Starting),
            pool: Pool::new(transport.clone(), capacity, idle_timeout),
            per_caller: transport.owns_process() && stdio.mode == StdioMode::PerCaller,
            live_lists: live_lists::LiveLists::new(
                transport.clone(),
                Approval::new(policy.clone(), revision),
            ),
            crashes: AtomicU64::new(0),
            has_been_ready: AtomicBool::new(false),
            people_keep_state: [true; 2].map(AtomicBool::new),
            borrower: Default::default(),
            connector: Connector::new(transport, workload.startup_timeout.0, policy),
        }
    }

    pub fn transport(&self) -> &Transport {
        &self.connector.transport
    }

    /// The primary link, after a short wait if the server is being replaced.
    pub async fn primary(&self) -> Result<Arc<Link>, Failure> {
        if let Ok(link) = self.state.borrow().link() {
            return Ok(link.clone());
        }
        self.transport().remote().inspect(|remote| remote.doubt());
        _ = timeout(limits::WAIT_FOR_SERVER, self.state.subscribe().wait_for(|state| state.link().is_ok()))
            .await;
        self.state.borrow().link().cloned()
    }

    /// Waits until the server is down, and says why.
    pub async fn until_down(&self) -> Failure {
        let mut state = self.state.subscribe();
        _ = state.wait_for(|state| matches!(state, State::Down(_))).await;
        Failure::Interrupted(self.fault().unwrap_or(Fault::Disconnected))
    }

    /// A stdio server never sees headers, so it cannot do this check itself.
    pub async fn check_param_headers(
        &self,
        headers: &HeaderMap,
        request: &Invocation,
    ) -> Result<(), Failure> {
        if request.method != method::CALL_TOOL {
            return Ok(());
        }
        self.live_lists.check(&*self.primary().await?, headers, request).await.map_err(Failure::BadRequest)
    }

    /// Refuses the call of a tool that `toolDrift` hides.
    pub async fn check_approval(&self, request: &Invocation) -> Result<(), Failure> {
        if request.method != method::CALL_TOOL || !self.live_lists.approval.is_needed() {
            return Ok(());
        }
        let (link, name) = (self.primary().await?, request.name().unwrap_or_default());
        Box::pin(self.live_lists.is_approved(&link, &name)).await.then_some(()).ok_or(Failure::UNAPPROVED)
    }

    /// A legacy client's headers, with the `Mcp-Param-*` that a modern HTTP server expects of the request.
    pub async fn with_param_headers(
        &self,
        link: &Link,
        headers: &HeaderMap,
        request: &Invocation,
    ) -> HeaderMap {
        let mut headers = headers.clone();
        if request.method == method::CALL_TOOL && self.transport().carries_headers() {
            // What one person is shown must not become everyone's list.
            let primary =
                self.state.borrow().link().ok().filter(|_| link.channel.credential.is_some()).cloned();
            self.live_lists.write(primary.as_deref().unwrap_or(link), request, &mut headers).await;
        }
        headers
    }

    /// The tools as they are now, if the server has ever listed them.
    pub async fn toolset(&self, link: &Link) -> Option<Toolset> {
        _ = timeout(limits::ANSWER_TIMEOUT, self.live_lists.refresh(link, limits::TOOLS_FRESH)).await;
        self.live_lists.toolset()
    }

    pub fn list_digests(&self) -> &watch::Sender<Digests> {
        &self.live_lists.digests
    }

    /// Whether the request calls a tool that a legacy server runs only as a task.
    pub fn needs_task(&self, request: &Invocation) -> bool {
        request.method == method::CALL_TOOL && self.live_lists.needs_task(request)
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.live_lists.mirrors(name).is_some()
    }

    /// How many processes or sessions its callers have.
    pub fn links(&self) -> usize {
        self.pool.len()
    }

    pub fn is_ready(&self) -> bool {
        self.state.borrow().link().is_ok()
    }

    /// Whether callers are better off hearing from this replica why the server is down than finding no replica.
    pub fn stays_ready(&self) -> bool {
        self.transport().remote().is_some() && self.has_been_ready.load(Ordering::Relaxed)
    }

    /// Why the server is not ready, unless it is still starting.
    pub fn fault(&self) -> Option<Fault> {
        match self.state.borrow().link() {
            Err(Failure::NotSent(fault)) => Some(fault),
            _ => None,
        }
    }

    pub fn summary(&self) -> (Option<ServerSummary>, Option<ToolSummary>) {
        (
            self.state.borrow().link().ok().filter(|link| !link.is_locked).map(|link| link.summary()),
            self.live_lists.summary(),
        )
    }

    /// Lets go of every process and session.
    pub fn stop(&self) {
        self.pool.close_all();
        if let State::Up(link) = self.state.send_replace(State::Down(Fault::Stopped)) {
            link.channel.calls.close(Fault::Stopped);
        }
    }
}
