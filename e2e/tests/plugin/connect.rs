//! The official clients, on stdio through `connect`, while their server is replaced.

use serde_json::json;
use tokio::process::Command;

use crate::cluster::{Namespace, STDIO, run, tool};
use crate::support::{eventually, require};

/// The client gets the entry that `--print-config` prints, and calls until a file exists.
async fn across_a_rollout(name: &str, fields: &str, [runtime, script]: [&str; 2]) {
    let (namespace, folder) = (Namespace::new(name).await, tempfile::tempdir().unwrap());
    let fields = format!("{STDIO} {fields} env: [{{name: RELEASE, value: one}}], rollout: {{soak: 1s}}");
    let server = namespace.server("shop", &fields).await;
    server.until("Serving").await;
    let entry = namespace.mcp(0, "connect shop --print-config").await.json()["mcpServers"]["shop"].take();

    let (mut client, done) = (Command::new(tool(runtime)), folder.path().join("done"));
    let calls = async { run(client.arg(tool(script)).arg(entry.to_string()).arg(&done), "").await.unwrap() };
    let rollout = async {
        let old = server.pods().await.remove(0);
        eventually(async || require(old.requests().await > 5, "the client has not started")).await;
        server.patch(json!({"env": [{"name": "RELEASE", "value": "two"}]})).await;
        server.until("Serving").await;
        namespace.kubectl(&format!("wait pod {} --for delete --timeout 3m", old.name())).await;
        std::fs::write(&done, "").unwrap();
    };
    assert_eq!(tokio::join!(calls, rollout).0, "one two\n");
}

#[tokio::test]
async fn a_modern_client_sees_no_failure() {
    across_a_rollout("modern", "", ["python/usr/local/bin/python", "python/sdk/stdio_client.py"]).await;
}

#[tokio::test]
async fn nor_does_a_legacy_client_whose_process_goes_with_the_pod() {
    let fields = "args: [--eras, legacy], stdio: {mode: PerCaller},";
    across_a_rollout("legacy", fields, ["node/usr/local/bin/node", "node/sdk/stdio_client.mjs"]).await;
}
