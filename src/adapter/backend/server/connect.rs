//! Opening a link, and finding out which era the server speaks.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::handshake::{self, fault_of, is_passing, modern_profile};
use super::link::{Link, OnUnknown};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::people::LiveCredential;
use crate::adapter::core::reply::Outcome;
use crate::adapter::transport::{Audience, CallTable, Channel, Shared, Transport};
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::error::METHOD_NOT_FOUND;
use crate::protocol::input::shared_capabilities;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::profile::{Profile, own_initialize};

/// How much later than its answer to `initialize` a slow process may answer the discover before it.
const REORDERING: Duration = Duration::from_millis(250);

/// What a probe found.
#[derive(Clone, Copy)]
struct Verdict {
    era: Era,
    on_unknown: OnUnknown,
}

/// Whom a link is for, and what a legacy server is told about them.
#[derive(Clone)]
pub(super) struct LinkOptions {
    pub audience: Audience,
    /// The client's, of which an HTTP server gets the forwarded ones.
    pub headers: HeaderMap,
    pub initialize: Invocation,
    pub credential: Option<LiveCredential>,
}

impl LinkOptions {
    pub fn new(audience: Audience, capabilities: Object) -> Self {
        Self {
            audience,
            headers: HeaderMap::new(),
            initialize: own_initialize(capabilities),
            credential: None,
        }
    }

    pub fn on_behalf_of(self, headers: &HeaderMap) -> Self {
        Self { headers: headers.clone(), ..self }
    }
}

pub struct Connector {
    pub(super) transport: Transport,
    pub(super) startup_timeout: Duration,
    pub(super) shared: Shared,
    /// Whether the last legacy handshake left the server with something to remember its client by.
    pub(super) is_stateful: AtomicBool,
    verdict: Mutex<Option<Verdict>>,
}

impl Connector {
    pub(super) fn new(transport: Transport, startup_timeout: Duration, policy: LivePolicy) -> Self {
        let shared = Shared { policy, ..Shared::default() };
        Self {
            transport,
            startup_timeout,
            shared,
            is_stateful: AtomicBool::new(false),
            verdict: Mutex::default(),
        }
    }

    /// Whether the server was last seen to remember legacy clients, as which it takes all if it has no other era.
    pub(super) fn keeps_state(&self, is_client_legacy: bool) -> bool {
        self.is_stateful.load(Ordering::Relaxed)
            && (is_client_legacy || self.verdict.lock().is_none_or(|it| it.era == Era::Legacy))
    }

    /// Names no capability for questions, since one could reach the wrong person.
    pub(super) fn for_everyone(&self) -> LinkOptions {
        let capabilities =
            if self.transport.owns_process() { shared_capabilities() } else { Object::default() };
        LinkOptions::new(Audience::Everyone, capabilities)
    }

    /// A link in the newest era that the server speaks. A process is probed only until that is known.
    pub(super) async fn best(&self) -> Result<Link, Failure> {
        let known = self.verdict.lock().take();
        let connect = async {
            match known {
                _ if self.transport.is_legacy_only() => self.open_http(Era::Legacy).await,
                _ if !self.transport.owns_process() => self.probe_http().await,
                None => self.probe_process().await,
                Some(verdict) => self.open_as(verdict, &self.for_everyone()).await,
            }
        };
        let link = self.in_time(connect).await?;
        *self.verdict.lock() = Some(Verdict { era: link.profile.era, on_unknown: link.on_unknown });
        Ok(link)
    }

    /// A further link, in an era that the server is thought to speak.
    pub(super) async fn another(&self, era: Era, options: LinkOptions) -> Result<Link, Failure> {
        let unprobed = if self.transport.owns_process() { OnUnknown::Fails } else { OnUnknown::Refuses };
        let on_unknown = self.verdict.lock().map_or(unprobed, |verdict| verdict.on_unknown);
        // Boxed, or every call that might need a link would carry the room for opening one.
        let opened = self.in_time(Box::pin(self.open_as(Verdict { era, on_unknown }, &options))).await;
        let has_own_headers =
            options.credential.is_some() || !self.transport.forwarded(&options.headers).is_empty();
        opened.map_err(|failure| if has_own_headers { failure.with_forwarded_headers() } else { failure })
    }

    /// Whatever goes wrong in a handshake, no client's request was sent.
    async fn in_time(&self, connect: impl Future<Output = Result<Link, Failure>>) -> Result<Link, Failure> {
        let connected =
            timeout(self.startup_timeout, connect).await.unwrap_or(Err(Failure::NotSent(Fault::Silent)));
        connected.map_err(|failure| match failure {
            Failure::Throttled(_) | Failure::CredentialRefused(_) => failure,
            other => Failure::NotSent(fault_of(&other)),
        })
    }

