//! A gateway's members, and a member's gateways.

use serde_json::{Value, json};

use super::World;
use crate::api::{MCPServer, MemberState, Reading};
use crate::contract::Policy;
use crate::controller::plan::children::Kind;
use crate::controller::plan::{Candidates, PolicyObserved, PolicyPlan, Sighting, policy};

fn read(kind: &str, full_name: &str, spec: &str, rest: Value) -> Reading {
    let (namespace, name) = full_name.split_once('/').unwrap();
    let metadata = json!({"name": name, "namespace": namespace, "uid": "u", "labels": {"team": namespace}});
    let spec: Value = serde_yaml::from_str(&format!("{{{spec}}}")).unwrap();
    let object =
        json!({"apiVersion": "mcp-operator.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
    Reading::of(&serde_json::from_value(crate::merge::merged(object, rest)).unwrap()).unwrap()
}

/// One that serves, and was made on this day.
fn server(full_name: &str, day: u8, spec: &str) -> MCPServer {
    let available = json!({"type": "Available", "status": "True", "reason": "", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let tools = json!({"count": 2, "names": ["echo", "x".repeat(60)]});
    let status = json!({"conditions": [available], "certificate": full_name, "gateways": ["hub/tools"], "tools": tools});
    let metadata = json!({"creationTimestamp": format!("2026-01-{day:02}T00:00:00Z")});
    read(
        "MCPServer",
        full_name,
        &format!("image: i, {spec}"),
        json!({"metadata": metadata, "status": status}),
    )
    .server
}

fn consenting(full_name: &str, day: u8) -> MCPServer {
    server(full_name, day, "gateways: [hub/tools]")
}

fn planned(spec: &str, servers: Option<&[MCPServer]>, last: Option<&PolicyPlan>) -> PolicyPlan {
    let parted = servers.map(|all| all.iter().cloned().partition(|it| it.spec.membership.is_none()));
    let candidates = parted.map(|(servers, gateways)| Candidates { servers, gateways });
    let stored = last.map(|it| it.text.clone());
    policy(
        &read("MCPGateway", "hub/tools", spec, Value::Null),
        &PolicyObserved { candidates, stored, ..Default::default() },
        None,
    )
}

/// Each as `PREFIX=NAME`, with a `?` if it has no URL.
fn members(plan: &PolicyPlan) -> Vec<String> {
    let all = Policy::parse(&plan.text).unwrap().group.unwrap().members.into_iter();
    all.map(|it| format!("{}={}{}", it.prefix, it.name, if it.url.is_some() { "" } else { "?" })).collect()
}

fn states(plan: &PolicyPlan) -> Vec<MemberState> {
    plan.members.iter().flatten().map(|it| it.state).collect()
}

#[test]
fn entries_name_and_select_servers_that_consent() {
    let servers = [
        server("hub/a", 1, "gateways: [tools]"),
        consenting("shop/b", 1),
        consenting("data/c", 1),
        consenting("data/d", 1),
        server("data/e", 1, "gateways: [tools]"),
    ];
    let spec = "members: [{selector: {matchLabels: {team: data}}, namespace: '*', prefix: x}, {name: a}, {name: b, namespace: shop, prefix: ''}, {name: d, namespace: data}]";
    let plan = planned(spec, Some(&servers), None);
    assert_eq!(members(&plan), ["=shop/b", "a=hub/a", "d=data/d", "x-c=data/c"]);
    assert!(states(&plan) == [MemberState::Serving; 4] && plan.text.contains("https://c.data.svc:7782/mcp"));
}

#[test]
fn a_server_that_cannot_be_used_gets_no_url_and_says_why() {
    let oidc = |issuer| {
        format!("access: [], auth: {{oidc: [{{name: corp, issuer: 'https://{issuer}', audiences: [a]}}]}}")
    };
    let named = |fields: &str| vec![server("hub/a", 1, &format!("gateways: [tools], {fields}"))];
    for (servers, state, cause) in [
        (vec![], MemberState::NotFound, "no such MCPServer"),
        (vec![server("hub/a", 1, "gateways: [other/tools]")], MemberState::NoConsent, "Add hub/tools"),
        (named(&oidc("two")), MemberState::ProviderMismatch, "\"corp\""),
        (named("auth: {apiKeys: [{secretName: corp}]}"), MemberState::ProviderMismatch, "\"corp\""),
        (
            vec![
                server("hub/a", 1, "gateways: [older, tools]"),
                read("MCPGateway", "hub/older", &format!("members: [], {}", oidc("two")), Value::Null).server,
            ],
            MemberState::ProviderMismatch,
            "hub/older",
        ),
        (named("disabled: true"), MemberState::Unavailable, "spec.disabled"),
        (named("replicas: 0"), MemberState::Unavailable, "spec.replicas"),
    ] {
        let plan = planned(&format!("members: [{{name: a}}], {}", oidc("one")), Some(&servers), None);
        let status = &plan.members.as_ref().unwrap()[0];
        assert!(status.state == state && status.message.as_ref().unwrap().contains(cause), "{status:?}");
        assert_eq!(members(&plan), ["a=hub/a?"]);
    }
}

#[test]
fn a_prefix_goes_to_a_named_server_then_to_its_holder_then_to_the_older() {
    let (both, all) = ([consenting("new/a", 2), consenting("old/a", 1)], "{selector: {}, namespace: '*'}");
    let spec = |more: &str| format!("members: [{all}, {more}]");
    let by_age = planned(&spec(""), Some(&both), None);
    assert!(
        members(&by_age) == ["a=old/a"]
            && states(&by_age) == [MemberState::PrefixTaken, MemberState::Serving]
    );
    let held = planned(&spec(""), Some(&both[..1]), None);
    assert_eq!(members(&planned(&spec(""), Some(&both), Some(&held))), ["a=new/a"]);
    assert_eq!(members(&planned(&spec("{name: a, namespace: old}"), Some(&both), Some(&held))), ["a=old/a"]);
    let named = planned("members: [{name: a, namespace: new}]", Some(&both), None);
    let spec_of_both = "members: [{name: a, namespace: new}, {name: a, namespace: old}]";
    assert_eq!(members(&planned(spec_of_both, Some(&both[1..]), Some(&named))), ["a=old/a"]);
    // A mistake changes nothing that serves.
    assert_eq!(members(&planned(&spec("{name: a, namespace: typo}"), Some(&both), Some(&held))), ["a=new/a"]);
}

#[test]
fn what_has_no_effect_is_warned_of() {
    let many = Vec::from_iter((0..258).map(|number| consenting(&format!("hub/s{number:03}"), 1)));
    for (entries, servers, warning) in [
        ("{name: s000, prefix: four}", &many[..1], "takes 1 of the tools of hub/s000 past 64"),
        ("{name: s000, prefix: a}, {name: s000}", &many[..1], "spec.members[1] names hub/s000 again"),
        ("{selector: {matchLabels: {a: b}}}", &many[..1], "matches no server"),
        ("{selector: {matchExpressions: [{key: a, operator: Is}]}}", &many[..1], "use the operators"),
        ("{selector: {}}", &many[..], "hub/s256 and 1 more are left out"),
    ] {
        let warnings = planned(&format!("members: [{entries}]"), Some(servers), None).warnings;
        assert!(warnings.iter().any(|it| it.contains(warning)), "{warnings:?}");
    }
    let banning = |names| {
        planned(
            &format!("members: [{{name: s000, prefix: a}}], toolSearch: {{}}, disabledTools: [{names}]"),
            Some(&many),
            None,
        )
        .warnings
    };
    assert!(banning("a_echo, call-tool").is_empty() && banning("echo")[0].contains("turns off nothing"));
    assert!(planned("members: [{name: s000, prefix: abc}]", Some(&many), None).warnings.is_empty());
}

#[test]
fn what_is_not_known_just_now_stays_as_it_was() {
    let (spec, mut servers) = ("members: [{name: a}]", [consenting("hub/a", 1)]);
    let first = planned(spec, Some(&servers), None);
    servers[0].status = None;
    for servers in [None, Some(&servers[..])] {
        assert_eq!(planned(spec, servers, Some(&first)).text, first.text);
    }

    let member = read("MCPServer", "hub/a", "image: i, gateways: [tools]", Value::Null);
    let after = |sighting, stored| {
        policy(
            &member,
            &PolicyObserved {
                gateways: [("hub/tools".into(), sighting)].into(),
                stored,
                ..Default::default()
            },
            None,
        )
    };
    let first = after(Sighting::Certificate("c".into()), None);
    assert!(
        first.gateways == ["hub/tools"]
            && after(Sighting::Unknown, Some(first.text.clone())).text == first.text
    );
    let gone = after(Sighting::Missing, Some(first.text));
    assert!(
        gone.gateways.is_empty()
            && !gone.text.contains("hub/tools")
            && gone.warnings[0].contains("no MCPGateway")
    );
}

#[test]
fn a_gateway_is_the_adapter_alone_and_its_members_are_no_revision() {
    let mut world = World::new("");
    let mut apply = |spec| {
        world.server.spec = read("MCPGateway", "shop/inventory", spec, Value::Null).server.spec;
        world.settle();
        (world.summary(), world.object(Kind::Deployment, "inventory").unwrap().clone())
    };
    let (summary, deployment) = apply("members: [{name: a}]");
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array().unwrap();
    assert!(summary == "good 1" && deployment["spec"]["replicas"] == 2);
    assert!(containers.len() == 1 && containers[0]["args"][1] == "--gateway");
    assert_eq!(apply("members: [{name: b}], toolSearch: {}"), (summary, deployment));
}
