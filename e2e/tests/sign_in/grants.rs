//! Signing in, refreshing, and being revoked.

use futures::future::join_all;
use http::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::browser::Browser;
use super::program::{Program, Tokens, form, invalid_grant};
use super::rig::{DESCRIPTORS, ISSUER, REPLICAS, Rig};
use super::{BY_HEADER, HTTP, STDIO, inspect, listen, status};
use crate::harness::Setup;
use crate::support::clients::Session;
use crate::support::{Request, eventually, issuer, require};

/// Until the provider would be asked again about whoever has these tokens.
async fn until_old(tokens: &Tokens) {
    eventually(async || require(issuer::now() >= tokens.claims()["exp"].as_u64().unwrap(), "young")).await;
}

#[tokio::test]
async fn a_client_finds_its_way_from_the_url_and_any_replica_may_die_between_any_two_steps() {
    let rig = Rig::start("way", json!({})).await;
    let server = rig.server("listed", HTTP, BY_HEADER).await;
    let refusal = Request::tool("echo", json!({})).send(&server.adapter.url).await;
    assert!(
        refusal
            .header("www-authenticate")
            .unwrap()
            .contains("https://mcp.test/.well-known/oauth-protected-resource/listed")
    );
    let described = Request::bare(Method::GET)
        .send(&server.adapter.url.replace("/mcp", "/.well-known/oauth-protected-resource/listed"))
        .await;
    assert_eq!(described.last().await["authorization_servers"], json!([ISSUER]));
    let metadata = rig.send(Request::bare(Method::GET), "/.well-known/oauth-authorization-server").await;
    assert_eq!(metadata.header("access-control-allow-origin"), Some("*"));
    assert_eq!(metadata.last().await["issuer"], ISSUER);

    let restart = async || {
        (0..REPLICAS).for_each(|seat| rig.kill(seat));
        rig.seat(fastrand::usize(..REPLICAS)).await;
    };
    let (program, mut ada) = (Program::register(&rig, "listed").await, Browser::of(&rig, "ada"));
    let state = "a b+c&d=é%20";
    let changes = [
        ("state", state),
        ("resource", "https://MCP.test/listed/"),
        ("redirect_uri", "http://127.0.0.1:4242/back"),
    ];
    restart().await;
    let mut page = ada.get(&program.url(&changes)).await;
    page.says(200, "Forge (<code>repo</code>)").says(200, &format!("{}/listed", rig.namespace.0));
    for (button, authority) in [("Allow", &rig.provider), ("Connect Forge", &rig.forge)] {
        restart().await;
        let away = ada.send(page.form(button, ""), "/submit").await.target();
        assert!(!away.as_str().contains("resource="));
        restart().await;
        page = ada.get(authority.approve(&away, "ada").as_str()).await;
        restart().await;
        page = ada.get(page.target().as_str()).await;
    }
    assert_eq!((page.target().port(), &*page.answer()["state"]), (Some(4242), state));
    restart().await;
    let tokens = program.redeem(&page.answer()["code"], &[changes[2], ("resource", "")]).await.unwrap();
    restart().await;
    let tokens = program.refresh(&tokens).await.unwrap();

    let client_id = tokens.claims()["client_id"].clone();
    let caller = json!({"method": "signIn", "provider": "signIn", "subject": "ada", "name": "ada@example.com", "clientId": client_id, "groups": ["staff"], "scopes": []});
    assert_eq!(inspect(&server.client(&tokens)).await["meta"]["dev.mcp-operator/caller"], caller);
    let line = server.adapter.log.line(|line| line["tool"] == "inspect").await;
    assert_eq!(
        [&line["caller"], &line["callerName"], &line["clientId"]],
        [&json!("signIn:ada"), &caller["name"], &client_id]
    );
    let events = Vec::from_iter(
        rig.log.lines(|line| line["audit"] == true).into_iter().map(|line| line["event"].clone()),
    );
    assert_eq!(events, ["consent", "signIn", "connection", "grant"]);
    assert_eq!(Vec::from_iter(ada.cookies.keys()), ["__Host-form", "__Host-session"]);
    rig.assert_nothing_leaked(&[&server]).await;
}

