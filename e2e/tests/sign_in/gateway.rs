//! People behind a gateway.

use serde_json::json;

use super::browser::Browser;
use super::program::{Program, Tokens};
use super::rig::{Rig, Served};
use super::{BY_HEADER, BY_VARIABLE, HTTP, STDIO, link_in, listen, status, tools};
use crate::harness::Setup;
use crate::support::clients::Session;
use crate::support::{Request, eventually, require};

const LOCKED: &str = "--eras legacy --listen 127.0.0.1:0 --refused-tokens /nowhere";

/// The gateway, and its members.
async fn start(rig: &Rig) -> (Served<'_>, Vec<Served<'_>>) {
    let kinds = [
        ("listed-http", LOCKED, BY_HEADER.into()),
        ("listed-stdio", STDIO, format!("{BY_VARIABLE} {}", rig.open_to_staff("member", ""))),
        ("plain", HTTP, "access: [{provider: signIn, groups: [readers], tools: ['*']}],".to_owned()),
    ];
    let entries = json!(kinds.each_ref().map(|it| json!({"name": it.0})));
    let gateway = rig
        .namespace
        .gateway("tools", &format!("{} replicas: 0, members: {entries}", rig.open_to_staff("tools", "")))
        .await;
    let mut members = Vec::new();
    for (name, flags, fields) in kinds {
        let object = rig.declare(name, flags, &format!("{fields} gateways: [tools]")).await;
        members.push(rig.serve(object, Setup::new(flags), &[]).await);
    }
    eventually(async || {
        require(
            gateway.status().await.0["members"].to_string().matches("Unavailable").count() == 3,
            "no members",
        )
    })
    .await;
    (rig.serve(gateway, Setup::alone().flag("--gateway"), &Vec::from_iter(&members)).await, members)
}

#[tokio::test]
async fn one_sign_in_brings_each_member_the_person_their_groups_and_their_own_credential() {
    let rig = Rig::start("people-gateway", json!({})).await;
    let ((gateway, members), program) = (start(&rig).await, Program::register(&rig, "tools").await);
    rig.provider.state().claims.insert("ada".into(), json!({"groups": ["staff", "readers", "unnamed"]}));
    let (tokens, bob) = (
        program.sign_in("ada", &["Connect"]).await,
        gateway.client(&program.sign_in("bob", &["Skip"]).await),
    );
    assert_eq!(tokens.claims()["groups"], json!(["readers", "staff"]));
    let (ada, variable) = (gateway.client(&tokens), json!({"name": "TOKEN"}));
    let session = Session::open(&ada).await;
    for call in
        [Request::tool("listed-http_inspect", json!({})), session.tool("listed-http_inspect", json!({}))]
    {
        let seen = ada.send(call).await.value().await;
        assert!(
            seen["headers"]["authorization"].to_string().contains("forge-ada")
                && !seen.to_string().contains("eyJ"),
            "{seen}"
        );
    }
    assert!(
        ada.send(session.tool("listed-stdio_variable", variable.clone()))
            .await
            .value()
            .await
            .to_string()
            .contains("forge-ada")
    );
    let seen = ada.send(Request::tool("plain_inspect", json!({}))).await.value().await;
    assert!(
        seen["headers"]["authorization"].is_null()
            && seen["meta"]["dev.mcp-operator/caller"]["name"] == "ada@example.com"
    );

    let until_listed = async |expected: &[&str]| {
        eventually(async || {
            Some(tools(&bob).await).filter(|it| it == expected).ok_or(format!("{:?}", tools(&bob).await))
        })
        .await
    };
    until_listed(&["listed-http_connect", "listed-stdio_echo", "listed-stdio_locate"]).await;
    let (mut heard, mut browser) = (listen(&bob).await, Browser::of(&rig, "bob"));
    let offer =
        browser.open(&link_in(bob.send(Request::tool("listed-http_connect", json!({}))).await).await).await;
    browser.press(&offer, "Connect").await.says(200, "Connected");
    assert_eq!(heard.next().await.unwrap()["method"], "notifications/tools/list_changed");
    until_listed(&["listed-http_echo", "listed-http_locate", "listed-stdio_echo", "listed-stdio_locate"])
        .await;
    // He has approved the one member only.
    link_in(bob.send(Request::tool("listed-stdio_variable", variable)).await).await;

    rig.namespace.mcp(0, "revoke bob").await;
    assert!(heard.error().await.2.contains("was revoked"));
    rig.assert_nothing_leaked(&Vec::from_iter(members.iter().chain([&gateway]))).await;
}

#[tokio::test]
async fn a_statement_is_good_for_one_member_one_gateway_and_one_person_and_is_no_token() {
    let rig = Rig::start("statement", json!({})).await;
    let (gateway, members) = start(&rig).await;
    let (tokens, name) =
        (Program::register(&rig, "tools").await.sign_in("ada", &["Connect"]).await, |it: &str| {
            format!("{}/{it}", rig.namespace.0)
        });
    let for_member = |member| json!({"server": gateway.id, "token": tokens.access, "subject": "ada", "member": name(member)});
    let answer = rig.ask(&gateway.keys, &for_member("listed-stdio")).await;
    let statement = answer["ok"]["statement"].as_str().unwrap();
    assert!(
        answer["ok"]["credential"].is_null()
            && rig.ask(&gateway.keys, &for_member("stranger")).await["refused"].is_string()
    );

    let ask = async |member: &Served<'_>, token: &str, subject: &str, gateway: &str| {
        let question = json!({"server": member.id, "token": token, "subject": subject, "gateway": name(gateway), "service": "forge"});
        rig.ask(&member.keys, &question).await["ok"]["credential"].is_object()
    };
    let [other, own, _] = &members[..] else { unreachable!() };
    assert!(ask(own, statement, "ada", "tools").await);
    assert!(!ask(other, statement, "ada", "tools").await && !ask(own, statement, "bob", "tools").await);
    assert!(!ask(own, statement, "ada", "other").await && !ask(own, &tokens.access, "ada", "tools").await);
    let as_token = Tokens { access: statement.into(), ..tokens.clone() };
    assert_eq!([status(&own.client(&as_token)).await, status(&gateway.client(&as_token)).await], [401, 401]);

    own.object.patch(json!({"gateways": null})).await;
    eventually(async || require(!ask(own, statement, "ada", "tools").await, "it has consented")).await;
}
