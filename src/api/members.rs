//! How a gateway names its members, and they name it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

/// What a gateway has in place of a workload.
#[derive(Clone, Debug, Default)]
pub struct Membership {
    pub members: Vec<MemberEntry>,
    pub tool_search: Option<ToolSearch>,
}

#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule("has(self.name) != has(self.selector)", "give either name, for one server, or selector"),
    validation = rule(
        "has(self.selector) || !has(self.__namespace__) || self.__namespace__ != '*'",
        "namespace: '*' is for a selector: write the namespace of the named server"
    ),
    validation = rule(
        "has(self.name) || !has(self.prefix) || self.prefix != ''",
        "only a named server can keep its own names: leave prefix out, or write one"
    )
)]
pub struct MemberEntry {
    /// The name of an MCPServer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 50))]
    #[x_kube(validation = rule("self.matches('^[a-z][-a-z0-9]*$')", "write a server's name alone, and its namespace in namespace"))]
    pub name: Option<String>,

    /// Takes every MCPServer that has these labels and names this gateway. {} matches all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// Where to look, or * with a selector for everywhere. Defaults to the gateway's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    #[x_kube(validation = rule("self.matches('^([*]|[a-z0-9][-a-z0-9]*)$')", "write one namespace, or '*' for all"))]
    pub namespace: Option<String>,

    /// Tools become PREFIX_TOOL. Defaults to the server's name. With a selector it goes before that name, as in
    /// PREFIX-SERVER_TOOL. One named server may have an empty one, and then keeps its own names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 50))]
    #[x_kube(validation = rule("self.matches('^([a-z][-a-z0-9]*)?$')", "write lowercase letters, digits and dashes, with a letter first"))]
    pub prefix: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolSearch {
    /// Tools to list all the same, by their prefixed names. * stands for any text.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), inner(length(max = 128)))]
    pub always_listed: Vec<String>,
}

/// An MCPGateway, as NAME in the server's own namespace or as NAMESPACE/NAME.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 114, "x-kubernetes-validations" = [rule(
    "self.matches('^([a-z0-9][-a-z0-9]*/)?[a-z][-a-z0-9]*$')",
    "write one gateway as NAME or NAMESPACE/NAME, with no wildcard"
)]))]
pub struct GatewayName(pub String);

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct MemberStatus {
    /// The server's name.
    pub name: String,
    /// The server's namespace.
    pub namespace: String,
    /// What its names begin with.
    pub prefix: String,
    /// How many tools it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<i32>,
    /// Serving, Sleeping, Unavailable, NotFound, NoConsent, PrefixTaken or ProviderMismatch.
    #[schemars(with = "String")]
    pub state: MemberState,
    /// What is wrong, and what to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum MemberState {
    Serving,
    Sleeping,
    NotFound,
    NoConsent,
    PrefixTaken,
    ProviderMismatch,
    /// It also stands for any that a later release has.
    #[serde(other)]
    Unavailable,
}

impl MemberState {
    /// Whether clients have its tools.
    pub fn is_well(self) -> bool {
        matches!(self, Self::Serving | Self::Sleeping)
    }

    /// Whether the gateway sends it calls, at least once it is back.
    pub fn is_in_use(self) -> bool {
        self.is_well() || self == Self::Unavailable
    }
}
