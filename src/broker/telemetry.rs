//! The broker's metrics, and its audit lines on stdout.

use std::sync::LazyLock;
use std::time::SystemTime;

use http::StatusCode;
use prometheus::{IntCounterVec, IntGauge};
use serde::Serialize;

use super::core::person::Profile;
use crate::api::SIGN_IN;
use crate::metrics::Registry;
use crate::stdout;

const ENDPOINTS: [&str; 11] = [
    "metadata",
    "register",
    "authorize",
    "callback",
    "connect",
    "account",
    "submit",
    "token",
    "revoke",
    "person",
    "other",
];
const OUTCOMES: [&str; 3] = ["ok", "refused", "failed"];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let registry = Registry::new("mcp_sign_in");
    let requests =
        registry.counters("requests_total", &["endpoint", "outcome"], "Requests to the sign-in service.");
    for (endpoint, outcome) in itertools::iproduct!(ENDPOINTS, OUTCOMES) {
        requests.with_label_values(&[endpoint, outcome]);
    }
    Metrics {
        requests,
        ready: registry.gauge("ready", "Whether this replica has its lists, and can reach the API server."),
        people: registry.gauge("people", "People who have signed in."),
        registry,
    }
});

pub struct Metrics {
    pub registry: Registry,
    requests: IntCounterVec,
    pub ready: IntGauge,
    pub people: IntGauge,
}

impl Metrics {
    pub fn count(&self, endpoint: &str, status: StatusCode) {
        let outcome = usize::from(status.is_client_error()) + 2 * usize::from(status.is_server_error());
        self.requests.with_label_values(&[endpoint, OUTCOMES[outcome]]).inc();
    }
}

/// What is known of a request. It becomes a line for each thing that happens.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trail {
    pub caller: Option<String>,
    pub caller_name: Option<String>,
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    pub server: Option<String>,
    pub service: Option<String>,
}

#[derive(Serialize)]
struct Line<'l> {
    audit: bool,
    timestamp: String,
    event: &'l str,
    #[serde(flatten)]
    trail: &'l Trail,
    detail: &'l str,
}

impl Trail {
    pub fn of(subject: &str, name: &str) -> Self {
        Self {
            caller: Some(format!("{SIGN_IN}:{subject}")),
            caller_name: Some(name.into()),
            ..Self::default()
        }
    }

    pub fn person(&mut self, profile: &Profile) {
        let Self { caller, caller_name, .. } = Self::of(&profile.subject, &profile.name);
        (self.caller, self.caller_name) = (caller, caller_name);
    }

    pub fn record(&self, event: &str, detail: &str) {
        let timestamp = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let line = serde_json::to_string(&Line { audit: true, timestamp, event, trail: self, detail });
        if let Err(error) = stdout::text(&(line.expect("it is plain data") + "\n")) {
            tracing::error!(%error, "cannot write an audit line");
        }
    }
}
