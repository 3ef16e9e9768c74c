//! A person's own credential: how they are asked for it, how it arrives, and how it is renewed.

use futures::future::join_all;
use serde_json::{Value, json};

use super::authority::SECRET;
use super::browser::Browser;
use super::program::Program;
use super::rig::{REPLICAS, Rig};
use super::{BY_HEADER, BY_VARIABLE, HTTP, STDIO, inspect, link_in, listen, tools};
use crate::harness::{EVERY_KIND, Setup, until_gone};
use crate::support::clients::{Balancer, Session, initialize};
use crate::support::{Request, eventually, issuer, require};

/// The credential with which the fixture serves a call, by header or by variable.
async fn seen(client: &Balancer, session: Option<&Session>) -> String {
    let call = async |name, arguments: Value| {
        client
            .send(session.map_or(Request::tool(name, arguments.clone()), |it| it.tool(name, arguments)))
            .await
            .value()
            .await
    };
    let (header, variable) = (
        call("inspect", json!({})).await["headers"]["authorization"].take(),
        call("variable", json!({"name": "TOKEN"})).await,
    );
    header.as_str().map(|it| it.strip_prefix("Bearer ").unwrap()).or(variable.as_str()).unwrap().into()
}

async fn connect(rig: &Rig, user: &'static str, link: &str, button: &str, key: &str) {
    let mut browser = Browser::of(rig, user);
    let offer = browser.open(link).await;
    browser.enter(&offer, button, key).await.says(200, "Go back to your program");
}

#[tokio::test]
async fn each_person_gets_their_own_on_every_kind_of_server_and_never_the_shared_one() {
    let rig = Rig::start("kinds", json!({})).await;
    for (number, flags) in EVERY_KIND.into_iter().enumerate() {
        let (name, mut setup) = (format!("listed-{number}"), Setup::new(flags));
        setup.command.env("TOKEN", "shared");
        let fields = format!(
            "{} {}",
            rig.open_to_staff(&name, ""),
            if flags.contains("--listen") { BY_HEADER } else { BY_VARIABLE }
        );
        let (server, program) = (
            rig.serve(rig.declare(&name, flags, &fields).await, setup, &[]).await,
            Program::register(&rig, &name).await,
        );
        let button = if number == 0 { "Connect" } else { "Allow" };
        let (ada, bob) = (
            server.client(&program.sign_in("ada", &[button]).await),
            server.client(&program.sign_in("bob", &["Skip"]).await),
        );

        let early = Session::open(&bob).await;
        assert_eq!(tools(&bob).await, ["echo"], "{flags}");
        let link = link_in(bob.send(early.tool("inspect", json!({}))).await).await;
        for request in [
            Request::modern("resources/read", json!({"uri": "a:"})),
            early.request("resources/subscribe", json!({"uri": "a:"})),
            Request::modern(
                "subscriptions/listen",
                json!({"notifications": {"resourceSubscriptions": ["a:"]}}),
            ),
        ] {
            assert!(bob.send(request).await.error().await.2.contains(&link), "{flags}");
        }
        assert_eq!(
            bob.send(Request::modern("resources/list", json!({}))).await.result().await["resources"],
            json!([])
        );
        assert!(
            server.adapter.received("tools/call").is_empty()
                && server.adapter.received("resources/read").is_empty()
        );

        connect(&rig, "bob", &link, button, "").await;
        for (user, client, session) in [
            ("bob", &bob, Some(&early)),
            ("bob", &bob, None),
            ("ada", &ada, None),
            ("ada", &ada, Some(&Session::open(&ada).await)),
        ] {
            assert!(seen(client, session).await.starts_with(&format!("{SECRET}-forge-{user}-")), "{flags}");
        }
        rig.assert_nothing_leaked(&[&server]).await;
    }
}

#[tokio::test]
async fn a_key_a_hosted_servers_token_and_an_exchange_all_arrive() {
    let rig = Rig::start("services", json!({})).await;
    let key = format!("{SECRET} pasted");
    for (service, button, expected) in [
        ("tracker", "Save key", &*key),
        ("hosted", "Connect", "forge-ada-0"),
        ("orders", "Allow", "provider-ada@orders-"),
    ] {
        let name = format!("listed-{service}");
        let server = rig
            .server(
                &name,
                HTTP,
                &format!("personalCredential: {{service: {service}, header: X-Key, prefix: 'Key '}}"),
            )
            .await;
        let (program, mut ada) = (Program::register(&rig, &name).await, Browser::of(&rig, "ada"));
        let offer = program.allowed(&mut ada, &[]).await;
        if service == "tracker" {
            ada.enter(&offer, button, "two\nlines").await.says(400, "one line");
        }
        let code = &ada.enter(&offer, button, &format!(" {key}\r\n")).await.answer()["code"];
        let tokens = program.redeem(code, &[]).await.unwrap();
        let headers = server
            .client(&tokens)
            .send(Request::tool("inspect", json!({})).header("x-key", "forged"))
            .await
            .value()
            .await["headers"]
            .take();
        let header = headers["x-key"].as_str().unwrap();
        assert!(
            header.starts_with(&format!("Key {SECRET}"))
                && header.contains(expected)
                && headers["authorization"].is_null(),
            "{headers}"
        );
        rig.assert_nothing_leaked(&[&server]).await;
    }
    let (forge, provider) = (rig.forge.state(), rig.provider.state());
    assert_eq!(forge.requests.last().unwrap().1["resource"], format!("{}/mcp", rig.forge.url));
    assert!(
        provider.requests.last().unwrap().1["subject_token"].starts_with(&format!("{SECRET}-provider-ada-"))
    );
}

