//! Service accounts and API keys, and taking access away.

use std::time::Instant;

use futures::future::join_all;
use serde_json::json;

use crate::cluster::{Namespace, STDIO};
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, eventually, require};

#[tokio::test]
async fn by_default_only_the_namespaces_own_accounts_are_admitted_with_a_token_for_this_server() {
    let (namespace, elsewhere) = (Namespace::new("accounts").await, Namespace::new("elsewhere").await);
    let server = namespace.server("server", STDIO).await;
    let audience = server.serving().await.0["audience"].as_str().unwrap().to_owned();
    let token =
        async |of: &Namespace, flags: &str| of.kubectl(&format!("create token default {flags}")).await;
    let inspect =
        async |token: &str| Request::tool("inspect", json!({})).bearer(token).send(&server.url).await;

    let (own, foreign) = (
        token(&namespace, &format!("--audience {audience}")).await,
        token(&elsewhere, &format!("--audience {audience}")).await,
    );
    assert_eq!(
        inspect(&own).await.value().await["meta"]["dev.mcp-operator/caller"]["subject"],
        format!("{}/default", namespace.0)
    );
    for refused in [
        "",
        &foreign,
        &token(&namespace, "").await,
        &token(&namespace, &format!("--audience {audience}-2")).await,
    ] {
        assert_eq!(inspect(refused).await.status, 401);
    }

    server.patch(json!({"auth": {"serviceAccounts": [format!("{}/*", elsewhere.0)]}})).await;
    server.serving().await;
    assert_eq!((inspect(&own).await.status, inspect(&foreign).await.status), (401, 200));
}

#[tokio::test]
async fn revoking_a_key_disabling_a_tool_and_the_emergency_stop_reach_every_replica_and_stream() {
    const KEYS: [&str; 2] = ["ada-0123456789abcdef", "bob-0123456789abcdef"];
    let namespace = Namespace::new("revoke").await;
    namespace
        .kubectl(&format!(
            "create secret generic keys --from-literal ada={} --from-literal bob={} --from-literal cyd=short",
            KEYS[0], KEYS[1]
        ))
        .await;
    let fields = "replicas: 3, auth: {apiKeys: [{secretName: keys, scopes: [use]}]}, access: [{scopes: [use], provider: keys, subjects: [ada, bob], tools: ['*']}]";
    let server = namespace.server("server", &format!("{STDIO} {fields}")).await;
    assert!(server.until("UnusableApiKey").await.message().contains(r#""cyd""#));
    namespace.kubectl(r#"patch secret keys -p {"data":{"cyd":null}}"#).await;
    server.serving().await;
    let pods = server.pods().await;

    let wait = || Request::tool("wait", json!({"for": "/never"}));
    let listen = || Request::modern("subscriptions/listen", json!({"notifications": {}}));
    for (change, key, open, status) in [
        (r#"patch secret keys -p {"data":{"ada":null}}"#, KEYS[0], listen(), 401),
        (r#"patch mcpsrv server --type merge -p {"spec":{"disabledTools":["wait"]}}"#, KEYS[1], wait(), 403),
        (r#"patch mcpsrv server --type merge -p {"spec":{"disabled":true}}"#, KEYS[1], listen(), 503),
    ] {
        let replicas = Balancer::new(pods.iter().map(|pod| pod.url())).with_token(key);
        let streams = join_all(pods.iter().map(|_| replicas.send(open.clone()))).await;
        let mut legacy_stream = replicas.send(Session::open(&replicas).await.stream()).await;
        namespace.kubectl(change).await;
        let began = Instant::now();
        for stream in streams {
            let (began_with, code, _) = stream.error().await;
            // A call that had begun is told that its outcome is unknown.
            assert_eq!(
                (began_with, code),
                (200, if status == 403 { -31_502 } else { -31_000 - i64::from(status) })
            );
        }
        println!("`{change}` ended the streams of 3 replicas in {:.1?}", began.elapsed());
        for _ in &pods {
            assert_eq!(replicas.send(open.clone()).await.status, status);
        }
        if status != 403 {
            assert_eq!(legacy_stream.next().await, None);
        }
    }

    server.until("Disabled").await;
    eventually(async || require(server.pods().await.iter().all(|pod| pod.is_ready()), "a pod is not ready"))
        .await;
    assert_eq!(
        Vec::from_iter(server.pods().await.iter().map(|pod| pod.name())),
        Vec::from_iter(pods.iter().map(|pod| pod.name()))
    );
    let logs = eventually(async || {
        let logs = namespace.kubectl("logs -l mcp-operator.dev/server --all-containers --tail=-1").await;
        require(logs.contains("apiKey:keys:ada"), &logs).map(|()| logs)
    });
    let visible = logs.await + &namespace.kubectl("get configmaps,events,mcpsrv,pods -o yaml").await;
    assert!(KEYS.iter().all(|key| !visible.contains(key)));
}
