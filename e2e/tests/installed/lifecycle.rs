//! Installing, upgrading and removing the chart.

use futures::future::join_all;
use serde_json::json;

use super::{Release, ctr};
use crate::cluster::{HTTP, Namespace, OPEN, STDIO};
use crate::load::without_a_failed_call;
use crate::support::{eventually, require};

/// Every other test on the cluster runs on an archive that Helm 4 installed.
#[tokio::test]
async fn with_helm_3_an_upgrade_fails_no_call_and_an_uninstall_leaves_the_servers() {
    let release = Release::prepare("lifecycle", "conda/bin/helm").await;
    assert!(release.helm("version --short", "").await.starts_with("v3."));
    let notes = release.deploy("install --take-ownership", json!({"crds": {"install": true}})).await;
    assert!(notes.contains(&format!("kubectl apply -n {}", release.watched.0)), "{notes}");

    let mut servers = Vec::new();
    for (name, workload) in [("a", STDIO), ("b", HTTP), ("c", STDIO)] {
        servers.push(release.watched.server(name, &format!("{workload} {OPEN} rollout: {{soak: 1s}}")).await);
    }
    join_all(servers.iter().map(|server| server.serving())).await;

    let changes = async {
        ctr("images tag --force localhost/mcp-operator:dev localhost/mcp-operator:next").await;
        let image = json!({"repository": "localhost/mcp-operator", "tag": "next"});
        release.deploy("upgrade", json!({"crds": {"install": true}, "image": image})).await;
        for server in &servers {
            eventually(async || {
                let images: Vec<_> = server
                    .pods()
                    .await
                    .iter()
                    .map(|pod| pod.0["spec"]["containers"][1]["image"].clone())
                    .collect();
                require(images == ["localhost/mcp-operator:next"], images)
            })
            .await;
            assert_eq!(server.until("Serving").await.history(), ["1 Passed"]);
        }

        release.helm("uninstall mcp-operator --wait", "").await;
        eventually(async || require(release.pods().await.is_empty(), "the operator still runs")).await;
        assert_eq!(release.watched.kubectl("get mcpsrv -o name").await.lines().count(), 3);
    };
    let [a, b, c] = [0, 1, 2].map(|index| &servers[index].url);
    let changes = Box::pin(without_a_failed_call(c, Box::pin(changes)));
    without_a_failed_call(a, Box::pin(without_a_failed_call(b, changes))).await;
}

#[tokio::test]
async fn with_roles_alone_and_assigned_uids_it_serves_its_namespaces_and_no_other() {
    let (release, second, other) = (
        Release::prepare("scoped", "cluster/bin/helm").await,
        Namespace::new("scoped-too").await,
        Namespace::new("unwatched").await,
    );
    // What OpenShift's admission would add.
    let assigned = json!({"runAsUser": 1_000_680_000, "fsGroup": 1_000_680_000});
    let values = json!({"watchNamespaces": [release.watched.0, second.0], "platformAssignsUids": true, "podSecurityContext": assigned,
        "logLevel": "debug", "adapter": {"logLevel": "error"}, "replicas": 1});
    release.deploy("install", values).await;
    assert!(!release.helm("get manifest mcp-operator", "").await.contains("ClusterRole"));

    let fields = format!("{STDIO} pod: {{securityContext: {assigned}}}");
    let ignored = other.server("server", &fields).await;
    for namespace in [&release.watched, &second] {
        let server = namespace.server("server", &fields).await;
        let audience = server.serving().await.0["audience"].take();
        let token = namespace
            .kubectl(&format!("create token default --audience {}", audience.as_str().unwrap()))
            .await;
        let status =
            crate::support::Request::tool("file", json!({"path": "/proc/self/status"})).bearer(&token);
        assert!(status.send(&server.url).await.value().await.as_str().unwrap().contains("Uid:\t1000680000"));
        let log = namespace.kubectl("logs deployment/server -c adapter").await;
        assert!(!log.contains("\"INFO\""), "{log}");
    }
    assert!(ignored.status().await.0["conditions"].is_null());

    let log = release.home.kubectl("logs deployment/mcp-operator").await;
    let levels: Vec<_> = log
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["level"].take())
        .collect();
    assert!(levels.contains(&json!("DEBUG")) && !log.contains("forbidden"), "{log}");
}
