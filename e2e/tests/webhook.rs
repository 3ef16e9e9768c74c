//! A mutating webhook, as a mesh or a platform has.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::cluster::{NODE, Namespace};
use crate::support::issuer::self_signed;
use crate::support::{eventually, require};

/// Applies this JSON patch to each new pod of the namespace, from when it returns until the test ends.
pub async fn patch_pods(namespace: &Namespace, mut patch: Value) {
    let mark = json!({"op": "add", "path": "/spec/hostname", "value": "patched"});
    patch.as_array_mut().unwrap().push(mark);
    let ((tls, ca), listener) = (self_signed(NODE), TcpListener::bind((NODE, 0)).await.unwrap());
    let webhook = json!({
        "name": "pods.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://{}/", listener.local_addr().unwrap()), "caBundle": BASE64_STANDARD.encode(ca)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.0}},
    });
    let patch = BASE64_STANDARD.encode(patch.to_string());
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let patch = patch.clone();
        async move {
            let mut review: Value = serde_json::from_slice(&request.collect().await?.to_bytes())?;
            review["response"] = json!({"uid": review["request"].take()["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
            let response = http::Response::builder().header("content-type", "application/json");
            anyhow::Ok(response.body(Full::<bytes::Bytes>::from(review.to_string()))?)
        }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, service) = (tls.clone(), service.clone());
            tokio::spawn(async move {
                anyhow::Ok(
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(tls.accept(stream).await?), service)
                        .await?,
                )
            });
        }
    });
    let (api, kind) = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
    namespace.apply(&json!({"apiVersion": api, "kind": kind, "metadata": {"name": namespace.0}, "webhooks": [webhook]}).to_string()).await;

    let pod =
        json!({"securityContext": {}, "initContainers": [container("a")], "containers": [container("b")]});
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": pod}).to_string();
    eventually(async || {
        let made = namespace.try_kubectl("create --dry-run=server -o json -f -", &pod).await?;
        require(made.contains("patched"), made)
    })
    .await;
}

/// The fixture, under the `restricted` standard.
pub fn container(name: &str) -> Value {
    let security = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    json!({"name": name, "image": "localhost/fixture:1", "securityContext": security})
}
