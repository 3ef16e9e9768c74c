//! `stdio.mode: PerCaller`.

use http::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Adapter, Setup, signal, until_gone};
use crate::support::Request;
use crate::support::clients::{Balancer, Session, initialize};

async fn session_and_pid(adapter: &Adapter) -> (Session, Value) {
    let session = Session::open(&Balancer::one(&adapter.url)).await;
    let pid = adapter.send(session.tool("inspect", json!({}))).await.value().await["pid"].take();
    (session, pid)
}

async fn ping(adapter: &Adapter, session: &Session) -> u16 {
    adapter.send(session.request("ping", json!({}))).await.status
}

#[tokio::test]
async fn a_session_whose_process_is_gone_gets_404_and_a_new_handshake_works() {
    let adapter = Setup::new("--eras legacy").per_caller("").ready().await;
    let ((killed, killed_pid), (deleted, deleted_pid)) =
        (session_and_pid(&adapter).await, session_and_pid(&adapter).await);
    let mut stream = adapter.send(killed.stream()).await;

    signal(&killed_pid, Signal::KILL);
    assert_eq!(stream.next().await, None);
    assert_eq!((ping(&adapter, &killed).await, ping(&adapter, &deleted).await), (404, 200));
    assert_eq!(adapter.send(deleted.within(Request::bare(Method::DELETE))).await.status, 200);
    until_gone(&deleted_pid).await;
    assert_eq!(ping(&adapter, &deleted).await, 404);
    session_and_pid(&adapter).await;
}

#[tokio::test]
async fn the_longest_idle_process_makes_room_and_a_busy_one_never_does() {
    let adapter = Setup::new("--eras legacy").per_caller("maxProcesses: 2").ready().await;
    let ((first, _), (second, second_pid)) =
        (session_and_pid(&adapter).await, session_and_pid(&adapter).await);
    adapter.send(first.tool("echo", json!({}))).await.value().await;
    let (third, _) = session_and_pid(&adapter).await;
    until_gone(&second_pid).await;
    assert_eq!((ping(&adapter, &first).await, ping(&adapter, &second).await), (200, 404));

    let wait = |session: &Session| adapter.send(session.tool("wait", json!({"for": "/never"})));
    let _busy = (wait(&first).await, wait(&third).await);
    let (status, _, message) = adapter.send(initialize("2025-11-25", json!({}))).await.error().await;
    assert!(status == 503 && message.contains("spec.stdio.maxProcesses"), "{message}");
}

#[tokio::test]
async fn an_idle_process_is_stopped_unless_its_client_is_listening() {
    let adapter = Setup::new("--eras legacy").per_caller("idleTimeout: 4s").ready().await;
    let (listening, _) = session_and_pid(&adapter).await;
    let _stream = adapter.send(listening.stream()).await;
    let ((idle, idle_pid), modern_pid) = (session_and_pid(&adapter).await, adapter.pid().await);
    until_gone(&idle_pid).await;
    until_gone(&modern_pid).await;
    assert_eq!((ping(&adapter, &idle).await, ping(&adapter, &listening).await), (404, 200));
    assert_ne!(adapter.pid().await, modern_pid);
}

#[tokio::test]
async fn a_callers_own_process_can_send_it_log_lines() {
    for kind in ["--eras modern", "--eras legacy"] {
        let adapter = Setup::new(kind).per_caller("").ready().await;
        let (session, _) = session_and_pid(&adapter).await;
        let work = json!({"steps": 1});
        for call in
            [session.tool("work", work.clone()), Request::tool("work", work).meta("logLevel", json!("info"))]
        {
            assert_eq!(adapter.send(call).await.all().await[1]["method"], "notifications/message", "{kind}");
        }
    }
}
