//! Servers that are only an image in a private registry.

use serde_json::json;

use super::registry::{PASSWORD, Registry, USER};
use super::{Release, ctr};
use crate::cluster::{NODE, Namespace, OPEN};

pub async fn pull_secret(namespace: &Namespace, name: &str, host: &str) {
    let login = format!("--docker-server {host} --docker-username {USER} --docker-password {PASSWORD}");
    namespace.kubectl(&format!("create secret docker-registry {name} {login}")).await;
}

#[tokio::test]
async fn an_image_alone_runs_and_a_moved_tag_does_not_change_what_a_rollback_runs() {
    let registry = Registry::start(5000).await;
    let process = |release: &str| json!({"Entrypoint": ["/fixture"], "Cmd": ["--eras", "legacy"], "Env": [format!("RELEASE={release}")]});
    let first = registry.push("latest", process("one")).await;
    let release = Release::install("image", json!({"replicas": 1, "registries": {"ca": registry.ca}})).await;
    let (namespace, image) = (&release.watched, format!("{}/fixture:latest", registry.secure));

    let server = namespace
        .server("shop", &format!("image: '{image}', pod: {{imagePullSecrets: [{{name: pull}}]}}"))
        .await;
    let message = server.until("ImageUnreadable").await.message();
    assert!(message.contains("imagePullSecrets") && message.contains("spec.command"), "{message}");
    pull_secret(namespace, "pull", &registry.secure).await;
    let status = server.until("Serving").await.0;
    assert_eq!(status["history"][0]["image"], format!("{image}@{first}"));
    assert_eq!(status["server"]["eras"], json!(["legacy"]));
    let runs =
        async |release: &str| _ = namespace.mcp(0, "call shop variable name=RELEASE").await.says(release);
    runs("one").await;

    registry.push("latest", process("two")).await;
    server.patch(json!({"rollout": {"soak": "1s"}})).await;
    assert_eq!(server.until("Serving").await.history(), ["1 Passed"]);
    namespace.mcp(0, "retry shop --watch").await;
    runs("two").await;
    namespace.mcp(0, "rollback shop --watch").await;
    runs("one").await;

    let everything = namespace.kubectl("get mcpsrv,events,controllerrevisions -o yaml").await;
    assert!(!(everything + &release.home.kubectl("logs deployment/mcp-operator").await).contains(PASSWORD));
}

#[tokio::test]
async fn a_registry_that_the_operator_cannot_ask_is_no_obstacle_with_a_command() {
    let registry = Registry::start(5010).await;
    let digest = registry.push("1", json!({"Entrypoint": ["/fixture"], "Cmd": ["--no-such-flag"]})).await;
    let (plain, secure, closed) = (&registry.plain, &registry.secure, &format!("{NODE}:5019"));
    ctr(&format!(
        "images push --plain-http --user {USER}:{PASSWORD} {plain}/operator:1 localhost/mcp-operator:dev"
    ))
    .await;

    let release = Release::prepare("registries", "cluster/bin/helm").await;
    let namespace = &release.watched;
    tokio::join!(
        pull_secret(&release.home, "own", plain),
        pull_secret(namespace, "own", plain),
        pull_secret(namespace, "pull", secure)
    );
    let values = json!({
        "replicas": 1,
        "image": {"repository": format!("{plain}/operator"), "tag": "1", "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "own"}],
        "registries": {"allowed": [plain, closed], "plainHttp": [plain]},
    });
    release.deploy("install", values).await;

    let with = |host: &str, tag| {
        format!(
            "{OPEN} image: '{host}/fixture:{tag}', args: [--eras, dual], pod: {{imagePullSecrets: [{{name: pull}}]}}"
        )
    };
    // A node names an image that it has twice by only one of its registries.
    let other = registry.push("other", json!({"Entrypoint": ["/fixture"], "Env": ["OTHER=1"]})).await;
    let bare = namespace.server("bare", &with(plain, "1")).await;
    for (name, fields, cause) in [
        ("missing", with(plain, "2"), "check the name and the tag"),
        ("closed", with(closed, "1"), "cannot reach its registry"),
        ("barred", with(secure, "other"), "registries.allowed"),
    ] {
        let message = namespace.server(name, &fields).await.until("ImageUnreadable").await.message();
        assert!(message.contains(cause) && message.contains("spec.command"), "{message}");
    }
    let barred = namespace.existing("barred");
    barred.patch(json!({"command": ["/fixture"]})).await;
    for (server, digest) in [(bare, digest), (barred, other)] {
        let status = server.until("Serving").await;
        assert_eq!(
            (&status.0["server"]["eras"][0], status.history()),
            (&json!("modern"), vec!["1 Passed".into()])
        );
        assert!(status.0["history"][0]["image"].as_str().unwrap().ends_with(&digest), "{}", status.0);
    }
}

#[tokio::test]
async fn a_mirror_the_operators_own_login_and_one_that_the_platform_adds_make_an_image_readable() {
    let registry = Registry::start(5020).await;
    let digest = registry.push("1", json!({"Entrypoint": ["/fixture"]})).await;
    let (plain, secure, release) =
        (&registry.plain, &registry.secure, Release::prepare("mirror", "cluster/bin/helm").await);
    pull_secret(&release.home, "logins", plain).await;
    let registries = json!({"mirrors": {"images.test": plain}, "plainHttp": [plain], "pullSecret": "logins", "ca": registry.ca});
    release.deploy("install", json!({"replicas": 1, "registries": registries})).await;
    let namespace = &release.watched;

    let mirrored = namespace.server("mirrored", "image: 'images.test/fixture:1', replicas: 0").await;
    assert_eq!(
        mirrored.until("ScaledToZero").await.0["history"][0]["image"],
        format!("images.test/fixture:1@{digest}")
    );

    let server = namespace.server("shop", &format!("image: '{secure}/fixture:1'")).await;
    server.until("ImageUnreadable").await;
    pull_secret(namespace, "platform", secure).await;
    namespace.kubectl(r#"patch serviceaccount shop-mcp -p {"imagePullSecrets":[{"name":"platform"}]}"#).await;
    server.until("Serving").await;
}
