//! A legacy server's calls that are waiting for a modern client to come back with an answer.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::tasks::Followed;
use crate::adapter::backend::server::Lease;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::system::random;
use crate::adapter::transport::Call;
use crate::protocol::error::{INTERNAL_ERROR, RpcError};
use crate::protocol::message::{Id, Invocation};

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

#[derive(Default)]
pub struct ParkedCalls(Arc<Mutex<HashMap<u64, Entry>>>);

impl ParkedCalls {
    /// Keeps a call for `limits.timeout`. A replica that is stopping waits for it as for any other.
    pub(super) fn park(&self, context: &CallContext, parked: Parked) -> Result<u64, Failure> {
        let mut calls = self.0.lock();
        if calls.len() >= limits::PARKED_CALLS {
            return Err(RpcError::new(
                INTERNAL_ERROR,
                "The call was cancelled, because too many on this replica are waiting for input",
            )
            .into());
        }
        let (number, all) = (random(), self.0.clone());
        let (stopped, timeout) = (context.drain.expired.clone(), context.timeout);
        let expiry = context.drain.work.spawn(async move {
            stopped.run_until_cancelled(sleep(timeout)).await;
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
        self.0.lock().remove(&number).map(|(parked, _)| parked)
    }
}
