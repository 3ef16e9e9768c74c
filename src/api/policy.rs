//! The fields of `spec` that apply without a restart.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::units::{Day, Size, Span};
use super::{is_default, rule};

/// An origin, such as `https://app.example.com`, `https://*.example.com` or `http://localhost:*`.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 300, "x-kubernetes-validations" = [rule(
    r"self.matches(r'^[A-Za-z][-+.A-Za-z0-9]*://((\*\.)?[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+)*|\[[0-9A-Fa-f:]+\])(:([0-9]{1,5}|\*))?$')",
    "write scheme://host or scheme://host:port with no path or final slash, such as https://app.example.com, https://*.example.com or http://localhost:*"
)]))]
pub struct OriginPattern(pub String);

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// The arguments whose values may be logged, in which * stands for any text. Of the others there is only a keyed digest.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub arguments: Vec<String>,

    /// Refuses kubectl mcp tap, which shows requests and answers whole. A gateway then hides this server's too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbid_tap: bool,
}

#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(validation = rule("has(self.callerRequestsPerSecond) || !has(self.callerBurst)", "callerBurst needs callerRequestsPerSecond"))]
#[serde(rename_all = "camelCase")]
pub struct PerReplica {
    /// The most calls in flight. A further one gets 503.
    #[serde(default = "default_in_flight")]
    #[x_kube(validation = rule(POSITIVE, POSITIVE_HELP))]
    pub in_flight: u32,

    /// The most requests a second from one caller. A further one gets 429. Absent: no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule(POSITIVE, POSITIVE_HELP))]
    pub caller_requests_per_second: Option<u32>,

    /// How many requests a caller may send at once. Defaults to callerRequestsPerSecond.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule(POSITIVE, POSITIVE_HELP))]
    pub caller_burst: Option<u32>,
}

const POSITIVE: &str = "self >= 1 && self <= 1000000";
const POSITIVE_HELP: &str = "write a number from 1 to 1000000";

fn default_in_flight() -> u32 {
    1024
}

impl Default for PerReplica {
    fn default() -> Self {
        Self { in_flight: default_in_flight(), caller_requests_per_second: None, caller_burst: None }
    }
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// The largest request body. A larger one gets 413.
    pub request_size: Size,

    /// The largest single message from the server. A larger one fails its call.
    pub response_size: Size,

    /// How long a call may take before it is cancelled. Subscription streams are not calls.
    pub timeout: Span,

    /// Bounds on the load that each replica takes.
    #[serde(skip_serializing_if = "is_default")]
    pub per_replica: PerReplica,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_size: Size(8 << 20),
            response_size: Size(64 << 20),
            timeout: Span::minutes(5),
            per_replica: PerReplica::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(default)]
pub struct LegacyClients {
    /// When false, an old client gets an error that names the supported versions.
    pub allow: bool,

    /// The last day, in UTC, on which old clients are served, such as 2027-06-30.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Day>,
}

impl Default for LegacyClients {
    fn default() -> Self {
        Self { allow: true, until: None }
    }
}

impl LegacyClients {
    /// The Unix time from which old clients are refused.
    pub fn closes_at(&self) -> Option<u64> {
        if self.allow { self.until.map(Day::end) } else { Some(0) }
    }
}
