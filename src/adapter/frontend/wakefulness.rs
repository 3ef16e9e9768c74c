//! Which requests count as a use of the server, and what they leave behind that keeps it awake.

use std::time::Duration;

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::adapter::telemetry::ActivityMeter;
use crate::api::{Sleep, SleepLists};
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, method};
use crate::protocol::{input, tasks};

/// Whether it is more than a connected client does all day.
pub fn is_call(method: &str, sleep: Option<&Sleep>) -> bool {
    match method {
        method::CALL_TOOL => true,
        it if method::is_housekeeping(it) => false,
        other => Listing::of(other).is_none() || sleep.is_some_and(|it| it.lists == SleepLists::Wake),
    }
}

/// The token of the question or the task that a request may bring to its end.
pub fn token_in(request: &Invocation) -> Option<String> {
    match request.method.as_str() {
        tasks::GET | tasks::CANCEL | tasks::RESULT => request.params.read("taskId"),
        _ => request.params.read("requestState"),
    }
}

/// A question waits for its answer for as long as a call may take.
pub fn note(meter: &ActivityMeter, brought: Option<&str>, outcome: &Outcome, timeout: Duration) {
    if let (Some(token), Ok(_) | Err(Failure::Rpc(_))) = (brought, outcome) {
        meter.settle(token);
    }
    let Ok(result) = outcome else { return };
    if let Some((task, false)) = tasks::progress(result) {
        meter.expect(&task, limits::TASK_KEEPS_AWAKE);
    } else if let Some(state) = result.read::<String>("requestState").filter(|_| input::is_required(result)) {
        meter.expect(&state, timeout);
    }
}