#[tokio::test]
async fn a_client_that_can_open_a_link_is_asked_to_and_its_retry_waits_for_the_person() {
    let rig = Rig::start("asking", json!({})).await;
    let (server, program) =
        (rig.server("listed", HTTP, BY_HEADER).await, Program::register(&rig, "listed").await);
    let (ada, bob) = (
        server.client(&program.sign_in("ada", &["Skip"]).await),
        server.client(&program.sign_in("bob", &["Skip"]).await),
    );
    let capabilities = json!({"elicitation": {"url": {}}});

    let call = Request::tool("inspect", json!({})).meta("clientCapabilities", capabilities.clone());
    let asked = ada.send(call.clone()).await.result().await;
    let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    let answered = |action| {
        call.clone().edit(|body| body["params"]["inputResponses"] = json!({key: {"action": action}}))
    };
    let link = question["params"]["url"].as_str().unwrap();
    assert_eq!(link_in(ada.send(answered("decline")).await).await, link);
    let (retry, ()) = tokio::join!(
        async { ada.send(answered("accept")).await.value().await },
        connect(&rig, "ada", link, "Connect", "")
    );
    assert!(retry["headers"]["authorization"].to_string().contains("forge-ada"));

    let opened = bob.send(initialize("2025-11-25", capabilities)).await;
    let session = Session {
        id: opened.header("mcp-session-id").unwrap().into(),
        version: "2025-11-25".into(),
        result: Value::Null,
    };
    let error = bob.send(session.tool("inspect", json!({}))).await.last().await["error"].take();
    let wanted = &error["data"]["elicitations"][0];
    assert!(
        error["code"] == -32042 && wanted["mode"] == "url" && wanted["elicitationId"].is_string(),
        "{error}"
    );
    let (retry, ()) = tokio::join!(
        seen(&bob, Some(&session)),
        connect(&rig, "bob", wanted["url"].as_str().unwrap(), "Connect", "")
    );
    assert!(retry.contains("forge-bob"));
}

#[tokio::test]
async fn a_server_that_refuses_the_adapter_lists_connect_and_a_refused_credential_is_renewed_once() {
    for era in ["modern", "legacy"] {
        let rig = Rig::start(&format!("locked-{era}"), json!({})).await;
        let server = rig
            .server(
                "listed",
                &format!("--eras {era} --listen 127.0.0.1:0 --refused-tokens FOLDER/refused"),
                BY_HEADER,
            )
            .await;
        let ada = server.client(&Program::register(&rig, "listed").await.sign_in("ada", &["Skip"]).await);
        let (session, mut modern) = (Session::open(&ada).await, listen(&ada).await);
        let legacy = ada.send(session.stream()).await;
        assert_eq!(tools(&ada).await, ["connect"]);
        assert_eq!(
            ada.send(session.request("tools/list", json!({}))).await.result().await["tools"][0]["name"],
            "connect"
        );
        let link = link_in(ada.send(Request::tool("connect", json!({}))).await).await;
        connect(&rig, "ada", &link, "Connect", "").await;
        assert_eq!(modern.next().await.unwrap()["method"], "notifications/tools/list_changed");
        assert!(legacy.all().await.iter().any(|it| it["method"] == "notifications/tools/list_changed"));
        assert_eq!(tools(&ada).await, ["echo"]);
        assert_eq!(
            ada.send(Request::modern("server/discover", json!({}))).await.result().await["instructions"],
            "Be brief."
        );

        let refuse =
            |tokens: &str| std::fs::write(server.adapter.folder.path().join("refused"), tokens).unwrap();
        let (first, later) = (seen(&ada, Some(&session)).await, Session::open(&ada).await);
        refuse(&first);
        let all = join_all([None, Some(&session), Some(&later)].map(|it| seen(&ada, it))).await;
        assert!(
            all.iter().all(|it| it.ends_with("ada-1")) && rig.forge.count("refresh_token") == 1,
            "{all:?}"
        );
        refuse(SECRET);
        assert_eq!(link_in(ada.send(Request::tool("inspect", json!({}))).await).await, link);
        assert_eq!(rig.forge.count("refresh_token"), 2);
        refuse("");
        seen(&ada, None).await;
    }
}

