//! A legacy client's call, to a server of either era.

use std::collections::HashSet;

use tokio::time::sleep;

use super::tasks::{Followed, about};
use super::{Bridge, Pause, questions};
use crate::adapter::backend::server::{Lease, Link};
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::tokens::{Session, Task};
use crate::adapter::transport::Purpose;
use crate::protocol::error::{INTERNAL_ERROR, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Answer, Invocation};
use crate::protocol::names::{meta, method};
use crate::protocol::translate::{answer_to_legacy, request_to_legacy, request_to_modern, severity};
use crate::protocol::{Era, input, tasks};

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
                    link.channel.answer(&id, &Box::pin(self.ask(link, question)).await?).await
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

    /// The client's answer, unless the server goes away first.
    async fn ask(&self, link: &Link, question: Invocation) -> Result<Answer, Failure> {
        tokio::select! {
            answer = questions::ask(self.bridge, self.session.id, question) => Ok(answer),
            fault = link.channel.calls.closed() => Err(Failure::Interrupted(fault)),
        }
    }

    /// Repeats the call for as long as the server asks for input, with the client's answers.
    async fn translate(&self, link: &Lease, request: Invocation) -> Outcome {
        let log_level = self.log_level.or(severity("info")).filter(|_| link.profile.serves("logging"));
        let (capabilities, info) =
            (Json::from(self.session.capabilities.clone()), Json::from(self.session.client.clone()));
        let mut first = request_to_modern(request, &capabilities, &info, log_level);
        let headers = self.bridge.server.with_param_headers(link, self.bridge.context.headers, &first).await;
        let client = Client { headers: &headers, ..self.bridge.context.client() };
        let purpose = if self.session.pinned { Purpose::Asking } else { Purpose::Call };

        let mut round = first.clone();
        for earlier_rounds in 0..limits::INPUT_ROUNDS {
            let outcome = async {
                self.bridge.relay_to_end(link.channel.call(round, purpose, client).await?, log_level).await
            };
            let outcome = outcome.await.map_err(|it| if earlier_rounds > 0 { it.once_begun() } else { it });
            let declared = first.meta.object(meta::CAPABILITIES).unwrap_or_default();
            let result = match Failure::split(outcome)? {
                Ok(result) if input::is_required(&result) => result,
                Err(error) if tasks::are_required(&error) && !tasks::are_declared(&declared) => {
                    first.meta.set(meta::CAPABILITIES, tasks::declaring(declared));
                    round = first.clone();
                    continue;
                }
                Ok(task)
                    if task.text("resultType").as_deref() == Some("task")
                        && tasks::are_declared(&declared) =>
                {
                    let answer =
                        Box::pin(self.follow_task(link, &first, task)).await.map_err(Failure::once_begun)?;
                    return Ok(answer_to_legacy(&first.method, answer)?);
                }
                answer => return Ok(answer_to_legacy(&first.method, answer)?),
            };
            let mut responses = Object::default();
            for (key, question) in input::questions(&result)? {
                responses.set(&key, self.ask(link, question).await??);
            }
            if responses.is_empty() {
                sleep(limits::EMPTY_ROUND_PAUSE).await;
            }
            let params = first
                .params
                .clone()
                .with_some("inputResponses", Some(responses).filter(|responses| !responses.is_empty()));
            round = Invocation {
                params: params.with_some("requestState", result.get("requestState").cloned()),
                ..first.clone()
            };
        }
        Err(RpcError::new(
            INTERNAL_ERROR,
            format!("The server still asked for input after {} rounds", limits::INPUT_ROUNDS),
        )
        .into())
    }

    /// Waits for the task that a modern server made of `call`, and puts its questions to the client.
    async fn follow_task(
        &self,
        link: &Lease,
        call: &Invocation,
        mut task: Object,
    ) -> Result<Answer, Failure> {
        let id = task.read::<String>("taskId").ok_or(Failure::InvalidResponse)?;
        let (followed, mut asked) = (Followed::new(link.link(), call, &id), HashSet::new());
        let send = async |request| {
            link.channel.call(request, Purpose::Call, self.bridge.context.client()).await?.outcome().await
        };
        loop {
            // A task that is over when it is made still has its result only in `tasks/get`.
            if task.text("resultType").as_deref() != Some("task")
                && let Some(answer) = tasks::answer(&task)
            {
                followed.finish();
                return Ok(answer);
            }
            let mut responses = Object::default();
            for (key, question) in
                input::questions(&task)?.into_iter().filter(|(key, _)| asked.insert(key.clone()))
            {
                responses.set(&key, self.ask(link, question).await??);
            }
            if responses.is_empty() {
                let pause = tasks::poll_interval(&task).unwrap_or(limits::TASK_POLL);
                sleep(pause.clamp(limits::FASTEST_TASK_POLL, limits::SLOWEST_TASK_POLL)).await;
            } else {
                let mut update = about(call, tasks::UPDATE, &id);
                update.params.set("inputResponses", responses);
                send(update).await?;
            }
            task = send(about(call, tasks::GET, &id)).await?;
        }
    }
}
