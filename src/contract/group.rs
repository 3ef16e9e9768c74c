//! What a gateway and its members are told of each other.

use serde::{Deserialize, Serialize};

use crate::api::{ToolSearch, is_default};

/// A gateway's own tools. Neither has a `_`, so no prefix can make another tool's name the same.
pub const FIND_TOOLS: &str = "find-tools";
pub const CALL_TOOL: &str = "call-tool";

/// Some clients fail a whole request over one tool with a longer name.
pub const LONGEST_TOOL_NAME: usize = 64;

/// The servers behind a gateway.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// The gateway, as `NAMESPACE/NAME`.
    pub name: String,
    pub members: Vec<Member>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_search: Option<ToolSearch>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Member {
    /// `NAMESPACE/NAME`.
    pub name: String,
    /// Empty for the one member that keeps its own names.
    pub prefix: String,
    /// None while it may not be used. It keeps its prefix, so that its calls never reach another member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The fingerprint of its certificate. With none, it is not told who is calling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,
    /// Whether it needs people's own credentials.
    #[serde(default, rename = "isPersonal", skip_serializing_if = "is_default")]
    pub is_personal: bool,
    /// Whether the gateway's tap leaves out its requests and answers.
    #[serde(default, rename = "isUntappable", skip_serializing_if = "is_default")]
    pub is_untappable: bool,
}

/// A gateway whose word a server takes for who is calling.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Consent {
    /// `NAMESPACE/NAME`.
    pub name: String,
    /// The fingerprint of its certificate.
    pub certificate: String,
}

/// A prefix has no `_` and no `+`, so the first of those ends it. It is also a valid start of a URI's scheme.
pub fn is_prefix(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
