//! Rotating the keys, losing them, and what an earlier release has stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::program::{Program, invalid_grant};
use super::rig::{REPLICAS, Rig};
use super::{BY_HEADER, HTTP, inspect, status};
use crate::load::failed_calls_of;
use crate::support::{eventually, require};

async fn stored_keys(rig: &Rig) -> Value {
    let secret = rig.namespace.read("api/v1", "secrets/sign-in-keys").await;
    serde_json::from_slice(&BASE64_STANDARD.decode(secret["data"]["keys.json"].as_str().unwrap()).unwrap())
        .unwrap()
}

async fn until_published(rig: &Rig, is_wanted: impl Fn(&[Value]) -> bool) {
    eventually(async || {
        let published = rig.published().await;
        require(is_wanted(published["jwks"]["keys"].as_array().unwrap()), published)
    })
    .await;
}

async fn until_sealed_by(rig: &Rig, key: &Value) {
    eventually(async || {
        let person = rig.people().await[0]["spec"].take();
        require(
            [&person["sealed"], &person["credentials"][0]["sealed"]]
                .iter()
                .all(|it| it.as_str().unwrap().starts_with(key.as_str().unwrap())),
            person,
        )
    })
    .await;
}

#[tokio::test]
async fn a_rotation_fails_no_call_and_an_urgent_one_ends_every_token_but_keeps_the_accounts() {
    let rig = Rig::start("rotation", json!({})).await;
    let (server, program) =
        (rig.server("listed", HTTP, BY_HEADER).await, Program::register(&rig, "listed").await);
    let old = program.sign_in("ada", &["Connect"]).await;
    let credential = inspect(&server.client(&old)).await["headers"]["authorization"].take();
    let rotation = async {
        rig.namespace.mcp(0, "rotate-keys").await.says("in 5 minutes");
        until_published(&rig, |keys| keys.len() == 2).await;
        rig.sync(&server, json!({})).await;
        // In place of waiting for those.
        let mut keys = stored_keys(&rig).await;
        keys["sets"][1]["from"] = crate::support::issuer::now().into();
        let patch = json!({"stringData": {"keys.json": keys.to_string()}});
        rig.namespace
            .try_kubectl("patch secret sign-in-keys --patch-file /dev/stdin", &patch.to_string())
            .await
            .unwrap();
        until_sealed_by(&rig, &keys["sets"][1]["id"]).await;
    };
    assert_eq!(failed_calls_of(&server.client(&old), rotation).await, [""; 0]);
    let new = program.refresh(&old).await.unwrap();
    assert_eq!([status(&server.client(&old)).await, status(&server.client(&new)).await], [200, 200]);

    rig.namespace.mcp(0, "rotate-keys --now").await;
    until_published(&rig, |keys| keys.len() == 1).await;
    rig.sync(&server, json!({})).await;
    until_sealed_by(&rig, &stored_keys(&rig).await["sets"][2]["id"]).await;
    assert_eq!(
        (status(&server.client(&new)).await, program.refresh(&new).await.unwrap_err()),
        (401, invalid_grant())
    );
    assert_eq!(
        inspect(&server.client(&program.sign_in("ada", &[]).await)).await["headers"]["authorization"],
        credential
    );
    assert_eq!(rig.people().await[0]["spec"]["grants"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn what_cannot_be_unsealed_is_kept_until_its_keys_are_restored() {
    let rig = Rig::start("lost-keys", json!({})).await;
    let (server, program) =
        (rig.server("listed", HTTP, BY_HEADER).await, Program::register(&rig, "listed").await);
    let (tokens, keys) = (program.sign_in("ada", &["Connect"]).await, stored_keys(&rig).await);
    rig.namespace.kubectl("delete secret sign-in-keys").await;
    eventually(async || {
        require(rig.namespace.read("api/v1", "secrets/sign-in-keys").await.is_object(), "gone")
    })
    .await;
    assert_eq!(stored_keys(&rig).await, keys);

    (0..REPLICAS).for_each(|seat| rig.kill(seat));
    rig.namespace.kubectl("delete secret sign-in-keys").await;
    let before = rig.people().await;
    rig.start_all().await;
    assert_eq!(program.refresh(&tokens).await.unwrap_err(), invalid_grant());
    assert_eq!(rig.people().await, before);

    let patch = json!({"stringData": {"keys.json": keys.to_string()}});
    rig.namespace
        .try_kubectl("patch secret sign-in-keys --patch-file /dev/stdin", &patch.to_string())
        .await
        .unwrap();
    let refreshed = eventually(async || program.refresh(&tokens).await.map_err(|it| format!("{it:?}"))).await;
    eventually(async || require(status(&server.client(&refreshed)).await == 200, "refused")).await;
}
