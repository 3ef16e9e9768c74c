//! The tokens in a modern request, and in its result.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::tokens::{Replica, Round, RoundState, Task};
use crate::adapter::arrival::Arrival;
use crate::adapter::failure::Failure;
use crate::protocol::input;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;

/// What a request's tokens said.
#[derive(Default)]
pub struct Carried {
    pub replica: Replica,
    pub parked: Option<u64>,
    /// The token by which the client knows each of the server's task ids.
    tasks: HashMap<String, String>,
    /// What a `requestState` is bound to: the method and the name.
    context: String,
}

impl Carried {
    /// Opens the tokens in `request`, and puts the server's own values in their place.
    pub fn take(arrival: &Arrival, request: &mut Invocation) -> Result<Self, Failure> {
        let mut carried = Self::default();
        if method::may_ask(&request.method) {
            carried.context = [&request.method, " ", &request.name().unwrap_or_default()].concat();
            if let Some(token) = request.params.remove("requestState").filter(|token| !token.is_null()) {
                let opened =
                    arrival.unseal::<Round>(&token.read::<String>().unwrap_or_default(), &carried.context);
                let round = opened.map_err(|why| {
                    Failure::refused(format!(
                        "This requestState {}: make the call again without it",
                        why.cause()
                    ))
                })?;
                carried.replica = round.replica;
                match round.state {
                    RoundState::Server(state) => request.params.set("requestState", state),
                    RoundState::Parked(number) => carried.parked = Some(number),
                }
            }
        } else if method::is_about_tasks(&request.method) && request.params.has("taskId") {
            let token: String = request.params.read("taskId").ok_or_else(unreadable_task)?;
            let task = open_task(arrival, &token)?;
            request.params.set("taskId", task.id.as_str());
            carried.replica = task.replica;
            carried.tasks.insert(task.id, token);
        } else if request.method == method::LISTEN
            && let Some(filter) = request.params.object("notifications")
            && let Some(tokens) = task_ids(&filter)?
        {
            // One stream goes to one replica, and its acknowledgement shows which tasks are on it.
            for token in tokens {
                let task = open_task(arrival, &token)?;
                if carried.tasks.is_empty() || carried.replica == task.replica {
                    carried.replica = task.replica;
                    carried.tasks.insert(task.id, token);
                }
            }
            request
                .params
                .set("notifications", filter.with("taskIds", json!(Vec::from_iter(carried.tasks.keys()))));
        }
        Ok(carried)
    }

    pub fn seal_round(&self, arrival: &Arrival, state: RoundState) -> String {
        arrival.seal(&Round { replica: arrival.adapter.peers.own, state }, &self.context)
    }

    /// Seals whatever in a modern server's result only this replica may understand.
    pub fn seal_result(&self, arrival: &Arrival, mut result: Object) -> Object {
        if let Some(state) = result
            .read::<Value>("requestState")
            .filter(|state| !state.is_null() && input::is_required(&result))
        {
            result.set("requestState", self.seal_round(arrival, RoundState::Server(state)).as_str());
        } else if let Some(id) =
            result.read("taskId").filter(|_| result.text("resultType").as_deref() == Some("task"))
        {
            result.set("taskId", arrival.seal(&Task { replica: arrival.adapter.peers.own, id }, "").as_str());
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

fn open_task(arrival: &Arrival, token: &str) -> Result<Task, Failure> {
    arrival.unseal(token, "").map_err(|why| Failure::refused(format!("This task id {}", why.cause())))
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
