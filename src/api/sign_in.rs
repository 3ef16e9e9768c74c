//! `spec.auth.signIn` and `spec.personalCredential`: people, and their own credentials.

use std::collections::{BTreeMap, BTreeSet};

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::http::{HEADER_NAME, HEADER_NAME_HELP, NOT_THE_ADAPTERS, NOT_THE_ADAPTERS_HELP};
use super::scope::Scope;
use super::{is_default, rule};

/// The provider of signed-in people, in `spec.access`. No `oidc` entry or Secret can have a name with a capital.
pub const SIGN_IN: &str = "signIn";
/// In a list of groups, all whom the identity provider admits.
const EVERYONE: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SignIn {
    /// The groups whose members may sign in. ["*"] is all whom the identity provider admits.
    #[schemars(length(max = 256))]
    #[x_kube(validation = rule("size(self) > 0", "list the groups that may sign in, or write ['*'] for all whom the identity provider admits"))]
    pub groups: Vec<String>,
    /// For each scope, the groups that may hold it. Nobody gets any other.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 32))]
    #[x_kube(validation = rule(r"self.all(scope, scope.matches(r'^[!#-\[\]-~]{1,256}$'))", "write one scope in each key, with no spaces or quotes"))]
    pub scopes: BTreeMap<String, Vec<String>>,
    /// The scopes that a client is told to ask for at first. Defaults to all of scopes.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub advertised_scopes: Vec<Scope>,
}

impl SignIn {
    pub fn admits(&self, groups: &BTreeSet<String>) -> bool {
        includes(&self.groups, groups)
    }

    pub fn may_hold(&self, scope: &str, groups: &BTreeSet<String>) -> bool {
        self.scopes.get(scope).is_some_and(|holders| includes(holders, groups))
    }
}

fn includes(named: &[String], groups: &BTreeSet<String>) -> bool {
    named.iter().any(|group| group == EVERYONE || groups.contains(group))
}

#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule("has(self.env) != has(self.header)", "give either env, for a stdio server, or header"),
    validation = rule("has(self.header) || !has(self.prefix)", "prefix is for a header: remove it")
)]
pub struct PersonalCredential {
    /// One of the chart's signIn.services.
    #[schemars(length(max = 63))]
    pub service: String,
    /// The variable in which a person's own process gets it. Needs stdio.mode: PerCaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    #[x_kube(validation = rule("self.matches('^[A-Za-z_][A-Za-z0-9_]*$')", "write a variable's name, such as GITHUB_TOKEN"))]
    pub env: Option<String>,
    /// The header in which an HTTP or a remote server gets it, in place of any other of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    #[x_kube(validation = rule(HEADER_NAME, HEADER_NAME_HELP), validation = rule(NOT_THE_ADAPTERS, NOT_THE_ADAPTERS_HELP))]
    pub header: Option<String>,
    /// What stands before it in the header. Defaults to "Bearer " for Authorization, and else to nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = rule("self.matches('^[ -~]*$')", "write the prefix in plain ASCII, such as 'token '"))]
    pub prefix: Option<String>,
}

impl PersonalCredential {
    pub fn prefix(&self) -> &str {
        let is_authorization =
            self.header.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("authorization"));
        self.prefix.as_deref().unwrap_or(if is_authorization { "Bearer " } else { "" })
    }
}
