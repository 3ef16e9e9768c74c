//! A stand-in for metrics-server, whose readings the test chooses. The HPA controller is the real one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http_body_util::Full;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::cluster::{Namespace, run};
use crate::support::issuer::self_signed;

const NAME: &str = "v1beta1.metrics.k8s.io";

pub struct MetricsApi {
    /// The CPU that a namespace's servers use together, which is spread evenly over their pods.
    pub millicores: Arc<AtomicUsize>,
}

impl MetricsApi {
    pub async fn register(namespace: &Namespace) -> Self {
        let (acceptor, _) = self_signed("localhost");
        let (listener, millicores) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));

        let service = json!({"namespace": namespace.0, "name": "metrics", "port": listener.local_addr().unwrap().port()});
        let spec = json!({"group": "metrics.k8s.io", "version": "v1beta1", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 100, "versionPriority": 100});
        let total = millicores.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (acceptor, total) = (acceptor.clone(), total.clone());
                let service = hyper::service::service_fn(move |request: http::Request<_>| {
                    answer(request.uri().path().to_owned(), total.load(Ordering::Relaxed))
                });
                tokio::spawn(async move {
                    anyhow::Ok(
                        http1::Builder::new()
                            .serve_connection(TokioIo::new(acceptor.accept(stream).await?), service)
                            .await?,
                    )
                });
            }
        });
        namespace.kubectl("create service externalname metrics --external-name localhost").await;
        namespace.apply(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": NAME}, "spec": spec}).to_string()).await;
        Self { millicores }
    }
}

impl Drop for MetricsApi {
    /// An API that does not answer would keep namespaces from being deleted.
    fn drop(&mut self) {
        _ = std::process::Command::new("kubectl")
            .args(["delete", "--raw", &format!("/apis/apiregistration.k8s.io/v1/apiservices/{NAME}")])
            .output();
    }
}

async fn answer(path: String, millicores: usize) -> anyhow::Result<http::Response<Full<bytes::Bytes>>> {
    let (status, body) = match path.split('/').collect::<Vec<_>>()[..] {
        ["", "apis", "metrics.k8s.io", "v1beta1"] => {
            let pods = json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get", "list"]});
            (
                200,
                json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "metrics.k8s.io/v1beta1", "resources": [pods]}),
            )
        }
        [.., "namespaces", namespace, "pods"] => (200, readings(namespace, millicores).await?),
        _ => (404, Value::Null),
    };
    Ok(http::Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body.to_string().into())?)
}

async fn readings(namespace: &str, millicores: usize) -> anyhow::Result<Value> {
    let pods = run(Command::new("kubectl").args(["get", "pods", "-o", "json", "--namespace", namespace]), "")
        .await
        .map_err(anyhow::Error::msg)?;
    let pods: Value = serde_json::from_str(&pods)?;
    let pods: Vec<_> = pods["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
        .collect();
    let usage = json!({"cpu": format!("{}m", millicores / pods.len().max(1))});
    let now = k8s_openapi::jiff::Timestamp::now().to_string();
    let reading = |pod: &&Value| json!({"metadata": pod["metadata"], "timestamp": now, "window": "1s", "containers": [{"name": "server", "usage": usage}]});
    Ok(
        json!({"kind": "PodMetricsList", "apiVersion": "metrics.k8s.io/v1beta1", "items": Vec::from_iter(pods.iter().map(reading))}),
    )
}
