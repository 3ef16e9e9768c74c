//! What is required of a legacy client's message.

use std::time::Duration;

use http::HeaderMap;

use super::modern::unsupported;
use crate::adapter::core::failure::Failure;
use crate::contract::Policy;
use crate::protocol::message::Invocation;
use crate::protocol::{LAST_VERSION_WITH_BATCHES, headers};
use crate::system::now;

/// How long the legacy lane stays open, if it ever closes.
pub fn time_left(policy: &Policy) -> Option<Duration> {
    policy.legacy_closes_at.map(|end| Duration::from_secs(end.saturating_sub(now())))
}

/// Refuses with the supported versions once the lane is closed. `asked` is the version in an `initialize`.
pub fn check_lane(policy: &Policy, sent: &HeaderMap, asked: Option<&str>) -> Result<(), Failure> {
    if time_left(policy) != Some(Duration::ZERO) {
        return Ok(());
    }
    let version = headers::single(sent, &headers::VERSION).map_err(Failure::BadRequest)?;
    Err(unsupported(asked.or(version).unwrap_or(LAST_VERSION_WITH_BATCHES)))
}

/// These headers are not required of a legacy client, but a gateway may act on them, so one that
/// is sent must be true.
pub fn check_mirrors(sent: &HeaderMap, message: &Invocation) -> Result<(), Failure> {
    headers::check_optional_method(sent, message).map_err(Failure::BadRequest)?;
    if sent.contains_key(headers::NAME) {
        headers::check_name(sent, message).map_err(Failure::BadRequest)?;
    }
    Ok(())
}
