//! The sign-in service on the real API server. Its replicas and the adapters are processes of the test's own, so that
//! any can be stopped at any step. `installed::sign_in` has pods, a browser and real parties.

mod attacks;
pub mod authority;
pub mod browser;
mod chart;
mod credentials;
mod gateway;
mod grants;
mod keys;
pub mod program;
pub mod rig;

use serde_json::{Value, json};

use crate::support::clients::Balancer;
use crate::support::{Reply, Request};

const STDIO: &str = "--eras modern";
const HTTP: &str = "--eras modern --listen 127.0.0.1:0";
const BY_HEADER: &str = "personalCredential: {service: forge, header: Authorization},";
const BY_VARIABLE: &str = "personalCredential: {service: forge, env: TOKEN}, stdio: {mode: PerCaller},";

async fn inspect(client: &Balancer) -> Value {
    client.send(Request::tool("inspect", json!({}))).await.value().await
}

async fn status(client: &Balancer) -> u16 {
    client.send(Request::tool("echo", json!({}))).await.status
}

async fn listen(client: &Balancer) -> Reply {
    let mut stream = client
        .send(Request::modern("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})))
        .await;
    assert_eq!(stream.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
    stream
}

async fn tools(client: &Balancer) -> Vec<Value> {
    let list = client.send(Request::modern("tools/list", json!({}))).await.result().await;
    list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect()
}

/// The link in the tool's error that a person gets who has not connected their account.
async fn link_in(reply: Reply) -> String {
    let result = reply.result().await;
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"]
        .as_str()
        .unwrap()
        .split(' ')
        .find(|word| word.starts_with("https://"))
        .unwrap()
        .into()
}
