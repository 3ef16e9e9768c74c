//! Access rules that grant only the tools which the server marks read-only.

use serde_json::json;

use crate::auth::guarded;
use crate::harness::EVERY_KIND;
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, eventually, require};

#[tokio::test]
async fn only_marked_tools_are_listed_and_run_and_a_lost_mark_takes_the_grant_with_it() {
    for kind in EVERY_KIND {
        let access = "access: [{everyone: true, tools: ['*'], readOnly: true}, {scopes: [write], tools: [echo, list-as, announce]}]";
        let (adapter, issuer) = guarded(&format!("{kind} --tools marked"), "", access).await;
        let [reader, writer] = ["read", "write"]
            .map(|scope| Balancer::one(&adapter.url).with_token(&issuer.token(json!({"scope": scope}))));
        let session = Session::open(&reader).await;
        for (cursor, expected) in [(json!({}), 0), (json!({"cursor": ""}), 1)] {
            let page = reader.send(Request::modern("tools/list", cursor)).await.result().await;
            assert_eq!(page["tools"].as_array().unwrap().len(), expected, "{kind}");
        }
        for (tool, refusal) in [("locate", ""), ("echo", "with the scopes"), ("crash", "marks read-only")] {
            for call in [Request::tool(tool, json!({})), session.tool(tool, json!({}))] {
                let last = reader.send(call).await.last().await;
                let message = last["error"]["message"].as_str().unwrap_or_default();
                assert!(
                    message.contains(refusal) && message.is_empty() == refusal.is_empty(),
                    "{kind}: {last}"
                );
            }
        }
        writer.send(Request::tool("echo", json!({}))).await.result().await;
        assert!(adapter.received("tools/call").iter().all(|it| it["detail"]["params"]["name"] != "crash"));

        if kind == "--eras legacy" {
            writer.send(Request::tool("list-as", json!({"tools": "plain"}))).await.result().await;
            writer.send(Request::tool("announce", json!({}))).await.result().await;
            let status = async || reader.send(Request::tool("locate", json!({}))).await.status;
            eventually(async || require(status().await == 403, kind)).await;
        }
    }
}
