//! A real Ingress controller in front, with its default time-outs.

use std::sync::Arc;

use http::Method;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use crate::cluster::{NODE, Namespace, STDIO, tool};
use crate::load::failed_calls_of;
use crate::reach::certify;
use crate::rollouts::version;
use crate::support::clients::Balancer;
use crate::support::issuer::Issuer;
use crate::support::program::{Log, Program};
use crate::support::{Request, eventually, require};

/// Nothing else listens there, on the cluster's own loopback.
const ENTRY: &str = "127.0.0.1:8453";
/// One comes every 10 s, and Traefik gives a request 60 s to be read.
const KEEP_ALIVES: usize = 7;

/// Wraps the tests' plain client in TLS, and trusts only this certificate. Returns its URL.
async fn tls_tunnel(certificate: CertificateDer<'static>) -> String {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate).unwrap();
    let tls =
        rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let (tls, listener) =
        (tokio_rustls::TlsConnector::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let tls = tls.clone();
            tokio::spawn(async move {
                let mut proxy =
                    tls.connect("localhost".try_into()?, TcpStream::connect(ENTRY).await?).await?;
                anyhow::Ok(tokio::io::copy_bidirectional(&mut client, &mut proxy).await?)
            });
        }
    });
    url
}

#[tokio::test]
async fn sign_in_streams_a_long_listen_and_a_rollout_all_pass_through_traefik() {
    let (namespace, folder, issuer) =
        (Namespace::new("traefik").await, tempfile::tempdir().unwrap(), Issuer::start(NODE).await);
    let class = json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": namespace.0}, "spec": {"controller": "traefik.io/ingress-controller"}});
    namespace.apply(&class.to_string()).await;
    let mut traefik = std::process::Command::new(tool("conda/bin/traefik"));
    traefik.args([
        "--global.checknewversion=false".into(),
        format!("--entrypoints.websecure.address={ENTRY}"),
        "--entrypoints.websecure.http.tls=true".into(),
        format!("--providers.kubernetesingress.namespaces={}", namespace.0),
        format!("--providers.kubernetesingress.ingressendpoint.ip={NODE}"),
    ]);
    let _traefik = Program::start(&mut traefik, &Log::default());

    let exposed = async |name: &str| {
        let expose = format!(
            "{{host: localhost, path: /{name}/mcp, ingress: {{className: {}, tlsSecretName: public}}}}",
            namespace.0
        );
        let guard =
            format!("auth: {{oidc: [{}]}}, access: [{{everyone: true, tools: ['*']}}]", issuer.provider(""));
        namespace.server(name, &format!("{STDIO} {guard}, expose: {expose}, rollout: {{soak: 3s}}")).await
    };
    let (steady, updated) = (exposed("steady").await, exposed("updated").await);
    assert!(steady.until("AwaitingRoute").await.message().contains(r#"Secret "public""#));
    certify(folder.path(), "localhost");
    let [certificate, key] = ["tls.crt", "tls.key"].map(|file| folder.path().join(file));
    namespace
        .kubectl(&format!(
            "create secret tls public --cert {} --key {}",
            certificate.display(),
            key.display()
        ))
        .await;
    let public = tls_tunnel(CertificateDer::from_pem_file(certificate).unwrap()).await;
    let caller =
        |name: &str| Balancer::one(&format!("{public}/{name}/mcp")).with_token(&issuer.token(json!({})));
    for server in [&steady, &updated] {
        eventually(async || {
            require(server.until("Serving").await.0["warnings"].is_null(), "the Ingress has no address")
        })
        .await;
        let (caller, connections) = (caller(&server.name), crate::support::connections());
        let echo = caller.authorize(Request::tool("echo", json!({})));
        eventually(async || {
            require(echo.clone().send_on(&connections, caller.pick()).await?.status == 200, "not routed")
        })
        .await;
    }

    let metadata = "/.well-known/oauth-protected-resource/steady/mcp";
    let refusal = Request::tool("echo", json!({})).send(caller("steady").pick()).await;
    assert!(refusal.header("www-authenticate").unwrap().contains(&format!("https://localhost{metadata}")));
    let document = Request::bare(Method::GET).send(&format!("{public}{metadata}")).await.last().await;
    assert_eq!(
        (&document["resource"], &document["authorization_servers"][0]),
        (&json!("https://localhost/steady/mcp"), &json!(issuer.url))
    );

    // This call never ends, so its progress can only have come unbuffered.
    let mut endless = caller("steady").send(Request::tool("wait", json!({"for": "/never"}))).await;
    assert_eq!(endless.next().await.unwrap()["method"], "notifications/progress");
    drop(endless);

    let listen = async {
        let filter = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = caller("steady").send(Request::modern("subscriptions/listen", filter)).await;
        stream.next().await.unwrap();
        stream.comments(KEEP_ALIVES).await;
        caller("steady").send(Request::tool("announce", json!({}))).await.value().await;
        assert_eq!(stream.next().await.unwrap()["method"], "notifications/tools/list_changed");
    };
    let rollout = async {
        updated.patch(version("2")).await;
        assert_eq!(updated.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
        eventually(async || {
            require(
                namespace.get("pods").await["items"].as_array().unwrap().len() == 2,
                "the old pod remains",
            )
        })
        .await;
    };
    let calls = caller("updated");
    assert_eq!(tokio::join!(listen, failed_calls_of(&calls, rollout)).1, [""; 0]);
    namespace.kubectl(&format!("delete ingressclass {}", namespace.0)).await;
}
