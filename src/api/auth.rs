//! `spec.auth`: who may call.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::Scope;
use super::sign_in::SignIn;
use super::{is_default, rule};

/// With no method stated, the service accounts of the server's own namespace may call.
#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule(
        "!self.anonymous || !(has(self.serviceAccounts) || has(self.apiKeys) || has(self.oidc) || has(self.signIn))",
        "anonymous admits everyone, so other methods would mean nothing: remove it, or them"
    ),
    validation = rule(
        "!has(self.oidc) || self.oidc.all(a, self.oidc.exists_one(b, a.name == b.name) \
         && (!has(self.apiKeys) || self.apiKeys.all(k, k.secretName != a.name)))",
        "give each oidc provider a name that no other, and no Secret in apiKeys, has"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    /// Admits everyone who can reach the server, with no authentication.
    #[serde(default)]
    pub anonymous: bool,

    /// Service accounts that may call, with a token made for the audience in status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub service_accounts: Option<Vec<AccountPattern>>,

    /// Secrets in which each entry is a caller's name and its bearer key, of at least 16 characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub api_keys: Option<Vec<ApiKeys>>,

    /// Authorization servers whose JWT access tokens are accepted. They need spec.access.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8))]
    pub oidc: Option<Vec<Provider>>,

    /// Lets people sign in through the installation's sign-in service, with any MCP client. Needs expose or resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignIn>,
    /// The server's public URL, for OAuth metadata. Defaults to that of expose, or else status.url.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = rule(
        "self.matches('^https?://[-A-Za-z0-9.:]+(/[-A-Za-z0-9._~%/]*)?$')",
        "write the URL that clients use, with no query, such as https://mcp.example.com/mcp"
    ))]
    pub resource: Option<String>,

    /// For each scope, the others that come with it, such as sales.write: [sales.read].
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope_implies: BTreeMap<String, Vec<String>>,
}

impl Auth {
    pub fn states_no_method(&self) -> bool {
        !self.anonymous
            && self.service_accounts.is_none()
            && self.api_keys.is_none()
            && self.oidc.is_none()
            && self.sign_in.is_none()
    }
}

/// A service account of this namespace by its name, or any as namespace/name, in which * stands for any text.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 317, "x-kubernetes-validations" = [rule(
    "self.matches('^([-a-z0-9.]+|[-a-z0-9*]+/[-a-z0-9.*]+)$')", "write a name or namespace/name, such as planner, agents/planner or batch/*"
)]))]
pub struct AccountPattern(pub String);

// A name alone may have no `*`, since the first release would match that against every namespace.
impl AccountPattern {
    pub fn within(&self, namespace: &str) -> Self {
        if self.0.contains('/') { self.clone() } else { Self(format!("{namespace}/{}", self.0)) }
    }
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiKeys {
    /// The Secret's name, which is also the provider's in spec.access.
    #[schemars(length(max = 253))]
    pub secret_name: String,

    /// The scopes that its callers have.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub scopes: Vec<Scope>,
}

const SECURE_URL: &str =
    r"self.matches(r'^(https://[^/\s]+|http://(localhost|127\.0\.0\.1)(:[0-9]+)?)(/\S*)?$')";
const SECURE_URL_HELP: &str = "write an https:// URL; for a private authority, add its certificate in ca";

#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    /// Names the provider in spec.access and in the audit log.
    #[schemars(length(max = 63))]
    #[x_kube(validation = rule("self.matches('^[a-z0-9][-a-z0-9]*$')", "write lowercase letters, digits and dashes, such as corp"))]
    pub name: String,

    /// The issuer's URL, exactly as its tokens have it.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = rule(SECURE_URL, SECURE_URL_HELP))]
    pub issuer: String,

    /// A token must be for one of these.
    #[schemars(length(max = 16))]
    #[x_kube(validation = rule("size(self) > 0", "list the audience of this server's tokens, usually its public URL"))]
    pub audiences: Vec<String>,

    /// Which claims to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Claims,

    /// Where the issuer's keys are, if its discovery document is not to be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = rule(SECURE_URL, SECURE_URL_HELP))]
    pub jwks_uri: Option<String>,

    /// The PEM certificates to trust for the issuer, in place of the public ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32768))]
    #[x_kube(validation = rule("self.contains('-----BEGIN CERTIFICATE-----')", "paste the certificate itself, in PEM"))]
    pub ca: Option<String>,

    /// The scopes that a client is told to ask for at first.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub advertised_scopes: Vec<Scope>,
}

/// A name may be a path such as realm_access.roles, or several separated by commas.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(default)]
pub struct Claims {
    /// The claim that identifies the caller.
    pub subject: String,
    /// The claim with its groups: a string or a list.
    pub groups: String,
    /// The claim with its scopes: a list, or a string of them separated by spaces. Empty if the issuer's access tokens have none.
    pub scopes: String,
}

impl Default for Claims {
    fn default() -> Self {
        Self { subject: "sub".into(), groups: "groups".into(), scopes: "scope".into() }
    }
}
