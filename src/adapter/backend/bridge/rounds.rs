//! A legacy client's call to something modern, whose questions and tasks the adapter sees through in its place.

use std::collections::HashSet;

use tokio::time::sleep;

use super::questions::Asker;
use super::tasks::{Followed, about};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::protocol::error::{INTERNAL_ERROR, RpcError};
use crate::protocol::json::Object;
use crate::protocol::message::{Answer, Invocation};
use crate::protocol::names::meta;
use crate::protocol::translate::answer_to_legacy;
use crate::protocol::{input, tasks};

/// A modern server, or a gateway's member.
pub trait Upstream {
    /// One round of the client's call, whose notifications go to the client.
    async fn call(&self, round: Invocation) -> Outcome;

    /// A request about the task that the call became.
    async fn ask(&self, request: Invocation) -> Outcome;

    /// Sends `cancel` unless the result is finished first.
    fn follow(&self, cancel: Invocation) -> Followed;

    /// Waits until no further round could succeed.
    async fn gone(&self) -> Failure;
}

/// Repeats the call for as long as the server asks for input, with the client's answers.
pub async fn in_rounds(upstream: &impl Upstream, asker: Asker<'_>, mut first: Invocation) -> Outcome {
    let mut round = first.clone();
    for earlier_rounds in 0..limits::INPUT_ROUNDS {
        let outcome =
            upstream.call(round).await.map_err(|it| if earlier_rounds > 0 { it.once_begun() } else { it });
        let declared = first.capabilities();
        let result = match Failure::split(outcome)? {
            Ok(result) if input::is_required(&result) => result,
            Err(error) if tasks::are_required(&error) && !tasks::are_declared(&declared) => {
                first.meta.set(meta::CAPABILITIES, tasks::declaring(declared));
                round = first.clone();
                continue;
            }
            Ok(task) if tasks::is_task(&task) && tasks::are_declared(&declared) => {
                let answer = Box::pin(follow_task(upstream, asker, &first, task))
                    .await
                    .map_err(Failure::once_begun)?;
                return Ok(answer_to_legacy(&first.method, answer)?);
            }
            answer => return Ok(answer_to_legacy(&first.method, answer)?),
        };
        let responses = Box::pin(responses(upstream, asker, input::questions(&result)?)).await?;
        if responses.is_empty() {
            sleep(limits::EMPTY_ROUND_PAUSE).await;
        }
        let params =
            first.params.clone().with_some("inputResponses", Some(responses).filter(|it| !it.is_empty()));
        round = Invocation {
            params: params.with_some("requestState", result.get("requestState").cloned()),
            ..first.clone()
        };
    }
    let message = format!("The server still asked for input after {} rounds", limits::INPUT_ROUNDS);
    Err(RpcError::new(INTERNAL_ERROR, message).into())
}

/// Waits for the task that the server made of `call`, and puts its questions to the client.
async fn follow_task(
    upstream: &impl Upstream,
    asker: Asker<'_>,
    call: &Invocation,
    mut task: Object,
) -> Result<Answer, Failure> {
    let id = task.read::<String>("taskId").ok_or(Failure::InvalidResponse)?;
    let (followed, mut asked) = (upstream.follow(about(call, tasks::CANCEL, &id)), HashSet::new());
    loop {
        // A task that is over when it is made still has its result only in `tasks/get`.
        if !tasks::is_task(&task)
            && let Some(answer) = tasks::answer(&task)
        {
            followed.finish();
            return Ok(answer);
        }
        let mut questions = input::questions(&task)?;
        questions.retain(|(key, _)| asked.insert(key.clone()));
        let responses = responses(upstream, asker, questions).await?;
        if responses.is_empty() {
            let pause = tasks::poll_interval(&task).unwrap_or(limits::TASK_POLL);
            sleep(pause.clamp(limits::FASTEST_TASK_POLL, limits::SLOWEST_TASK_POLL)).await;
        } else {
            let mut update = about(call, tasks::UPDATE, &id);
            update.params.set("inputResponses", responses);
            upstream.ask(update).await?;
        }
        task = upstream.ask(about(call, tasks::GET, &id)).await?;
    }
}

async fn responses(
    upstream: &impl Upstream,
    asker: Asker<'_>,
    questions: Vec<(String, Invocation)>,
) -> Outcome {
    let mut responses = Object::default();
    for (key, question) in questions {
        responses.set(&key, asker.ask(question, upstream.gone()).await??);
    }
    Ok(responses)
}
