//! `spec.remote`: a server that someone else runs, at a URL.

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::http::{ForwardedHeader, Header};
use super::{is_default, rule};

const URL: &str = r"self.matches(r'^https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?([/?][-A-Za-z0-9._~!$&()*+,;=:@%/?]*)?$')";

#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Remote {
    /// The server's Streamable HTTP endpoint. The chart's remotes say which hosts may be named.
    #[schemars(length(max = 2048))]
    #[x_kube(validation = rule(
        URL,
        "write a URL with no user and no fragment, such as https://mcp.example.com/mcp, and put a credential in spec.remote.headers"
    ))]
    pub url: String,
    /// Headers added to every request to the server, such as its credential.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub headers: Vec<Header>,
    /// Callers' headers to pass to the server. MCP's own and trace context always pass; no other does.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub forward_headers: Vec<ForwardedHeader>,
    /// The PEM certificates to trust for the server, in place of the public ones.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32768))]
    #[x_kube(validation = rule("self == '' || self.contains('-----BEGIN CERTIFICATE-----')", "paste the certificate itself, in PEM"))]
    pub ca: String,
    /// Tells the server who is calling, in _meta. By default it learns nothing of callers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub send_caller: bool,
}

impl Remote {
    /// Without its query, which may hold a key.
    pub fn location(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }
}
