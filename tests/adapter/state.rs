//! A caller's state is theirs, and stays.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::auth::{EVERYTHING, guarded};
use crate::harness::{Setup, until_gone};
use crate::scripted::{Scripted, respond};
use crate::support::clients::{Balancer, Session, asking};
use crate::support::{Request, eventually, metrics, require};

#[tokio::test]
async fn it_survives_their_own_cancellation_and_parallel_calls() {
    for (kind, mode) in [("--eras legacy", "PerCaller"), ("--eras legacy --listen 127.0.0.1:0", "Shared")] {
        let (adapter, issuer) = guarded(kind, "", &format!("{EVERYTHING}, stdio: {{mode: {mode}}}")).await;
        let [ada, bob] = ["ada", "bob"]
            .map(|name| Balancer::one(&adapter.url).with_token(&issuer.token(json!({"sub": name}))));
        let remember = async |caller: &Balancer, value: u64| {
            caller.send(asking("remember", json!({"value": value}))).await.value().await
        };
        assert_eq!([remember(&ada, 1).await, remember(&bob, 9).await], [Value::Null, Value::Null]);

        let mut given_up = ada.send(asking("wait", json!({"for": "/never"}))).await;
        given_up.next().await.unwrap();
        drop(given_up);
        adapter.until_cancelled().await;
        assert_eq!(join_all([1; 4].map(|value| remember(&ada, value))).await, [1; 4], "{kind}");
        assert_eq!(remember(&bob, 9).await, 9, "{kind}");
    }
}

#[tokio::test]
async fn each_process_has_folders_that_its_siblings_cannot_read_and_that_go_with_it() {
    let adapter = Setup::new("--eras legacy").per_caller("").ready().await;
    let replica = Balancer::one(&adapter.url);
    let (own, sibling) = (Session::open(&replica).await, Session::open(&replica).await);
    let call = async |session: &Session, tool, arguments| {
        adapter.send(session.tool(tool, arguments)).await.value().await
    };
    let mut files = Vec::new();
    for name in ["HOME", "TMPDIR"] {
        let folder = call(&own, "variable", json!({"name": name})).await;
        assert_ne!(folder, call(&sibling, "variable", json!({"name": name})).await);
        let file = json!({"path": format!("{}/note", folder.as_str().unwrap())});
        assert_eq!(call(&own, "write", file.clone()).await, true);
        assert_eq!(call(&own, "file", file.clone()).await, "x");
        assert_eq!(call(&sibling, "file", file.clone()).await.is_null(), has_landlock());
        files.push(file);
    }

    let pid = call(&own, "inspect", json!({})).await["pid"].take();
    adapter.send(own.within(Request::bare(http::Method::DELETE))).await;
    until_gone(&pid).await;
    let exists = |file: &Value| std::fs::exists(file["path"].as_str().unwrap()).unwrap();
    eventually(async || require(!files.iter().any(exists), &files)).await;
}

/// In the version of Linux 5.19.
fn has_landlock() -> bool {
    use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::Refer).and_then(Ruleset::create).is_ok()
}

#[tokio::test]
async fn a_callers_refused_credential_is_no_fault_of_the_server() {
    for method in ["initialize", "tools/call"] {
        let server = Scripted::start(move |seen, _| {
            (seen.is(method) && seen.headers.contains_key("x-key")).then(|| respond(401, &[], ""))
        })
        .await;
        let spec = "auth: {anonymous: true}, transport: streamable-http, http: {forwardHeaders: [X-Key]}";
        let adapter = Setup::upstream(&server.url).spec(spec).ready().await;
        let call = Request::tool("count", json!({}));
        let (status, _, message) = adapter.send(call.clone().header("x-key", "wrong")).await.error().await;
        assert!(status == 403 && message.contains("HTTP 401"), "{method}: {message}");
        assert_eq!(adapter.send(call).await.value().await, 1);
        assert_eq!(metrics::value(&adapter.admin, "mcp_adapter_faults_total").await, 0.0);
    }
}
