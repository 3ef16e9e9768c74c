//! Tasks: calls whose results are fetched later. The two eras' are not compatible on the wire.

use std::time::Duration;

use super::error::{INTERNAL_ERROR, MISSING_CAPABILITY, RpcError};
use super::json::Object;
use super::message::Answer;

pub const GET: &str = "tasks/get";
pub const UPDATE: &str = "tasks/update";
pub const CANCEL: &str = "tasks/cancel";
pub const LIST: &str = "tasks/list";
pub const RESULT: &str = "tasks/result";

/// Whether a modern result only says that a task has begun, or still runs.
pub fn is_task(result: &Object) -> bool {
    result.text("resultType").as_deref() == Some("task")
}

/// The modern extension.
pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The key of `_meta` under which a legacy result names its task.
const RELATED: &str = "io.modelcontextprotocol/related-task";

/// The task that a legacy server made of a call.
pub fn created(result: &Object) -> Option<String> {
    result.object("task")?.read("taskId")
}

/// The task that a result of either era is about, and whether that is over.
pub fn progress(result: &Object) -> Option<(String, bool)> {
    let task = result.object("task");
    let task = task.as_ref().unwrap_or(result);
    let is_over = matches!(task.text("status").as_deref(), Some("completed" | "failed" | "cancelled"));
    Some((task.read("taskId")?, is_over))
}

/// A legacy server's result about one task, with `id` wherever it names that.
pub fn renamed(result: Object, id: &str) -> Object {
    let rename = |it: Object| if it.has("taskId") { it.with("taskId", id) } else { it };
    let task = result.object("task").map(rename);
    let meta = result
        .object("_meta")
        .and_then(|meta| Some(meta.clone().with(RELATED, rename(meta.object(RELATED)?))));
    rename(result).with_some("task", task).with_some("_meta", meta)
}

/// Whether a modern server refused a call because it can run it only as a task.
pub fn are_required(error: &RpcError) -> bool {
    let required = || error.data.as_ref()?.object()?.object("requiredCapabilities");
    error.code == MISSING_CAPABILITY && required().is_some_and(|it| are_declared(&it))
}

pub fn are_declared(capabilities: &Object) -> bool {
    capabilities.object("extensions").is_some_and(|extensions| extensions.has(EXTENSION))
}

pub fn declaring(capabilities: Object) -> Object {
    let extensions = capabilities.object("extensions").unwrap_or_default().with(EXTENSION, Object::default());
    capabilities.with("extensions", extensions)
}

/// What a modern task came to, if it is over.
pub fn answer(task: &Object) -> Option<Answer> {
    let unfinished =
        |how| RpcError::new(INTERNAL_ERROR, format!("The server ran this call as a task, which {how}"));
    match task.text("status")?.as_ref() {
        "completed" => Some(task.object("result").ok_or_else(|| unfinished("has no result"))),
        "failed" => {
            Some(Err(task.get("error").and_then(RpcError::parse).unwrap_or_else(|| unfinished("failed"))))
        }
        "cancelled" => Some(Err(unfinished("was cancelled"))),
        _ => None,
    }
}

pub fn poll_interval(task: &Object) -> Option<Duration> {
    task.read("pollIntervalMs").map(Duration::from_millis)
}
