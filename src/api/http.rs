//! `spec.http`: how the adapter reaches a server that listens on a port.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

#[derive(Clone, Debug, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Http {
    /// The port on which the server listens. Loopback is enough, and safest.
    #[x_kube(validation = rule(
        "self >= 1 && self <= 65535 && !(self >= 7780 && self <= 7782)",
        "write a port from 1 to 65535 other than 7780 to 7782, which are the adapter's"
    ))]
    #[serde(default = "default_port")]
    pub port: i32,

    /// The path of the server's MCP endpoint. Defaults to /mcp, or to /sse for that transport.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = rule(
        "self.matches('^/[-A-Za-z0-9._~!$&()*+,;=:@%/?]*$')",
        "write a URL path that starts with a slash, such as /mcp, with other characters percent-encoded"
    ))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,

    /// Headers added to every request to the server, such as its own credential.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub headers: Vec<Header>,

    /// Callers' headers to pass to the server. MCP's own and trace context always pass; no other does.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub forward_headers: Vec<ForwardedHeader>,
}

fn default_port() -> i32 {
    8080
}

impl Default for Http {
    fn default() -> Self {
        Self { port: default_port(), path: String::new(), headers: Vec::new(), forward_headers: Vec::new() }
    }
}

pub(super) const HEADER_NAME: &str = "self.matches('^[-A-Za-z0-9_]+$')";
pub(super) const HEADER_NAME_HELP: &str =
    "write a header's name in letters, digits, dashes and underscores, such as X-Tenant";
pub(super) const NOT_THE_ADAPTERS: &str = "!self.matches('(?i)^(mcp-.*|host|accept|accept-encoding|content-.*|connection|keep-alive|\
                                transfer-encoding|te|trailer|upgrade|expect|last-event-id)$')";
pub(super) const NOT_THE_ADAPTERS_HELP: &str = "the adapter sets this header itself: remove it";

/// One header, with its value or where to find it.
#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(validation = rule("has(self.value) != has(self.valueFrom)", "give the header either value or valueFrom"))]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// The header's name.
    #[schemars(length(max = 128))]
    #[x_kube(validation = rule(HEADER_NAME, HEADER_NAME_HELP), validation = rule(NOT_THE_ADAPTERS, NOT_THE_ADAPTERS_HELP))]
    pub name: String,

    /// The header's value. For a credential, use valueFrom.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    #[x_kube(validation = rule("!self.matches('[[:cntrl:]]')", "write the value on one line"))]
    pub value: Option<String>,

    /// Where to read the value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_from: Option<HeaderSource>,
}

impl Header {
    /// The adapter's variable that holds a value from a Secret.
    pub fn variable(&self) -> String {
        format!("MCP_HEADER_{}", self.name.to_ascii_uppercase().replace('-', "_"))
    }
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeaderSource {
    /// A key of a Secret in this namespace that holds the whole value, with any scheme such as Bearer.
    pub secret_key_ref: SecretKey,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct SecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key within the Secret.
    pub key: String,
}

/// A header's name.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 128, "x-kubernetes-validations" = [
    rule(HEADER_NAME, HEADER_NAME_HELP),
    rule(NOT_THE_ADAPTERS, NOT_THE_ADAPTERS_HELP),
    rule("!self.matches('(?i)^(proxy-)?authorization$')", "a caller's token never reaches the server: give the server its own in headers"),
]))]
pub struct ForwardedHeader(pub String);
