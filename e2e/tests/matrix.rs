//! The official SDKs' clients against their servers, in every pairing of eras, on three replicas.
//!
//! Each client lists, calls, answers questions, gets progress, cancels and hears a change.

use tokio::process::Command;

use crate::cluster::{Namespace, OPEN, run, tool};
use crate::proxy::RoundRobin;
use crate::support::{eventually, require};

/// Each two-step call takes two or three requests, so this many start on every replica and end on another.
const QUESTIONS: usize = 12;

/// `speaks` says whether the server has the legacy era, and the modern one.
async fn every_cell(name: &str, image: &str, command: &str, speaks: (bool, bool)) {
    let namespace = Namespace::new(name).await;
    for (arrangement, fields) in [
        ("shared", "args: [stdio]"),
        ("per-caller", "args: [stdio], stdio: {mode: PerCaller}"),
        ("http", "args: [http], transport: streamable-http, http: {port: 8000}"),
    ] {
        let server = namespace
            .server(
                arrangement,
                &format!("{OPEN} replicas: 3, image: '{image}', command: [{command}], {fields}"),
            )
            .await;
        server.serving().await;
        let proxy = RoundRobin::over(&server).await;
        for (runtime, script, process_is_legacy) in [
            ("node/usr/local/bin/node", "node/sdk/legacy_client.mjs", speaks.0),
            ("python/usr/local/bin/python", "python/sdk/modern_client.py", !speaks.1),
        ] {
            // A legacy process that all callers share is told that it may ask nothing.
            let questions = if arrangement == "shared" && process_is_legacy { 0 } else { QUESTIONS };
            let tag = format!("{arrangement}:{script}");
            run(
                Command::new(tool(runtime)).arg(tool(script)).args([
                    &proxy.url,
                    &tag,
                    &questions.to_string(),
                ]),
                "",
            )
            .await
            .unwrap();
            let logs = format!("logs -l mcp-operator.dev/server={arrangement} -c server --tail=-1");
            eventually(async || {
                require(namespace.kubectl(&logs).await.contains(&format!("cancelled {tag}")), &tag)
            })
            .await;
        }
        namespace.kubectl(&format!("delete mcpsrv {arrangement}")).await;
    }
}

#[tokio::test]
async fn a_legacy_only_server() {
    every_cell("legacy-only", "localhost/node-servers:1", "node, /sdk/legacy_server.mjs", (true, false))
        .await;
}

#[tokio::test]
async fn a_modern_only_server() {
    every_cell("modern-only", "localhost/node-servers:1", "node, /sdk/modern_server.mjs", (false, true))
        .await;
}

#[tokio::test]
async fn a_dual_era_server_with_the_python_sdks_default_request_state_key() {
    every_cell("dual-era", "localhost/python-servers:1", "python, /sdk/dual_server.py", (true, true)).await;
}
