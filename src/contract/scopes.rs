//! Which scopes a token counts as having, and which a client is told to ask for.
//!
//! Entra ID is asked for a scope as `RESOURCE/name`, and writes only `name` into the token.

use std::collections::BTreeSet;

use super::{AuthMethod, Identity, Policy};
use crate::api::Scope;

/// A token's own, those that they imply, and the full names by which the policy knows them.
pub fn held(policy: &Policy, in_token: &BTreeSet<String>) -> BTreeSet<String> {
    let (mut all, mut unread) = (BTreeSet::new(), Vec::from_iter(in_token.iter().cloned()));
    while let Some(scope) = unread.pop() {
        if all.insert(scope.clone()) {
            unread.extend(policy.auth.scope_implies.get(&scope).into_iter().flatten().cloned());
            unread.extend(full_name(policy, &scope).filter(|full| is_named(policy, full)));
        }
    }
    all
}

/// For the first sign-in. With none of the rules' scopes, a client would be shown nothing and so never ask for more.
pub fn first(policy: &Policy) -> BTreeSet<&str> {
    let stated = BTreeSet::from_iter(advertised(policy));
    // The broker gives each person only those that they may hold.
    if let Some(people) = policy.admits().filter(|_| stated.is_empty()) {
        return people.scopes.keys().map(String::as_str).collect();
    }
    if !stated.is_empty() || policy.auth.oidc.is_empty() {
        return stated;
    }
    let is_provider = |name: &String| policy.auth.oidc.iter().any(|provider| provider.name == *name);
    let for_people = policy.access.iter().flatten();
    let for_people =
        for_people.filter(|it| it.service_accounts.is_none() && it.provider.as_ref().is_none_or(is_provider));
    let mut named =
        BTreeSet::from_iter(for_people.flat_map(|rule| &rule.scopes).map(|scope| scope.0.as_str()));
    // Beside full names, a short one is a role, and asking for it would fail the sign-in.
    if let Some(prefix) = full_name(policy, "").filter(|it| named.iter().any(|scope| scope.starts_with(it))) {
        named.retain(|scope| scope.starts_with(&prefix));
    }
    named
}

/// Whether signing in again could bring it. Only for the broker is that known.
pub fn can_get(policy: &Policy, who: &Identity, scope: &str) -> bool {
    let Some(people) = policy.admits().filter(|_| who.method == AuthMethod::SignIn) else { return true };
    who.scopes.contains(scope) || people.may_hold(scope, &who.groups)
}

/// For a step-up: the `needed` ones, and those of the token that matter here, since older clients ask for no others.
pub fn next(policy: &Policy, who: &Identity, needed: &[&Scope]) -> BTreeSet<String> {
    let matters = |scope: &&String| {
        is_named(policy, scope) || full_name(policy, scope).is_some_and(|full| is_named(policy, &full))
    };
    let lacking = needed.iter().map(|scope| &scope.0).filter(|scope| !who.scopes.contains(*scope));
    lacking
        .chain(who.token_scopes.difference(&who.roles).filter(matters))
        .map(|scope| to_ask_for(policy, scope))
        .collect()
}

/// For a step-up that a member asks for. The gateway does not know which of the token's scopes other members need, so all stay.
pub fn with_members(policy: &Policy, who: &Identity, asked: &[String]) -> BTreeSet<String> {
    let is_quotable =
        |scope: &&String| scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    let all = asked.iter().chain(who.token_scopes.difference(&who.roles));
    all.filter(is_quotable).map(|scope| to_ask_for(policy, scope)).collect()
}

/// The full name, if the policy has that, or advertises only such names.
fn to_ask_for(policy: &Policy, scope: &str) -> String {
    let prefix = full_name(policy, "").unwrap_or_default();
    let are_all_full =
        advertised(policy).next().is_some() && advertised(policy).all(|it| it.starts_with(&prefix));
    full_name(policy, scope)
        .filter(|full| are_all_full || is_named(policy, full))
        .unwrap_or_else(|| scope.into())
}

fn full_name(policy: &Policy, scope: &str) -> Option<String> {
    let resource = policy.auth.resource.as_ref().filter(|_| !scope.contains("://"))?;
    Some(format!("{}/{scope}", resource.trim_end_matches('/')))
}

fn advertised(policy: &Policy) -> impl Iterator<Item = &str> {
    let for_people = policy.admits().into_iter().flat_map(|it| &it.advertised_scopes);
    for_people
        .chain(policy.auth.oidc.iter().flat_map(|provider| &provider.advertised_scopes))
        .map(|scope| scope.0.as_str())
}

fn is_named(policy: &Policy, scope: &str) -> bool {
    let in_rules = policy.access.iter().flatten().flat_map(|rule| &rule.scopes).map(|it| it.0.as_str());
    in_rules.chain(advertised(policy)).any(|named| named == scope)
        || policy.auth.scope_implies.contains_key(scope)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Credentials;

    fn policy(provider: &str, access: &str) -> Policy {
        let server = format!(
            "{{metadata: {{}}, spec: {{access: {access}, auth: {{resource: 'https://m', scopeImplies: {{admin: [write], write: [admin]}},
            oidc: [{{name: corp, issuer: i, audiences: [a], {provider}}}]}}}}}}"
        );
        Policy::of(&serde_yaml::from_str(&server).unwrap(), Credentials::default())
    }

    fn step_up(policy: &Policy, token: &str, needed: &str) -> String {
        let token_scopes = token.split(' ').map(String::from).collect();
        let who = Identity {
            scopes: held(policy, &token_scopes),
            token_scopes,
            roles: ["Role".into()].into(),
            ..Identity::default()
        };
        Vec::from_iter(next(policy, &who, &[&Scope(needed.into())])).join(" ")
    }

    #[test]
    fn a_token_has_what_its_scopes_imply_through_cycles_and_under_their_full_names() {
        let policy = policy("", "[{scopes: ['https://m/admin']}, {scopes: ['https://other/write']}]");
        assert_eq!(
            Vec::from_iter(held(&policy, &["write".into()].into())),
            ["admin", "https://m/admin", "write"]
        );
    }

    #[test]
    fn the_first_sign_in_asks_for_what_is_advertised_or_else_for_what_peoples_rules_name() {
        let access = "[{scopes: [a]}, {provider: corp, scopes: [b]}, {provider: keys, scopes: [c]}]";
        assert_eq!(Vec::from_iter(first(&policy("", access))), ["a", "b"]);
        assert_eq!(Vec::from_iter(first(&policy("advertisedScopes: [a]", access))), ["a"]);
        assert_eq!(Vec::from_iter(first(&policy("", "[{scopes: ['https://m/a', Role]}]"))), ["https://m/a"]);
    }

    #[test]
    fn a_step_up_keeps_the_scopes_that_matter_in_the_form_that_the_provider_is_asked_in() {
        let (short, full) =
            ("[{scopes: [a]}, {scopes: [b]}]", "[{scopes: ['https://m/a']}, {scopes: ['https://m/b']}]");
        let entra = "advertisedScopes: ['https://m/a']";
        assert_eq!(step_up(&policy("", short), "a admin mail", "b"), "a admin b");
        assert_eq!(step_up(&policy("", "[{scopes: [Role]}, {scopes: [b]}]"), "Role", "b"), "b");
        assert_eq!(step_up(&policy(entra, short), "a", "b"), "https://m/a https://m/b");
        assert_eq!(step_up(&policy("", full), "a", "https://m/b"), "https://m/a https://m/b");
    }
}
