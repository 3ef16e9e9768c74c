//! TLS, routes, and a client from outside.

use std::path::Path;
use std::process::Command as Spawn;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::cluster::{Namespace, OPEN, STDIO, run, tool};
use crate::invalid::manifest;
use crate::support::program::{ADAPTER, Log, Program};
use crate::support::{eventually, require};

const ROUTE: &str = "expose: {host: mcp.example.com, path: /inventory/mcp, parentRefs: [{name: public, namespace: infra, sectionName: https}]}";

/// Writes a new `tls.crt` and `tls.key` for `host`.
pub fn certify(folder: &Path, host: &str) {
    let identity = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
    std::fs::write(folder.join("tls.crt"), identity.cert.pem()).unwrap();
    std::fs::write(folder.join("tls.key"), identity.signing_key.serialize_pem()).unwrap();
}

#[tokio::test]
async fn tls_changes_the_url_and_a_renewed_certificate_needs_no_restart() {
    let (namespace, folder) = (Namespace::new("tls").await, tempfile::tempdir().unwrap());
    let host = format!("server.{}.svc", namespace.0);
    let renew = async || {
        certify(folder.path(), &host);
        namespace
            .apply(
                &namespace
                    .kubectl(&format!(
                        "create secret generic tls --from-file {} --dry-run=client -o yaml",
                        folder.path().display()
                    ))
                    .await,
            )
            .await;
    };
    let until_trusted = async || {
        let curl = async || {
            let flags = [
                "--fail",
                "--silent",
                "--show-error",
                "--max-time",
                "5",
                "-X",
                "OPTIONS",
                &format!("https://{host}/mcp"),
                "--cacert",
            ]
            .map(String::from);
            run(Command::new("curl").args(flags).arg(folder.path().join("tls.crt")), "").await
        };
        eventually(curl).await
    };
    let server = namespace.server("server", &format!("{STDIO} {OPEN} rollout: {{soak: 1s}}")).await;
    server.serving().await;
    server.patch(json!({"tls": {"secretName": "tls"}})).await;
    server.until("SecretMissing").await;
    namespace.kubectl("create secret generic tls --from-literal cert.pem=x").await;
    server.until("SecretKeyMissing").await;
    renew().await;
    until_trusted().await;
    let status = server.until("Serving").await;
    assert_eq!(
        (&status.0["url"], status.history()),
        (&json!(format!("https://{host}/mcp")), vec!["1 Passed".to_owned()])
    );

    let pod = server.pods().await.remove(0);
    renew().await;
    until_trusted().await;
    assert_eq!(server.pods().await[0].0["status"]["containerStatuses"], pod.0["status"]["containerStatuses"]);
}

#[tokio::test]
async fn a_route_waits_for_the_gateway_api_fits_its_schema_and_gives_way_to_an_ingress() {
    let namespace = Namespace::new("route").await;
    let server = namespace.server("server", &format!("{STDIO} {OPEN} {ROUTE}")).await;
    server.until("GatewayApiMissing").await;
    eventually(async || require(server.status().await.holds("Available"), "the route holds the server up"))
        .await;

    // This takes any HTTPRoute. The real schema comes from its npm package, below.
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "httproutes.gateway.networking.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
        "spec": {"group": "gateway.networking.k8s.io", "scope": "Namespaced", "names": {"kind": "HTTPRoute", "plural": "httproutes"}, "versions": [version]}});
    namespace.apply(&crd.to_string()).await;
    assert_eq!(server.until("AwaitingRoute").await.0["publicUrl"], "https://mcp.example.com/inventory/mcp");
    let answer = async |status: &str, reason: &str| {
        let condition = json!({"type": "Accepted", "status": status, "reason": reason});
        let parent =
            json!({"parentRef": {"name": "public", "namespace": "infra"}, "conditions": [condition]});
        let patch = json!({"status": {"parents": [parent]}});
        namespace.kubectl(&format!("patch httproute server --type merge -p {patch}")).await;
    };
    let route = async || namespace.read("apis/gateway.networking.k8s.io/v1", "httproutes/server").await;
    run(
        Command::new(tool("node/usr/local/bin/node")).arg(tool("node/sdk/check_route.mjs")),
        &route().await.to_string(),
    )
    .await
    .unwrap();

    answer("False", "UnsupportedValue").await;
    assert!(server.until("RouteRefused").await.message().contains("spec.expose.timeouts: false"));
    answer("True", "Accepted").await;
    server.until("Serving").await;

    server.patch(json!({"expose": {"parentRefs": null, "ingress": {"className": "absent", "tlsSecretName": "public"}}})).await;
    // Another test may have made a class.
    let message = server.until("AwaitingRoute").await.message();
    assert!(
        ["has no IngressClass", "No controller has taken"].iter().any(|it| message.contains(it)),
        "{message}"
    );
    eventually(async || require(route().await.is_null(), "the HTTPRoute remains")).await;
    assert_eq!(
        namespace.get("ingress server").await["spec"]["tls"],
        json!([{"hosts": ["mcp.example.com"], "secretName": "public"}])
    );
    namespace.kubectl("delete crd httproutes.gateway.networking.k8s.io").await;
}

