//! One JSON line on stdout for each request, written when it has ended.
//!
//! Results, tokens and the server's error messages never appear.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value};

use super::failure::Failure;
use super::guard::Caller;
use super::limits::{AUDIT_ARGUMENT, AUDIT_TEXT};
use super::reply::Outcome;
use super::settings::Settings;
use crate::contract::KeyPurpose;
use crate::protocol::json::Json;
use crate::protocol::message::{Id, Message};
use crate::protocol::names::{meta, method};

/// What the messages of one HTTP request have in common.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Common {
    caller: Option<String>,
    client_name: Option<String>,
    client_version: Option<String>,
    protocol_version: Option<String>,
    http_method: String,
    /// None if the client left before there was one.
    status: Option<u16>,
    revision: Option<u32>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    request_id: Value,
    method: Option<String>,
    tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments_digest: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    arguments: Map<String, Value>,
    #[serde(skip)]
    id: Option<Id>,
    #[serde(skip)]
    end: Option<End>,
}

/// Whether it was refused, its outcome, and when that came.
type End = (bool, &'static str, Duration);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'l> {
    audit: bool,
    timestamp: String,
    #[serde(flatten)]
    common: &'l Common,
    #[serde(flatten)]
    entry: &'l Entry,
    decision: &'static str,
    outcome: &'static str,
    duration_ms: f64,
}

struct Record {
    began: Instant,
    common: Common,
    entries: Vec<Entry>,
    /// For the entries that have no end of their own.
    end: Option<End>,
    is_ours: bool,
}

/// The record of one HTTP request. It is written when the last clone is dropped.
#[derive(Clone)]
pub struct Audit(Arc<Mutex<Record>>);

impl Audit {
    pub fn begin(http_method: &http::Method, revision: Option<u32>) -> Self {
        let common = Common { http_method: short(http_method.as_str()), revision, ..Common::default() };
        Self(Arc::new(Mutex::new(Record {
            began: Instant::now(),
            common,
            entries: Vec::new(),
            end: None,
            is_ours: true,
        })))
    }

    pub fn caller(&self, caller: &Caller) {
        self.0.lock().common.caller = Some(short(&caller.0));
    }

    pub fn client(&self, info: &Value, protocol_version: Option<&str>) {
        let common = &mut self.0.lock().common;
        [common.client_name, common.client_version] =
            ["name", "version"].map(|key| info[key].as_str().map(short));
        common.protocol_version = protocol_version.map(short);
    }

    pub fn message(&self, settings: &Settings, message: &Message) {
        let id = message.request_id().cloned();
        let mut entry = Entry {
            request_id: id.clone().and_then(|id| Json::from(id).read()).unwrap_or_default(),
            id,
            ..Entry::default()
        };
        if let Message::Request(_, it) | Message::Notification(it) = message {
            entry.method = Some(short(&it.method));
            let name = it.name().filter(|_| !method::is_about_tasks(&it.method)).map(|name| short(&name));
            *(if it.method == method::CALL_TOOL { &mut entry.tool } else { &mut entry.name }) = name;
            if let Some(arguments) = it.params.get("arguments") {
                entry.arguments_digest =
                    Some(settings.keys.keyed_digest(KeyPurpose::Arguments, arguments.as_bytes()));
                entry.arguments = listed(&settings.policy.audit_arguments, arguments);
            }
            let (info, version) = match it.method.as_str() {
                method::INITIALIZE => {
                    (it.params.read("clientInfo"), it.params.read::<String>("protocolVersion"))
                }
                _ => (it.meta.read(meta::CLIENT_INFO), it.meta.read(meta::VERSION)),
            };
            if version.is_some() {
                self.client(&info.unwrap_or_default(), version.as_deref());
            }
        }
        self.0.lock().entries.push(entry);
    }

    /// How the request with this id ended or, with none, how the whole HTTP request did.
    pub fn outcome(&self, id: Option<&Id>, outcome: &Outcome) {
        let mut record = self.0.lock();
        let (refused, word) = match outcome {
            Ok(result) if result.read("isError") == Some(true) => (false, "tool_error"),
            Ok(result) if crate::protocol::input::is_required(result) => (false, "input_required"),
            Ok(_) => (false, "ok"),
            Err(failure) => (failure.is_refusal(), failure.word()),
        };
        let end = Some((refused, word, record.began.elapsed()));
        match record
            .entries
            .iter_mut()
            .find(|entry| id.is_some() && entry.id.as_ref() == id && entry.end.is_none())
        {
            Some(entry) => entry.end = end,
            None => record.end = end,
        }
    }

    pub fn refused(&self, id: Option<&Id>, failure: &Failure) {
        self.outcome(id, &Err(failure.clone()));
    }

    pub fn status(&self, status: http::StatusCode) {
        self.0.lock().common.status = Some(status.as_u16());
    }

    /// Says whether another replica records this request.
    pub fn hand_over(&self, is_theirs: bool) {
        self.0.lock().is_ours = !is_theirs;
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if self.entries.is_empty() {
            self.entries.push(Entry::default());
        }
        let mut text = Vec::new();
        for entry in self.entries.iter().filter(|_| self.is_ours) {
            let unanswered =
                (false, if entry.id.is_some() { "cancelled" } else { "ok" }, self.began.elapsed());
            let (refused, outcome, duration) = entry.end.or(self.end).unwrap_or(unanswered);
            let (timestamp, duration_ms) = (
                humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
                duration.as_micros() as f64 / 1000.0,
            );
            let decision = if refused { "deny" } else { "allow" };
            _ = serde_json::to_writer(
                &mut text,
                &Line { audit: true, timestamp, common: &self.common, entry, decision, outcome, duration_ms },
            );
            text.push(b'\n');
        }
        _ = std::io::stdout().write_all(&text);
    }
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

fn short(text: &str) -> String {
    text[..text.floor_char_boundary(AUDIT_TEXT)].to_owned()
}
