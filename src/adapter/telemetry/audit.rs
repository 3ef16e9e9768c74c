//! One JSON line on stdout for each request.

use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::SystemTime;

use compact_str::{CompactString, ToCompactString};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

use super::end::End;
use crate::adapter::core::limits::{AUDIT_ARGUMENT, AUDIT_ARGUMENTS, AUDIT_TEXT};
use crate::contract::{Filter, KeyPurpose, NAMESPACE_VARIABLE, SERVER_VARIABLE, Signer};
use crate::pattern::matches_pattern;
use crate::protocol::json::Json;
use crate::protocol::message::{Id, Invocation};
use crate::protocol::names::method;

/// The namespace and the name, in a pod.
static OWN_SERVER: LazyLock<[Option<String>; 2]> =
    LazyLock::new(|| [NAMESPACE_VARIABLE, SERVER_VARIABLE].map(|it| std::env::var(it).ok()));

/// What the messages of one HTTP request have in common.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Context {
    /// The sleeping server, in the stand-in, whose one log is for many.
    #[serde(skip)]
    pub sleeper: Option<CompactString>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_address: Option<IpAddr>,
    /// What the request's own `X-Forwarded-For` claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forwarded_for: Option<CompactString>,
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
pub(super) struct Line<'l> {
    audit: bool,
    timestamp: CompactString,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'l str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<&'l str>,
    #[serde(flatten)]
    context: &'l Context,
    #[serde(flatten)]
    subject: &'l Subject,
    decision: &'static str,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: Option<i64>,
    duration_ms: f64,
}

impl<'l> Line<'l> {
    pub fn new(context: &'l Context, subject: &'l Subject, end: &End) -> Self {
        let [namespace, server] = OWN_SERVER.each_ref().map(Option::as_deref);
        Self {
            audit: true,
            timestamp: humantime::format_rfc3339_millis(SystemTime::now()).to_compact_string(),
            namespace,
            server: context.sleeper.as_deref().or(server),
            context,
            subject,
            decision: if end.is_refusal { "deny" } else { "allow" },
            outcome: end.outcome,
            error_code: end.code,
            duration_ms: end.duration.as_micros() as f64 / 1000.0,
        }
    }

    pub fn matches(&self, filter: &Filter) -> bool {
        let caller = [&self.context.caller, &self.context.caller_name].map(|it| it.as_deref());
        filter.matches(self.subject.tool.as_deref(), caller, self.outcome)
    }
}

fn listed(patterns: &[String], arguments: &Json) -> Map<String, Value> {
    let Some(arguments) = (!patterns.is_empty()).then(|| arguments.object()).flatten() else {
        return Map::new();
    };
    let value = |value: &Json| {
        if value.as_bytes().len() <= AUDIT_ARGUMENT { value.read() } else { Some("(too long)".into()) }
    };
    let named = arguments
        .members()
        .filter(|(name, _)| name.len() <= AUDIT_TEXT && patterns.iter().any(|it| matches_pattern(it, name)));
    // A client must not crowd out an argument that is listed by name, nor hide its value behind a repeated key.
    let exact = patterns.iter().map(String::as_str).filter(|it| arguments.get(it).is_some());
    let names = exact.chain(named.map(|(name, _)| name)).unique().take(AUDIT_ARGUMENTS);
    names.filter_map(|name| Some((name.into(), value(arguments.get(name)?)?))).collect()
}

pub(super) fn short(text: &str) -> CompactString {
    text[..text.floor_char_boundary(AUDIT_TEXT)].into()
}
