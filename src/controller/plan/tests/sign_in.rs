//! A policy's part about people.

use std::sync::Arc;

use serde_json::{Value, json};

use super::World;
use crate::api::Reading;
use crate::contract::FEATURES;
use crate::controller::plan::children::Kind;
use crate::controller::plan::{BrokerSighting, PolicyObserved, PolicyPlan, policy};

const PEOPLE: &str = "auth: {resource: 'https://a.test', signIn: {groups: [staff]}}";

fn seen() -> BrokerSighting {
    let published = json!({"broker": {"issuer": "i", "address": "a", "jwks": {}, "certificates": []}, "services": {"own": ["shop/*"], "other": ["dev/*"]}});
    BrokerSighting::Seen(Arc::new(serde_json::from_value(published).unwrap()))
}

fn planned(spec: &str, observed: PolicyObserved) -> (PolicyPlan, Value) {
    let object = json!({"metadata": {"name": "a", "namespace": "shop"}, "spec": serde_yaml::from_str::<Value>(&format!("{{{spec}}}")).unwrap()});
    let plan = policy(
        &Reading::of(&serde_json::from_value(object).unwrap()).unwrap(),
        &observed,
        Some(&World::new("").signer),
    );
    let written = serde_json::from_str(&plan.text).unwrap();
    (plan, written)
}

fn with(broker: BrokerSighting, stored: Option<&PolicyPlan>) -> PolicyObserved {
    PolicyObserved { broker, stored: stored.map(|it| it.text.clone()), ..Default::default() }
}

#[test]
fn status_says_what_the_installation_lacks_and_the_shared_credential_is_never_let_stand_in() {
    for (broker, service, reason) in [
        (seen(), "own", None),
        (seen(), "other", Some("ServiceNotAllowed")),
        (seen(), "typo", Some("ServiceNotAllowed")),
        (BrokerSighting::Off, "own", Some("SignInNotInstalled")),
        (BrokerSighting::Pending, "own", Some("SignInNotInstalled")),
    ] {
        let (plan, written) = planned(
            &format!("{PEOPLE}, personalCredential: {{service: {service}, header: A}}"),
            with(broker, None),
        );
        assert_eq!(plan.problem.as_ref().map(|it| &*it.reason), reason);
        assert!(
            written["requires"] == json!(["personalCredential"]) && written["auth"]["accounts"].is_null()
        );
    }
}

#[test]
fn the_keys_stay_while_they_cannot_be_read_and_reach_no_other_server_and_no_older_adapter() {
    let (first, written) = planned(PEOPLE, with(seen(), None));
    assert_eq!(
        [&written["signIn"]["server"], &written["auth"]["resource"]],
        ["MCPServer/shop/a", "https://a.test"]
    );
    assert_eq!(planned(PEOPLE, with(BrokerSighting::Pending, Some(&first))).0.text, first.text);
    assert!(planned(PEOPLE, with(BrokerSighting::Off, Some(&first))).1["signIn"].is_null());
    assert!(planned("", with(seen(), None)).1["signIn"].is_null());

    let features = vec![Vec::from_iter(FEATURES[..5].iter().map(|it| it.to_string()))];
    assert_eq!(planned(PEOPLE, PolicyObserved { features, ..with(seen(), None) }).0.withheld, ["signIn"]);
    let later = PEOPLE.replace("[staff]", "[staff, more], later: 1");
    assert!(planned(&later, with(seen(), Some(&first))).1["signIn"]["admits"].is_null());
}

#[test]
fn a_rule_for_people_is_warned_of_only_if_nobody_can_meet_it() {
    let warnings =
        |rule| planned(&format!("{PEOPLE}, access: [{rule}]"), with(seen(), None)).0.warnings.concat();
    assert_eq!(warnings("{provider: signIn, groups: [a]}"), "");
    assert!(
        warnings("{provider: signin}").contains(r#"{"signIn"}"#)
            && warnings("{scopes: [a]}").contains("spec.auth.signIn.scopes")
    );
}

#[test]
fn narrowed_egress_still_reaches_the_service() {
    let mut world = World::new(&format!("{PEOPLE}, network: {{egressTo: []}}"));
    world.settle();
    let peers = &world.object(Kind::NetworkPolicy, "inventory").unwrap()["spec"]["egress"][1]["to"][1];
    assert_eq!(peers["podSelector"]["matchLabels"], json!({"app.kubernetes.io/component": "sign-in"}));
}
