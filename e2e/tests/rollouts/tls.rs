//! Turning TLS on.

use serde_json::json;

use super::Transport;
use crate::cluster::Namespace;
use crate::load::without_a_failed_call;

#[tokio::test]
async fn a_certificate_that_does_not_exist_takes_nothing_down() {
    let namespace = Namespace::new("no-certificate").await;
    let server = Transport::Stdio.serving(&namespace, "").await;
    without_a_failed_call(&server.url, async {
        server.patch(json!({"tls": {"secretName": "absent"}})).await;
        assert_eq!(server.until("SecretMissing").await.0["url"], server.url);
        assert_eq!(namespace.get("service server").await["spec"]["ports"][0]["port"], 80);
    })
    .await;
}
