//! The part of the adapter's configuration that is fixed for the life of a pod.

use serde::{Deserialize, Serialize};

use crate::api::{Http, MCPServerSpec, Span, Stdio};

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
