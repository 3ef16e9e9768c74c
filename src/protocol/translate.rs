//! Rewriting one message for the other era.

use serde_json::json;

use super::MODERN_VERSION;
use super::error::{
    INTERNAL_ERROR, INVALID_PARAMS, LEGACY_RESOURCE_NOT_FOUND, LEGACY_URL_ELICITATION, RpcError,
};
use super::json::{Json, Object};
use super::message::{Answer, Invocation};
use super::names::{meta, method};
use super::profile::Profile;

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// A log level's rank, from 0 for `debug`.
pub fn severity(level: &str) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| *known == level)
}

/// The level from which a modern request wants logs, if it wants any.
pub fn requested_log_level(request: &Invocation) -> Option<usize> {
    severity(&request.meta.read::<String>(meta::LOG_LEVEL)?)
}

/// Whether a notification may go to a client that wants logs from `level` up, or wants none.
pub fn passes_log_level(notification: &Invocation, level: Option<usize>) -> bool {
    let own = || notification.params.read::<String>("level").and_then(|level| severity(&level));
    notification.method != method::LOG || (level.is_some() && own() >= level)
}

/// A modern request as a legacy server expects it.
pub fn request_to_legacy(mut request: Invocation) -> Invocation {
    for key in [meta::VERSION, meta::CAPABILITIES, meta::CLIENT_INFO, meta::LOG_LEVEL] {
        request.meta.remove(key);
    }
    // `task` would start a legacy task, which a modern client has no way to follow.
    Invocation { params: request.params.without(&["task", "inputResponses", "requestState"]), ..request }
}

/// A legacy client's request as a modern server expects it, with what its handshake said.
pub fn request_to_modern(
    mut request: Invocation,
    capabilities: &Json,
    info: &Json,
    log_level: Option<usize>,
) -> Invocation {
    request.params = request.params.without(&["task", "inputResponses", "requestState"]);
    request.meta = (request.meta.without(&[meta::LOG_LEVEL, meta::CLIENT_INFO]))
        .with(meta::VERSION, MODERN_VERSION)
        .with(meta::CAPABILITIES, capabilities.object().unwrap_or_default().without(&["tasks"]))
        .with_some(meta::CLIENT_INFO, Some(info.clone()).filter(|info| !info.is_null()))
        .with_some(meta::LOG_LEVEL, log_level.and_then(|level| LOG_LEVELS.get(level).copied()));
    request
}

/// A modern server's final answer to `method` as a legacy client expects it.
pub fn answer_to_legacy(method: &str, answer: Answer) -> Answer {
    let mut result = answer.map_err(|error| match (method, error.code) {
        (method::READ_RESOURCE, INVALID_PARAMS) => RpcError { code: LEGACY_RESOURCE_NOT_FOUND, ..error },
        _ => error,
    })?;
    if let Some(kind) = result.read::<String>("resultType").filter(|kind| kind != "complete") {
        let message = format!(
            "The server answered with a result of type {kind:.32}, which needs a {MODERN_VERSION} client"
        );
        return Err(RpcError::new(INTERNAL_ERROR, message));
    }
    // Legacy clients refuse structured output, and a schema for it, that is not an object.
    if let Some(value) =
        result.get("structuredContent").filter(|value| !value.as_bytes().starts_with(b"{")).cloned()
    {
        result.remove("structuredContent");
        if result.get("content").and_then(Json::items).is_none_or(|content| content.is_empty()) {
            result
                .set("content", json!([{"type": "text", "text": String::from_utf8_lossy(value.as_bytes())}]));
        }
    }
    if let Some(tools) = result.get("tools").filter(|_| method == method::LIST_TOOLS).and_then(Json::items) {
        result.set("tools", tools.into_iter().map(tool_to_legacy).collect::<Vec<_>>());
    }
    Ok(result.without(&["resultType", "ttlMs", "cacheScope"]))
}

