//! The two tools that a gateway lists in place of all others, under `toolSearch`.

use serde_json::{Value, json};

use super::limits::{MOST_FOUND, USUALLY_FOUND};
pub use crate::contract::{CALL_TOOL as CALL, FIND_TOOLS as FIND};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;

pub fn is_own(tool: &str) -> bool {
    matches!(tool, FIND | CALL)
}

/// In the order of their names.
pub fn definitions() -> [(&'static str, Value); 2] {
    let call = json!({
        "name": CALL,
        "title": "Call a tool",
        "description": "Calls a tool that find-tools returned. The arguments must fit that tool's inputSchema.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "The tool's name, exactly as find-tools gave it"},
                "arguments": {"type": "object", "description": "The tool's arguments", "additionalProperties": true},
            },
            "required": ["name"],
        },
    });
    let find = json!({
        "name": FIND,
        "title": "Find tools",
        "description": "Searches many more tools than are listed, by the words in their names and descriptions. Returns the best matches with their input schemas. Use call-tool to call one.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "A few words for what the tool should do, such as: create issue"},
                "limit": {"type": "integer", "minimum": 1, "maximum": MOST_FOUND, "default": USUALLY_FOUND},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    });
    [(CALL, call), (FIND, find)]
}

/// The call that a well-formed `call-tool` stands for.
pub fn unwrapped(request: &Invocation) -> Option<Invocation> {
    request.name().filter(|name| request.method == method::CALL_TOOL && name == CALL)?;
    let inner = request.params.object("arguments")?;
    let arguments = if inner.has("arguments") { inner.object("arguments")? } else { Object::default() };
    let params = request.params.clone().with("name", &*inner.text("name")?).with("arguments", arguments);
    Some(Invocation { params, ..request.clone() })
}
