//! Revisions whose tools raise or hang where the old ones did not.

use std::time::Duration;

use serde_json::json;

use super::{Transport, version};
use crate::cluster::{Namespace, Server};
use crate::support::{Request, connections, eventually, require};

/// Above the second from which a call that is given up counts as hanging.
const PATIENCE: Duration = Duration::from_millis(1500);

/// Calls `echo` with each of these arguments in turn, from before the change until `Ready` has this reason.
async fn under_calls(
    server: &Server<'_>,
    mistakes: &[bool],
    mut change: serde_json::Value,
    reason: &str,
) -> String {
    let call = async |mistake: bool| {
        let reply =
            Request::tool("echo", json!({"mistake": mistake})).send_on(&connections(), &server.url).await;
        reply.ok()?.last().await.get("result").cloned()
    };
    for mistake in mistakes.iter().cycle().take(16) {
        call(*mistake).await.unwrap();
    }
    change["rollout"] = json!({"soak": "10s"});
    server.patch(change).await;
    let calls = async {
        for mistake in mistakes.iter().cycle().take(2000) {
            tokio::join!(tokio::time::timeout(PATIENCE, call(*mistake)), tokio::time::sleep(PATIENCE / 10))
                .0
                .ok();
        }
    };
    tokio::select! {
        () = calls => panic!("there is no verdict"),
        status = server.until(reason) => status.message(),
    }
}

#[tokio::test]
async fn a_tool_that_now_raises_or_hangs_is_rolled_back() {
    let broken = async |how: &str| {
        let namespace = Namespace::new(how).await;
        let server = Transport::Stdio.serving(&namespace, "").await;
        let message = under_calls(&server, &[false], json!({"args": ["--echo", how]}), "ToolFailing").await;
        assert!(message.contains(r#"The tool "echo" gave an error or no answer"#), "{message}");
        assert_eq!(server.status().await.history(), ["1 Passed", "2 Failed ToolFailing"]);
    };
    tokio::join!(broken("raises"), broken("hangs"));
}

#[tokio::test]
async fn a_callers_own_mistakes_condemn_nothing_and_checks_are_audited() {
    let namespace = Namespace::new("mistakes").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    under_calls(&server, &[true, true, true, false], version("2"), "Serving").await;

    server.patch(json!({"env": version("3")["env"], "rollout": {"checks": [{"tool": "absent"}]}})).await;
    server.until("CheckFailed").await;
    eventually(async || {
        let log = namespace.try_kubectl("logs deployment/server-mcp-trial -c adapter", "").await?;
        let is_the_check =
            |line: &str| line.contains(r#""caller":"operator""#) && line.contains(r#""tool":"absent""#);
        require(log.lines().any(is_the_check), &log)
    })
    .await;
}
