//! The official clients, over a legacy stdio server, a modern HTTP one and a remote one. Each call asks a question.

use std::process::Stdio;

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::cluster::{NODE, Namespace, OPEN, Server, tool};
use crate::support::program::{Log, Program};
use crate::support::tls::Front;
use crate::support::{eventually, require};

const CLIENTS: [[&str; 2]; 2] = [
    ["node/usr/local/bin/node", "node/sdk/steady_client.mjs"],
    ["python/usr/local/bin/python", "python/sdk/steady_client.py"],
];
const TOOLS: [&str; 3] = ["old_ask", "new_ask", "hosted_ask"];

/// For each client, the lines that it has printed.
#[derive(Default)]
struct Calls([Mutex<Vec<String>>; 2]);

impl Calls {
    /// Waits until each client has called each tool with success again, and gives the failures since the last time.
    async fn failures(&self) -> Vec<String> {
        let marks = self.0.each_ref().map(|lines| lines.lock().len());
        eventually(async || {
            let has_all = |(lines, mark): (&Mutex<Vec<String>>, usize)| {
                TOOLS.iter().all(|tool| {
                    lines.lock()[mark..].iter().filter(|it| **it == format!("{tool} ok")).count() > 1
                })
            };
            require(
                self.0.iter().zip(marks).all(has_all),
                self.0.each_ref().map(|it| it.lock().last().cloned()),
            )
        })
        .await;
        let all = Vec::from_iter(self.0.iter().flat_map(|lines| std::mem::take(&mut *lines.lock())));
        let failures = Vec::from_iter(all.iter().filter(|it| !it.ends_with(" ok")).cloned());
        println!("{} of {} calls failed", failures.len(), all.len());
        failures
    }
}

async fn roll(server: &Server<'_>) {
    let old = server.pods().await;
    server.patch(json!({"pod": {"labels": {"rolled": "yes"}}})).await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
    for pod in old {
        server.namespace.kubectl(&format!("wait pod {} --for delete --timeout 3m", pod.name())).await;
    }
}

#[tokio::test]
async fn a_killed_member_fails_no_call_to_another_and_a_rollout_fails_none() {
    // Nothing else listens on this port of the cluster's own loopback.
    let mut hosted = std::process::Command::new(tool(CLIENTS[0][0]));
    let _hosted = Program::start(hosted.arg(tool("node/sdk/legacy_server.mjs")).arg("http"), &Log::default());
    let (front, namespace) =
        (Front::start(NODE, "http://127.0.0.1:8000/mcp").await, Namespace::new("fleet").await);
    let common = format!("{OPEN} gateways: [tools], rollout: {{soak: 1s}}");
    let node =
        |script| format!("{common}, image: 'localhost/node-servers:1', command: [node, /sdk/{script}]");
    let members = [
        namespace.server("old", &format!("{}, stdio: {{mode: PerCaller}}", node("legacy_server.mjs"))).await,
        namespace
            .server(
                "new",
                &format!(
                    "{}, args: [http], transport: streamable-http, http: {{port: 8000}}",
                    node("modern_server.mjs")
                ),
            )
            .await,
        namespace
            .server("hosted", &format!("{common}, remote: {}", json!({"url": front.url, "ca": front.ca})))
            .await,
    ];
    let gateway = namespace
        .gateway("tools", &format!("{OPEN} members: [{{selector: {{}}}}], rollout: {{soak: 1s}}"))
        .await;
    futures::future::join_all(members.iter().map(|it| it.until("Serving"))).await;
    assert_eq!(gateway.whole().await.0["members"].as_array().unwrap().len(), 3);

    let (calls, folder) = (Calls::default(), tempfile::tempdir().unwrap());
    let done = folder.path().join("done");
    let client = async |([runtime, script], printed): ([&str; 2], &Mutex<Vec<String>>)| {
        let mut command = Command::new(tool(runtime));
        let command = command.arg(tool(script)).arg(&gateway.url).arg(&done).kill_on_drop(true);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            printed.lock().push(line);
        }
        assert!(child.wait().await.unwrap().success() && done.exists(), "{script}");
    };
    let changes = async {
        assert_eq!(calls.failures().await, [""; 0]);
        let pod = members[1].pods().await.remove(0);
        for container in ["adapter", "server"] {
            pod.process(container).signal(Signal::KILL);
        }
        eventually(async || require(members[1].pods().await[0].restarts() > 1, "not restarted")).await;
        gateway.whole().await;
        let failures = calls.failures().await;
        assert!(failures.iter().all(|it| it.starts_with("new_ask") && it.contains("/new: ")), "{failures:?}");

        futures::future::join_all(members.iter().map(roll)).await;
        assert_eq!(calls.failures().await, [""; 0]);
        roll(&gateway).await;
        assert_eq!(calls.failures().await, [""; 0]);
        std::fs::write(&done, "").unwrap();
    };
    tokio::join!(futures::future::join_all(CLIENTS.into_iter().zip(&calls.0).map(client)), changes);
}
