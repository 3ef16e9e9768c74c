//! One test for each attack in `docs/sign-in-security.md`.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;

use super::authority::SECRET;
use super::browser::Browser;
use super::program::{Program, REDIRECT, Tokens, invalid_grant};
use super::rig::resource;
use super::rig::{ISSUER, REPLICAS, Rig};
use super::{BY_HEADER, BY_VARIABLE, HTTP, STDIO, inspect, link_in, status};
use crate::harness::{Setup, fixture};
use crate::mounted::Mounted;
use crate::support::program::{ADAPTER, Log};
use crate::support::tls::Front;
use crate::support::{Request, eventually, issuer, require};

fn made_up_id(name: &str, redirect: &str) -> String {
    format!("dcr.{}", BASE64_URL_SAFE_NO_PAD.encode(json!(["", name, [redirect]]).to_string()))
}

#[tokio::test]
async fn confused_deputy() {
    let rig = Rig::start("deputy", json!({})).await;
    let (_server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    let (mut ada, mut mallory) = (Browser::of(&rig, "ada"), Browser::of(&rig, "mallory"));
    program.allowed(&mut ada, &[]).await.target();
    ada.open(&program.url(&[])).await.says(200, "Allow and sign in");

    // Mallory consents, and sends Ada the rest of the way, which the provider lets her go unasked.
    let consent = mallory.open(&program.url(&[])).await;
    let to_provider = mallory.send(consent.form("Allow", ""), "/submit").await.target();
    let back = rig.provider.approve(&to_provider, "ada");
    ada.open(back.as_str()).await.says(400, "another browser");
    assert_eq!(rig.people().await[0]["spec"]["grants"].as_array().unwrap().len(), 1);

    // Nor can the right browser bring an answer twice.
    let back = rig.provider.approve(&to_provider, "mallory");
    mallory.open(back.as_str()).await.target();
    mallory.open(rig.provider.approve(&to_provider, "mallory").as_str()).await.says(400, "already used");
}

#[tokio::test]
async fn forged_or_framed_consent() {
    let rig = Rig::start("forged", json!({})).await;
    let (_server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    let (mut ada, mut mallory) = (Browser::of(&rig, "ada"), Browser::of(&rig, "mallory"));
    let (own, foreign) = (ada.open(&program.url(&[])).await, mallory.open(&program.url(&[])).await);
    ada.send(foreign.form("Allow", ""), "/submit").await.says(400, "another browser");
    for forged in [
        own.form("Allow", "").header("origin", "https://mcp.test"),
        own.form("Allow", "").header("origin", "null"),
        own.form("Allow", "").without("origin"),
    ] {
        ada.send(forged, "/submit").await.says(403, "another site");
    }
    let policy = own.headers["content-security-policy"].to_str().unwrap();
    assert!(
        policy.contains("frame-ancestors 'none'")
            && policy.contains("default-src 'none'")
            && !policy.contains("form-action")
    );

    let id = made_up_id(&format!("<script>\u{202e}{}", "x".repeat(100)), REDIRECT);
    let page = ada.open(&program.url(&[("client_id", &id)])).await;
    page.says(200, &format!("&lt;script&gt;{}</bdi>", "x".repeat(56)))
        .says(200, "Unverified")
        .says(200, "a program on this computer");
    assert!(!page.html.contains("<script"));
}

#[tokio::test]
async fn consent_phishing_and_open_redirect() {
    let rig = Rig::start("phishing", json!({})).await;
    let (_server, program, mut ada) =
        (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await, Browser::of(&rig, "ada"));
    let evil = "https://evil.test/back";
    let registered = rig.send(Request::post(json!({"redirect_uris": [evil]})), "/register").await;
    assert_eq!(
        (registered.status, registered.last().await["error"].clone()),
        (400, "invalid_redirect_uri".into())
    );
    let id = made_up_id("Claude", evil);
    for (changes, help) in [
        (&[("client_id", &*id), ("redirect_uri", evil)][..], "signIn.clients.redirects"),
        (&[("redirect_uri", "https://claude.ai/api/mcp/auth_callback")], "has not registered"),
        (&[("client_id", "unknown")], "is not known"),
        (&[("code_challenge_method", "plain")], "S256"),
        (&[("code_challenge", "")], "code_challenge"),
        (&[("response_type", "token")], "response_type=code"),
        (&[("resource", "")], "as resource"),
        (&[("resource", "https://mcp.test/none")], "No server with spec.auth.signIn"),
        (&[("state", &"x".repeat(1025))], "1 KiB"),
    ] {
        ada.get(&program.url(changes)).await.says(400, help);
    }
    ada.get(&format!("{}&redirect_uri={evil}", program.url(&[]))).await.says(400, "duplicate field");
}

#[tokio::test]
async fn link_hijack() {
    let rig = Rig::start("hijack", json!({})).await;
    let (server, program) =
        (rig.server("listed", HTTP, BY_HEADER).await, Program::register(&rig, "listed").await);
    let (mut ada, mut mallory) = (Browser::of(&rig, "ada"), Browser::of(&rig, "mallory"));
    program.sign_in("ada", &["Skip"]).await;
    let client = server.client(&program.sign_in("mallory", &["Skip"]).await);
    let link = link_in(client.send(Request::tool("inspect", json!({}))).await).await;
    ada.open(&link).await.says(403, "made for someone else");

    // Mallory goes as far as the service, and sends Ada there.
    let offer = mallory.open(&link).await;
    let to_service = mallory.send(offer.form("Connect Forge", ""), "/submit").await.target();
    ada.open(rig.forge.approve(&to_service, "ada").as_str()).await.says(400, "another browser");
    assert!(rig.people().await.iter().all(|it| it["spec"]["credentials"].is_null()));
}

#[tokio::test]
async fn ssrf_by_a_metadata_document() {
    let mut rig = Rig::prepare("ssrf", json!({})).await;
    let (listed, unlisted) =
        (Front::start("127.0.0.1", &rig.forge.url).await, Front::start("127.0.0.1", &rig.forge.url).await);
    rig.settings["clients"]["metadataHosts"] =
        json!([listed.url.trim_start_matches("https://").trim_end_matches('/')]);
    (rig.ca, rig.flags) = (listed.ca.clone() + &unlisted.ca, Vec::new());
    rig.start_all().await;
    let document = |id: &str, more: &str| json!({"client_id": id, "client_name": "Described", "redirect_uris": [REDIRECT], "logo_uri": format!("{}logo", listed.url), "more": more});
    let at = |path: &str| format!("{}{path}", listed.url);
    let elsewhere = format!("{}elsewhere", unlisted.url);
    let documents = [
        ("/good", document(&at("good"), "")),
        ("/elsewhere", document(&elsewhere, "")),
        ("/other", document(&at("good"), SECRET)),
        ("/large", document(&at("large"), &"x".repeat(17_000))),
        ("/moved", at("target").into()),
        ("/target", document(&at("moved"), "")),
    ];
    rig.forge.state().documents.extend(documents.map(|(path, it)| (path.into(), it)));
    let (_server, program) = (
        rig.server("listed", HTTP, "personalCredential: {service: hosted, header: A}").await,
        Program::register(&rig, "listed").await,
    );
    let open = async |id: &str| {
        eventually(async || {
            Some(Browser::of(&rig, "ada").get(&program.url(&[("client_id", id)])).await)
                .filter(|it| it.status != 429)
                .ok_or("busy".into())
        })
        .await
    };

    open(&elsewhere).await.says(400, "signIn.clients.metadataHosts");
    assert_eq!(unlisted.connections(), 0);
    for path in ["other", "large", "moved"] {
        assert!(!open(&at(path)).await.says(400, "cannot be used").html.contains(SECRET));
    }
    open(&at("good")).await.says(200, "Named by 127.0.0.1");
    let (before, began) = (rig.forge.state().requests.len(), std::time::Instant::now());
    for number in 0..30 {
        Browser::of(&rig, "ada").get(&program.url(&[("client_id", &at(&number.to_string()))])).await;
    }
    assert!(rig.forge.state().requests.len() - before <= REPLICAS * (began.elapsed().as_secs() as usize + 1));

    // A hosted server's metadata is read only where a remote server may be.
    let mut ada = Browser::of(&rig, "ada");
    let offer = program.allowed(&mut ada, &[]).await;
    ada.press(&offer, "Connect").await.says(503, "The service hosted failed");
    assert!(
        rig.forge
            .state()
            .requests
            .iter()
            .all(|(path, _)| !["/logo", "/target"].contains(&&**path) && !path.contains("well-known"))
    );
}

#[tokio::test]
async fn mix_up() {
    let rig = Rig::start("mix-up", json!({})).await;
    let (_server, program, mut ada) = (
        rig.server("listed", HTTP, BY_HEADER).await,
        Program::register(&rig, "listed").await,
        Browser::of(&rig, "ada"),
    );
    let consent = ada.open(&program.url(&[])).await;
    let denied = ada.press(&consent, "Deny").await.answer();
    assert_eq!([&denied["iss"], &denied["error"], &denied["state"]], [ISSUER, "access_denied", "own"]);

    let back = rig
        .provider
        .approve(&ada.send(consent.form("Allow", ""), "/submit").await.target(), "ada")
        .to_string();
    for wrong in [
        back.replace("&iss=", "&iss=other"),
        back.replace("&iss=", "&none="),
        back.replace("/callback", "/callback/forge"),
    ] {
        ada.get(&wrong).await.says(400, "not from where you were sent");
    }
    let offer = ada.open(&back).await;
    let back = rig
        .forge
        .approve(&ada.send(offer.form("Connect Forge", ""), "/submit").await.target(), "ada")
        .to_string();
    for wrong in ["/callback/hosted", "/callback"] {
        ada.get(&back.replace("/callback/forge", wrong)).await.says(400, "not from where you were sent");
    }
    assert_eq!((rig.provider.count("authorization_code"), rig.forge.count("authorization_code")), (1, 0));
    assert_eq!(ada.open(&back).await.answer()["iss"], ISSUER);

    for wrong in [
        json!({"nonce": "another"}),
        json!({"aud": "another"}),
        json!({"azp": "another"}),
        json!({"iss": rig.forge.url}),
    ] {
        rig.provider.state().claims.insert("ada".into(), wrong);
        program.allowed(&mut ada, &[]).await.says(503, "The identity provider failed");
    }
}

#[tokio::test]
async fn code_replay() {
    let rig = Rig::start("replay", json!({})).await;
    let (server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    let (code, other) = (
        &program.allowed(&mut Browser::of(&rig, "ada"), &[]).await.answer()["code"],
        Program::register(&rig, "a").await,
    );
    let stolen = [
        ("code_verifier", "another"),
        ("code_verifier", ""),
        ("client_id", &*other.id),
        ("redirect_uri", "http://127.0.0.1:2/back"),
    ];
    for wrong in stolen {
        assert_eq!(program.redeem(code, &[wrong]).await.unwrap_err(), invalid_grant());
    }
    let tokens = program.redeem(code, &[]).await.unwrap();
    program.redeem(code, &stolen[..1]).await.unwrap_err();
    assert_eq!(status(&server.client(&tokens)).await, 200);

    assert_eq!(program.redeem(code, &[]).await.unwrap_err(), invalid_grant());
    assert_eq!(program.refresh(&tokens).await.unwrap_err(), invalid_grant());
    eventually(async || require(status(&server.client(&tokens)).await == 401, "it still works")).await;
}

#[tokio::test]
async fn refresh_reuse() {
    let rig = Rig::start("reuse", json!({"lifetimes": {"refreshGrace": "10s"}})).await;
    let (_server, program) = (rig.server("a", STDIO, "").await, Program::register(&rig, "a").await);
    let (first, late, other) = (
        program.sign_in("ada", &[]).await,
        program.sign_in("ada", &[]).await,
        program.sign_in("ada", &[]).await,
    );
    let (after_late, replaced) = (program.refresh(&late).await.unwrap(), issuer::now());
    program.refresh(&first).await.unwrap();
    let third = program.refresh(&program.refresh(&first).await.unwrap()).await.unwrap();
    assert_eq!(program.refresh(&first).await.unwrap_err(), invalid_grant());
    assert_eq!(program.refresh(&third).await.unwrap_err(), invalid_grant());

    eventually(async || require(issuer::now() > replaced + 10, "in grace")).await;
    assert_eq!(program.refresh(&late).await.unwrap_err(), invalid_grant());
    assert_eq!(program.refresh(&after_late).await.unwrap_err(), invalid_grant());
    program.refresh(&other).await.unwrap();
}

#[tokio::test]
async fn a_token_at_the_wrong_server_and_passthrough() {
    let rig = Rig::start("wrong", json!({})).await;
    let (own, other) = (rig.server("listed", HTTP, BY_HEADER).await, rig.server("b", STDIO, "").await);
    let (program, mut ada) = (Program::register(&rig, "listed").await, Browser::of(&rig, "ada"));
    let offer = program.allowed(&mut ada, &[]).await;
    let code = &ada.press(&offer, "Connect").await.answer()["code"];
    assert_eq!(
        program.refresh(&Tokens { access: String::new(), refresh: code.clone() }).await.unwrap_err(),
        invalid_grant()
    );
    assert_eq!(program.redeem(code, &[("resource", &resource("b"))]).await.unwrap_err().1, "invalid_target");
    let tokens = program.redeem(code, &[]).await.unwrap();
    assert_eq!(program.redeem(&tokens.refresh, &[]).await.unwrap_err(), invalid_grant());
    assert!(
        !inspect(&own.client(&tokens)).await.to_string().contains(&tokens.access)
            && !tokens.claims().to_string().contains(SECRET)
    );

    let refusal = async || other.client(&tokens).send(Request::tool("echo", json!({}))).await.error().await;
    assert_eq!(
        refusal().await,
        (401, -31401, "The token was issued for another audience: get one for https://mcp.test/b".into())
    );
    // The other takes over the URL, at which nobody can then sign in.
    other.object.patch(json!({"auth": {"resource": resource("listed")}})).await;
    rig.sync(&other, json!({})).await;
    assert_eq!(refusal().await, (401, -31401, "The token was issued for another server".into()));
    ada.get(&program.url(&[])).await.says(400, "claim this URL");
    assert_eq!(status(&own.client(&Tokens { access: tokens.refresh.clone(), ..tokens })).await, 401);
}

#[tokio::test]
async fn a_tenants_server_collects_credentials_or_scopes() {
    let rig = Rig::start("tenant", json!({})).await;
    let (approved, listed, unlisted) = tokio::join!(
        rig.server("listed", HTTP, BY_HEADER),
        rig.server("listed-too", HTTP, BY_HEADER),
        rig.server("tenant", HTTP, BY_HEADER)
    );
    let for_approved = Program::register(&rig, "listed").await.sign_in("ada", &["Connect"]).await;
    let for_listed = Program::register(&rig, "listed-too").await.sign_in("ada", &["Skip"]).await;
    let for_unlisted = Program::register(&rig, "tenant").await.sign_in("ada", &[]).await;
    let question = |id: &str, tokens: &Tokens| json!({"server": id, "token": tokens.access, "subject": "ada", "service": "forge"});
    assert!(
        rig.ask(&approved.keys, &question(&approved.id, &for_approved)).await.to_string().contains(SECRET)
    );

    let person = rig.people().await[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let widened = json!([{"op": "add", "path": "/spec/credentials/0/servers/-", "value": format!("{}/listed-too", rig.namespace.0)}]);
    rig.namespace.kubectl(&format!("patch mcpperson {person} --type json --patch {widened}")).await;
    for (keys, question, answer) in [
        (&listed.keys, question(&listed.id, &for_listed), "link"),
        (&unlisted.keys, question(&unlisted.id, &for_unlisted), "may not use the service"),
        (&Mounted::new(json!({})), question(&approved.id, &for_approved), "by its certificate"),
        (&unlisted.keys, question(&approved.id, &for_approved), "by its certificate"),
        (&approved.keys, question(&approved.id, &for_unlisted), "not for this server"),
        (&approved.keys, json!({"server": approved.id, "subject": "ada", "service": "forge"}), "revoked"),
    ] {
        let said = rig.ask(keys, &question).await.to_string();
        assert!(said.contains(answer) && !said.contains(SECRET), "{said}");
    }
    assert_eq!(status(&unlisted.client(&for_unlisted)).await, 503);
    assert_eq!(for_unlisted.claims()["groups"], json!(["staff"]));
}

#[tokio::test]
async fn one_persons_process_reads_anothers_variable() {
    let (rig, folder) = (Rig::start("environ", json!({})).await, tempfile::tempdir().unwrap());
    // The second has no folders of its own, as when the spec has set HOME and TMPDIR.
    for (name, private) in [("listed", &["--private=HOME"][..]), ("listed-too", &[])] {
        // With no capabilities, as in a pod.
        let (socket, mut launch) = (folder.path().join(name), std::process::Command::new("setpriv"));
        launch
            .args(["--bounding-set=-all", "--inh-caps=-all", ADAPTER, "launch", "--socket"])
            .arg(&socket)
            .args(private);
        let _launcher =
            crate::support::program::Program::start(launch.arg("--").arg(fixture()), &Log::default());
        let setup = Setup::alone().flag(&format!("--launcher={}", socket.display()));
        let object =
            rig.declare(name, STDIO, &format!("{} {BY_VARIABLE}", rig.open_to_staff(name, ""))).await;
        let (server, program) = (rig.serve(object, setup, &[]).await, Program::register(&rig, name).await);
        let button = [if name == "listed" { "Connect" } else { "Allow" }];
        let (ada, bob) = (
            server.client(&program.sign_in("ada", &button).await),
            server.client(&program.sign_in("bob", &button).await),
        );
        let pid = inspect(&ada).await["pid"].take();
        let read = |file| Request::tool("file", json!({"path": format!("/proc/{pid}/{file}")}));
        assert!(ada.send(read("environ")).await.value().await.as_str().unwrap().contains(SECRET));
        assert!(bob.send(read("environ")).await.value().await.is_null(), "it was read: is Landlock on?");
        // Nor can a caller who has no variable.
        rig.sync(&server, json!({"anonymous": true})).await;
        assert!(bob.send(read("environ")).await.value().await.is_null());
        assert!(!bob.send(read("cmdline")).await.value().await.as_str().unwrap().contains(SECRET));
    }
}
