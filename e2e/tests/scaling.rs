//! Adding and removing pods.

use serde_json::json;

use crate::cluster::{HTTP, Namespace, OPEN, STDIO};
use crate::load::without_a_failed_call;
use crate::support::Request;

async fn pods_come_and_go(name: &str, transport: &str) {
    let namespace = Namespace::new(name).await;
    let server = namespace.server("server", &format!("{transport} {OPEN}")).await;
    server.serving().await;

    without_a_failed_call(&server.url, async {
        namespace.kubectl("scale mcpsrv server --replicas 3").await;
        assert_eq!(server.until("Serving").await.0["readyReplicas"], 3);
        let scale = namespace.get("mcpsrv server --subresource scale").await;
        let selected =
            namespace.get(&format!("pods -l {}", scale["status"]["selector"].as_str().unwrap())).await;
        assert_eq!(selected["items"].as_array().unwrap().len(), 3);

        // The call outlasts the time for which a deleted pod keeps accepting.
        let doomed = server.pods().await.remove(0);
        let long_call = Request::tool("work", json!({"steps": 10, "ms": 1000, "tag": "finished"}))
            .send(&doomed.url())
            .await;
        namespace.kubectl(&format!("delete pod {}", doomed.name())).await;
        assert_eq!(long_call.value().await, "finished");

        namespace.kubectl("scale mcpsrv server --replicas 1").await;
        server.until("Serving").await;
    })
    .await;

    namespace.kubectl("scale mcpsrv server --replicas 0").await;
    assert!(!server.until("ScaledToZero").await.holds("Available"));
    assert!(!namespace.kubectl("get events").await.contains("FailedPreStopHook"));
}

#[tokio::test]
async fn scaling_and_deleting_stdio_pods_fails_no_call() {
    pods_come_and_go("scale-stdio", STDIO).await;
}

#[tokio::test]
async fn scaling_and_deleting_http_pods_fails_no_call() {
    pods_come_and_go("scale-http", HTTP).await;
}
