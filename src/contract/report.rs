//! What an adapter says about its server.
//!
//! A report ends up in status and Events, so it never quotes the server's output or error messages,
//! which may hold a credential.

use std::collections::BTreeMap;
use std::ops::Add;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{NotAllowed, SplitCounts, Toolset};
use crate::api::{ServerSummary, ToolSummary, is_default};
use crate::skew;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// The digest of the policy in force; none while the mounted one is unreadable.
    pub policy: Option<String>,
    /// Why the server does not answer; none while it does, or is still starting.
    pub fault: Option<Fault>,
    /// Whether the pod stays ready in spite of that, as it does in front of a remote server.
    #[serde(skip_serializing_if = "is_default")]
    pub outage: bool,
    /// Why the audit log cannot be written, for which every request is refused.
    pub audit_fault: Option<String>,
    pub server: Option<ServerSummary>,
    pub tools: Option<ToolSummary>,
    /// The digest of the versions that its pod's installer installed.
    #[serde(skip_serializing_if = "is_default")]
    pub package_lock: Option<String>,
    /// How many lines on stdout were not MCP.
    pub stray_lines: u64,
    /// How many processes or sessions of callers were closed to make room.
    #[serde(skip_serializing_if = "is_default")]
    pub evictions: u64,
    /// The pod's listening sockets, other than the adapter's.
    pub listeners: Vec<Listener>,
    /// How many of the siblings that it was asked to try took no connection.
    #[serde(skip_serializing_if = "is_default")]
    pub unreachable_siblings: usize,
    /// Whether it was asked to try some, and has never found their name in DNS.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_dns: bool,
    /// Whether people's processes could read each other's variables.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_landlock: bool,
    /// The members that a gateway cannot use just now, each with the reason.
    #[serde(skip_serializing_if = "is_default")]
    pub members_down: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitCounts>,
    #[serde(rename = "vitals")]
    pub stats: CallStats,
    /// The fields of a policy that the adapter knows, beyond the first ones.
    pub features: Vec<String>,
}

impl Report {
    /// A member that this release cannot read is left at its default.
    pub fn read(members: &Map<String, Value>) -> Self {
        Self::deserialize(skew::readable_members::<Self>(members)).unwrap_or_default()
    }
}

/// How much a pod is used, by calls alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Activity {
    /// The adapter's own clock.
    pub uptime_ms: u64,
    /// The time that all calls have taken, open ones included, so that no burst falls between two readings.
    pub busy_ms: u64,
    /// For how long nothing has kept it awake.
    pub idle_ms: u64,
    /// How many calls, and callers' processes or sessions, would be lost with it.
    pub holdings: u32,
    /// Whether it has agreed to go.
    pub dozing: bool,
}

/// How the server has done with clients' calls.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct CallStats {
    pub total: CallCounts,
    /// Over the last one to two minutes.
    pub recent: CallCounts,
    /// How often it failed after it had been ready.
    pub crashes: u64,
    /// How many of its processes were killed for lack of memory.
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_memory: u64,
    pub usage: Vec<Usage>,
}

impl Add<&Self> for CallStats {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        self.usage.extend_from_slice(&other.usage);
        Self {
            total: self.total + other.total,
            recent: self.recent + other.recent,
            crashes: self.crashes + other.crashes,
            out_of_memory: self.out_of_memory + other.out_of_memory,
            usage: self.usage,
        }
    }
}

/// How one caller has fared with one tool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Usage {
    /// A keyed digest of its name.
    pub caller: String,
    /// Empty for all that is no call of a listed tool.
    pub tool: String,
    pub total: CallCounts,
    /// Its last calls, up to 16, so that no caller outweighs another.
    pub last: u32,
    /// Those of them that ended in `isError` or a fault, or that it gave up waiting for.
    pub failed: u32,
    pub running: u32,
    /// The outcome and the error code of the last that failed, such as `error -32603`.
    #[serde(skip_serializing_if = "is_default")]
    pub last_failure: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct CallCounts {
    pub calls: u64,
    /// The calls that failed by the server's fault.
    pub faults: u64,
}

impl CallCounts {
    /// The share of faults, rounded up.
    pub fn percent(self) -> u32 {
        (self.faults * 100).div_ceil(self.calls.max(1)).try_into().unwrap_or(100)
    }
}

impl Add for CallCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { calls: self.calls + other.calls, faults: self.faults + other.faults }
    }
}

/// What came of running a rollout's checks and listing the tools.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResults {
    /// The index of the first check that failed, and the end of a sentence that says how.
    pub failed_check: Option<(usize, String)>,
    /// None if the server would not list them, or they are too many.
    pub tools: Option<Toolset>,
    /// Their text, as a [`super::Catalogue`] in Base64, if that fits beside them.
    #[serde(default)]
    pub definitions: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Listener {
    pub port: u16,
    pub loopback: bool,
}

fn meaning_of(status: u16) -> &'static str {
    match status {
        300..=399 => "with a redirect that is not followed (only 307 and 308 within its own origin are)",
        401 | 403 => "to the adapter's own credential, or to the lack of one",
        _ => "with no MCP message",
    }
}

/// Why a server does not answer. Each message completes "The server ...".
///
/// Format 1 of the operator drops a whole report that has a variant which it does not know.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    #[error("could not be started: {0}")]
    CannotStart(String),
    #[error("exited with code {0}")]
    Exited(i32),
    #[error("was killed by signal {0}")]
    Killed(i32),
    #[error("ran out of memory")]
    OutOfMemory,
    #[error("went away with its container")]
    LauncherGone,
    #[error("closed its standard output")]
    ClosedOutput,
    #[error("gave no MCP answer within startupTimeout")]
    Silent,
    #[error("stopped answering")]
    Hung,
    #[error("answered neither server/discover nor initialize as an MCP server does")]
    NotMcp,
    #[error("does not accept connections")]
    Unreachable,
    #[error("closed the connection")]
    Disconnected,
    #[error("answered HTTP {} {}", .0, meaning_of(*.0))]
    HttpStatus(u16),
    #[error("ended the session")]
    SessionEnded,
    #[error("was stopped by the adapter")]
    Stopped,
    #[error("is not allowed here, because {0}")]
    NotAllowed(NotAllowed),
    #[error("has a name that DNS does not know")]
    NoAddress,
    #[error("gave no secure connection: {0}")]
    Certificate(String),
    #[error("answered with a redirect, which is never followed")]
    Redirects,
    /// One that a later release has, as it was sent.
    #[error("has the fault {:.200}", .0.to_string())]
    #[serde(untagged)]
    Unknown(Value),
}

impl Fault {
    /// Whether no request gets as far as the server, so that none can have run.
    pub fn is_out_of_reach(&self) -> bool {
        matches!(
            self,
            Self::Unreachable
                | Self::NotAllowed(_)
                | Self::NoAddress
                | Self::Certificate(_)
                | Self::Redirects
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_value_spoils_only_itself() {
        let sent = json!({"policy": "p", "fault": {"overheated": 90}, "tools": "later", "later": 1,
            "vitals": {"total": {"calls": 3, "later": 1}}});
        let report = Report::read(sent.as_object().unwrap());
        assert_eq!((report.policy.as_deref(), report.tools, report.stats.total.calls), (Some("p"), None, 3));
        assert_eq!(report.fault.unwrap().to_string(), r#"has the fault {"overheated":90}"#);
    }
}
