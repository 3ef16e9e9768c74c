//! A request from an authenticated caller.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Method};
use tokio::time::{sleep, timeout};

use super::failure::Failure;
use super::guard;
use super::guard::access::{self, Need};
use super::guard::auth::{self, Known, Means};
use super::guard::load::OpenStream;
use super::reply::{Ending, Outcome};
use super::route::seal::{Sealed, Unsealable};
use super::settings::Settings;
use super::system::now;
use super::telemetry::{Record, vitals};
use super::{Adapter, limits};
use crate::protocol::Era;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::meta;

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Client,
    /// A sibling replica, which hands the request over. It is never forwarded again.
    Peer,
    /// A sibling that has served and recorded the request itself, and tells the others.
    Offer,
}

pub struct Arrival {
    pub adapter: Arc<Adapter>,
    /// As they were when the request arrived.
    pub settings: Arc<Settings>,
    pub method: Method,
    pub headers: HeaderMap,
    pub known: Arc<Known>,
    pub sender: Sender,
    pub record: Record,
}

/// Leave to serve one message, which holds for as long as the policy would give it again.
pub struct Pass {
    era: Era,
    /// None for a legacy session's stream.
    method: Option<String>,
    need: Need,
}

impl Arrival {
    /// A token that only this caller can bring back, and only in the same `context`.
    pub fn seal<T: Sealed>(&self, content: &T, context: &str) -> String {
        self.settings.sealer.seal(content, &self.known.caller, context, now())
    }

    pub fn unseal<T: Sealed>(&self, token: &str, context: &str) -> Result<T, Unsealable> {
        self.settings.sealer.open(token, &self.known.caller, context, now())
    }

    /// Checks access and then the rate, and writes who is calling into the message for the server.
    pub fn admit(&self, era: Era, message: &mut Invocation) -> Result<Pass, Failure> {
        message.meta.remove(meta::CALLER);
        if let Some(described) = &self.known.described {
            message.meta.set(meta::CALLER, described.clone());
        }
        self.pass(era, Some(message.method.clone()), Need::of(message))
    }

    /// The same for a legacy session's stream, which asks for nothing by itself.
    pub fn admit_stream(&self) -> Result<Pass, Failure> {
        self.pass(Era::Legacy, None, Need::NOTHING)
    }

    fn pass(&self, era: Era, method: Option<String>, need: Need) -> Result<Pass, Failure> {
        access::check(&self.settings.policy, &self.known.identity, &need)?;
        self.settings
            .rates
            .iter()
            .filter(|_| self.sender != Sender::Offer)
            .try_for_each(|rates| rates.spend(&self.known.caller))?;
        Ok(Pass { era, method, need })
    }

    /// Runs a call, within the limits on their number and their length.
    pub async fn call(&self, pass: &Pass, work: Pin<&mut impl Future<Output = Outcome>>) -> Outcome {
        let policy = &self.settings.policy;
        let _flight = self.adapter.calls.enter(policy.per_replica.in_flight)?;
        let cut_short = async {
            let brief = limits::BRIEF_CALL.min(policy.timeout());
            sleep(brief).await;
            match Box::pin(timeout(policy.timeout() - brief, self.interrupted(pass))).await {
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
        if matches!(outcome, Err(Failure::Timeout(_) | Failure::NotSent(_))) {
            vitals::count_call(&outcome);
        }
        outcome.map(|result| {
            access::filter(policy, &self.known.identity, pass.method.as_deref().unwrap_or_default(), result)
        })
    }

    /// Counts a stream that has no end of its own, for as long as the result is held.
    pub fn count_stream(&self) -> Result<OpenStream<'_>, Failure> {
        self.adapter.streams.enter(&self.known.caller, self.known.identity.method == Means::Anonymous)
    }

    /// Records an outcome, and gives it the form in which it is sent.
    pub fn ending(&self, id: &Id, outcome: Outcome, era: Era) -> Ending {
        self.record.outcome(id, &outcome);
        Ending::new(Some(id), outcome, era)
    }

    /// Waits until a stream that has no end of its own must end with a failure. A call may outlast its token; this may not.
    pub async fn revoked(&self, pass: &Pass) -> Failure {
        let left = self
            .known
            .identity
            .expires
            .map_or(Duration::MAX, |expiry| Duration::from_secs(expiry.saturating_sub(now())));
        tokio::select! {
            () = sleep(left) => guard::challenge::Challenge::invalid_token(&self.settings.policy, "has expired"),
            failure = self.interrupted(pass) => failure,
        }
    }

    /// Waits until the replica must stop, or a new policy would refuse the request.
    async fn interrupted(&self, pass: &Pass) -> Failure {
        let objection = async {
            let mut settings = self.settings.clone();
            loop {
                settings = self.adapter.settings.after(&settings).await;
                if let Err(failure) = Box::pin(self.check_again(&settings, pass)).await {
                    return failure;
                }
            }
        };
        self.adapter.drain.expired.run_until_cancelled(objection).await.unwrap_or(Failure::ShutDown)
    }

    async fn check_again(&self, settings: &Settings, pass: &Pass) -> Result<(), Failure> {
        guard::check_open(settings, &self.headers)?;
        if pass.era == Era::Legacy {
            guard::legacy::check_lane(&settings.policy, &self.headers, None)?;
        }
        // A call may outlast its token, so an unrelated change must not hold its expiry against it.
        let known = match self.known.identity.expires {
            Some(expiry) if expiry <= now() + 1 => self.known.clone(),
            _ => auth::authenticate(settings, &self.adapter.issuers, &self.headers).await?,
        };
        access::check(&settings.policy, &known.identity, &pass.need)?;
        // What such a stream passes on is filtered by who the caller was when it opened.
        let is_stale = pass.method.is_none()
            && (known.identity != self.known.identity
                || settings.policy.access != self.settings.policy.access);
        if is_stale {
            Err(Failure::Forbidden("The policy has changed: open the stream again"))
        } else {
            Ok(())
        }
    }
}
