//! Opening a link, and finding out which era the server speaks.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::link::Link;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::response_limit::ResponseLimit;
use crate::adapter::telemetry::CallCounter;
use crate::adapter::transport::{Audience, CallTable, Channel, Transport};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::METHOD_NOT_FOUND;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::profile::{Profile, own_initialize, own_request};

/// How much later than its answer to `initialize` a slow process may answer the discover before it.
const REORDERING: Duration = Duration::from_millis(250);

/// What a probe found.
#[derive(Clone, Copy)]
struct Verdict {
    era: Era,
    takes_any_method: bool,
}

/// Whom a link is for, and what a legacy server is told about them.
#[derive(Clone)]
pub(super) struct LinkOptions {
    pub audience: Audience,
    /// The client's, of which an HTTP server gets the forwarded ones.
    pub headers: HeaderMap,
    pub initialize: Invocation,
}

impl LinkOptions {
    /// Names no capabilities, since a question could reach the wrong person.
    pub fn for_everyone() -> Self {
        Self::new(Audience::Everyone, Object::default())
    }

    pub fn new(audience: Audience, capabilities: Object) -> Self {
        Self { audience, headers: HeaderMap::new(), initialize: own_initialize(capabilities) }
    }

    pub fn on_behalf_of(self, headers: &HeaderMap) -> Self {
        Self { headers: headers.clone(), ..self }
    }
}

pub struct Connector {
    pub(super) transport: Transport,
    pub(super) startup_timeout: Duration,
    pub(super) counter: Arc<CallCounter>,
    limit: ResponseLimit,
    verdict: Mutex<Option<Verdict>>,
}

impl Connector {
    pub(super) fn new(transport: Transport, startup_timeout: Duration, limit: ResponseLimit) -> Self {
        Self { transport, startup_timeout, counter: Arc::default(), limit, verdict: Mutex::default() }
    }

    /// A link in the newest era that the server speaks. A process is probed only until that is known.
    pub(super) async fn best(&self) -> Result<Link, Fault> {
        let known = self.verdict.lock().take();
        let connect = async {
            match known {
                _ if !self.transport.owns_process() => self.probe_http().await,
                None => self.probe_process().await,
                Some(verdict) => self.open_as(verdict, &LinkOptions::for_everyone()).await,
            }
        };
        let link = timeout(self.startup_timeout, connect).await.map_err(|_| Fault::Silent)??;
        *self.verdict.lock() =
            Some(Verdict { era: link.profile.era, takes_any_method: link.takes_any_method });
        Ok(link)
    }

    /// A further link, in an era that the server is thought to speak.
    pub(super) async fn another(&self, era: Era, options: LinkOptions) -> Result<Link, Fault> {
        let takes_any_method = self.verdict.lock().is_some_and(|verdict| verdict.takes_any_method);
        // Boxed, or every call that might need a link would carry the room for opening one.
        let connect = Box::pin(self.open_as(Verdict { era, takes_any_method }, &options));
        timeout(self.startup_timeout, connect).await.map_err(|_| Fault::Silent)?
    }

    async fn open_as(&self, verdict: Verdict, options: &LinkOptions) -> Result<Link, Fault> {
        let channel = self.open(verdict.era, options).await?;
        let server = match verdict.era {
            Era::Modern => modern_profile(&discover(&channel).await)?,
            Era::Legacy => finish_handshake(&channel, initialize(&channel, options).await).await?,
        };
        Ok(Link::new(channel, server, verdict.takes_any_method))
    }

    async fn open(&self, era: Era, options: &LinkOptions) -> Result<Channel, Fault> {
        let calls = CallTable::new(options.audience, self.counter.clone());
        self.transport.open(era, &options.headers, calls, self.limit.clone()).await
    }

    async fn probe_http(&self) -> Result<Link, Fault> {
        let (verdict, everyone) =
            (|era| Verdict { era, takes_any_method: true }, LinkOptions::for_everyone());
        match self.open_as(verdict(Era::Modern), &everyone).await {
            Err(fault) if fault != Fault::Unreachable => self.open_as(verdict(Era::Legacy), &everyone).await,
            link => link,
        }
    }

    /// A process that says nothing to `server/discover` may be slow to start, or may be ignoring it.
    /// No timeout can tell which, so it is sent `initialize` as well and the answers decide.
    async fn probe_process(&self) -> Result<Link, Fault> {
        let everyone = LinkOptions::for_everyone();
        let channel = self.open(Era::Modern, &everyone).await?;
        let (discovered, initialized) = {
            let mut discovering = pin!(discover(&channel));
            match timeout(limits::DISCOVER_TIMEOUT, &mut discovering).await {
                Ok(outcome) if modern_profile(&outcome).is_ok() => (Some(outcome), None),
                Ok(outcome) => (Some(outcome), Some(initialize(&channel, &everyone).await)),
                Err(_) => {
                    let initialized = initialize(&channel, &everyone).await;
                    (timeout(REORDERING, discovering).map(Result::ok).await, Some(initialized))
                }
            }
        };
        let takes_any_method =
            matches!(&discovered, Some(Err(Failure::Rpc(error))) if error.code == METHOD_NOT_FOUND);
        let era = match (discovered.and_then(|outcome| modern_profile(&outcome).ok()), initialized) {
            (Some(server), None | Some(Err(Failure::Rpc(_)))) => return Ok(Link::new(channel, server, true)),
            (None, Some(initialized @ Ok(_))) => {
                let server = finish_handshake(&channel, initialized).await?;
                return Ok(Link::new(channel, server, takes_any_method));
            }
            // A process holds one era, and this one took the `initialize`.
            (Some(_), _) => Era::Modern,
            // The probe itself may be what it died of.
            (None, _) => Era::Legacy,
        };
        drop(channel);
        self.open_as(Verdict { era, takes_any_method }, &everyone).await
    }
}

async fn discover(channel: &Channel) -> Outcome {
    channel.ask(own_request(Era::Modern, method::DISCOVER, Object::default())).await
}

async fn initialize(channel: &Channel, options: &LinkOptions) -> Outcome {
    channel.ask(options.initialize.clone()).await
}

fn modern_profile(discovered: &Outcome) -> Result<Profile, Fault> {
    Profile::from_discover(discovered.as_ref().map_err(fault_of)?).ok_or(Fault::NotMcp)
}

async fn finish_handshake(channel: &Channel, initialized: Outcome) -> Result<Profile, Fault> {
    let server = Profile::from_initialize(initialized.as_ref().map_err(fault_of)?).ok_or(Fault::NotMcp)?;
    channel.finish_handshake(&server.version).await?;
    Ok(server)
}

/// What the failure of one of the adapter's own requests says about the server.
pub(super) fn fault_of(failure: &Failure) -> Fault {
    match failure {
        Failure::NotSent(fault) | Failure::Interrupted(fault) => fault.clone(),
        _ => Fault::NotMcp,
    }
}
