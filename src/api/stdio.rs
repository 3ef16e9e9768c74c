//! `spec.stdio`: how callers share a stdio server's processes.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Span, rule};

#[derive(Clone, Debug, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stdio {
    /// Shared: all callers use one warm process. PerCaller: each legacy session and each modern caller
    /// has its own, for servers that keep state or that ask a legacy client questions.
    #[serde(default)]
    pub mode: StdioMode,

    /// The most callers' processes on one replica in PerCaller mode. An unused one of the caller who has most makes room.
    #[serde(default = "default_max_processes")]
    #[x_kube(validation = rule("self >= 1 && self <= 1024", "write a number of processes from 1 to 1024"))]
    pub max_processes: u32,

    /// How long a process that was started on demand may be unused before it is stopped.
    #[serde(default = "default_idle_timeout")]
    pub idle_timeout: Span,
}

fn default_max_processes() -> u32 {
    8
}

fn default_idle_timeout() -> Span {
    Span::minutes(10)
}

impl Default for Stdio {
    fn default() -> Self {
        Self {
            mode: StdioMode::default(),
            max_processes: default_max_processes(),
            idle_timeout: default_idle_timeout(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum StdioMode {
    #[default]
    Shared,
    PerCaller,
}
