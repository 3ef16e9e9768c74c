//! A stdio server's processes: probing them, surviving them and cleaning up after them.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Setup, signal, until_gone};
use crate::support::Request;

#[tokio::test]
async fn the_probe_survives_servers_that_ignore_it_or_die_of_it() {
    for unknown in ["ignore", "die", "die-on-next-line"] {
        let adapter = Setup::new(&format!("--eras legacy --unknown {unknown}")).ready().await;
        let pid = adapter.pid().await;
        let unknown_method = adapter.send(Request::modern("example/unknown", json!({}))).await.error().await;
        assert!(matches!(unknown_method, (404, -32601, _)));
        assert_eq!(adapter.pid().await, pid, "no client may kill a shared process with an unknown method");
    }
}

#[tokio::test]
async fn a_dual_era_server_is_spoken_to_as_modern_however_slowly_it_starts() {
    let adapter = Setup::new("--eras dual --wait-for FOLDER/release").start().await;
    // This waits for longer than the adapter waits for an answer to server/discover.
    let (status, _, message) = adapter.send(Request::tool("echo", json!({}))).await.error().await;
    assert!(status == 503 && message.contains("starting"), "{message}");
    adapter.release();
    adapter.until_readiness("ready").await;
    assert_eq!(adapter.tool("inspect", json!({})).await["modern"], true);
    assert_eq!(adapter.counter("mcp_adapter_process_starts_total").await, 1);
}

#[tokio::test]
async fn a_program_that_never_answers_is_given_up_on() {
    let adapter = Setup::new("--wait-for /never").spec("startupTimeout: 1s").start().await;
    adapter.until_readiness("no MCP answer within startupTimeout").await;
}

#[tokio::test]
async fn banners_on_stdout_and_a_flood_on_stderr_do_no_harm() {
    let adapter = Setup::new("--banner Welcome!$Starting...").ready().await;
    assert_eq!(adapter.tool("noise", json!({})).await, "quiet");
    assert_eq!(adapter.counter("mcp_adapter_stray_lines_total").await, 4);
}

#[tokio::test]
async fn an_answer_that_is_not_json_fails_its_call_at_once() {
    let adapter = Setup::new("").ready().await;
    assert!(matches!(
        adapter.send(Request::tool("not-json", json!({}))).await.error().await,
        (502, -31502, _)
    ));
}

#[tokio::test]
async fn a_dead_process_fails_its_calls_turns_readiness_off_and_is_replaced() {
    let setup = Setup::new("--wait-for FOLDER/start");
    let start = setup.folder.path().join("start");
    std::fs::write(&start, "").unwrap();
    let adapter = setup.ready().await;
    let (pid, daemon) = (adapter.pid().await, adapter.tool("daemon", json!({})).await);
    let call = adapter.waiting_call().await;

    std::fs::remove_file(&start).unwrap();
    signal(&pid, Signal::KILL);
    let (_, _, message) = call.error().await;
    assert_eq!(message, "The server was killed by signal 9 during the request, so its outcome is unknown");
    adapter.until_readiness("killed by signal 9").await;
    until_gone(&pid).await;
    until_gone(&daemon).await;

    std::fs::write(&start, "").unwrap();
    adapter.until_readiness("ready").await;
    assert_ne!(adapter.pid().await, pid);
    assert_eq!(adapter.calls_so_far().await, 4, "the interrupted call must not be replayed");
}

#[tokio::test]
async fn nothing_outlives_the_adapter_however_it_ends() {
    for ending in [Signal::TERM, Signal::KILL] {
        let mut adapter = Setup::new("").ready().await;
        let (pid, daemon) = (adapter.pid().await, adapter.tool("daemon", json!({})).await);
        adapter.program.signal(ending);
        adapter.program.exit().await;
        until_gone(&pid).await;
        until_gone(&daemon).await;
    }
}

#[tokio::test]
async fn a_response_that_a_log_line_quotes_answers_no_call() {
    let adapter = Setup::new("").ready().await;
    assert_eq!(adapter.tool("log-a-response", json!({})).await, "own");
}
