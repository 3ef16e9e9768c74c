//! The fields of `spec` that apply without a restart.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule;
use super::units::{Day, Size, Span};

/// An origin, such as `https://app.example.com`, `https://*.example.com` or `http://localhost:*`.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 300, "x-kubernetes-validations" = [rule(
    r"self.matches(r'^[A-Za-z][-+.A-Za-z0-9]*://((\*\.)?[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+)*|\[[0-9A-Fa-f:]+\])(:([0-9]{1,5}|\*))?$')",
    "write scheme://host or scheme://host:port with no path or final slash, such as https://app.example.com, https://*.example.com or http://localhost:*"
)]))]
pub struct OriginPattern(pub String);

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(default)]
pub struct Auth {
    /// Admits everyone who can reach the Service, with no authentication.
    pub anonymous: bool,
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
}

impl Default for Limits {
    fn default() -> Self {
        Self { request_size: Size(8 << 20), response_size: Size(64 << 20), timeout: Span::minutes(5) }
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
