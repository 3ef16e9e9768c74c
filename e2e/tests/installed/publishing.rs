//! A release, from this checkout's debug programs to a registry, and from there to a tool call.

use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;

use super::Release;
use super::images::pull_secret;
use super::registry::{PASSWORD, Registry, USER};
use crate::cluster::{STDIO, run, tool};
use crate::support::program::ADAPTER;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const HOMEPAGE: &str = "https://git.example.com/team/mcp-operator";

/// Runs a line of shell in that folder, with the release's tools and a home for their logins.
async fn shell(home: &Path, line: &str) -> Result<String, String> {
    let mut shell = Command::new("bash");
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), tool("conda/bin").display());
    shell.args(["-ec", line]).current_dir(home).env("PATH", path);
    shell.env("CHECKOUT", env!("CARGO_MANIFEST_DIR")).env("DIST", "dist").env("PLAIN_HTTP", "true");
    shell.env("DOCKER_CONFIG", home).env("KREW_ROOT", home.join("krew"));
    run(shell.env("COSIGN_KEY", "cosign.key").env("COSIGN_PASSWORD", ""), "").await
}

#[tokio::test]
async fn its_signed_chart_image_and_plugin_are_all_that_a_call_needs() {
    let registry = Registry::start(5050).await;
    let release = Release::prepare("published", "cluster/bin/helm").await;
    let (host, home) = (&registry.plain, release.folder.path());
    let sh = async |line: &str| shell(home, line).await.unwrap();

    let programs = Path::new(ADAPTER).parent().unwrap().display();
    sh(&format!("mkdir programs; install -s {programs}/{{mcp-operator,mcp-adapter,kubectl-mcp}} programs"))
        .await;
    sh("cosign generate-key-pair; $CHECKOUT/release/build $(rustc --print host-tuple) programs").await;
    let publish = format!("$CHECKOUT/release/publish {host}/team {HOMEPAGE}");
    assert!(shell(home, &publish).await.unwrap_err().contains("run crane auth login"));
    sh(&format!("crane auth login {host} --username {USER} --password {PASSWORD}; {publish}")).await;
    assert!(shell(home, &publish).await.unwrap_err().contains("already released"));

    let key = "--key cosign.pub --insecure-ignore-tlog";
    sh(&format!(
        "cd dist; sha256sum --check checksums.txt
         cosign verify-blob {key} --bundle checksums.sigstore.json checksums.txt
         cosign verify {key} {host}/team/mcp-operator:{VERSION} {host}/team/charts/mcp-operator:{VERSION}
         cosign verify-attestation {key} --type cyclonedx {host}/team/mcp-operator:{VERSION}"
    ))
    .await;
    let sbom: Value = serde_json::from_str(&sh("cat dist/*.cdx.json").await).unwrap();
    assert!(sbom["components"].as_array().unwrap().iter().any(|it| it["name"] == "rustls"));
    let notices = sh("tar -xOf dist/kubectl-mcp-*.tar.gz NOTICES").await;
    assert!(
        notices.contains("==== rustls v")
            && notices.contains("GNU LESSER")
            && !notices.contains("==== insta v")
    );

    for namespace in [&release.home, &release.watched] {
        pull_secret(namespace, "pull", host).await;
    }
    let values = json!({"crds": {"install": false}, "watchNamespaces": [release.watched.0], "imagePullSecrets": [{"name": "pull"}], "replicas": 1});
    let chart = format!("oci://{host}/team/charts/mcp-operator --version {VERSION} --plain-http");
    sh(&format!(
        "helm install mcp-operator {chart} --namespace {} --wait --values - <<<'{values}'",
        release.home.0
    ))
    .await;
    assert!(
        sh(&format!("helm show values {chart}")).await.contains(&format!("{HOMEPAGE}/blob/v{VERSION}/docs/"))
    );
    let server = release.watched.server("shop", STDIO).await;
    server.serving().await;
    assert!(server.pods().await[0].0.to_string().contains(&format!("{host}/team/mcp-operator:{VERSION}")));

    sh("kubectl-krew install --manifest dist/mcp.yaml --archive dist/kubectl-mcp-*.tar.gz").await;
    let call = format!("krew/bin/kubectl-mcp call shop echo text=hello --namespace {}", release.watched.0);
    assert!(sh(&call).await.contains("hello"));
}
