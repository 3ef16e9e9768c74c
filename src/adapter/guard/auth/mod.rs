//! Who is calling.

mod issuer;
mod jwt;
mod verified;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::{HeaderMap, header};
pub use issuer::Issuers;
pub use jwt::KeySet;
use serde::Serialize;
use serde_json::{Value, json};
use verified::Moment;
pub use verified::Verified;

use super::Caller;
use super::challenge::Challenge;
use crate::adapter::failure::Failure;
use crate::adapter::settings::Settings;
use crate::adapter::system::now;
use crate::api::Provider;
use crate::contract::{Accounts, KeyPurpose};
use crate::pattern::matches_pattern;
use crate::protocol::json::Json;

const ACCOUNT_PREFIX: &str = "system:serviceaccount:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Means {
    #[default]
    Anonymous,
    ServiceAccount,
    ApiKey,
    Oidc,
}

/// What is known of a caller, as the server gets it in `_meta`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Identity {
    pub method: Means,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub provider: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub groups: BTreeSet<String>,
    pub scopes: BTreeSet<String>,
    /// The Unix time from which its token is refused.
    #[serde(skip)]
    pub expires: Option<u64>,
}

/// An identity, with the forms of it that each request needs.
pub struct Known {
    pub identity: Identity,
    pub caller: Caller,
    /// For `_meta`. None if it is anonymous.
    pub described: Option<Json>,
}

impl Known {
    fn new(identity: Identity) -> Arc<Self> {
        let Identity { method, provider, subject, .. } = &identity;
        // A provider's name has no colon, so two callers never get the same text.
        let caller = match method {
            Means::Anonymous => "anonymous".into(),
            Means::ServiceAccount => format!("serviceAccount:{subject}"),
            Means::ApiKey => format!("apiKey:{provider}:{subject}"),
            Means::Oidc => format!("oidc:{provider}:{subject}"),
        };
        let described = (*method != Means::Anonymous).then(|| json!(identity).into());
        Arc::new(Self { caller: Caller(caller.into()), described, identity })
    }
}

pub async fn authenticate(
    settings: &Settings,
    issuers: &Issuers,
    headers: &HeaderMap,
) -> Result<Arc<Known>, Failure> {
    static ANONYMOUS: LazyLock<Arc<Known>> = LazyLock::new(|| Known::new(Identity::default()));
    if settings.policy.anonymous {
        return Ok(ANONYMOUS.clone());
    }
    let token = bearer(headers)?.ok_or_else(|| Challenge::sign_in(&settings.policy))?;
    let moment = Moment { now: now(), fetches: issuers.fetches() };
    if let Some(known) = settings.verified.get(token, moment) {
        return Ok(known);
    }
    let mut identity = Box::pin(identify(settings, issuers, token))
        .await?
        .map_err(|cause| Challenge::invalid_token(&settings.policy, cause))?;
    identity.scopes = implied(identity.scopes, &settings.policy.auth.scope_implies);
    let known = Known::new(identity);
    settings.verified.insert(token, known.clone(), moment);
    Ok(known)
}

fn bearer(headers: &HeaderMap) -> Result<Option<&str>, Failure> {
    let mut values = headers.get_all(header::AUTHORIZATION).iter();
    let (value, None) = (values.next(), values.next()) else {
        return Err(Failure::malformed("Send the Authorization header once"));
    };
    let parts = value.and_then(|value| value.to_str().ok()?.split_once(' '));
    Ok(parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim()))
}

/// The inner error completes "The token ...".
async fn identify(
    settings: &Settings,
    issuers: &Issuers,
    token: &str,
) -> Result<Result<Identity, &'static str>, Failure> {
    if let Some(identity) = by_api_key(settings, token) {
        return Ok(Ok(identity));
    }
    let auth = &settings.policy.auth;
    let Some((issuer, key_id)) = jwt::claimed_origin(token) else {
        return Ok(Err("is neither a known API key nor a signed JWT"));
    };
    let mut verdict = Err("is from an issuer that this server does not trust");
    if let Some(accounts) = auth.accounts.as_ref().filter(|accounts| accounts.issuer == issuer) {
        let claims = settings.account_keys.verify(token, &issuer, std::slice::from_ref(&accounts.audience));
        verdict = claims.and_then(|claims| account(accounts, &claims));
    }
    for provider in auth.oidc.iter().filter(|provider| provider.issuer == issuer) {
        if verdict.is_err() {
            let keys = issuers.keys(provider, key_id.as_deref()).await?;
            verdict =
                keys.verify(token, &issuer, &provider.audiences).and_then(|claims| member(provider, &claims));
        }
    }
    Ok(verdict)
}

/// Every key is compared, in constant time.
fn by_api_key(settings: &Settings, token: &str) -> Option<Identity> {
    let keys = Some(&settings.policy.auth.api_keys).filter(|keys| !keys.is_empty())?;
    let digest = settings.signer.digest(KeyPurpose::ApiKey, token.as_bytes());
    let key = keys
        .iter()
        .filter(|key| verify_slices_are_equal(key.digest.as_bytes(), digest.as_bytes()).is_ok())
        .reduce(|first, _| first)?;
    let (provider, subject) = (key.provider.clone(), key.name.clone());
    Some(Identity {
        method: Means::ApiKey,
        provider,
        subject,
        scopes: key.scopes.iter().cloned().collect(),
        ..Identity::default()
    })
}

fn account(accounts: &Accounts, claims: &Value) -> Result<Identity, &'static str> {
    let name = claims["sub"]
        .as_str()
        .and_then(|subject| subject.strip_prefix(ACCOUNT_PREFIX))
        .map(|name| name.replacen(':', "/", 1));
    let name = name.filter(|name| accounts.allowed.iter().any(|pattern| matches_pattern(pattern, name)));
    let subject = name.ok_or("is of a service account that spec.auth.serviceAccounts does not admit")?;
    Ok(Identity {
        method: Means::ServiceAccount,
        subject,
        expires: jwt::expiry(claims),
        ..Identity::default()
    })
}

fn member(provider: &Provider, claims: &Value) -> Result<Identity, &'static str> {
    let names = &provider.claims;
    Ok(Identity {
        method: Means::Oidc,
        provider: provider.name.clone(),
        subject: values(claims, &names.subject)
            .find(|subject| !subject.is_empty())
            .ok_or("lacks the claim that names its subject")?
            .into(),
        groups: values(claims, &names.groups).map(String::from).collect(),
        scopes: values(claims, &names.scopes).flat_map(str::split_whitespace).map(String::from).collect(),
        expires: jwt::expiry(claims),
    })
}

/// The strings in the named claims. A name with dots is a path, unless a claim has that very name.
fn values<'c>(claims: &'c Value, names: &'c str) -> impl Iterator<Item = &'c str> {
    let claim = |name: &str| {
        claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |value, step| &value[step]))
    };
    let found = names.split(',').map(str::trim).map(claim);
    found
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
}

fn implied(scopes: BTreeSet<String>, implies: &BTreeMap<String, Vec<String>>) -> BTreeSet<String> {
    let (mut all, mut unread) = (BTreeSet::new(), Vec::from_iter(scopes));
    while let Some(scope) = unread.pop() {
        let more = implies.get(&scope);
        if all.insert(scope) {
            unread.extend(more.into_iter().flatten().cloned());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn implied_scopes_are_followed_through_chains_and_cycles() {
        let implies = serde_yaml::from_str("{admin: [write], write: [read, admin], other: [x]}").unwrap();
        assert_eq!(Vec::from_iter(implied(["write".into()].into(), &implies)), ["admin", "read", "write"]);
    }
}
