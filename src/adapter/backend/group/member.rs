//! One server behind a gateway: the way to it, and how it has been doing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::items::Items;
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::core::shares::Ledger;
use crate::adapter::core::system::random;
use crate::adapter::telemetry::MemberGauges;
use crate::adapter::transport::{Event, MemberEndpoint, Reply};
use crate::contract::{self, Keys};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{List, method};

const NOT_IN_USE: &str = "The server is not in use behind this gateway: see status.members of the MCPGateway";

pub const UNTRIED: &str = "The gateway has not reached it yet";

pub struct Member {
    pub spec: contract::Member,
    /// Tells it from any earlier member with the same name.
    pub id: u64,
    endpoint: Option<MemberEndpoint>,
    /// Why its watch cannot be opened.
    pub down: Mutex<Option<String>>,
    /// When a list last waited for it in vain, unless it has answered in time since.
    slow: Mutex<Option<Instant>>,
    pub calls: Ledger,
    pub reads: Semaphore,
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
            let tls = spec.certificate.as_ref().map(|it| keys.toward(it)).transpose();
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
            slow: Mutex::default(),
            calls: Ledger::new(
                "calls in flight to this member (the gateway's spec.limits.perReplica.inFlight)",
            ),
            reads: Semaphore::new(limits::MEMBER_READS),
            tools: Mutex::default(),
            retired: CancellationToken::new(),
            epochs: Default::default(),
            requests: Default::default(),
        })
    }

    pub fn is_in_use(&self) -> bool {
        self.endpoint.is_some()
    }

    pub fn is_slow(&self) -> bool {
        self.slow.lock().is_some()
    }

    pub fn set_slow(&self, is_slow: bool) {
        *self.slow.lock() = is_slow.then(Instant::now);
    }

    /// Why clients lack its tools. Slowness that no list has met lately is no longer known to last.
    pub fn trouble(&self) -> Option<String> {
        let slow = self.slow.lock().filter(|seen| seen.elapsed() < limits::SLOWNESS_COUNTS);
        let slow = slow.map(|_| format!("It does not give its lists within {:?}", limits::MEMBER_PATIENCE));
        self.down.lock().clone().or(slow)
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

    /// A request, whose notifications go to any `outbox`. `caller` is the header that says whose it is.
    pub async fn call(
        &self,
        request: &Invocation,
        client: Client<'_>,
        caller: &HeaderValue,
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
        caller: &HeaderValue,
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
        caller: &HeaderValue,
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
    pub async fn ask(&self, request: &Invocation, caller: &HeaderValue) -> Outcome {
        self.call(request, Client::own(&HeaderMap::new()), caller, None).await
    }

    async fn send(
        &self,
        message: &Invocation,
        client: Client<'_>,
        caller: &HeaderValue,
    ) -> Result<Reply, Failure> {
        let sent = match &self.endpoint {
            Some(endpoint) => endpoint.send(message, client, caller).await,
            None => Err(Failure::Unavailable(NOT_IN_USE)),
        };
        sent.map_err(|failure| failure.at_member(&self.spec.name))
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
