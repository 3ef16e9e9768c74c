//! What a release stores: saving it as test data, and restoring the data in `tests/stored`.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::cluster::{Namespace, Server, ctr, run};
use crate::support::clients::{Balancer, Session, asking};
use crate::support::{Request, eventually, require};

/// The API key of the server `rolled-back`.
pub const KEY: &str = "a-key-for-tests-only";
const KINDS: &str = "secrets,configmaps,controllerrevisions,deployments,mcpservers";

/// Writes the namespace's objects, a token of each kind and a report to `target/stored`.
pub async fn save(modern: &Server<'_>, per_caller: &Server<'_>) {
    let namespace = modern.namespace;
    let objects = eventually(async || {
        let objects = backup(namespace).await;
        let templates = objects.iter().filter(|it| name(it).starts_with("pinned-mcp-template"));
        require(templates.count() == 1, "an old template is not deleted yet").map(|()| objects)
    });
    let objects = objects.await;
    let (replicas, ask) = (Balancer::one(&modern.url), asking("ask", json!({})));
    let session = Session::open(&replicas).await;
    let tokens = json!({
        "pinned": {
            "session": session.id,
            "question": replicas.send(session.tool("ask", json!({}))).await.next().await.unwrap()["id"],
            "round": replicas.send(ask.clone()).await.result().await["requestState"],
            "task": replicas.send(Request::tool("task", json!({}))).await.result().await["taskId"],
        },
        "private": {
            "session": Session::open(&Balancer::one(&per_caller.url)).await.id,
            "round": ask.send(&per_caller.url).await.result().await["requestState"],
        },
    });
    let report = report(modern).await;
    std::fs::create_dir_all("target/stored").unwrap();
    for (file, content) in [("objects", json!(objects)), ("tokens", tokens), ("report", report)] {
        std::fs::write(format!("target/stored/{file}.json"), format!("{content:#}\n")).unwrap();
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// As a backup tool has them: with no owner, and nothing that the cluster assigns.
async fn backup(namespace: &Namespace) -> Vec<Value> {
    let mut objects = namespace.get(KINDS).await["items"].as_array().unwrap().clone();
    objects.retain(|object| name(object) != "kube-root-ca.crt" && !name(object).starts_with("held"));
    for object in &mut objects {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| key.starts_with("mcp-operator.dev/"));
        }
        if object["kind"] != "MCPServer" {
            object.as_object_mut().unwrap().remove("status");
        }
    }
    objects
}

/// Asks a pod as the operator does.
async fn report(server: &Server<'_>) -> Value {
    let (folder, mut curl) = (tempfile::tempdir().unwrap(), Command::new("curl"));
    let keys = server.namespace.get(&format!("secret {}-mcp-keys", server.name)).await;
    for (flag, file) in [("--cacert", "ca.crt"), ("--cert", "tls.crt"), ("--key", "tls.key")] {
        let content = BASE64_STANDARD.decode(keys["data"][file].as_str().unwrap()).unwrap();
        std::fs::write(folder.path().join(file), content).unwrap();
        curl.arg(flag).arg(folder.path().join(file));
    }
    let pod = format!("::{}", server.pods().await[0].address(7782));
    curl.args(["--silent", "--show-error", "--connect-to", &pod, "https://peer.mcp-operator.dev/report"]);
    serde_json::from_str(&run(&mut curl, "").await.unwrap()).unwrap()
}

/// Format 1 has no copy of the rollout's state, and a restore drops status.
#[tokio::test]
async fn a_backup_of_format_1_is_restored_with_its_revisions_keys_and_pin() {
    ctr("images tag --force localhost/mcp-operator:dev localhost/mcp-operator:previous").await;
    let namespace = Namespace::new("restored").await;
    let text = std::fs::read_to_string(Path::new("tests/stored/1/objects.json")).unwrap();
    let mut objects: Vec<Value> = serde_json::from_str(&text).unwrap();
    objects.retain(|object| !name(object).starts_with("private"));
    namespace
        .try_kubectl(
            "create -f -",
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        )
        .await
        .unwrap();

    let restored = async |server: &str, reason: &str| {
        let saved = objects.iter().find(|it| it["kind"] == "MCPServer" && name(it) == server).unwrap();
        let (server, saved) = (namespace.existing(server), &saved["status"]);
        let status = eventually(async || {
            let status = server.until(reason).await.0;
            let has_new_adapter =
                status["candidate"].is_null() && status["good"]["template"] != saved["good"]["template"];
            require(has_new_adapter, &status).map(|()| status)
        });
        let record = |status: &Value| {
            let history = status["history"].as_array().unwrap().iter();
            let revisions = Vec::from_iter(history.map(|it| [&it["number"], &it["workload"], &it["image"]]));
            json!([status["good"]["revision"], status["good"]["content"], revisions])
        };
        assert_eq!(record(&status.await), record(saved));
        let replicas = server.balancer().await.with_token(KEY);
        replicas.send(Request::tool("variable", json!({"name": "VERSION"}))).await.value().await
    };
    let served = tokio::join!(restored("rolled-back", "CheckFailed"), restored("pinned", "Pinned"));
    assert_eq!(served, (json!("2"), Value::Null));
}
