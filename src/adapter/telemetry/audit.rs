//! One JSON line on stdout for each request.

use std::time::SystemTime;

use compact_str::{CompactString, ToCompactString};
use serde::Serialize;
use serde_json::{Map, Value};

use super::end::End;
use crate::adapter::core::limits::{AUDIT_ARGUMENT, AUDIT_TEXT};
use crate::contract::{KeyPurpose, Signer};
use crate::protocol::json::Json;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::method;

/// What the messages of one HTTP request have in common.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Context {
    /// Only the stand-in names it, since its one log is for many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<CompactString>,
    pub caller: Option<CompactString>,
    /// For one who has signed in, what people know them by, and their program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller_name: Option<CompactString>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<CompactString>,
    /// The one through which the request came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<CompactString>,
    pub client_name: Option<CompactString>,
    pub client_version: Option<CompactString>,
    pub protocol_version: Option<CompactString>,
    pub http_method: CompactString,
    /// None if the client left before there was one.
    pub status: Option<u16>,
    pub revision: Option<u32>,
}

/// What one message asked for.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Subject {
    request_id: Value,
    method: Option<CompactString>,
    pub tool: Option<CompactString>,
    /// The one to which a gateway routes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<CompactString>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<CompactString>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments_digest: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    arguments: Map<String, Value>,
}

impl Subject {
    pub fn of(signer: &Signer, audited: &[String], id: Option<&Id>, message: &Invocation) -> Self {
        let name =
            message.name().filter(|_| !method::is_about_tasks(&message.method)).map(|name| short(&name));
        let (tool, name) = if message.method == method::CALL_TOOL { (name, None) } else { (None, name) };
        let arguments = message.params.get("arguments");
        Self {
            request_id: id.and_then(|id| Json::from(id.clone()).read()).unwrap_or_default(),
            method: Some(short(&message.method)),
            tool,
            member: None,
            name,
            arguments_digest: arguments.map(|it| signer.digest(KeyPurpose::Arguments, it.as_bytes())),
            arguments: arguments.map(|it| listed(audited, it)).unwrap_or_default(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'l> {
    audit: bool,
    timestamp: CompactString,
    #[serde(flatten)]
    context: &'l Context,
    #[serde(flatten)]
    subject: &'l Subject,
    decision: &'static str,
    outcome: &'static str,
    duration_ms: f64,
}

pub(super) fn write(context: &Context, subject: &Subject, end: &End) {
    let line = Line {
        audit: true,
        timestamp: humantime::format_rfc3339_millis(SystemTime::now()).to_compact_string(),
        context,
        subject,
        decision: if end.is_refusal { "deny" } else { "allow" },
        outcome: end.outcome,
        duration_ms: end.duration.as_micros() as f64 / 1000.0,
    };
    super::audit_log::append(&line);
}

fn listed(names: &[String], arguments: &Json) -> Map<String, Value> {
    let Some(arguments) = (!names.is_empty()).then(|| arguments.object()).flatten() else {
        return Map::new();
    };
    let value = |value: &Json| {
        if value.as_bytes().len() <= AUDIT_ARGUMENT { value.read() } else { Some("(too long)".into()) }
    };
    names.iter().filter_map(|name| Some((name.clone(), value(arguments.get(name)?)?))).collect()
}

pub(super) fn short(text: &str) -> CompactString {
    text[..text.floor_char_boundary(AUDIT_TEXT)].into()
}
