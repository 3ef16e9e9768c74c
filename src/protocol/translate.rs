//! Rewriting one message for the other era.

use super::error::{
    INTERNAL_ERROR, INVALID_PARAMS, LEGACY_RESOURCE_NOT_FOUND, LEGACY_URL_ELICITATION, RpcError,
};
use super::json::Object;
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
    // It would start a legacy task, which a modern client has no way to follow.
    request.params.remove("task");
    request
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
    use serde_json::json;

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
    fn logs_pass_only_at_or_above_a_level_that_was_asked_for() {
        let log = Invocation::new(method::LOG, object(r#"{"level":"info"}"#));
        let passes = [None, severity("debug"), severity("info"), severity("error")]
            .map(|level| passes_log_level(&log, level));
        assert_eq!(passes, [false, true, true, false]);
    }
}
