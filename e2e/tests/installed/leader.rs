//! Handing over from one replica of the operator to another.

use serde_json::json;

use super::{Release, ctr};
use crate::cluster::{OPEN, Pod, STDIO};
use crate::load::without_a_failed_call;
use crate::support::{eventually, metrics, require};

fn container(pod: &Pod) -> &str {
    pod.0["status"]["containerStatuses"][0]["containerID"]
        .as_str()
        .unwrap()
        .trim_start_matches("containerd://")
}

#[tokio::test]
async fn a_killed_or_frozen_leader_is_replaced_with_no_wrong_write() {
    let release = Release::install("leader", json!({})).await;
    let (namespace, fields) = (&release.watched, format!("{STDIO} {OPEN} rollout: {{soak: 10m}}"));
    let (settled, changing) =
        (namespace.server("settled", &fields).await, namespace.server("changing", &fields).await);
    tokio::join!(settled.serving(), changing.serving());
    let versions = async || {
        let columns = "-o custom-columns=:.kind,:.metadata.name,:.metadata.resourceVersion";
        let children =
            "deployments,services,configmaps,secrets,serviceaccounts,networkpolicies,controllerrevisions";
        namespace.kubectl(&format!("get {children} -l mcp-operator.dev/server=settled {columns}")).await
            + &namespace.kubectl(&format!("get mcpsrv settled {columns}")).await
    };
    let writes = async |pod: &Pod| metrics::value(&pod.admin(), "mcp_operator_writes_total").await;
    let version = |name| json!({"env": [{"name": "VERSION", "value": name}]});

    let first = release.leader().await;
    let standby = release.pods().await.into_iter().find(|pod| pod.name() != first.name()).unwrap();
    assert_eq!(writes(&standby).await, 0.0);

    without_a_failed_call(&changing.url, async {
        changing.patch(version("2")).await;
        changing.until("Soaking").await;
        let before = versions().await;
        ctr(&format!("task kill --signal KILL {}", container(&first))).await;
        release.home.kubectl(&format!("delete pod {} --force --grace-period 0", first.name())).await;
        changing.patch(json!({"rollout": {"soak": "1s"}})).await;
        assert_eq!(changing.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
        release.home.kubectl("rollout status deployment/mcp-operator").await;

        // Old objects are removed after a verdict. That is over once a later pass has reported.
        changing.patch(json!({"rollout": {"deadline": "9m"}})).await;
        changing.until("Serving").await;

        // A frozen leader wakes with old news, and has not heard that it was replaced.
        let second = release.leader().await;
        let written = writes(&second).await;
        ctr(&format!("task pause {}", container(&second))).await;
        changing.patch(version("3")).await;
        // Not the whole rollout, since the kubelet restarts a container that is frozen for a minute.
        eventually(async || require(changing.status().await.history().len() == 3, "nobody took over")).await;
        ctr(&format!("task resume {}", container(&second))).await;
        assert_eq!(changing.until("Serving").await.history(), ["1 Passed", "2 Passed", "3 Passed"]);
        metrics::until(&second.admin(), "mcp_operator_leader", 0.0).await;
        assert_ne!(release.leader().await.name(), second.name());
        assert_eq!(writes(&second).await, written);
        assert_eq!(versions().await, before);
    })
    .await;
}