#[tokio::test]
async fn whoever_may_not_come_in_is_told_why_and_causes_no_write() {
    let rig = Rig::start("refused", json!({"provider": {"require": {"email_verified": true}}})).await;
    let (_server, program, mut ada) =
        (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await, Browser::of(&rig, "ada"));
    for (claims, help) in [
        (json!({"email_verified": false}), "signIn.provider.require"),
        (json!({"email_verified": true, "groups": ["guests"]}), "spec.auth.signIn.groups"),
        (
            json!({"email_verified": true, "groups": null, "_claim_names": {"groups": "src1"}}),
            "more groups than",
        ),
    ] {
        rig.provider.state().claims.insert("ada".into(), claims);
        program.allowed(&mut ada, &[]).await.says(403, help);
    }
    rig.provider.state().claims.insert("ada".into(), json!({"email_verified": true, "groups": null}));
    ada.open("/account").await.says(200, "ada@example.com");
    for _ in 0..6 {
        let consent = ada.open(&program.url(&[])).await;
        ada.send(consent.form("Allow", ""), "/submit").await;
    }
    assert!(
        rig.people().await.is_empty() && ada.cookies.keys().filter(|it| it.contains("flow")).count() == 4
    );
    assert_eq!(rig.metric("mcp_sign_in_requests_total endpoint=callback outcome=refused").await, 3.0);

    rig.provider.state().userinfo.insert("ada".into(), json!({"groups": ["staff"]}));
    program.sign_in("ada", &[]).await;
}

