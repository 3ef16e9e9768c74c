//! The first request on a channel, in either era, and what its failure says of the server.

use tokio::time::sleep;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::adapter::transport::Channel;
use crate::contract::Fault;
use crate::protocol::error::INTERNAL_ERROR;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::profile::{Profile, own_request};
use crate::protocol::{Era, LEGACY_VERSIONS};

pub async fn discover(channel: &Channel) -> Outcome {
    channel.ask(own_request(Era::Modern, method::DISCOVER, Object::default())).await
}

/// For a process, which cannot be asked again once it has taken `initialize`.
pub async fn discover_twice(channel: &Channel) -> Outcome {
    match discover(channel).await {
        Err(Failure::Rpc(error)) if error.code == INTERNAL_ERROR => sleep(limits::FIRST_BACKOFF).await,
        outcome => return outcome,
    }
    discover(channel).await
}

/// A server should answer a revision that it lacks with its own. Some refuse it, so older ones are offered in turn.
pub async fn initialize(channel: &Channel, request: &Invocation) -> Outcome {
    let first = channel.ask(request.clone()).await;
    let is_refused = |outcome: &Outcome| {
        matches!(outcome, Err(Failure::Rpc(_) | Failure::Interrupted(Fault::HttpStatus(400 | 422))))
    };
    if is_refused(&first) {
        let asked = request.params.text("protocolVersion").unwrap_or_default();
        for older in LEGACY_VERSIONS.into_iter().filter(|version| *version < &*asked) {
            let params = request.params.clone().with("protocolVersion", older);
            let outcome = channel.ask(Invocation { params, ..request.clone() }).await;
            if !is_refused(&outcome) {
                return outcome;
            }
        }
    }
    first
}

pub fn modern_profile(discovered: &Outcome) -> Result<Profile, Failure> {
    Profile::from_discover(discovered.as_ref().map_err(Failure::clone)?).ok_or(Failure::InvalidResponse)
}

/// What the failure of one of the adapter's own requests says about the server.
pub fn fault_of(failure: &Failure) -> Fault {
    match failure {
        Failure::NotSent(fault) | Failure::Interrupted(fault) => fault.clone(),
        Failure::Throttled(it) => Fault::HttpStatus(it.status.as_u16()),
        _ => Fault::NotMcp,
    }
}

/// Whether the same request may well succeed a moment later.
pub fn is_passing(failure: &Failure) -> bool {
    match failure {
        Failure::Rpc(error) => error.code == INTERNAL_ERROR,
        other => match fault_of(other) {
            Fault::Disconnected | Fault::Silent | Fault::HttpStatus(408 | 429 | 500..) => true,
            fault => fault.is_out_of_reach(),
        },
    }
}
