//! Only signed images and listed packages, with the real cosign.

use std::path::Path;

use serde_json::json;
use tokio::process::Command;

use super::Release;
use super::images::pull_secret;
use super::registry::{PASSWORD, Registry, USER};
use crate::cluster::{OPEN, run, tool};
use crate::load::without_a_failed_call;

async fn cosign(folder: &Path, arguments: &str) {
    let mut cosign = Command::new(tool("conda/bin/cosign"));
    cosign
        .args(arguments.split_whitespace())
        .env("COSIGN_PASSWORD", "")
        .env("HOME", folder)
        .current_dir(folder);
    run(&mut cosign, "").await.unwrap();
}

#[tokio::test]
async fn what_is_unsigned_or_signed_by_another_key_never_starts_and_the_good_revision_serves_on() {
    let (registry, folder) = (Registry::start(5030).await, tempfile::tempdir().unwrap());
    let (host, folder) = (&registry.plain, folder.path());
    for key in ["own", "other"] {
        cosign(folder, &format!("generate-key-pair --output-key-prefix {key}")).await;
    }
    let push = async |tag: &str, release: &str| {
        registry.push(tag, json!({"Entrypoint": ["/fixture"], "Env": [format!("RELEASE={release}")]})).await
    };
    let sign = async |digest: &str, key: &str, flags: &str| {
        let offline = "--yes --tlog-upload=false --use-signing-config=false --allow-http-registry";
        let login = format!("--registry-username {USER} --registry-password {PASSWORD}");
        cosign(folder, &format!("sign {offline} {login} {flags} --key {key}.key {host}/fixture@{digest}"))
            .await;
    };
    let approval = json!({"imageKeys": std::fs::read_to_string(folder.join("own.pub")).unwrap(), "packages": ["npm:listed"]});
    let release = Release::install(
        "approval",
        json!({"replicas": 1, "approval": approval, "registries": {"plainHttp": [host]}}),
    )
    .await;
    let namespace = &release.watched;
    pull_secret(namespace, "pull", host).await;

    let first = push("latest", "one").await;
    let fields = format!(
        "{OPEN} image: '{host}/fixture:latest', pod: {{imagePullSecrets: [{{name: pull}}]}}, rollout: {{soak: 1s}}"
    );
    let server = namespace.server("shop", &fields).await;
    assert!(server.until("NotApproved").await.message().contains(&first));
    let unlisted = namespace.server("unlisted", "package: {npm: unlisted@1.0.0}").await;
    assert!(unlisted.until("NotApproved").await.message().contains("approval.packages"));
    assert_eq!(namespace.get("deployments").await["items"], json!([]));
    sign(&first, "own", "").await;
    server.serving().await;

    without_a_failed_call(&server.url, async {
        let moved = push("latest", "two").await;
        sign(&moved, "other", "").await;
        sign(&moved, "other", "--new-bundle-format=false").await;
        namespace.mcp(1, "retry shop --watch").await.says("has no signature");
        // The refusal outlasts the reconcile that saw the retry.
        server.patch(json!({"disabledTools": ["wait"]})).await;
        assert!(server.until("NotApproved").await.message().contains(&moved));
        server.patch(json!({"image": format!("{host}/fixture:latest@{moved}")})).await;
        assert_eq!(server.until("NotApproved").await.history(), ["1 Passed"]);
        assert_eq!(namespace.get("replicasets").await["items"].as_array().unwrap().len(), 1);
        assert_eq!(server.tool("variable", json!({"name": "RELEASE"})).await, "one");

        sign(&moved, "own", "--new-bundle-format=false").await;
        assert_eq!(server.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
    })
    .await;

    // With no edit, what a retry found starts once it is signed.
    let tagged = namespace.server("tagged", &fields).await;
    tagged.serving().await;
    let third = push("latest", "three").await;
    namespace.mcp(1, "retry tagged --watch").await.says("has no signature");
    sign(&third, "own", "").await;
    assert_eq!(tagged.until("Serving").await.history(), ["1 Passed", "2 Passed"]);
}
