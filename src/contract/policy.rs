//! The part of the adapter's configuration that follows the spec while a pod runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Approved, Consent, Group, Remotes, SignInPolicy, Split};
use crate::api::{
    AccessRule, Limits, MCPServer, PerReplica, PersonalCredential, Provider, SignIn, Sleep, ToolDrift,
    ToolSearch, is_default,
};
use crate::pattern::matches_pattern;
use crate::skew;

/// The fields that every adapter knows. The first adapters refuse all requests under any other.
pub const FIRST_FIELDS: [&str; 13] = [
    "allowedOrigins",
    "anonymous",
    "legacyClosesAt",
    "requestSize",
    "responseSize",
    "timeoutMs",
    "perReplica",
    "auth",
    "access",
    "disabledTools",
    "disabled",
    "auditArguments",
    "publicPath",
];
/// The later fields that this release knows. An adapter reports them, and the operator waits for that.
pub const FEATURES: [&str; 10] = [
    REQUIRES,
    "remotes",
    APPROVED_TOOLS,
    "gateways",
    "group",
    "signIn",
    PERSONAL_CREDENTIAL,
    "sleep",
    "canary",
    "forbidsTap",
];
const PERSONAL_CREDENTIAL: &str = "personalCredential";
const APPROVED_TOOLS: &str = "approvedTools";
pub const REQUIRES: &str = "requires";
/// The fields in which anything unknown may be a restriction.
pub const GUARDED_FIELDS: [&str; 2] = ["auth", "access"];

/// A new field is left out at its default and is listed in [`FEATURES`]. If it restricts, a policy that has it
/// also names it in `requires`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub allowed_origins: Vec<String>,
    pub anonymous: bool,
    /// The Unix time from which legacy clients are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_closes_at: Option<u64>,
    pub request_size: usize,
    pub response_size: usize,
    pub timeout_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_replica: PerReplica,
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth: Authentication,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Vec<AccessRule>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled_tools: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit_arguments: Vec<String>,
    /// Served as well as `/mcp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_path: Option<String>,
    /// Where a remote server may be. With none, nowhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remotes: Option<Remotes>,
    /// By revision, under `toolDrift: Hide`. A revision that is not here has no tool approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_tools: Option<BTreeMap<String, Approved>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gateways: Vec<Consent>,
    /// Only a gateway has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignInPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub personal_credential: Option<PersonalCredential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep: Option<Sleep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Split>,
    /// An adapter that does not know it has no tap either.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbids_tap: bool,
    /// The fields that an adapter must know, or else refuse all requests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authentication {
    pub accounts: Option<Accounts>,
    pub api_keys: Vec<ApiKey>,
    pub oidc: Vec<Provider>,
    /// The URL in OAuth metadata. Set exactly when there is a provider, or people sign in.
    pub resource: Option<String>,
    pub scope_implies: BTreeMap<String, Vec<String>>,
}

/// The service accounts that may call, and how to verify their tokens.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Accounts {
    pub allowed: Vec<String>,
    pub audience: String,
    pub issuer: String,
    pub jwks: Value,
}

impl Accounts {
    /// `account` is `NAMESPACE/NAME`.
    pub fn admits(&self, account: &str) -> bool {
        self.allowed.iter().any(|pattern| matches_pattern(pattern, account))
    }
}

/// A caller with a key, of which only a keyed digest leaves its Secret.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ApiKey {
    pub provider: String,
    pub name: String,
    pub digest: String,
    pub scopes: Vec<String>,
}

/// The parts of a policy that come from the cluster and not from the spec.
#[derive(Default)]
pub struct Credentials {
    /// The issuer of service account tokens, and its keys.
    pub cluster: Option<(String, Value)>,
    pub api_keys: Vec<ApiKey>,
}

impl Authentication {
    fn of(server: &MCPServer, credentials: Credentials) -> Self {
        let (auth, oidc) = (&server.spec.auth, server.spec.auth.oidc.clone().unwrap_or_default());

        Self {
            accounts: server.admitted_accounts().zip(credentials.cluster).map(|(allowed, (issuer, jwks))| {
                Accounts { allowed, audience: server.audience(), issuer, jwks }
            }),
            api_keys: credentials.api_keys,
            resource: server.oauth_resource(),
            oidc,
            scope_implies: auth.scope_implies.clone(),
        }
    }
}

