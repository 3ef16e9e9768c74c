//! Answering `find-tools`.

use serde_json::json;

use super::page::Visible;
use super::ranking::rank;
use crate::adapter::core::limits::{MOST_FOUND, USUALLY_FOUND};
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;

pub fn find(visible: &Visible, request: &Invocation) -> Object {
    let arguments = request.params.object("arguments").unwrap_or_default();
    let limit =
        if arguments.has("limit") { arguments.read::<f64>("limit") } else { Some(USUALLY_FOUND as f64) };
    let (Some(query), Some(limit @ 1.0..)) = (arguments.text("query"), limit) else {
        return mistake(&format!(
            "Give `query` as a few words, and any `limit` as a number from 1 to {MOST_FOUND}"
        ));
    };
    let tools = Vec::from_iter(visible.after(None));
    let ranked = rank(&query, &Vec::from_iter(tools.iter().map(|tool| tool.terms())));
    let best = ranked.into_iter().take(MOST_FOUND.min(limit as usize)).map(|index| tools[index].json.clone());
    let found = Json::from(Object::default().with("tools", Vec::from_iter(best)));
    visible
        .complete(text(&String::from_utf8_lossy(found.as_bytes())).with("structuredContent", found.clone()))
}

/// As a tool's own error, which the model gets to read.
pub fn mistake(help: &str) -> Object {
    text(help).with("isError", json!(true)).with("resultType", "complete")
}

fn text(text: &str) -> Object {
    Object::default().with("content", json!([{"type": "text", "text": text}]))
}
