//! One server behind a gateway: the way to it, and how it has been doing.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::items::Items;
use super::names::{Kind, prefixed};
use super::turns::Turns;
use super::voucher::Voucher;
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::core::shares::Ledger;
use crate::adapter::telemetry::MemberGauges;
use crate::adapter::transport::{Event, MemberEndpoint, Reply};
use crate::contract::{self, Keys};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{List, Listing, method};
use crate::protocol::params;
use crate::system::random;

const NOT_IN_USE: &str = "The server is not in use behind this gateway: see status.members of the MCPGateway";

pub const UNTRIED: &str = "The gateway has not reached it yet";

/// What is wrong with one of the lists of a member that is up.
#[derive(Clone, Copy, PartialEq)]
pub enum Lag {
    Slow,
    Failing,
}

impl Lag {
    fn reason(self, Listing { method, .. }: Listing) -> String {
        match self {
            Self::Slow => format!("It does not answer {method} within {:?}", limits::MEMBER_PATIENCE),
            Self::Failing => format!("It answers {method} with an error: see the server's log"),
        }
    }
}

pub struct Member {
    pub spec: contract::Member,
    /// Tells it from any earlier member with the same name.
    pub id: u64,
    endpoint: Option<MemberEndpoint>,
    /// Why its watch cannot be opened.
    pub down: Mutex<Option<String>>,
    /// Each with when it was last seen. An answer in time ends it.
    lags: Mutex<HashMap<Listing, (Lag, Instant)>>,
    pub calls: Ledger,
    pub reads: Turns,
    /// Its tools, as some caller last saw them.
    pub tools: Mutex<Weak<Items>>,
    /// It has left the policy.
    pub retired: CancellationToken,
    /// How often each list has changed.
    epochs: [AtomicU64; 3],
    requests: [AtomicU64; 3],
}

impl Member {
    pub fn new(spec: contract::Member, keys: &Keys, policy: &LivePolicy) -> Arc<Self> {
        let connect = |url: &String| {
            let tls = spec.certificate.as_ref().map(|it| keys.toward(std::slice::from_ref(it))).transpose();
            let endpoint = tls.and_then(|tls| MemberEndpoint::new(url, tls, policy.clone()));
            endpoint
                .inspect_err(|error| tracing::error!(member = spec.name, "cannot use the member: {error:#}"))
                .ok()
        };
        Arc::new(Self {
            endpoint: spec.url.as_ref().and_then(connect),
            spec,
            id: random(),
            down: Mutex::new(Some(UNTRIED.into())),
            lags: Mutex::default(),
            calls: Ledger::new(
                "calls in flight to this member (the gateway's spec.limits.perReplica.inFlight)",
            ),
            reads: Turns::default(),
            tools: Mutex::default(),
            retired: CancellationToken::new(),
            epochs: Default::default(),
            requests: Default::default(),
        })
    }

    pub fn is_in_use(&self) -> bool {
        self.endpoint.is_some()
    }

    pub fn is_down(&self) -> bool {
        self.down.lock().as_ref().is_some_and(|reason| reason != UNTRIED)
    }

    pub fn lag(&self, listing: Listing) -> Option<Lag> {
        self.lags.lock().get(&listing).map(|(lag, _)| *lag)
    }

    pub fn set_lag(&self, listing: Listing, lag: Option<Lag>) {
        let mut lags = self.lags.lock();
        let had_none = lags.remove(&listing).is_none();
        let Some(lag) = lag else { return };
        lags.insert(listing, (lag, Instant::now()));
        if had_none {
            tracing::warn!(
                member = self.spec.name,
                reason = lag.reason(listing),
                "clients lack a list of the member's"
            );
        }
    }

    pub fn forget_lags(&self) {
        self.lags.lock().clear();
    }

    /// Why clients lack what it has. A lag that no list has met lately is no longer known to last.
    pub fn trouble(&self) -> Option<String> {
        let lags = self.lags.lock();
        let recent = lags.iter().filter(|(_, (_, seen))| seen.elapsed() < limits::LAG_COUNTS);
        self.down.lock().clone().or_else(|| recent.map(|(listing, (lag, _))| lag.reason(*listing)).min())
    }

