//! An HTTP server that takes only so many sessions, often one. The adapter's own must not be what uses that up.

use std::sync::{Arc, Weak};

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Server;
use super::link::Link;
use super::pool::Lease;
use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::contract::Fault;
use crate::protocol::Era;

/// The caller to whom the primary link is lent. A session may remember anything, so it never goes to a second.
#[derive(Default)]
pub struct Borrower(Mutex<Option<Loan>>);

struct Loan {
    link: Weak<Link>,
    caller: Caller,
    /// When the server last refused the caller a session of its own.
    renewed: Instant,
}

impl Server {
    /// The primary link, if the caller has it on loan. A loan is short, since the server may only have been busy.
    pub(super) fn borrowed(&self, caller: &Caller) -> Option<Lease> {
        let loan = self.borrower.0.lock();
        let loan = loan
            .as_ref()
            .filter(|loan| loan.caller == *caller && loan.renewed.elapsed() < limits::PROBE_INTERVAL)?;
        loan.link.upgrade().filter(|link| link.channel.calls.fault().is_none()).map(Lease::shared)
    }

    /// The primary session was opened without any caller's headers.
    fn can_lend(&self, primary: &Link, headers: &HeaderMap) -> bool {
        let is_open_session = self.transport().has_sessions()
            && primary.profile.era == Era::Legacy
            && primary.channel.calls.fault().is_none();
        is_open_session && self.transport().forwarded(headers).is_empty()
    }

    /// If it does, it is not full, and refused the caller's for another reason.
    async fn takes_own_session(&self) -> bool {
        !self
            .connector
            .another(Era::Legacy, self.connector.for_everyone())
            .await
            .is_err_and(|it| says_full(&it))
    }

    /// After `failure` to open a session for a caller, lends it the primary link if the server takes no more.
    pub(super) async fn borrow(
        &self,
        caller: &Caller,
        headers: &HeaderMap,
        failure: Failure,
    ) -> Result<Lease, Failure> {
        let primary = self.primary().await?;
        if !self.can_lend(&primary, headers) || !says_full(&failure) || self.takes_own_session().await {
            return Err(failure);
        }
        let mut loan = self.borrower.0.lock();
        match loan
            .as_ref()
            .filter(|loan| loan.link.as_ptr() == Arc::as_ptr(&primary) && loan.caller != *caller)
        {
            None => {
                *loan = Some(Loan {
                    link: Arc::downgrade(&primary),
                    caller: caller.clone(),
                    renewed: Instant::now(),
                });
                Ok(Lease::shared(primary))
            }
            Some(other) => {
                // The supervisor then opens a new one, which the next attempt gets.
                if other.renewed.elapsed() > limits::HTTP_SESSION_IDLE
                    && !primary.channel.calls.busy_before(u64::MAX)
                {
                    primary.channel.calls.close(Fault::Stopped);
                }
                Err(Failure::NoSession)
            }
        }
    }
}

fn says_full(failure: &Failure) -> bool {
    matches!(failure, Failure::NotSent(Fault::NotMcp | Fault::HttpStatus(400 | 409 | 500 | 503)))
        || matches!(failure, Failure::Throttled(it) if it.status.is_server_error())
}
