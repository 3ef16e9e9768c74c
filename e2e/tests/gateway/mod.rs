//! `MCPGateway`.

mod members;
mod sdk;
mod trust;

use serde_json::{Value, json};

use crate::support::Request;
use crate::support::clients::Balancer;

async fn tools(client: &Balancer) -> Vec<Value> {
    let list = client.send(Request::modern("tools/list", json!({}))).await.result().await;
    list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect()
}