    /// A call's headers with its `Mcp-Param-*`, for a member that takes no gateway's word that the client knew of none.
    pub fn with_param_headers(&self, headers: &HeaderMap, call: &Invocation) -> Option<HeaderMap> {
        let name =
            call.name().filter(|_| self.spec.certificate.is_none() && call.method == method::CALL_TOOL)?;
        let tools = self.tools.lock().upgrade()?;
        let tool = &tools.get(&prefixed(Kind::Name, &self.spec.prefix, &name))?.json;
        memchr::memmem::find(tool.as_bytes(), params::ANNOTATION.as_bytes())?;
        let mut headers = headers.clone();
        for mirror in params::mirrors(&tool.object()?.read("inputSchema")?) {
            mirror.write(&call.params, &mut headers);
        }
        Some(headers)
    }

    pub fn epoch(&self, list: List) -> u64 {
        self.epochs[list as usize].load(Ordering::Relaxed)
    }

    /// What was read of this list until now is stale.
    pub fn changed(&self, list: List) {
        self.epochs[list as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub fn close_old_connections(&self) {
        self.endpoint.iter().for_each(MemberEndpoint::close_old_connections);
    }

    /// A request, whose notifications go to any `outbox`.
    pub async fn call(
        &self,
        request: &Invocation,
        client: Client<'_>,
        caller: &Voucher,
        outbox: Option<&Outbox>,
    ) -> Outcome {
        let outcome = async {
            let mut reply = self.send(request, client, caller).await?;
            loop {
                match (self.next(&mut reply).await, outbox) {
                    (Event::Outcome(outcome), _) => return outcome,
                    (Event::Notification(notification), Some(outbox)) => outbox.notify(&notification).await,
                    _ => {}
                }
            }
        };
        self.count(outcome.await)
    }

    pub async fn notify(
        &self,
        notification: &Invocation,
        client: Client<'_>,
        caller: &Voucher,
    ) -> Result<(), Failure> {
        let mut reply = self.send(notification, client, caller).await?;
        if !reply.is_accepted()
            && let Event::Outcome(Err(failure)) = self.next(&mut reply).await
        {
            return Err(failure);
        }
        Ok(())
    }

    /// Opens a listen, and gives what its acknowledgement accepts.
    pub async fn listen(
        &self,
        request: &Invocation,
        client: Client<'_>,
        caller: &Voucher,
    ) -> Result<(Object, Reply), Failure> {
        let mut reply = self.send(request, client, caller).await?;
        match self.next(&mut reply).await {
            Event::Notification(it) if it.method == method::ACKNOWLEDGED => {
                Ok((it.params.object("notifications").unwrap_or_default(), reply))
            }
            Event::Outcome(Err(failure)) => Err(failure),
            _ => Err(Failure::InvalidResponse.at_member(&self.spec.name)),
        }
    }

    pub async fn next(&self, reply: &mut Reply) -> Event {
        reply.next(&self.spec.name).await
    }

    /// A request that is the gateway's own work, though on a caller's behalf.
    pub async fn ask(&self, request: &Invocation, caller: &Voucher) -> Outcome {
        self.call(request, Client::own(&HeaderMap::new()), caller, None).await
    }

    async fn send(
        &self,
        message: &Invocation,
        client: Client<'_>,
        caller: &Voucher,
    ) -> Result<Reply, Failure> {
        let sent = async {
            let endpoint = self.endpoint.as_ref().ok_or(Failure::Unavailable(NOT_IN_USE))?;
            endpoint.send(message, client, &caller.header(&self.spec).await?).await
        };
        sent.await.map_err(|failure| failure.at_member(&self.spec.name))
    }

    fn count(&self, outcome: Outcome) -> Outcome {
        let result = match &outcome {
            Err(Failure::Member(it)) if it.status.is_client_error() => 1,
            Err(Failure::Member(_)) => 2,
            _ => 0,
        };
        self.requests[result].fetch_add(1, Ordering::Relaxed);
        outcome
    }

    pub fn gauges(&self) -> MemberGauges {
        MemberGauges {
            name: self.spec.name.clone(),
            is_up: self.trouble().is_none(),
            requests: self.requests.each_ref().map(|it| it.load(Ordering::Relaxed)),
        }
    }
}