#[tokio::test]
async fn rules_use_groups_and_a_step_up_is_offered_only_for_scopes_that_the_person_may_hold() {
    let rig = Rig::start("scopes", json!({})).await;
    let rules =
        "access: [{provider: signIn, groups: [readers], tools: [echo]}, {scopes: [write], tools: ['*']}]";
    let object = rig
        .declare("a", STDIO, &format!("{} {rules}", rig.open_to_staff("a", "scopes: {write: [writers]}")))
        .await;
    let (server, program) =
        (rig.serve(object, Setup::new(STDIO), &[]).await, Program::register(&rig, "a").await);
    rig.provider.state().claims.extend([
        ("ada".into(), json!({"groups": ["staff", "writers"]})),
        ("bob".into(), json!({"groups": ["staff", "readers"]})),
    ]);
    let with_scope = async |user, scope| {
        let page = program.allowed(&mut Browser::of(&rig, user), &[("scope", scope)]).await;
        server.client(&program.redeem(&page.answer()["code"], &[]).await.unwrap())
    };
    let refusal = with_scope("ada", "").await.send(Request::tool("inspect", json!({}))).await;
    assert!(
        refusal.status == 403 && refusal.header("www-authenticate").unwrap().contains(r#"scope="write""#)
    );
    let (ada, bob) = (with_scope("ada", "write offline_access").await, with_scope("bob", "write").await);
    assert_eq!(inspect(&ada).await["meta"]["dev.mcp-operator/caller"]["scopes"], json!(["write"]));
    let refusal = bob.send(Request::tool("inspect", json!({}))).await;
    assert_eq!((status(&bob).await, refusal.status, refusal.header("www-authenticate")), (200, 403, None));

    // A narrower spec does not wait for tokens to expire.
    rig.sync(
        &server,
        json!({"signIn": {"admits": {"groups": ["writers"], "scopes": {"write": ["nobody"]}}}}),
    )
    .await;
    assert_eq!([status(&ada).await, status(&bob).await], [403, 401]);
}

#[tokio::test]
async fn a_refresh_follows_the_provider_and_its_outage_uses_nothing_up() {
    let rig = Rig::start("provider", json!({"lifetimes": {"token": "2s", "refreshGrace": "1s"}})).await;
    let (_servers, program) = (
        (rig.server("a", STDIO, "").await, rig.server("b", STDIO, "").await),
        Program::register(&rig, "a").await,
    );
    let (ada, bob, carol) = (
        program.sign_in("ada", &[]).await,
        program.sign_in("bob", &[]).await,
        program.sign_in("carol", &[]).await,
    );
    Program::register(&rig, "b").await.sign_in("carol", &[]).await;
    rig.provider.state().gives_no_refresh_token = true;
    let dan = program.sign_in("dan", &[]).await;
    until_old(&dan).await;

    rig.provider.state().is_down = true;
    assert_eq!(program.refresh(&ada).await.unwrap_err(), (503, "temporarily_unavailable".into()));
    program.refresh(&dan).await.unwrap();
    {
        let mut provider = rig.provider.state();
        (provider.is_down, provider.gives_no_refresh_token) = (false, false);
        provider.claims.extend([
            ("ada".into(), json!({"email": "lovelace@example.com"})),
            ("bob".into(), json!({"groups": []})),
        ]);
        provider.refresh_tokens.retain(|_, user| user != "carol");
    }
    assert_eq!(program.refresh(&ada).await.unwrap().claims()["name"], "lovelace@example.com");
    assert_eq!(
        [program.refresh(&bob).await.unwrap_err(), program.refresh(&carol).await.unwrap_err()],
        [invalid_grant(), invalid_grant()]
    );
    let mut left = Vec::from_iter(
        rig.people()
            .await
            .into_iter()
            .filter(|it| it["spec"]["grants"].is_array())
            .map(|it| it["spec"]["subject"].to_string()),
    );
    left.sort();
    assert_eq!(left, [r#""ada""#, r#""dan""#]);
    rig.assert_nothing_leaked(&[]).await;
}

#[tokio::test]
async fn twenty_parallel_refreshes_keep_the_grant_and_ask_the_provider_once() {
    let rig = Rig::start("parallel", json!({"lifetimes": {"token": "20s", "refreshGrace": "20s"}})).await;
    let (server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    let first = program.sign_in("ada", &[]).await;
    until_old(&first).await;
    let all = Vec::from_iter(
        join_all((0..20).map(|_| program.refresh(&first))).await.into_iter().map(Result::unwrap),
    );
    assert_eq!(rig.provider.count("refresh_token"), 1);
    assert_eq!(status(&server.client(&all[0])).await, 200);
    program.refresh(&all[19]).await.unwrap();
}

/// The limit of 15 s is the sum of constants, which no busy machine can be held to. The time is printed.
#[tokio::test]
async fn each_way_of_revoking_ends_the_open_streams_and_calls_of_that_grant_alone() {
    let rig = Rig::start("revoke", json!({})).await;
    let (server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    let bystander = server.client(&program.sign_in("bystander", &[]).await);
    let revoke = async |way: &'static str| {
        let tokens = program.sign_in(way, &[]).await;
        let client = server.client(&tokens);
        let (modern, legacy) =
            (listen(&client).await, client.send(Session::open(&client).await.stream()).await);
        let mut call = client.send(Request::tool("wait", json!({"for": "/never"}))).await;
        call.next().await.unwrap();
        match way {
            "revoked" => {
                _ = rig
                    .namespace
                    .mcp(0, "revoke revoked@example.com --client Notebook")
                    .await
                    .says("Ended 1 of the grants")
            }
            "blocked" => _ = rig.namespace.mcp(0, "block blocked").await,
            "given-up" => {
                assert_eq!(rig.send(form(&[("token", &tokens.refresh)]), "/revoke").await.status, 200)
            }
            "removed" => {
                let mut browser = Browser::of(&rig, way);
                let account = browser.open("/account").await;
                browser.press(&account, "Remove").await.says(200, "within 15 seconds");
            }
            _ => {
                let person = rig.people().await.into_iter().find(|it| it["spec"]["subject"] == way).unwrap();
                rig.namespace
                    .kubectl(&format!("delete mcpperson {}", person["metadata"]["name"].as_str().unwrap()))
                    .await;
            }
        }
        let revoked = std::time::Instant::now();
        let (modern, _, call) = tokio::join!(modern.error(), legacy.all(), call.error());
        println!("{way}: ended after {:?}", revoked.elapsed());
        assert!(modern.2.contains("was revoked") && call.2.contains("was revoked"), "{modern:?} {call:?}");
        assert_eq!(
            (status(&client).await, program.refresh(&tokens).await.unwrap_err()),
            (401, invalid_grant())
        );
    };
    join_all(["revoked", "blocked", "given-up", "removed", "deleted"].map(revoke)).await;
    assert_eq!(status(&bystander).await, 200);
    for (event, who) in [
        ("edit", "revoked"),
        ("edit", "blocked"),
        ("revocation", "given-up"),
        ("revocation", "removed"),
        ("deletion", "deleted"),
    ] {
        rig.log.line(|line| line["event"] == event && line["caller"] == format!("signIn:{who}")).await;
    }

    program.allowed(&mut Browser::of(&rig, "blocked"), &[]).await.says(403, "has blocked this account");
    rig.namespace.mcp(0, "people").await.says("blocked@example.com blocked blocked").says("ago Notebook");
    rig.namespace.mcp(0, "people bystander").await.says(&format!("Notebook {}", server.id));
    assert_eq!(
        serde_json::from_str::<Value>(&rig.namespace.mcp(0, "people bystander -o json").await.stdout)
            .unwrap()["sealed"],
        Value::Null
    );
    rig.namespace.mcp(1, "revoke bystander --server other/a").await.says("nothing that matches");
    rig.namespace.mcp(3, "block nobody").await.says("`kubectl mcp people` lists them");
    rig.namespace.mcp(0, "connect a --print-config").await.says(r#""url": "https://mcp.test/a""#);
    rig.namespace.mcp(0, "unblock blocked").await;
    program.sign_in("blocked", &[]).await;
}

#[tokio::test]
async fn with_the_service_down_tokens_and_held_credentials_work_and_revocations_stay() {
    let rig = Rig::start("down", json!({})).await;
    let (plain, personal) = (rig.server("a", STDIO, "").await, rig.server("listed", HTTP, BY_HEADER).await);
    let (for_plain, for_personal) =
        (Program::register(&rig, "a").await, Program::register(&rig, "listed").await);
    let [unused, revoked] = [for_plain.sign_in("ada", &[]).await, for_plain.sign_in("bob", &[]).await]
        .map(|it| plain.client(&it));
    let [held, lacking] =
        [for_personal.sign_in("ada", &["Connect"]).await, for_personal.sign_in("bob", &["Connect"]).await]
            .map(|it| personal.client(&it));
    let credential = inspect(&held).await["headers"]["authorization"].take();
    rig.namespace.mcp(0, &format!("revoke bob --server {}/a", rig.namespace.0)).await;
    eventually(async || require(status(&revoked).await == 401, "not revoked")).await;

    (0..REPLICAS).for_each(|seat| rig.kill(seat));
    eventually(async || {
        assert_eq!(inspect(&held).await["headers"]["authorization"], credential);
        require(
            !personal
                .adapter
                .log
                .lines(|line| line["message"].to_string().contains("cannot reach the sign-in service"))
                .is_empty(),
            "unnoticed",
        )
    })
    .await;
    rig.sync(&plain, json!({"auditArguments": ["a"]})).await;
    assert_eq!(
        [status(&held).await, status(&unused).await, status(&revoked).await, status(&lacking).await],
        [200, 200, 401, 503]
    );
    rig.seat(0).await;
    eventually(async || require(status(&lacking).await == 200, "not back")).await;
}

#[tokio::test]
async fn a_thief_who_floods_keeps_nobody_from_ending_the_grant() {
    let rig = Rig::start("flood", json!({})).await;
    let (_server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    (1..REPLICAS).for_each(|seat| rig.kill(seat));
    let mut stolen = program.sign_in("ada", &[]).await;
    for attempts in 0.. {
        assert!(attempts < 2000, "it was never limited");
        match program.refresh(&stolen).await {
            Ok(next) => stolen = next,
            Err(refusal) => {
                assert_eq!(refusal.0, 429);
                break;
            }
        }
    }
    let mut ada = Browser::of(&rig, "ada");
    let account = ada.open("/account").await;
    ada.press(&account, "Remove").await.says(200, "None. Paste");
    program.sign_in("bob", &[]).await;
}

#[tokio::test]
async fn the_soft_limit_of_descriptors_closes_no_connection() {
    let rig = Rig::start("descriptors", json!({})).await;
    let mut open = Vec::new();
    for _ in 0..DESCRIPTORS {
        open.push(TcpStream::connect((rig.host(0), 7780)).await.unwrap());
    }
    // Once the newest is answered, all have been accepted.
    for connection in open.iter_mut().rev() {
        connection.write_all(b"GET / HTTP/1.1\r\nhost: sign-in.test\r\n\r\n").await.unwrap();
        assert_eq!(connection.read_u8().await.unwrap(), b'H');
    }
}
