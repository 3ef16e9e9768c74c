//! A request that has passed the guard.

use std::sync::Arc;

use http::{HeaderMap, Method};
use tokio::time::sleep;

use super::failure::Failure;
use super::guard::{self, Caller};
use super::reply::Outcome;
use super::route::seal::{Sealed, Unsealable, now};
use super::settings::Settings;
use super::{Adapter, vitals};
use crate::protocol::Era;

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Client,
    /// A sibling replica. Such a request is never forwarded again.
    Peer,
}

pub struct Arrival {
    pub adapter: Arc<Adapter>,
    /// As they were when the request arrived.
    pub settings: Arc<Settings>,
    pub method: Method,
    pub headers: HeaderMap,
    pub caller: Caller,
    pub sender: Sender,
}

impl Arrival {
    /// A token that only this caller can bring back, and only in the same `context`.
    pub fn seal<T: Sealed>(&self, content: &T, context: &str) -> String {
        self.settings.sealer.seal(content, &self.caller, context, now())
    }

    pub fn unseal<T: Sealed>(&self, token: &str, context: &str) -> Result<T, Unsealable> {
        self.settings.sealer.open(token, &self.caller, context, now())
    }

    /// Runs a call, within the limits on their number and their length.
    pub async fn call(&self, era: Era, work: impl Future<Output = Outcome>) -> Outcome {
        let _permit = self.adapter.calls.try_acquire().map_err(|_| Failure::Busy("calls in flight"))?;
        let limit = self.settings.policy.timeout();
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = sleep(limit) => Err(Failure::Timeout(limit)),
            failure = self.interrupted(era) => Err(failure),
        };
        if matches!(outcome, Err(Failure::Timeout(_) | Failure::NotSent(_))) {
            vitals::count_call(&outcome);
        }
        outcome
    }

    /// Waits until the replica must stop, or the policy no longer admits the request.
    pub async fn interrupted(&self, era: Era) -> Failure {
        tokio::select! {
            () = self.adapter.drain.expired.cancelled() => Failure::ShutDown,
            revoked = self.adapter.settings.until(|settings| guard::objection(settings, &self.headers, era)) => revoked,
        }
    }
}
