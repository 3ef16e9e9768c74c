//! `spec.remote`. Every server here is the test's own, on loopback.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use crate::harness::{Adapter, Setup, fixture};
use crate::mounted::Mounted;
use crate::scripted::{Scripted, respond};
use crate::support::clients::{Balancer, Session, asking, converse, final_value};
use crate::support::issuer::Issuer;
use crate::support::program::{Log, Program};
use crate::support::tls::Front;
use crate::support::{Request, eventually, metrics, require};

struct Hosted {
    front: Front,
    _server: Program,
}

async fn hosted(flags: &str) -> Hosted {
    let log = Log::default();
    let server = Program::start(
        Command::new(fixture()).args(["--listen", "127.0.0.1:0"]).args(flags.split(' ')),
        &log,
    );
    let listening = log.line(|line| line["fixture"] == "listening").await;
    Hosted { front: Front::start("127.0.0.1", listening["detail"].as_str().unwrap()).await, _server: server }
}

fn rules(internal: &[&str]) -> Value {
    json!({"remotes": {"allowed": ["*"], "internal": internal}})
}

async fn in_a_pod(policy: &Mounted, remote: Value) -> Adapter {
    policy.mount(Setup::alone(), json!({"remote": remote})).start().await
}

#[tokio::test]
async fn clients_of_each_era_use_a_remote_server_of_each_era() {
    for era in ["modern", "legacy"] {
        let (Hosted { front, _server }, policy) =
            (hosted(&format!("--eras {era}")).await, Mounted::new(rules(&["127.0.0.1"])));
        let adapter = in_a_pod(&policy, json!({"url": front.url, "ca": front.ca})).await;
        adapter.until_readiness("ready").await;
        let (one, arguments) = (Balancer::one(&adapter.url), json!({"tag": "t"}));
        assert_eq!(
            final_value(&converse(&one, asking("ask", arguments.clone())).await),
            &json!(["t"]),
            "{era}"
        );
        let session = Session::open(&one).await;
        assert_eq!(
            final_value(&session.converse(&one, session.tool("ask", arguments)).await),
            &json!(["t"]),
            "{era}"
        );
    }
}

#[tokio::test]
async fn it_gets_its_own_credential_and_learns_of_the_caller_only_if_asked() {
    let (Hosted { front, _server }, issuer) =
        (hosted("--require-authorization s3cret").await, Issuer::start("127.0.0.1").await);
    for send_caller in [false, true] {
        let header =
            json!({"name": "Authorization", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}});
        let remote =
            json!({"url": front.url, "ca": front.ca, "headers": [header], "sendCaller": send_caller});
        let auth = format!("{{oidc: [{}]}}", issuer.provider(""));
        let mut setup = Setup::alone()
            .spec(&format!("remote: {remote}, auth: {auth}, access: [{{everyone: true, tools: ['*']}}]"));
        setup.command.env("MCP_HEADER_AUTHORIZATION", "s3cret");
        let token = issuer.token(json!({"sub": "ada"}));
        let seen =
            setup.ready().await.send(Request::tool("inspect", json!({})).bearer(&token)).await.value().await;
        assert_eq!(seen["meta"]["dev.mcp-operator/caller"]["subject"] == "ada", send_caller, "{seen}");
        assert!(
            !seen.to_string().contains(&token)
                && front.url.contains(seen["headers"]["host"].as_str().unwrap())
        );
        assert!(seen["headers"]["user-agent"].as_str().unwrap().starts_with("mcp-adapter/"));
    }
}

#[tokio::test]
async fn it_sees_no_connection_until_the_policy_allows_one_and_none_is_kept_afterwards() {
    let (Hosted { front, _server }, policy) = (hosted("--eras modern").await, Mounted::new(json!({})));
    let adapter = in_a_pod(&policy, json!({"url": front.url, "ca": front.ca})).await;
    adapter.until_readiness("remotes.allowed does not list its host").await;
    policy.set(rules(&["*", "0.0.0.0/0"]));
    adapter.until_readiness("loopback, link-local or metadata").await;
    assert_eq!(front.connections(), 0);

    policy.set(rules(&["127.0.0.0/8"]));
    adapter.until_readiness("ready").await;
    let call = adapter.waiting_call().await;
    policy.set(rules(&[]));
    assert!(call.error().await.2.contains("outcome is unknown"));
    let (before, (status, _, message)) =
        (front.connections(), adapter.send(Request::tool("echo", json!({}))).await.error().await);
    assert!(
        status == 503 && message.contains("not allowed here") && front.connections() == before,
        "{message}"
    );
}

