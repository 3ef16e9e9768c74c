//! What leads an OAuth client to sign in or to step up: the metadata, and the `WWW-Authenticate` challenges.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::{Challenge, Failure};
use crate::adapter::core::people::Objection;
use crate::api::Scope;
use crate::contract::{Identity, METADATA_PATH, Policy, scopes};

pub fn sign_in(policy: &Policy) -> Failure {
    let hint =
        policy.auth.accounts.as_ref().map(|it| {
            format!(". For a service account: kubectl create token NAME --audience {}", it.audience)
        });
    let message = format!("Send a token as Authorization: Bearer{}", hint.unwrap_or_default());
    Failure::Unauthenticated(challenge(policy, None, &advertised(policy), message))
}

pub fn invalid_token(policy: &Policy, cause: &str) -> Failure {
    unadmitted(policy, cause, None)
}

/// `caller` is the one whom the token proves, if it is genuine.
pub fn unadmitted(policy: &Policy, cause: &str, caller: Option<Caller>) -> Failure {
    let challenge =
        challenge(policy, Some("invalid_token"), &advertised(policy), format!("The token {cause}"));
    Failure::Unauthenticated(Challenge { caller, ..challenge })
}

pub fn objection(policy: &Policy, objection: Objection) -> Failure {
    match objection {
        Objection::Revoked => invalid_token(policy, "was revoked"),
        Objection::Other(failure) => failure,
    }
}

pub fn step_up(policy: &Policy, who: &Identity, needed: &[&Scope]) -> Failure {
    insufficient(policy, &scopes::next(policy, who, needed))
}

/// A member's call for more scopes, as the gateway's own challenge, since the token is for the gateway.
pub fn for_member(policy: &Policy, who: &Identity, failure: Failure) -> Failure {
    match failure {
        Failure::Member(it)
            if !it.scopes.is_empty() && it.scopes.iter().all(|scope| scopes::can_get(policy, who, scope)) =>
        {
            insufficient(policy, &scopes::with_members(policy, who, &it.scopes))
        }
        other => other,
    }
}

fn insufficient(policy: &Policy, scopes: &BTreeSet<String>) -> Failure {
    let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
    let message = format!("This needs a token with the scopes: {}", scopes.join(" "));
    Failure::InsufficientScope(challenge(policy, Some("insufficient_scope"), &scopes, message))
}

/// The schema allows no quote in a scope or in the resource.
fn challenge(policy: &Policy, error: Option<&str>, scopes: &[&str], message: String) -> Challenge {
    let parameters = [
        ("error", error.map(String::from)),
        ("scope", (!scopes.is_empty()).then(|| scopes.join(" "))),
        ("resource_metadata", metadata_url(policy)),
    ];
    let parameters: Vec<_> =
        parameters.into_iter().filter_map(|(name, value)| Some(format!("{name}=\"{}\"", value?))).collect();
    Challenge { message, header: format!("Bearer {}", parameters.join(", ")).trim_end().into(), caller: None }
}

fn advertised(policy: &Policy) -> Vec<&str> {
    scopes::first(policy).into_iter().collect()
}

fn metadata_url(policy: &Policy) -> Option<String> {
    let url: http::Uri = policy.auth.resource.as_ref()?.parse().ok()?;
    Some(format!(
        "{}://{}{METADATA_PATH}{}",
        url.scheme_str()?,
        url.authority()?,
        url.path().trim_end_matches('/')
    ))
}

/// RFC 9728's document, which exists only where there is an authorization server to name.
pub fn metadata(policy: &Policy) -> Option<Value> {
    // Clients take the first, and any of them can use the broker.
    let broker = policy.sign_in.iter().filter(|it| it.admits.is_some()).map(|it| &it.broker.issuer);
    let issuers = Vec::from_iter(broker.chain(policy.auth.oidc.iter().map(|provider| &provider.issuer)));
    let mut document = json!({"resource": policy.auth.resource.as_ref()?, "authorization_servers": issuers, "bearer_methods_supported": ["header"]});
    if !advertised(policy).is_empty() {
        document["scopes_supported"] = json!(advertised(policy));
    }
    Some(document)
}
