//! The policy, when the spec or the policy in force comes from a later release.

use super::*;
use crate::api::Reading;
use crate::contract::Policy;
use crate::merge::merged;

const KEY: &str = "a-key-of-enough-length";

/// The plan's problem, and the policy. The Secret `keys` has these callers, or cannot be read.
fn planned(spec: &str, stored: &Value, callers: Option<&[&str]>) -> (Option<String>, Value) {
    let object =
        json!({"metadata": {"name": "inventory"}, "spec": serde_yaml::from_str::<Value>(spec).unwrap()});
    let reading = Reading::of(&serde_json::from_value(object).unwrap()).unwrap();
    let entries =
        callers.map(|all| all.iter().map(|name| ((*name).into(), format!("{KEY}{name}").into())).collect());
    let sources = CredentialSources {
        cluster_keys: Some(callers.map(|_| ("issuer".into(), json!({}))).ok_or("no".into())),
        secrets: [("keys".into(), entries.ok_or("no".into()))].into(),
    };
    let observed = PolicyObserved { sources, stored: Some(stored.to_string().into()), ..Default::default() };
    let plan = policy(&reading, &observed, Some(&World::new("").signer));
    (plan.problem.map(|problem| problem.reason), serde_json::from_str(&plan.text).unwrap())
}

fn first(spec: &str) -> Value {
    planned(spec, &Value::Null, Some(&["ada", "bob"])).1
}

fn callers(policy: &Value) -> Vec<&str> {
    policy["auth"]["apiKeys"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|key| key["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_later_restriction_stays_and_is_reported_while_the_rest_follows_the_spec() {
    const SPEC: &str = "{auth: {apiKeys: [{secretName: keys}]}, access: [{everyone: true, tools: [a]}]}";
    let rule = json!({"everyone": true, "tools": ["a"], "when": "x"});
    for (later, is_kept) in [
        (json!({"later": 1}), false),
        (json!({"later": 1, "requires": ["later"]}), true),
        (json!({"auth": {"later": 1}}), true),
        (json!({"access": [rule]}), true),
    ] {
        let (problem, policy) = planned(SPEC, &merged(first(SPEC), later.clone()), Some(&["ada"]));
        assert_eq!(problem.as_deref(), is_kept.then_some("UnknownField"), "{later}");
        assert_eq!(merged(policy.clone(), later.clone()) == policy, is_kept, "{later}");
        assert_eq!(Policy::parse(&policy.to_string()).is_err(), is_kept, "{later}");
        assert_eq!(callers(&policy), ["ada"], "{later}");
    }
}

#[test]
fn an_unknown_field_beside_a_grant_grants_nothing_new_and_still_revokes() {
    let before = first(
        "{auth: {apiKeys: [{secretName: keys}]}, access: [{everyone: true, tools: [a]}, {everyone: true, tools: [b]}]}",
    );
    let spec = "{auth: {apiKeys: [{secretName: keys}], later: 1}, access: [{everyone: true, tools: [a]}, {everyone: true, tools: [c], when: x}]}";
    let (_, policy) = planned(spec, &before, Some(&["ada", "eve"]));
    assert_eq!(
        (callers(&policy), &policy["access"]),
        (vec!["ada"], &json!([{"everyone": true, "tools": ["a"]}]))
    );

    // With its only method unknown, it must not fall back to the accounts of its namespace.
    let policy = first("{auth: {later: 1}, access: [{everyone: true, tools: [a], when: x}]}");
    assert_eq!((&policy["auth"]["accounts"]["allowed"], &policy["access"]), (&json!([]), &json!([])));
}

#[test]
fn credentials_that_cannot_be_read_stay_as_the_policy_in_force_has_them() {
    const SPEC: &str = "auth: {apiKeys: [{secretName: keys}], serviceAccounts: [a/b]}";
    assert_eq!(planned(SPEC, &first(SPEC), None), (Some("CredentialsUnreadable".into()), first(SPEC)));
    assert_eq!(callers(&planned(SPEC, &Value::Null, None).1), [""; 0]);

    // As when the operator may read no Secret, not even the one with the server's keys.
    let reading = Reading::of(&serde_json::from_value(json!(server(SPEC))).unwrap()).unwrap();
    let sources =
        CredentialSources { secrets: [("keys".into(), Err("no".into()))].into(), ..Default::default() };
    let observed =
        PolicyObserved { sources, stored: Some(first(SPEC).to_string().into()), ..Default::default() };
    assert_eq!(
        callers(&serde_json::from_str(&policy(&reading, &observed, None).text).unwrap()),
        ["ada", "bob"]
    );
}
