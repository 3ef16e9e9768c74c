//! `spec.access`: who may use what.

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::auth::AccountPattern;
use super::scope::Scope;
use super::{is_default, rule};

/// Grants its tools, resources and prompts to callers that meet all of its conditions.
#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule(
        "(has(self.everyone) && self.everyone) != ((has(self.scopes) && size(self.scopes) > 0) || has(self.provider) || has(self.serviceAccounts))",
        "say whom the rule is for with scopes, provider or serviceAccounts, or else write everyone: true"
    ),
    validation = rule(
        "has(self.provider) || !(has(self.groups) || has(self.subjects))",
        "subjects and groups belong to one provider: set provider to signIn, or to the name of an oidc entry or of a Secret in apiKeys"
    ),
    validation = rule(
        "!has(self.readOnly) || !self.readOnly || (has(self.tools) && size(self.tools) > 0)",
        "readOnly narrows the rule's tools: for all that are read-only, add tools: ['*']"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct AccessRule {
    /// Makes the rule apply to every admitted caller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub everyone: bool,

    /// The caller must have all of these scopes.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub scopes: Vec<Scope>,

    /// The caller must come from this entry of auth.oidc or this Secret of auth.apiKeys, or with signIn have signed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,

    /// The caller must be one of these subjects of the provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subjects: Option<Vec<String>>,

    /// The caller must be in one of these groups of the provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<String>>,

    /// The caller must be one of these service accounts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub service_accounts: Option<Vec<AccountPattern>>,

    /// The tools granted, in which * stands for any text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,

    /// Of those tools, grants only the ones that the server marks with readOnlyHint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,

    /// The URIs granted, for reading, subscribing and completing, in which * stands for any text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Vec<String>,

    /// The prompts granted, in which * stands for any text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompts: Vec<String>,
}
