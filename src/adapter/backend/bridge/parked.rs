//! A legacy server's calls that are waiting for a modern client to come back with an answer.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::tasks::Followed;
use crate::adapter::backend::server::Lease;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::shares::Ledger;
use crate::adapter::transport::Call;
use crate::protocol::error::{INTERNAL_ERROR, RpcError};
use crate::protocol::message::{Id, Invocation};
use crate::system::random;

/// The call comes first, so that it is cancelled before its link is lent to another.
pub(super) struct Running {
    pub call: Call,
    /// The task whose result the call fetches.
    pub task: Option<Followed>,
    pub link: Lease,
}

pub(super) struct Parked {
    pub running: Running,
    pub id: Id,
    pub question: Invocation,
}

/// A call, with the task that ends it if nobody comes.
type Entry = (Parked, AbortOnDropHandle<()>);

pub struct ParkedCalls {
    calls: Arc<Mutex<HashMap<u64, Entry>>>,
    places: Ledger,
}

impl Default for ParkedCalls {
    fn default() -> Self {
        Self { calls: Arc::default(), places: Ledger::new("calls that wait for input") }
    }
}

impl ParkedCalls {
    /// Keeps a call for `limits.timeout`. A replica that is stopping waits for it as for any other.
    pub(super) fn park(&self, context: &CallContext, parked: Parked) -> Result<u64, Failure> {
        let mut calls = self.calls.lock();
        let place = self.places.take(context.claimant, limits::PARKED_CALLS).map_err(|_| {
            RpcError::new(
                INTERNAL_ERROR,
                "The call was cancelled, because too many on this replica are waiting for input",
            )
        })?;
        let (number, all, claimant) = (random(), self.calls.clone(), context.claimant.clone());
        let (stopped, limit) = (context.drain.expired.clone(), context.timeout);
        let expiry = context.drain.work.spawn(async move {
            stopped.run_until_cancelled(timeout(limit, claimant.gave_way())).await;
            drop(place);
            let expired = all.lock().remove(&number);
            if let Some((parked, _this_task)) = expired {
                // A server that is blocked on its question may not see a cancellation.
                let error = RpcError::new(INTERNAL_ERROR, "The client did not answer in time");
                parked.running.link.channel.answer(&parked.id, &Err(error)).await;
            }
        });
        calls.insert(number, (parked, AbortOnDropHandle::new(expiry)));
        Ok(number)
    }

    pub(super) fn take(&self, number: u64) -> Option<Parked> {
        self.calls.lock().remove(&number).map(|(parked, _)| parked)
    }
}