#[tokio::test]
async fn a_name_that_leads_to_loopback_is_refused_though_it_is_listed() {
    let (server, policy) = (Scripted::start(|_, _| None).await, Mounted::new(rules(&["localhost"])));
    let adapter = in_a_pod(&policy, json!({"url": server.url.replace("127.0.0.1", "localhost")})).await;
    adapter.until_readiness("loopback, link-local or metadata").await;
    assert_eq!(server.state.lock().requests, 0);
}

#[tokio::test]
async fn what_is_wrong_with_a_url_is_named() {
    let (Hosted { front, _server }, policy) =
        (hosted("--eras modern").await, Mounted::new(rules(&["127.0.0.0/8", "::1"])));
    let (other, target) = (Front::start("127.0.0.1", &front.url).await, Scripted::start(|_, _| None).await);
    let location = target.url.clone();
    let moved = Scripted::start(move |_, _| Some(respond(307, &[("location", &location)], ""))).await;
    let page = Scripted::start(|_, _| Some(respond(200, &[("content-type", "text/html")], "<html>"))).await;
    let locked = Scripted::start(|_, _| Some(respond(403, &[], ""))).await;
    for (remote, cause) in [
        (json!({"url": front.url, "ca": other.ca}), "unknown authority"),
        (
            json!({"url": front.url.replace("127.0.0.1", "[::ffff:127.0.0.1]"), "ca": front.ca}),
            "for another name",
        ),
        (json!({"url": page.url.replace("http:", "https:")}), "does not speak TLS"),
        (json!({"url": moved.url}), "redirect, which is never followed"),
        (json!({"url": page.url}), "as an MCP server does"),
        (json!({"url": locked.url}), "HTTP 403"),
    ] {
        in_a_pod(&policy, remote).await.until_readiness(cause).await;
    }
    assert_eq!(target.state.lock().requests, 0);
}

#[tokio::test]
async fn through_an_outage_the_replica_stays_ready_and_says_why_calls_fail() {
    for era in ["modern", "legacy"] {
        let (Hosted { front, _server }, policy) =
            (hosted(&format!("--eras {era}")).await, Mounted::new(rules(&["127.0.0.1"])));
        let adapter = in_a_pod(&policy, json!({"url": front.url, "ca": front.ca})).await;
        adapter.until_readiness("ready").await;
        front.set_down(true);
        eventually(async || {
            let (status, _, message) = adapter.send(Request::tool("echo", json!({}))).await.error().await;
            require(status == 503 && message.contains("does not accept connections"), message)
        })
        .await;
        metrics::until(&adapter.admin, "mcp_adapter_server_up", 0.0).await;
        adapter.until_readiness("ready").await;
        front.set_down(false);
        eventually(async || require(adapter.send(Request::tool("echo", json!({}))).await.status == 200, era))
            .await;
        assert_eq!(adapter.counter("mcp_adapter_server_failures_total").await, 0);
    }
}

#[tokio::test]
async fn its_429_passes_and_its_refusal_of_the_credential_does_not() {
    let status = Arc::new(AtomicU16::new(0));
    let (asked, policy) = (status.clone(), Mounted::new(rules(&["127.0.0.1"])));
    let server = Scripted::start(move |seen, _| {
        let headers =
            [("retry-after", "7"), ("www-authenticate", "Bearer resource_metadata=\"https://a.test\"")];
        seen.is("tools/call").then(|| respond(asked.load(Ordering::Relaxed), &headers, seen.error("No")))
    })
    .await;
    let adapter = in_a_pod(&policy, json!({"url": server.url})).await;
    for (sent, expected) in [(401, 502), (403, 502), (429, 429)] {
        status.store(sent, Ordering::Relaxed);
        let reply = adapter.send(Request::tool("count", json!({}))).await;
        let passed = (reply.status, reply.header("retry-after"), reply.header("www-authenticate"));
        assert_eq!(passed, (expected, (sent == 429).then_some("7"), None));
    }
}
