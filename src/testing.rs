//! Helpers for unit tests.

use http::{HeaderMap, HeaderName, HeaderValue};
use k8s_openapi::api::core::v1::Secret;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::api::MCPServer;
use crate::contract::Keys;
use crate::protocol::json::{Json, Object};

/// The same cases on every run.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(20_260_728),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Any JSON value, with strings full of JSON's own punctuation.
pub fn any_json() -> impl Strategy<Value = Value> {
    const TEXT: &str = r#"[a-c{}\[\]"\\\n\r:,é😀]{0,6}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        TEXT.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(TEXT, inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

pub fn object(text: &str) -> Object {
    Object::parse(&text.to_owned().into()).unwrap()
}

pub fn value(json: impl Into<Json>) -> Value {
    json.into().read().unwrap()
}

pub fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs
        .iter()
        .map(|(name, value)| {
            (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        })
        .collect()
}

/// The server `shop/inventory`, with this YAML as its spec.
pub fn server(spec: &str) -> MCPServer {
    let mut server = MCPServer::new("inventory", serde_yaml::from_str(spec).unwrap());
    server.metadata.namespace = Some("shop".into());
    server.metadata.generation = Some(1);
    server
}

/// One of the files of what format 1 stored.
pub fn stored(file: &str) -> Value {
    let path = format!("{}/tests/stored/1/{file}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn stored_object(kind: &str, name: &str) -> Value {
    let objects = stored("objects");
    objects
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
        .unwrap()
        .clone()
}

pub fn stored_keys(server: &str) -> Keys {
    let secret: Secret =
        serde_json::from_value(stored_object("Secret", &format!("{server}-mcp-keys"))).unwrap();
    Keys::from_entries(|name| Some(secret.data.as_ref()?[name].0.clone())).unwrap()
}
