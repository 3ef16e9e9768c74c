//! A cluster whose way out is a proxy, to hosts with a company's own certificates.

use serde_json::json;

use super::images::pull_secret;
use super::registry::Registry;
use super::{Release, packages};
use crate::cluster::{NODE, tool};
use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::program::{Log, Program};
use crate::support::{Request, eventually, require};

#[tokio::test]
async fn the_operator_an_adapter_and_an_installer_all_take_the_proxy_and_trust_the_certificates() {
    let (registry, issuer, folder) =
        (Registry::start(5040).await, Issuer::start(NODE).await, tempfile::tempdir().unwrap());
    registry.push("1", json!({"Entrypoint": ["/fixture"]})).await;
    let [settings, log] = ["tinyproxy.conf", "log"].map(|file| folder.path().join(file));
    std::fs::write(&settings, format!("Listen {NODE}\nPort 5048\nLogFile {log:?}\nLogLevel Connect\n"))
        .unwrap();
    let mut proxy = std::process::Command::new(tool("debian/usr/bin/tinyproxy"));
    let _proxy = Program::start(proxy.args(["-d", "-c"]).arg(settings), &Log::default());

    let (tls, index_ca) = crate::support::issuer::self_signed(NODE);
    let index = super::index::start(Some(tls)).await;
    let (packages, secret) = packages::from_index(&index.url);
    let values = json!({"replicas": 1, "packages": packages, "proxy": {"url": format!("http://{NODE}:5048")}, "ca": ([&*registry.ca, &issuer.ca, &index_ca].concat())});
    let release = Release::install("proxied", values).await;
    let namespace = &release.watched;
    namespace.apply(&secret).await;
    pull_secret(namespace, "pull", &registry.secure).await;

    let guard = format!(
        "auth: {{oidc: [{{name: corp, issuer: '{}', audiences: ['{AUDIENCE}']}}]}}, access: [{{everyone: true, tools: ['*']}}]",
        issuer.url
    );
    let image = namespace
        .server(
            "image",
            &format!(
                "image: '{}/fixture:1', pod: {{imagePullSecrets: [{{name: pull}}]}}, {guard}",
                registry.secure
            ),
        )
        .await;
    let npm = namespace.server("npm", "package: {npm: drifting@1.0.0}").await;
    let pypi =
        namespace.server("pypi", "package: {pypi: drifting==1.0.0}, command: [python, -m, drifting]").await;
    for server in [&image, &npm, &pypi] {
        server.serving().await;
    }
    Request::tool("echo", json!({})).bearer(&issuer.token(json!({}))).send(&image.url).await.value().await;

    for url in [&registry.secure, &issuer.url, &index.url] {
        let tunnel = format!("CONNECT {}", url.trim_start_matches("https://").split('/').next().unwrap());
        eventually(async || require(std::fs::read_to_string(&log).unwrap().contains(&tunnel), &tunnel)).await;
    }
}
