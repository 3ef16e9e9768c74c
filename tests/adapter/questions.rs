//! A server's questions, across eras.

use serde_json::json;

use crate::harness::Setup;
use crate::support::Request;
use crate::support::clients::{Balancer, Session, asking, final_value, retry};

fn legacy_process(limits: &str) -> Setup {
    Setup::new("--eras legacy")
        .spec(&format!("auth: {{anonymous: true}}, stdio: {{mode: PerCaller}}, limits: {{{limits}}}"))
}

#[tokio::test]
async fn a_parked_call_is_asked_again_until_answered_and_only_once() {
    let adapter = legacy_process("").ready().await;
    let call = asking("ask", json!({"tag": "t"}));
    let first = adapter.send(call.clone()).await.result().await;
    let unanswered = retry(&call, &first).edit(|body| body["params"]["inputResponses"] = json!({}));
    let second = adapter.send(unanswered).await.result().await;
    assert_eq!(second["inputRequests"], first["inputRequests"]);

    let answered =
        retry(&call, &second).edit(|body| body["params"]["_meta"]["progressToken"] = json!("second"));
    let heard = adapter.send(answered.clone()).await.all().await;
    assert_eq!(
        (&heard[0]["params"]["progressToken"], final_value(&heard)),
        (&json!("second"), &json!(["t"]))
    );
    assert!(adapter.send(answered).await.error().await.2.contains("no longer waiting"));
    assert_eq!(adapter.calls_so_far().await, 1);
}

#[tokio::test]
async fn a_parked_call_that_nobody_comes_back_for_expires_and_frees_its_process() {
    let adapter = legacy_process("timeout: 3s").ready().await;
    let call = asking("ask", json!({"tag": "t"}));
    let result = adapter.send(call.clone()).await.result().await;
    adapter.log.line(|line| line["detail"]["error"]["message"] == "The client did not answer in time").await;
    assert!(adapter.send(retry(&call, &result)).await.error().await.2.contains("no longer waiting"));
    assert_eq!(adapter.tool("echo", json!({"a": 1})).await["a"], 1);
}

#[tokio::test]
async fn a_client_is_never_asked_what_it_cannot_answer_or_what_may_be_for_another() {
    let question = json!({"method": "elicitation/create"});
    let private = legacy_process("").ready().await;
    assert_eq!(private.tool("request", question.clone()).await["error"]["code"], -32601);

    let shared = Setup::new("--eras legacy").ready().await;
    let session = Session::open(&Balancer::one(&shared.url)).await;
    for call in [asking("request", question.clone()), session.tool("request", question)] {
        assert_eq!(shared.send(call).await.value().await["error"]["code"], -32601);
    }
}

#[tokio::test]
async fn a_token_that_was_changed_or_moved_gets_a_clear_refusal() {
    let adapter = Setup::new("").ready().await;
    let call = asking("ask", json!({"tag": "t"}));
    let result = adapter.send(call.clone()).await.result().await;
    let state = result["requestState"].as_str().unwrap();
    assert!(!state.contains("only-"));
    for refused in [
        retry(&call, &result).edit(|body| body["params"]["requestState"] = json!(format!("{state}A"))),
        retry(&asking("echo", json!({})), &result),
        Request::modern("tasks/get", json!({"taskId": state})),
    ] {
        let (_, code, message) = adapter.send(refused).await.error().await;
        assert!(
            code == -32602 && message.contains("was changed, or was issued to another caller"),
            "{message}"
        );
    }

    let replicas = Balancer::one(&adapter.url);
    let (asked, stranger) = (Session::open(&replicas).await, Session::open(&replicas).await);
    let mut stream = adapter.send(asked.tool("ask", json!({"tag": "t"}))).await;
    let question = stream.next().await.unwrap();
    assert_eq!(adapter.send(stranger.answer(&question)).await.status, 400);
    assert_eq!(adapter.send(asked.answer(&question)).await.status, 202);
    assert_eq!(stream.value().await, json!(["t"]));
}

#[tokio::test]
async fn a_legacy_clients_refusal_ends_the_call_and_a_server_cannot_ask_for_ever() {
    let adapter = Setup::new("").ready().await;
    let replicas = Balancer::one(&adapter.url);
    let session = Session::open(&replicas).await;
    let mut stream = adapter.send(session.tool("ask", json!({}))).await;
    let id = stream.next().await.unwrap()["id"].take();
    adapter
        .send(session.within(Request::post(
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": -1, "message": "No"}}),
        )))
        .await;
    assert_eq!(stream.error().await, (200, -1, "No".into()));

    let heard = session.converse(&replicas, session.tool("ask", json!({"times": 1000}))).await;
    assert!(heard.last().unwrap()["error"]["message"].as_str().unwrap().contains("after 32 rounds"));
}

#[tokio::test]
async fn a_process_that_dies_while_the_client_thinks_fails_the_call_at_once() {
    let adapter = Setup::new("").ready().await;
    let session = Session::open(&Balancer::one(&adapter.url)).await;
    let mut stream = adapter.send(session.tool("ask", json!({}))).await;
    stream.next().await.unwrap();
    adapter.send(Request::tool("crash", json!({}))).await.error().await;
    assert!(stream.error().await.2.contains("outcome is unknown"));
}

#[tokio::test]
async fn the_next_turn_on_a_process_waits_until_a_cancellation_was_read() {
    let adapter = legacy_process("").ready().await;
    let pid = adapter.pid().await;
    drop(adapter.waiting_call().await);
    adapter.tool("echo", json!({})).await;
    adapter.calls_so_far().await;
    let received = adapter.log.lines(|line| line["pid"] == pid && line["fixture"] == "received");
    let methods: Vec<_> = received.iter().filter_map(|line| line["detail"]["method"].as_str()).collect();
    assert!(
        methods.windows(3).any(|three| three == ["notifications/cancelled", "ping", "tools/call"]),
        "{methods:?}"
    );
}