#[tokio::test]
async fn a_servers_own_tool_named_connect_is_called_once_the_person_has_connected() {
    let rig = Rig::start("own-connect", json!({})).await;
    let server = rig.server("listed", &format!("{HTTP} --tools connect"), BY_HEADER).await;
    let ada = server.client(&Program::register(&rig, "listed").await.sign_in("ada", &["Skip"]).await);
    let call = Request::tool("connect", json!({"to": "orders"}))
        .meta("clientCapabilities", json!({"elicitation": {"url": {}}}));
    let asked = ada.send(call.clone()).await.result().await;
    let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    connect(&rig, "ada", question["params"]["url"].as_str().unwrap(), "Connect", "").await;
    let retry = call.edit(|body| body["params"]["inputResponses"] = json!({key: {"action": "accept"}}));
    assert_eq!(ada.send(retry).await.value().await, json!({"to": "orders"}));
}

#[tokio::test]
async fn parallel_renewals_use_a_refresh_token_once_and_only_its_refusal_drops_the_credential() {
    let rig = Rig::start("renewal", json!({})).await;
    let (server, program) =
        (rig.server("listed", HTTP, BY_HEADER).await, Program::register(&rig, "listed").await);
    rig.forge.state().lifetime = 1;
    let (ada, bob) = (program.sign_in("ada", &["Connect"]).await, program.sign_in("bob", &["Connect"]).await);
    let connected = issuer::now();
    eventually(async || require(issuer::now() > connected, "young")).await;
    let ask = async |user, token: &str| {
        rig.ask(
            &server.keys,
            &json!({"server": server.id, "token": token, "subject": user, "service": "forge"}),
        )
        .await
    };

    rig.forge.state().is_down = true;
    for _ in 0..10 {
        assert!(
            ask("ada", &ada.access).await["unavailable"].to_string().contains("The service forge failed")
        );
    }
    assert!(rig.forge.count("refresh_token") < 10, "each question was tried at the service");
    join_all((0..REPLICAS).map(|seat| {
        rig.kill(seat);
        rig.seat(seat)
    }))
    .await;
    {
        let mut forge = rig.forge.state();
        (forge.is_down, forge.lifetime, forge.requests) = (false, 3600, Vec::new());
        forge.refresh_tokens.retain(|_, user| user == "ada");
    }
    let all = join_all((0..20).map(|_| ask("ada", &ada.access))).await;
    assert!(
        all.iter().all(|it| it["ok"]["credential"]["value"] == format!("{SECRET}-forge-ada-2")),
        "{all:?}"
    );
    assert_eq!(rig.forge.count("refresh_token"), 1);

    link_in(server.client(&bob).send(Request::tool("inspect", json!({}))).await).await;
    assert_eq!(rig.people().await.iter().filter(|it| it["spec"]["credentials"].is_array()).count(), 1);
    rig.assert_nothing_leaked(&[&server]).await;
}

#[tokio::test]
async fn a_new_value_gets_a_new_process_while_the_old_one_finishes_and_a_disconnection_ends_calls() {
    let rig = Rig::start("variable", json!({})).await;
    let (server, program) =
        (rig.server("listed", STDIO, BY_VARIABLE).await, Program::register(&rig, "listed").await);
    let ada = server.client(&program.sign_in("ada", &["Connect"]).await);
    let (first, pid, session) =
        (seen(&ada, None).await, inspect(&ada).await["pid"].take(), Session::open(&ada).await);
    let mut call =
        ada.send(Request::tool("wait", json!({"for": server.adapter.folder.path().join("release")}))).await;
    call.next().await.unwrap();

    let mut browser = Browser::of(&rig, "ada");
    let asked = rig.ask(&server.keys, &json!({"server": server.id, "token": program.sign_in("ada", &[]).await.access, "subject": "ada", "service": "forge"})).await;
    connect(&rig, "ada", asked["ok"]["link"].as_str().unwrap(), "Connect", "").await;
    eventually(async || require(seen(&ada, None).await != first, "the old value")).await;
    assert_eq!(ada.send(session.tool("echo", json!({}))).await.status, 404);
    server.adapter.release();
    assert_eq!(call.value().await, "released");
    until_gone(&pid).await;

    let mut call = ada.send(Request::tool("wait", json!({"for": "/never"}))).await;
    call.next().await.unwrap();
    let account = browser.open("/account").await;
    let after = browser.press(&account, "Disconnect").await;
    assert!(!after.says(200, "Not connected for").html.contains("revoke it at that service"));
    assert_eq!(rig.forge.state().requests.last().unwrap().0, "/revoke");
    assert!(call.error().await.2.contains("was disconnected"));
    let link = link_in(ada.send(Request::tool("inspect", json!({}))).await).await;

    connect(&rig, "ada", &link, "Connect", "").await;
    seen(&ada, None).await;
    rig.sync(&server, json!({"personalCredential": null, "requires": null})).await;
    assert!(ada.send(Request::tool("variable", json!({"name": "TOKEN"}))).await.value().await.is_null());
    rig.sync(&server, json!({})).await;
    rig.namespace.mcp(0, "revoke ada --service forge").await.says("not revoked there");
    eventually(async || {
        require(
            ada.send(Request::tool("echo", json!({}))).await.result().await["isError"] == true,
            "still connected",
        )
    })
    .await;
}
