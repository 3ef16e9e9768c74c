//! The official conformance suite, with the Python SDK's fixture server behind the adapter.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use http::Method;
use serde_json::{Value, json};

use crate::cluster::{NODE, Namespace, OPEN, run, tool};
use crate::invalid::manifest;
use crate::proxy::RoundRobin;
use crate::support::clients::{Balancer, Session};
use crate::support::program::{ADAPTER, Log, Program};
use crate::support::tls::Front;
use crate::support::{MODERN, Request, eventually, require};

const LEGACY: &str = "2025-11-25";
const ON_STDIO: &str = "from mcp_everything_server.server import mcp; mcp.run()";
const HEADER_SCENARIOS: [&str; 2] = ["http-header-validation", "http-custom-header-server-validation"];

/// What a shared legacy process gives up, because its questions and log lines name no call.
const NOT_WHEN_SHARED: [&str; 5] = [
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
    "tools-call-elicitation",
    "tools-call-sampling",
    "tools-call-with-logging",
];

/// The scenarios that the suite scores for a revision.
fn scored(revision: &str) -> Vec<String> {
    let path =
        tool(&format!("node/node_modules/@modelcontextprotocol/conformance/requirements/{revision}.yaml"));
    let requirements: Value = serde_yaml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    serde_json::from_value(requirements["server"].clone()).unwrap()
}

/// Why each check failed, from the folder in which the suite leaves one for each scenario.
fn failed_checks(results: &Path) -> Vec<String> {
    let files = results.read_dir().unwrap().map(|it| it.unwrap().path().join("checks.json"));
    let checks =
        files.flat_map(|it| serde_json::from_slice::<Vec<Value>>(&std::fs::read(it).unwrap()).unwrap());
    checks
        .filter(|it| it["status"] == "FAILURE")
        .map(|it| format!("{}: {}", it["id"], it["errorMessage"]))
        .collect()
}

async fn conforms(arrangement: &str, url: &str, legacy_failures: &[&str]) {
    for (revision, total, extra, failures) in
        [(MODERN, 37, &HEADER_SCENARIOS[..], &[][..]), (LEGACY, 30, &[], legacy_failures)]
    {
        let results = tempfile::tempdir().unwrap();
        let mut suite = tokio::process::Command::new(tool("node/usr/local/bin/node"));
        suite.arg(tool("node/node_modules/.bin/conformance")).args([
            "server",
            "--url",
            url,
            "--requirements",
            revision,
        ]);
        let (Ok(output) | Err(output)) = run(suite.arg("--output-dir").arg(results.path()), "").await;
        let passed = |scenario: &str| {
            output
                .lines()
                .any(|line| line.starts_with(&format!("✓ {scenario}: ")) && !line.contains(": 0 passed"))
        };

        let scored = scored(revision);
        let failed: BTreeSet<_> =
            scored.iter().map(String::as_str).chain(extra.iter().copied()).filter(|it| !passed(it)).collect();
        assert_eq!(
            (scored.len(), &failed),
            (total, &failures.iter().copied().collect()),
            "{arrangement}, {revision}: {:?}",
            failed_checks(results.path())
        );
        println!("{arrangement}, {revision}: {}/{total}", total - failed.len());
    }
}

async fn standalone(fields: &str, server: &[&str], legacy_failures: &[&str]) {
    let (file, log) = (tempfile::NamedTempFile::new().unwrap(), Log::default());
    std::fs::write(
        &file,
        manifest(
            "fixture",
            &format!("image: i, command: [c], {OPEN} allowedOrigins: ['http://127.0.0.1:*'], {fields}"),
        ),
    )
    .unwrap();
    let mut adapter = Command::new(ADAPTER);
    adapter
        .args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--file"])
        .arg(file.path())
        .args(server);
    let _adapter = Program::start(&mut adapter, &log);
    let readiness = format!("{}/readyz", log.url("serving probes").await);
    eventually(async || {
        require(Request::bare(Method::GET).send(&readiness).await.status == 200, "not ready")
    })
    .await;
    conforms(&format!("standalone {{{fields}}}"), &log.url("serving MCP").await, legacy_failures).await;
}