#[tokio::test]
async fn a_client_with_only_the_url_and_its_secret_signs_in_and_streams_through_nginx() {
    // Nothing else listens on these ports of the cluster's own loopback.
    const PUBLIC: &str = "https://localhost:8443/inventory/mcp";
    let (folder, log, node) = (tempfile::tempdir().unwrap(), Log::default(), tool("node/usr/local/bin/node"));
    let fields = format!(
        "{STDIO} {ROUTE}, access: [{{provider: corp, subjects: [planner], tools: ['*']}}],
        auth: {{resource: '{PUBLIC}', oidc: [{{name: corp, issuer: 'http://127.0.0.1:8444', audiences: ['{PUBLIC}']}}]}}"
    );
    let file = folder.path().join("server.yaml");
    std::fs::write(&file, manifest("inventory", &fields)).unwrap();
    let _issuer =
        Program::start(Spawn::new(&node).arg(tool("node/sdk/authorization_server.mjs")).arg("8444"), &log);
    let mut adapter = Spawn::new(ADAPTER);
    adapter
        .args(["serve", "--listen=127.0.0.1:8445", "--file"])
        .arg(&file)
        .arg("--")
        .arg(&node)
        .arg(tool("node/sdk/legacy_server.mjs"));
    let _adapter = Program::start(&mut adapter, &log);

    // nginx passes just the paths that the HTTPRoute has, and buffers as it does by default.
    let objects =
        run(Command::new(env!("CARGO_BIN_EXE_mcp-operator")).arg("render").arg(&file), "").await.unwrap();
    let route: Value = serde_yaml::from_str(objects.rsplit("---\n").next().unwrap()).unwrap();
    let location = |it: &Value| {
        format!(
            "location = {} {{ proxy_pass http://127.0.0.1:8445; proxy_http_version 1.1; }}",
            it["path"]["value"]
        )
    };
    let locations: String =
        route["spec"]["rules"][0]["matches"].as_array().unwrap().iter().map(location).collect();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let server = format!(
        "listen 127.0.0.1:8443 ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key; {locations}"
    );
    let configuration = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} server {{ {server} }} }}"
    );
    std::fs::write(folder.path().join("nginx.conf"), configuration).unwrap();
    certify(folder.path(), "localhost");
    let _nginx = Program::start(
        Spawn::new(tool("debian/usr/sbin/nginx"))
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path()),
        &log,
    );
    for port in [8443, 8444] {
        eventually(async || {
            tokio::net::TcpStream::connect(("127.0.0.1", port))
                .await
                .map_err(|error| format!("{port}: {error}"))
        })
        .await;
    }
    log.line(|line| line["message"] == "the server is ready").await;

    let mut client = Command::new(&node);
    client
        .arg(tool("node/sdk/oauth_client.mjs"))
        .args([PUBLIC, "planner", "planner-secret"])
        .env("NODE_EXTRA_CA_CERTS", folder.path().join("tls.crt"));
    run(&mut client, "").await.unwrap();
    log.line(|line| {
        line["caller"] == "oidc:corp:planner" && line["tool"] == "announce" && line["outcome"] == "ok"
    })
    .await;
}
