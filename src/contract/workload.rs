//! The part of the adapter's configuration that is fixed for the life of a pod.

use serde::{Deserialize, Serialize};

use crate::api::{Http, MCPServerSpec, Span, Stdio, Transport, is_default};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub startup_timeout: Span,
    pub stdio: Stdio,
    pub http: Http,
    /// Whether an HTTP server has only the HTTP+SSE transport of 2024.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sse: bool,
}

impl Workload {
    pub fn of(spec: &MCPServerSpec) -> Self {
        Self {
            startup_timeout: spec.startup_timeout,
            stdio: spec.stdio.clone().unwrap_or_default(),
            http: spec.http(),
            sse: spec.transport == Transport::Sse,
        }
    }
}

impl Default for Workload {
    fn default() -> Self {
        Self { startup_timeout: Span::minutes(2), stdio: Stdio::default(), http: Http::default(), sse: false }
    }
}