fn tool_to_legacy(tool: Json) -> Json {
    let returns_objects = |tool: &Object| {
        tool.object("outputSchema").and_then(|schema| schema.read::<String>("type")).as_deref()
            == Some("object")
    };
    tool.object()
        .filter(|tool| !returns_objects(tool))
        .map_or(tool, |tool| tool.without(&["outputSchema"]).into())
}

/// A legacy server's answer to `method` as a modern client expects it.
pub fn answer_to_modern(method: &str, answer: Answer, server: &Profile) -> Answer {
    answer.map(|result| result_to_modern(method, result, server)).map_err(error_to_modern)
}

fn result_to_modern(method: &str, mut result: Object, server: &Profile) -> Object {
    result.set_default("resultType", "complete");
    if method::is_cacheable(method) {
        // A legacy server promises nothing about how long, or for whom, a result holds.
        result.set_default("ttlMs", 0);
        result.set_default("cacheScope", "private");
    }
    if let Some(info) = &server.info {
        let meta = result.object("_meta").unwrap_or_default().with(meta::SERVER_INFO, info.clone());
        result.set("_meta", meta);
    }
    result
}

fn error_to_modern(error: RpcError) -> RpcError {
    let code = match error.code {
        LEGACY_RESOURCE_NOT_FOUND => INVALID_PARAMS,
        // 2026-07-28 reserves this range, so a legacy server cannot mean what a client would read.
        LEGACY_URL_ELICITATION | -32099..=-32020 => INTERNAL_ERROR,
        code => code,
    };
    RpcError { code, ..error }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{object, value};

    fn server() -> Profile {
        Profile::from_initialize(&object(r#"{"protocolVersion":"2025-11-25","serverInfo":{"name":"s"}}"#))
            .unwrap()
    }

    #[test]
    fn a_legacy_list_gains_its_type_hints_and_server_and_keeps_the_rest() {
        let result =
            answer_to_modern("tools/list", Ok(object(r#"{"tools":[],"x":1,"_meta":{"y":2}}"#)), &server());
        let expected = json!({"tools": [], "x": 1, "resultType": "complete", "ttlMs": 0, "cacheScope": "private",
            "_meta": {"y": 2, meta::SERVER_INFO: {"name": "s"}}});
        assert_eq!(value(result.unwrap()), expected);
    }

    #[test]
    fn a_call_result_gains_no_cache_hints() {
        assert!(!answer_to_modern("tools/call", Ok(Object::default()), &server()).unwrap().has("ttlMs"));
    }

    #[test]
    fn codes_that_modern_clients_must_not_see_are_replaced() {
        for (legacy, modern) in
            [(-32002, -32602), (-32042, -32603), (-32022, -32603), (-32601, -32601), (5, 5)]
        {
            assert_eq!(error_to_modern(RpcError::new(legacy, "")).code, modern);
        }
    }

    #[test]
    fn output_that_is_not_an_object_reaches_a_legacy_client_as_text() {
        let to_legacy = |method, text| value(answer_to_legacy(method, Ok(object(text))).unwrap());
        let call = to_legacy(
            "tools/call",
            r#"{"resultType":"complete","content":[],"structuredContent":[1],"x":1}"#,
        );
        assert_eq!(call, json!({"content": [{"type": "text", "text": "[1]"}], "x": 1}));
        let list = r#"{"ttlMs":0,"tools":[{"name":"a","outputSchema":{"type":"array"}},{"outputSchema":{"type":"object"}}]}"#;
        assert_eq!(
            to_legacy("tools/list", list),
            json!({"tools": [{"name": "a"}, {"outputSchema": {"type": "object"}}]})
        );
    }

    #[test]
    fn a_task_is_not_passed_off_as_a_result_to_a_legacy_client() {
        assert!(answer_to_legacy("tools/call", Ok(object(r#"{"resultType":"task"}"#))).is_err());
    }

    #[test]
    fn logs_pass_only_at_or_above_a_level_that_was_asked_for() {
        let log = Invocation::new(method::LOG, object(r#"{"level":"info"}"#));
        let passes = [None, severity("debug"), severity("info"), severity("error")]
            .map(|level| passes_log_level(&log, level));
        assert_eq!(passes, [false, true, true, false]);
    }
}