#[tokio::test]
async fn standalone_on_each_transport_and_mode() {
    let python = tool("python/usr/local/bin/python");
    let on_stdio = ["--", python.to_str().unwrap(), "-c", ON_STDIO];
    standalone("stdio: {mode: PerCaller}", &on_stdio, &[]).await;
    standalone("stdio: {mode: Shared}", &on_stdio, &NOT_WHEN_SHARED).await;

    // Nothing else listens on this port of the cluster's own loopback.
    let _server = Program::start(
        Command::new(&python).args(["-m", "mcp_everything_server", "--port", "3001"]),
        &Log::default(),
    );
    standalone("transport: streamable-http", &["--upstream", "http://127.0.0.1:3001/mcp"], &[]).await;
}

#[tokio::test]
async fn spread_over_three_replicas_on_each_transport_and_mode() {
    let namespace = Namespace::new("conformance").await;
    for (name, fields, legacy_failures) in [
        ("per-caller", format!("args: [-c, '{ON_STDIO}'], stdio: {{mode: PerCaller}}"), &[][..]),
        ("shared", format!("args: [-c, '{ON_STDIO}']"), &NOT_WHEN_SHARED),
        ("http", "args: [-m, mcp_everything_server, --port, '8080'], transport: streamable-http".into(), &[]),
    ] {
        let common = "image: 'localhost/python-servers:1', command: [python], replicas: 3, allowedOrigins: ['http://127.0.0.1:*']";
        let server = namespace.server(name, &format!("{OPEN} {common}, {fields}")).await;
        server.serving().await;
        // The suite gives one `initialize` 5 s, and for its first a replica may have to start Python twice.
        for pod in server.pods().await {
            Session::open(&Balancer::one(&pod.url())).await;
        }
        conforms(&format!("3 replicas, {name}"), &RoundRobin::over(&server).await.url, legacy_failures).await;
        for pod in server.pods().await {
            assert!(pod.requests().await > 50, "{} took too little of the suite", pod.name());
        }
        namespace.kubectl(&format!("delete mcpsrv {name}")).await;
    }
}

const ORIGINS: &str = "allowedOrigins: ['http://127.0.0.1:*']";

#[tokio::test]
async fn through_a_gateway_of_two_replicas() {
    let namespace = Namespace::new("conformance-gateway").await;
    let gateway = namespace.gateway("gateway", &format!("{OPEN} {ORIGINS}")).await;
    for (name, fields) in [
        ("per-caller", format!("args: [-c, '{ON_STDIO}'], stdio: {{mode: PerCaller}}")),
        ("http", "args: [-m, mcp_everything_server, --port, '8080'], transport: streamable-http".into()),
    ] {
        let common = "image: 'localhost/python-servers:1', command: [python], gateways: [gateway]";
        namespace.server(name, &format!("{OPEN} {common}, {fields}")).await;
        gateway.patch(json!({"members": [{"name": name, "prefix": ""}]})).await;
        gateway.whole().await;
        conforms(&format!("gateway, {name}"), &RoundRobin::over(&gateway).await.url, &[]).await;
        namespace.kubectl(&format!("delete mcpsrv {name}")).await;
    }
}

#[tokio::test]
async fn in_front_of_a_remote_server() {
    // On loopback it would take no other Host header.
    let hosted = format!(
        "from mcp_everything_server.server import mcp; mcp.run('streamable-http', host='{NODE}', port=3002)"
    );
    let _server = Program::start(
        Command::new(tool("python/usr/local/bin/python")).args(["-c", &hosted]),
        &Log::default(),
    );
    let (front, namespace) = (
        Front::start(NODE, &format!("http://{NODE}:3002/mcp")).await,
        Namespace::new("conformance-remote").await,
    );
    let remote = json!({"url": front.url, "ca": front.ca});
    let server =
        namespace.server("hosted", &format!("{OPEN} {ORIGINS}, replicas: 2, remote: {remote}")).await;
    server.serving().await;
    conforms("remote", &RoundRobin::over(&server).await.url, &[]).await;
}
