//! The stock API behind the inventory server. It records every request that it gets.

use std::collections::HashMap;
use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::cluster::NODE;
use crate::support::{eventually, require};

pub const CREDENTIAL: &str = "stock-credential-7f3a";

#[derive(Default)]
pub struct Stock {
    /// Each request's `sku`, `body` and `headers`.
    pub requests: Mutex<Vec<Value>>,
    /// Each update by its key.
    pub applied: Mutex<HashMap<String, Value>>,
    abandoned: Mutex<Vec<String>>,
}

struct Hanging<'s>(&'s Stock, String);

impl Drop for Hanging<'_> {
    fn drop(&mut self) {
        self.0.abandoned.lock().push(self.1.clone());
    }
}

impl Stock {
    pub async fn start() -> (Arc<Self>, String) {
        let (stock, listener) =
            (Arc::new(Self::default()), tokio::net::TcpListener::bind((NODE, 0)).await.unwrap());
        let (url, served) = (format!("http://{}", listener.local_addr().unwrap()), stock.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stock = served.clone();
                let service = hyper::service::service_fn(move |request| stock.clone().answer(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        (stock, url)
    }

    /// It never answers about an item whose name starts with `hang`, unless that is a repeated update.
    async fn answer(
        self: Arc<Self>,
        request: http::Request<Incoming>,
    ) -> anyhow::Result<http::Response<Full<bytes::Bytes>>> {
        let (head, body) = request.into_parts();
        let sku = head.uri.query().unwrap_or_default().trim_start_matches("sku=").to_owned();
        let body: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        self.requests
            .lock()
            .push(json!({"sku": sku, "body": body, "headers": format!("{:?}", head.headers)}));
        anyhow::ensure!(
            head.headers["authorization"] == format!("Bearer {CREDENTIAL}")
                && head.headers["x-on-behalf-of"] == "ada"
        );

        let is_repeat = body["key"]
            .as_str()
            .is_some_and(|key| self.applied.lock().insert(key.into(), body.clone()).is_some());
        if sku.starts_with("hang") && !is_repeat {
            let _hanging = Hanging(&self, sku);
            return std::future::pending().await;
        }
        let quantity = if sku == "A-1042" { 17 } else { body["change"].as_i64().unwrap_or(0) };
        Ok(http::Response::builder()
            .status(if sku == "unknown" { 404 } else { 200 })
            .body(json!({"quantity": quantity}).to_string().into())?)
    }

    pub fn count(&self, sku: &str) -> usize {
        self.requests.lock().iter().filter(|request| request["sku"] == sku).count()
    }

    pub async fn until_asked(&self, sku: &str) {
        eventually(async || require(self.count(sku) > 0, sku)).await;
    }

    pub async fn until_abandoned(&self, sku: &str) {
        eventually(async || require(self.abandoned.lock().iter().any(|it| it == sku), sku)).await;
    }
}
