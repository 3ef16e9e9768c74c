//! Tasks where the two ends cannot simply be joined: on a shared legacy server, and between the eras.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::time::timeout;

use crate::adapter::backend::request_tokens::open_task;
use crate::adapter::backend::server::Link;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::tokens::{Replica, Task};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;

/// Opens the task id of a legacy request. It is sealed, so that a caller reaches only the tasks that it began.
pub fn open(context: &CallContext, request: &Invocation) -> Result<Option<(String, Task)>, Failure> {
    if !method::is_about_tasks(&request.method) {
        return Ok(None);
    }
    let token = request.params.read::<String>("taskId").unwrap_or_default();
    let task = open_task(context, &token)?;
    Ok(Some((token, task)))
}

/// The replica that has the task which a legacy request is about.
pub fn task_replica(context: &CallContext, request: &Invocation) -> Replica {
    open(context, request).ok()??.1.replica
}

/// A task that the adapter follows for a client that made a plain call. It is cancelled if the client gives up.
pub struct Followed(Option<BoxFuture<'static, ()>>);

impl Followed {
    pub fn new(cancel: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(Some(Box::pin(cancel)))
    }

    pub(super) fn on(link: Arc<Link>, cancel: Invocation) -> Self {
        Self::new(async move { _ = link.channel.ask(cancel).await })
    }

    pub(super) fn finish(mut self) {
        self.0 = None;
    }
}

impl Drop for Followed {
    fn drop(&mut self) {
        if let Some(cancel) = self.0.take() {
            tokio::spawn(timeout(limits::ANSWER_TIMEOUT, cancel));
        }
    }
}

/// A request about a task, from the same client as the `call` that began it.
pub fn about(call: &Invocation, method: &str, id: &str) -> Invocation {
    Invocation {
        method: method.into(),
        params: Object::default().with("taskId", id),
        meta: call.meta.clone(),
    }
}
