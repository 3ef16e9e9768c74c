//! The adapter's configuration, split by when a change takes effect.

use serde::{Deserialize, Serialize};

use crate::api::{Http, Limits, MCPServerSpec, Span, Stdio};

/// Fixed for the life of a pod.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub startup_timeout: Span,
    pub stdio: Stdio,
    pub http: Http,
}

impl Workload {
    pub fn of(spec: &MCPServerSpec) -> Self {
        Self {
            startup_timeout: spec.startup_timeout,
            stdio: spec.stdio.clone().unwrap_or_default(),
            http: spec.http.clone().unwrap_or_default(),
        }
    }
}

impl Default for Workload {
    fn default() -> Self {
        Self { startup_timeout: Span::minutes(2), stdio: Stdio::default(), http: Http::default() }
    }
}

/// Follows the spec while the pod runs.
///
/// An adapter refuses all requests under a policy with a field that it does not know, since that
/// field may forbid something. Running pods can be older than the operator, so a new field must be
/// left out of the text while it has its default.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    pub allowed_origins: Vec<String>,
    pub anonymous: bool,
    /// The Unix time from which legacy clients are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_closes_at: Option<u64>,
    pub request_size: usize,
    pub response_size: usize,
    pub timeout_ms: u64,
}

impl Policy {
    pub fn of(spec: &MCPServerSpec) -> Self {
        Self {
            allowed_origins: spec.allowed_origins.iter().map(|origin| origin.0.clone()).collect(),
            anonymous: spec.auth.anonymous,
            legacy_closes_at: spec.legacy_clients.closes_at(),
            ..Self::closed(&spec.limits)
        }
    }

    /// For an adapter that has no manifest, and so serves only its own machine.
    pub fn local() -> Self {
        let origins = ["localhost", "127.0.0.1", "[::1]"]
            .map(|host| [format!("http://{host}:*"), format!("https://{host}:*")]);
        Self { allowed_origins: origins.concat(), anonymous: true, ..Self::closed(&Limits::default()) }
    }

    /// Admits nobody.
    pub fn closed(limits: &Limits) -> Self {
        Self {
            request_size: limits.request_size.0,
            response_size: limits.response_size.0,
            timeout_ms: limits.timeout.0.as_millis().try_into().unwrap_or(u64::MAX),
            ..Self::default()
        }
    }

    pub fn timeout(&self) -> std::time::Duration {
        std::time::Duration::from_millis(self.timeout_ms)
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a policy has only string keys")
    }
}
