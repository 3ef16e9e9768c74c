//! Updates, good and bad, under steady calls.

pub mod admission;
pub mod canary;
mod failures;
mod interruptions;
mod leftovers;
mod recovery;
mod rotation;
mod tls;
mod tool_health;
mod tools;

use serde_json::{Value, json};

use crate::cluster::{HTTP, Namespace, OPEN, STDIO, Server};
use crate::load::without_a_failed_call;
use crate::support::{Request, eventually, require};

/// Runs a test once on each transport.
macro_rules! on_both_transports {
    ($($test:ident),+) => {$(
        mod $test {
            #[tokio::test]
            async fn stdio() {
                super::$test(crate::rollouts::Transport::Stdio).await;
            }

            #[tokio::test]
            async fn http() {
                super::$test(crate::rollouts::Transport::Http).await;
            }
        }
    )+};
}
pub(crate) use on_both_transports;

#[derive(Clone, Copy)]
pub enum Transport {
    Stdio,
    Http,
}

impl Transport {
    pub async fn namespace(self, name: &str) -> Namespace {
        Namespace::new(&format!("{name}-{}", ["stdio", "http"][self as usize])).await
    }

    /// The fixture, serving, with a short soak.
    pub async fn serving<'n>(self, namespace: &'n Namespace, fields: &str) -> Server<'n> {
        let server = namespace
            .server(
                "server",
                &format!("{} {OPEN} rollout: {{soak: 3s}}, {fields}", [STDIO, HTTP][self as usize]),
            )
            .await;
        server.serving().await;
        server
    }

    /// The `args` that give the fixture these flags.
    pub fn args(self, flags: &str) -> Value {
        json!(Vec::from_iter(
            ["", "--listen 127.0.0.1:8080"][self as usize].split_whitespace().chain(flags.split_whitespace())
        ))
    }
}

/// A patch that makes a new revision, which the fixture can name.
pub fn version(name: &str) -> Value {
    json!({"env": [{"name": "VERSION", "value": name}]})
}

/// Waits until every serving pod is ready and has this value in the variable.
pub async fn until_all_have(server: &Server<'_>, variable: &str, value: Value) {
    eventually(async || {
        let pods = server.pods().await;
        require(!pods.is_empty() && pods.iter().all(|pod| pod.is_ready()), "not ready")?;
        for pod in pods {
            let reply = Request::tool("variable", json!({"name": variable}))
                .send_on(&crate::support::connections(), &pod.url())
                .await?;
            require(reply.value().await == value, (pod.name(), variable, &value))?;
        }
        Ok(())
    })
    .await;
}

on_both_transports!(a_good_update_rolls_out_and_a_pin_goes_back);

async fn a_good_update_rolls_out_and_a_pin_goes_back(transport: Transport) {
    let namespace = transport.namespace("update").await;
    let server = transport.serving(&namespace, "replicas: 2").await;
    without_a_failed_call(&server.url, async {
        let mut update = version("2");
        update["rollout"] =
            json!({"checks": [{"tool": "variable", "arguments": {"name": "VERSION"}, "contains": "2"}]});
        let old_pods = server.pods().await;
        server.patch(update).await;

        // A call of ten seconds on each old pod, from the moment that the first of them is told to stop.
        let stopping = async |pod: &crate::cluster::Pod| {
            eventually(async || {
                require(
                    namespace.read("api/v1", &format!("pods/{}", pod.name())).await["metadata"]["deletionTimestamp"]
                        .is_string(),
                    "not yet",
                )
            })
            .await;
            let call = Request::tool("work", json!({"steps": 10, "ms": 1000, "tag": "finished"}));
            assert_eq!(call.send(&pod.url()).await.value().await, "finished");
        };
        futures::future::join_all(old_pods.iter().map(stopping)).await;
        let status = server.until("Serving").await;
        assert_eq!(status.history(), ["1 Passed", "2 Passed"]);
        assert_eq!(
            (&status.0["good"]["revision"], &status.0["history"][1]["tools"]),
            (&json!(2), &status.0["tools"]["digest"])
        );
        until_all_have(&server, "VERSION", json!("2")).await;

        // Revision 1 would fail the check, which came with revision 2.
        server.patch(json!({"rollout": {"pinRevision": 1}})).await;
        server.until("Pinned").await;
        until_all_have(&server, "VERSION", Value::Null).await;
        server.patch(json!({"rollout": {"pinRevision": 9}})).await;
        assert!(server.until("UnknownRevision").await.message().contains("one of [1, 2]"));
    })
    .await;
    assert_eq!(
        namespace.get("mcpsrv server").await["metadata"]["generation"],
        4,
        "only the test may edit the spec"
    );
    assert!(namespace.get("deployment server-mcp-trial").await.is_null());
}

#[tokio::test]
async fn recreate_never_runs_two_pods_on_one_volume_and_rolls_back_too() {
    let namespace = Namespace::new("recreate").await;
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let storage = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": namespace.0});
    let (mut volume, mut claim) = (storage.clone(), storage);
    (volume["capacity"], volume["hostPath"], claim["resources"]) =
        (json!({"storage": "1Mi"}), json!({"path": folder.path()}), json!({"requests": {"storage": "1Mi"}}));
    for (kind, name, spec) in
        [("PersistentVolume", namespace.0.as_str(), volume), ("PersistentVolumeClaim", "data", claim)]
    {
        namespace
            .apply(
                &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
                    .to_string(),
            )
            .await;
    }
    let fields = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], volumeMounts: [{name: data, mountPath: /data}]";
    let server = Transport::Stdio.serving(&namespace, fields).await;
    assert_eq!(server.tool("write", json!({"path": "/data/kept"})).await, true);

    let changes = async {
        let mut update = version("2");
        update["rollout"] = json!({"strategy": "Recreate"});
        server.patch(update).await;
        server.until("Serving").await;
        server.patch(json!({"args": ["--no-such-flag"]})).await;
        assert!(server.until("ServerCrashing").await.holds("RolledBack"));
        until_all_have(&server, "VERSION", json!("2")).await;
    };
    let two_pods = eventually(async || {
        let running =
            namespace.read("api/v1", "pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed").await;
        require(running["items"].as_array().unwrap().len() > 1, "the changes never ended")
    });
    tokio::select! {
        () = changes => {}
        () = two_pods => panic!("two pods had the volume at once"),
    }
    assert_eq!(
        server
            .balancer()
            .await
            .send(Request::tool("file", json!({"path": "/data/kept"})))
            .await
            .value()
            .await,
        "x"
    );
}
