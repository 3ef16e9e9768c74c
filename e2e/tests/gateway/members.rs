//! Members as they come, fail and go.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::tools;
use crate::cluster::{Namespace, OPEN, STDIO, Status};
use crate::load::failed_calls;
use crate::support::clients::{Balancer, Session};
use crate::support::{eventually, require};

fn states(status: &Status) -> Vec<&Value> {
    status.0["members"].as_array().unwrap().iter().map(|it| &it["state"]).collect()
}

#[tokio::test]
async fn a_mistake_is_named_and_a_new_member_restarts_nothing() {
    let (namespace, other) = (Namespace::new("members").await, Namespace::new("members-other").await);
    namespace.server("a", &format!("{STDIO} {OPEN} gateways: [tools]")).await;
    let far = other.server("b", &format!("{STDIO} {OPEN}")).await;
    let gateway = namespace.gateway("tools", &format!("{OPEN} members: [{{name: a, prefix: ''}}]")).await;
    gateway.whole().await;
    let names =
        async || Vec::from_iter(gateway.pods().await.iter().map(|it| (it.name().to_owned(), it.restarts())));
    let (pods, client) = (names().await, Balancer::one(&gateway.url));
    let mut stream = client.send(Session::open(&client).await.stream()).await;

    let changes = async {
        let (a, b) =
            (json!({"name": "a", "prefix": ""}), json!({"name": "b", "namespace": other.0, "prefix": ""}));
        gateway.patch(json!({"members": [a, b, {"name": "typo"}]})).await;
        assert_eq!(
            states(&gateway.until_condition("MembersReady", "NoConsent").await),
            ["Serving", "NoConsent", "NotFound"]
        );
        gateway
            .until_event(
                "Warning",
                "MembersReady",
                &format!("Add {}/tools to the server's spec.gateways", namespace.0),
            )
            .await;
        far.patch(json!({"gateways": [format!("{}/tools", namespace.0)]})).await;
        gateway.until_condition("MembersReady", "PrefixTaken").await;
        namespace
            .mcp(1, "status gateway/tools --watch")
            .await
            .says("typo NotFound There is no such MCPServer");
        assert_eq!(tools(&client).await, ["echo", "locate"]);

        gateway.patch(json!({"members": [a, {"name": "b", "namespace": other.0}]})).await;
        gateway.whole().await;
        while stream.next().await.unwrap()["method"] != "notifications/tools/list_changed" {}
        eventually(async || {
            require(tools(&client).await == ["b_echo", "b_locate", "echo", "locate"], "no b")
        })
        .await;
        assert_eq!(gateway.tool("b_echo", json!({"a": 1})).await["a"], 1);

        let frozen = far.pods().await.remove(0).process("adapter");
        frozen.signal(Signal::STOP);
        let status = gateway.until_condition("MembersReady", "Unavailable").await;
        assert!(status.holds("Ready") && states(&status) == ["Serving", "Unavailable"]);
        frozen.signal(Signal::CONT);

        far.patch(json!({"disabled": true})).await;
        eventually(async || require(tools(&client).await == ["echo", "locate"], "b is still listed")).await;
    };
    assert_eq!(failed_calls(&gateway.url, changes).await, [""; 0]);
    assert_eq!(names().await, pods);
}

#[tokio::test]
async fn the_plugins_verbs_take_a_gateway_and_a_namesake_takes_nothing_from_it() {
    let namespace = Namespace::new("gateway-plugin").await;
    namespace.server("a", &format!("{STDIO} gateways: [tools]")).await;
    let gateway =
        namespace.gateway("tools", "members: [{name: a}], replicas: 1, network: {egressTo: []}").await;
    gateway.whole().await;
    let namesake = namespace.server("tools", STDIO).await.until("NameTaken").await;
    assert!(
        namesake.message().contains("An MCPGateway in this namespace has the same name")
            && namesake.0["replicas"] == 0
    );
    namespace.kubectl("delete mcpsrv tools").await;

    namespace.mcp(0, "status gateway/tools").await.says(&format!("{}/a a 2 Serving", namespace.0));
    namespace.mcp(0, "tools gateway/tools").await.says("a_echo");
    namespace.mcp(0, "call tools a_inspect").await.says(&format!("{}/default", namespace.0));
    namespace.mcp(0, "connect gateway/tools --print-config").await.says(r#""tools": {"#);
    namespace.mcp(0, "retry gateway/tools --watch").await;
    namespace.mcp(0, "history gateway/tools").await.says("1 good Passed");
    namespace.mcp(3, "diff gateway/tools").await.says("one of the members");
    namespace.mcp(3, "status gateway/a").await.says("only a, gateway/tools");
}