impl Policy {
    /// Fails if it has a restriction that this release cannot enforce. Any other unknown field is ignored.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let (policy, restrictions) = Self::read(&serde_json::from_str(text)?)?;
        anyhow::ensure!(restrictions.is_empty(), "this adapter does not know {}", restrictions.join(", "));
        Ok(policy)
    }

    /// The part that this release knows, and the paths of the restrictions that it does not.
    pub fn read(stored: &Value) -> serde_json::Result<(Self, Vec<String>)> {
        let (policy, mut unknown) = skew::read::<Self>(stored)?;
        unknown.retain(|path| GUARDED_FIELDS.iter().any(|field| skew::is_inside(path, field)));
        let is_known = |name: &&String| FIRST_FIELDS.iter().chain(&FEATURES).any(|known| known == name);
        unknown.extend(policy.requires.iter().filter(|name| !is_known(name)).cloned());
        Ok((policy, unknown))
    }

    pub fn of(server: &MCPServer, credentials: Credentials) -> Self {
        let spec = &server.spec;
        let hides = spec.rollout.tool_drift == ToolDrift::Hide;
        Self {
            approved_tools: hides.then(BTreeMap::new),
            requires: [(APPROVED_TOOLS, hides), (PERSONAL_CREDENTIAL, spec.personal_credential.is_some())]
                .into_iter()
                .filter(|it| it.1)
                .map(|it| it.0.into())
                .collect(),
            personal_credential: spec.personal_credential.clone(),
            sleep: server.active_sleep(),
            group: spec.membership.as_ref().map(|it| Group {
                name: server.full_name(),
                members: Vec::new(),
                tool_search: it.tool_search.clone(),
            }),
            auth: Authentication::of(server, credentials),
            access: server.access(),
            disabled_tools: spec.disabled_tools.clone(),
            disabled: spec.disabled,
            forbids_tap: spec.audit.forbid_tap,
            audit_arguments: spec.audit.arguments.clone(),
            public_path: spec.expose.as_ref().map(|expose| expose.path.clone()),
            allowed_origins: spec.allowed_origins.iter().map(|origin| origin.0.clone()).collect(),
            anonymous: spec.auth.anonymous,
            legacy_closes_at: spec.legacy_clients.closes_at(),
            ..Self::closed(&spec.limits)
        }
    }

    /// For an adapter that has no manifest, and so serves only its own machine.
    pub fn local() -> Self {
        let origins = ["localhost", "127.0.0.1", "[::1]"]
            .map(|host| [format!("http://{host}:*"), format!("https://{host}:*")]);
        Self { allowed_origins: origins.concat(), anonymous: true, ..Self::closed(&Limits::default()) }
    }

    /// Admits nobody.
    pub fn closed(limits: &Limits) -> Self {
        Self {
            request_size: limits.request_size.0,
            per_replica: limits.per_replica.clone(),
            response_size: limits.response_size.0,
            timeout_ms: limits.timeout.0.as_millis().try_into().unwrap_or(u64::MAX),
            ..Self::default()
        }
    }

    /// Who may sign in, if anyone can.
    pub fn admits(&self) -> Option<&SignIn> {
        self.sign_in.as_ref()?.admits.as_ref()
    }

    pub fn has_read_only_rule(&self) -> bool {
        self.access.iter().flatten().any(|rule| rule.read_only)
    }

    pub fn tool_search(&self) -> Option<&ToolSearch> {
        self.group.as_ref()?.tool_search.as_ref()
    }

    pub fn timeout(&self) -> std::time::Duration {
        std::time::Duration::from_millis(self.timeout_ms)
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a policy has only string keys")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::merge::merged;

    #[test]
    fn an_unknown_field_is_ignored_unless_it_may_restrict() {
        let provider = json!({"name": "n", "issuer": "i", "audiences": [], "claims": {"later": 1}});
        for (extra, refusal) in [
            (json!({"later": 1}), None),
            (json!({"authLater": 1, "perReplica": {"later": 1}}), None),
            (json!({"disabledTools": ["a"], "requires": ["disabledTools"]}), None),
            (json!({"later": 1, "requires": ["later"]}), Some("later")),
            (json!({"access": [{"everyone": true, "later": 1}]}), Some("access.0.later")),
            (
                json!({"auth": {"apiKeys": [], "oidc": [provider], "scopeImplies": {}}}),
                Some("auth.oidc.0.claims.later"),
            ),
        ] {
            let parsed = Policy::parse(&merged(json!(Policy::local()), extra.clone()).to_string());
            let expected = refusal.map(|path| format!("this adapter does not know {path}"));
            assert_eq!(parsed.err().map(|error| error.to_string()), expected, "{extra}");
        }
    }

    #[test]
    fn every_field_is_one_of_the_first_or_a_feature() {
        let (text, names) = (|| Some(String::new()), || vec![String::new()]);
        // With no `..`, so that a new field does not compile until it is here.
        let full = Policy {
            allowed_origins: names(),
            anonymous: true,
            legacy_closes_at: Some(0),
            request_size: 0,
            response_size: 0,
            timeout_ms: 0,
            per_replica: PerReplica { in_flight: 1, ..PerReplica::default() },
            auth: Authentication { resource: text(), ..Authentication::default() },
            access: Some(Vec::new()),
            disabled_tools: names(),
            disabled: true,
            audit_arguments: names(),
            public_path: text(),
            remotes: Some(Remotes::default()),
            approved_tools: Some(BTreeMap::new()),
            gateways: vec![Consent { name: String::new(), certificate: String::new() }],
            group: Some(Group::default()),
sign_in: serde_json::from_value(json!({"server": "", "broker": {"issuer": "", "address": "", "jwks": {}, "certificates": []}})).unwrap(),
personal_credential: serde_json::from_value(json!({"service": ""})).unwrap(),
sleep: Some(Sleep::default()),
canary: Some(Split::default()),
            forbids_tap: true,
requires: names(),
        };
        assert_eq!(
            BTreeSet::from_iter(json!(full).as_object().unwrap().keys().map(String::as_str)),
            BTreeSet::from_iter(FIRST_FIELDS.into_iter().chain(FEATURES))
        );
    }
}
