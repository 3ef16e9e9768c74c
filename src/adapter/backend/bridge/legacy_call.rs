//! A legacy client's call, to a server of either era.

use http::HeaderMap;

use super::questions::Asker;
use super::rounds::{Upstream, in_rounds};
use super::tasks::Followed;
use super::{Bridge, Pause};
use crate::adapter::backend::server::{Lease, Link};
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::tokens::{Session, Task};
use crate::adapter::transport::Purpose;
use crate::protocol::error::RpcError;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::translate::{request_to_legacy, severity};
use crate::protocol::{Era, tasks};

/// A client in a session.
#[derive(Clone, Copy)]
pub struct LegacyClient<'r> {
    pub bridge: Bridge<'r>,
    pub session: &'r Session,
    /// What it set with `logging/setLevel`.
    pub log_level: Option<usize>,
}

pub async fn legacy_call(legacy: LegacyClient<'_>, link: &Lease, request: Invocation) -> Outcome {
    // These would start the other era, or start over, on a process that may be shared.
    let unknown = matches!(request.method.as_str(), method::INITIALIZE | method::DISCOVER | method::LISTEN);
    // A list of tasks would have everyone's.
    let is_shared_task = !unknown
        && request.method != tasks::LIST
        && (method::is_about_tasks(&request.method) || request.params.has("task"));
    match link.profile.era {
        Era::Legacy if !unknown && legacy.session.pinned => legacy.as_it_is(link, request).await,
        Era::Legacy if is_shared_task && link.profile.serves("tasks") => {
            Box::pin(legacy.with_task(link, request)).await
        }
        _ if unknown || method::is_about_tasks(&request.method) => {
            Err(RpcError::method_not_found(&request.method).into())
        }
        Era::Legacy => {
            link.check(&request)?;
            legacy.as_it_is(link, request_to_legacy(request)).await
        }
        Era::Modern => Box::pin(legacy.translate(link, request)).await,
    }
}

impl LegacyClient<'_> {
    async fn as_it_is(&self, link: &Link, request: Invocation) -> Outcome {
        let Bridge { context, outbox, .. } = self.bridge;
        let purpose = if outbox.streams() { Purpose::Asking } else { Purpose::Call };
        let mut call = link.channel.call(request, purpose, context.client()).await?;
        let mut is_connected = true;
        loop {
            let pause = tokio::select! {
                biased;
                pause = self.bridge.relay(&mut call, self.log_level.or(severity("debug"))) => pause,
                () = outbox.client_left(), if is_connected => {
                    is_connected = false;
                    call.stop_asking();
                    continue;
                }
            };
            match pause {
                Pause::Outcome(outcome) => return outcome,
                // A pinned session's answers find their own way back to its link.
                Pause::Question(id, question)
                    if self.session.pinned && outbox.send(question.encode(Some(&id))).await => {}
                Pause::Question(id, question) => {
                    link.channel.answer(&id, &Box::pin(self.asker().ask(question, gone(link))).await?).await
                }
            }
        }
    }

    /// A request that begins a task or is about one, on a server that others use too.
    async fn with_task(&self, link: &Link, request: Invocation) -> Outcome {
        link.check(&request)?;
        let (context, task) = (self.bridge.context, request.params.get("task").cloned());
        let opened = super::tasks::open(context, &request)?;
        let mut request = request_to_legacy(request);
        request.params = request
            .params
            .with_some("task", task)
            .with_some("taskId", opened.as_ref().map(|(_, it)| it.id.as_str()));
        let result = self.as_it_is(link, request).await?;
        let created =
            || tasks::created(&result).map(|id| context.seal(&Task { replica: context.replica, id }, ""));
        Ok(match opened.map(|(token, _)| token).or_else(created) {
            Some(token) => tasks::renamed(result, &token),
            None => result,
        })
    }

    fn asker(&self) -> Asker<'_> {
        let Bridge { context, outbox, questions, .. } = self.bridge;
        Asker { context, outbox, questions, session: self.session.id }
    }

    async fn translate(&self, link: &Lease, request: Invocation) -> Outcome {
        let log_level = self.log_level.or(severity("info")).filter(|_| link.profile.serves("logging"));
        let request = self.session.as_modern(request, log_level);
        let headers =
            self.bridge.server.with_param_headers(link, self.bridge.context.headers, &request).await;
        let purpose = if self.session.pinned { Purpose::Asking } else { Purpose::Call };
        in_rounds(
            &ModernServer { bridge: self.bridge, link, headers, purpose, log_level },
            self.asker(),
            request,
        )
        .await
    }
}

struct ModernServer<'r> {
    bridge: Bridge<'r>,
    link: &'r Lease,
    headers: HeaderMap,
    purpose: Purpose,
    log_level: Option<usize>,
}

impl Upstream for ModernServer<'_> {
    async fn call(&self, round: Invocation) -> Outcome {
        let client = Client { headers: &self.headers, ..self.bridge.context.client() };
        self.bridge
            .relay_to_end(self.link.channel.call(round, self.purpose, client).await?, self.log_level)
            .await
    }

    async fn ask(&self, request: Invocation) -> Outcome {
        self.link.channel.call(request, Purpose::Call, self.bridge.context.client()).await?.outcome().await
    }

    fn follow(&self, cancel: Invocation) -> Followed {
        Followed::on(self.link.link(), cancel)
    }

    async fn gone(&self) -> Failure {
        gone(self.link).await
    }
}

async fn gone(link: &Link) -> Failure {
    Failure::Interrupted(link.channel.calls.closed().await)
}
