//! The tokens in a modern request, and in its result.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::tokens::{Replica, Round, RoundState, Task};
use crate::protocol::input;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::tasks;

/// What a request's tokens said.
#[derive(Default)]
pub struct RequestTokens {
    pub replica: Replica,
    pub parked: Option<u64>,
    /// The token by which the client knows each of the server's task ids.
    tasks: HashMap<String, String>,
    /// What a `requestState` is bound to: the method and the name.
    subject: String,
}

impl RequestTokens {
    /// Opens the tokens in `request`, and puts the server's own values in their place.
    pub fn take(context: &CallContext, request: &mut Invocation) -> Result<Self, Failure> {
        let mut opened = Self::default();
        if method::may_ask(&request.method) {
            opened.subject = [&request.method, " ", &request.name().unwrap_or_default()].concat();
            if let Some(token) = request.params.remove("requestState").filter(|token| !token.is_null()) {
                let round =
                    context.unseal::<Round>(&token.read::<String>().unwrap_or_default(), &opened.subject);
                let round = round.map_err(|why| {
                    Failure::refused(format!(
                        "This requestState {}: make the call again without it",
                        why.cause()
                    ))
                })?;
                opened.replica = round.replica;
                match round.state {
                    RoundState::Server(state) => request.params.set("requestState", state),
                    RoundState::Parked(number) => opened.parked = Some(number),
                }
            }
        } else if method::is_about_tasks(&request.method) && request.params.has("taskId") {
            let token: String = request.params.read("taskId").ok_or_else(unreadable_task)?;
            let task = open_task(context, &token)?;
            request.params.set("taskId", task.id.as_str());
            opened.replica = task.replica;
            opened.tasks.insert(task.id, token);
        } else if request.method == method::LISTEN
            && let Some(filter) = request.params.object("notifications")
            && let Some(tokens) = task_ids(&filter)?
        {
            // One stream goes to one replica, and its acknowledgement shows which tasks are on it.
            for token in tokens {
                let task = open_task(context, &token)?;
                if opened.tasks.is_empty() || opened.replica == task.replica {
                    opened.replica = task.replica;
                    opened.tasks.insert(task.id, token);
                }
            }
            request
                .params
                .set("notifications", filter.with("taskIds", json!(Vec::from_iter(opened.tasks.keys()))));
        }
        Ok(opened)
    }

    pub fn seal_round(&self, context: &CallContext, state: RoundState) -> String {
        context.seal(&Round { replica: context.replica, state }, &self.subject)
    }

    /// Seals whatever in a modern server's result only this replica may understand.
    pub fn seal_result(&self, context: &CallContext, mut result: Object) -> Object {
        if let Some(state) = result
            .read::<Value>("requestState")
            .filter(|state| !state.is_null() && input::is_required(&result))
        {
            result.set("requestState", self.seal_round(context, RoundState::Server(state)).as_str());
        } else if let Some(id) = result.read("taskId").filter(|_| tasks::is_task(&result)) {
            result.set("taskId", context.seal(&Task { replica: context.replica, id }, "").as_str());
        } else {
            self.restore_tasks(&mut result);
        }
        result
    }

    /// Names tasks as the client does, in a result or in a notification's parameters.
    pub fn restore_tasks(&self, members: &mut Object) {
        if self.tasks.is_empty() {
            return;
        }
        if let Some(token) = members.read::<String>("taskId").and_then(|id| self.tasks.get(&id)) {
            members.set("taskId", token.as_str());
        }
        if let Some(filter) = members.object("notifications")
            && let Some(ids) = filter.read::<Vec<String>>("taskIds")
        {
            members.set(
                "notifications",
                filter.with("taskIds", json!(Vec::from_iter(ids.iter().filter_map(|id| self.tasks.get(id))))),
            );
        }
    }
}

pub fn open_task(context: &CallContext, token: &str) -> Result<Task, Failure> {
    context.unseal(token, "").map_err(|why| Failure::refused(format!("This task id {}", why.cause())))
}

/// The tasks that a listen's filter names, if it has that member.
fn task_ids(filter: &Object) -> Result<Option<Vec<String>>, Failure> {
    if filter.ambiguous(&["taskIds"]).is_some() {
        return Err(unreadable_task());
    }
    filter.has("taskIds").then(|| filter.read("taskIds").ok_or_else(unreadable_task)).transpose()
}

/// A lax server might read a task id out of it, and that one would not have been checked.
fn unreadable_task() -> Failure {
    Failure::refused("Give each task id as a string, once, in `taskId` or `taskIds`")
}
