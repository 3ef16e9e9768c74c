//! Whose word a member takes.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;
use tokio::process::Command;

use super::tools;
use crate::cluster::{Namespace, Pod, STDIO, outcome};
use crate::support::clients::Balancer;
use crate::support::{Request, eventually, require};

/// The status that a pod gets for a request, with its own keys. It is 000 if TLS fails.
async fn from_pod(pod: &Pod, url: &str, request: &Request) -> String {
    let mut curl = Command::new("nsenter");
    curl.args([
        "--net",
        "--target",
        &pod.process("adapter").0.to_string(),
        "curl",
        "--noproxy",
        "*",
        "--insecure",
    ]);
    for (flag, file) in [("--cert", "tls.crt"), ("--key", "tls.key")] {
        curl.arg(flag).arg(pod.path("adapter", &format!("/mcp-operator/settings/{file}")));
    }
    for (name, value) in &request.headers {
        curl.args(["--header", &format!("{name}: {}", value.to_str().unwrap())]);
    }
    curl.args([
        "--data",
        &request.body.to_string(),
        "--output",
        "/dev/null",
        "--write-out",
        "%{http_code}",
        url,
    ]);
    outcome(&mut curl, "").await.1
}

#[tokio::test]
async fn a_members_rules_see_the_real_caller_and_no_other_pod_can_name_one() {
    let namespace = Namespace::new("vouch").await;
    let home = &namespace.0;
    let rules = format!("access: [{{serviceAccounts: [{home}/ada], tools: [echo]}}]");
    let member = namespace.server("a", &format!("{STDIO} gateways: [tools], {rules}")).await;
    let neighbour = namespace.server("neighbour", &format!("{STDIO} gateways: [tools]")).await;
    let gateway = namespace.gateway("tools", "members: [{name: a}], replicas: 1").await;
    let certificate = gateway.whole().await.0["certificate"].take();
    neighbour.until("Serving").await;

    let as_account = async |name| {
        namespace.kubectl(&format!("create serviceaccount {name}")).await;
        let token = namespace.kubectl(&format!("create token {name} --audience mcp://{home}/tools")).await;
        Balancer::one(&gateway.url).with_token(&token)
    };
    let (ada, bob, echo) =
        (as_account("ada").await, as_account("bob").await, Request::tool("a_echo", json!({})));
    eventually(async || require(tools(&ada).await == ["a_echo"], "not listed")).await;
    assert_eq!([ada.send(echo.clone()).await.status, bob.send(echo.clone()).await.status], [200, 403]);
    assert!(tools(&bob).await.is_empty());
    let audited = format!(r#""caller":"serviceAccount:{home}/bob","gateway":"{home}/tools""#);
    eventually(async || {
        require(namespace.kubectl("logs deployment/a -c adapter").await.contains(&audited), &audited)
    })
    .await;

    let vouch = json!({"via": {"gateway": format!("{home}/tools")}, "method": "serviceAccount", "subject": format!("{home}/ada")});
    let forged = Request::tool("echo", json!({}))
        .header("mcp-operator-caller", &BASE64_URL_SAFE_NO_PAD.encode(vouch.to_string()))
        .header("mcp-operator-certificate", certificate.as_str().unwrap());
    let (target, forger, real) =
        (member.pods().await.remove(0), neighbour.pods().await.remove(0), gateway.pods().await.remove(0));
    let peer_port = format!("https://{}/mcp", target.address(7782));
    for (pod, url, status) in
        [(&real, &peer_port, "200"), (&forger, &peer_port, "000"), (&forger, &target.url(), "401")]
    {
        assert_eq!(from_pod(pod, url, &forged).await, status, "{} to {url}", pod.name());
    }

    member.patch(json!({"gateways": null})).await;
    member.until("Serving").await;
    assert_eq!(from_pod(&real, &peer_port, &forged).await, "000");
    gateway.until_condition("MembersReady", "NoConsent").await;
    eventually(async || require(tools(&ada).await.is_empty(), "still listed")).await;
}