    async fn open_as(&self, verdict: Verdict, options: &LinkOptions) -> Result<Link, Failure> {
        let channel = self.open(verdict.era, options).await?;
        let profile = match verdict.era {
            Era::Modern => modern_profile(&handshake::discover(&channel).await)?,
            Era::Legacy => {
                self.finish(&channel, handshake::initialize(&channel, &options.initialize).await).await?
            }
        };
        Ok(self.link(channel, profile, verdict.on_unknown))
    }

    async fn open(&self, era: Era, options: &LinkOptions) -> Result<Channel, Failure> {
        let mut shared = self.shared.clone();
        if !self.transport.links_share_a_process() {
            shared.answers = Default::default();
        }
        self.transport
            .open(era, &options.headers, options.credential.clone(), CallTable::new(options.audience, shared))
            .await
    }

    async fn finish(&self, channel: &Channel, initialized: Outcome) -> Result<Profile, Failure> {
        let profile = Profile::from_initialize(&initialized?).ok_or(Failure::InvalidResponse)?;
        channel.finish_handshake(&profile.version).await?;
        self.is_stateful.store(channel.is_stateful(), Ordering::Relaxed);
        Ok(profile)
    }

    fn link(&self, channel: Channel, profile: Profile, on_unknown: OnUnknown) -> Link {
        Link::new(channel, profile, on_unknown, self.transport.owns_process())
    }

    async fn open_http(&self, era: Era) -> Result<Link, Failure> {
        self.open_as(Verdict { era, on_unknown: OnUnknown::Refuses }, &self.for_everyone()).await
    }

    /// Asks an HTTP server whether it is modern. Silence is one more failure that may pass.
    pub(super) async fn try_modern(&self) -> Result<Link, Failure> {
        timeout(limits::DISCOVER_TIMEOUT, self.open_http(Era::Modern))
            .await
            .unwrap_or(Err(Failure::NotSent(Fault::Silent)))
    }

    /// Only a refusal shows that a server is not modern. One that merely fails is served as legacy if it
    /// takes `initialize`, since some fail on every unknown method, and is asked again later.
    async fn probe_http(&self) -> Result<Link, Failure> {
        match self.try_modern().await {
            Err(failure) if !is_passing(&failure) => return self.open_http(Era::Legacy).await,
            Err(failure)
                if !fault_of(&failure).is_out_of_reach() && fault_of(&failure) != Fault::HttpStatus(429) => {}
            done => return done,
        }
        let mut legacy = match self.open_http(Era::Legacy).await {
            Ok(legacy) => legacy,
            Err(failure) if is_passing(&failure) => return Err(failure),
            Err(_) => return self.open_http(Era::Modern).await,
        };
        self.try_modern().await.or_else(|failure| {
            legacy.is_provisional = is_passing(&failure);
            Ok(legacy)
        })
    }

    /// A process that says nothing to `server/discover` may be slow to start, or may be ignoring it.
    /// No timeout can tell which, so it is sent `initialize` as well and the answers decide.
    async fn probe_process(&self) -> Result<Link, Failure> {
        let everyone = self.for_everyone();
        let channel = self.open(Era::Modern, &everyone).await?;
        let initialize = || handshake::initialize(&channel, &everyone.initialize);
        let (discovered, initialized) = {
            let mut discovering = pin!(handshake::discover_twice(&channel));
            match timeout(limits::DISCOVER_TIMEOUT, &mut discovering).await {
                Ok(outcome) if modern_profile(&outcome).is_ok() => (Some(outcome), None),
                Ok(outcome) => (Some(outcome), Some(initialize().await)),
                Err(_) => {
                    let initialized = initialize().await;
                    (timeout(REORDERING, discovering).await.ok(), Some(initialized))
                }
            }
        };
        let on_unknown = match &discovered {
            Some(Err(Failure::Rpc(error))) if error.code == METHOD_NOT_FOUND => OnUnknown::Refuses,
            Some(Ok(_)) => OnUnknown::Refuses,
            Some(Err(Failure::Rpc(_))) => OnUnknown::Stumbles,
            _ => OnUnknown::Fails,
        };
        let verdict = match (discovered.and_then(|outcome| modern_profile(&outcome).ok()), initialized) {
            (Some(profile), None | Some(Err(Failure::Rpc(_)))) => {
                return Ok(self.link(channel, profile, on_unknown));
            }
            (None, Some(initialized @ Ok(_))) => {
                let profile = self.finish(&channel, initialized).await?;
                return Ok(self.link(channel, profile, on_unknown));
            }
            // A process holds one era, and this one took the `initialize`.
            (Some(_), _) => Verdict { era: Era::Modern, on_unknown },
            (None, Some(Err(Failure::Rpc(_)))) => Verdict { era: Era::Legacy, on_unknown },
            // The probe itself may be what it died of.
            (None, _) => Verdict { era: Era::Legacy, on_unknown: OnUnknown::Fails },
        };
        drop(channel);
        self.open_as(verdict, &everyone).await
    }
}
