//! A receiver of spans and log records by OTLP over HTTP.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use parking_lot::Mutex;
use prost::Message;

use super::eventually;

#[derive(Clone, Debug)]
pub struct Span {
    pub name: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    /// Its own and its resource's, as far as they are text.
    pub attributes: BTreeMap<String, String>,
}

impl Span {
    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }
}

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    pub spans: Arc<Mutex<Vec<Span>>>,
    /// The bodies, which are JSON.
    pub logs: Arc<Mutex<Vec<serde_json::Value>>>,
}

impl Receiver {
    pub async fn start(host: &str) -> Self {
        let listener = tokio::net::TcpListener::bind((host, 0)).await.unwrap();
        let receiver = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            spans: Arc::default(),
            logs: Arc::default(),
        };
        let serving = receiver.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let receiver = serving.clone();
                let service = hyper::service::service_fn(move |request| receiver.clone().take(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        receiver
    }

    async fn take(self, request: http::Request<Incoming>) -> anyhow::Result<http::Response<Empty<Bytes>>> {
        if request.uri() == "/v1/logs" {
            let batches =
                ExportLogsServiceRequest::decode(request.collect().await?.to_bytes())?.resource_logs;
            for record in batches.into_iter().flat_map(|it| it.scope_logs).flat_map(|it| it.log_records) {
                let Some(Value::StringValue(text)) = record.body.and_then(|it| it.value) else {
                    anyhow::bail!("no text")
                };
                self.logs.lock().push(serde_json::from_str(&text)?);
            }
            return Ok(http::Response::default());
        }
        anyhow::ensure!(request.uri() == "/v1/traces");
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        for batch in ExportTraceServiceRequest::decode(request.collect().await?.to_bytes())?.resource_spans {
            let resource = batch.resource.unwrap_or_default().attributes;
            for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                let attributes = resource.iter().cloned().chain(span.attributes).filter_map(|it| {
                    match it.value?.value? {
                        Value::StringValue(text) => Some((it.key, text)),
                        _ => None,
                    }
                });
                let [trace, id, parent] =
                    [&span.trace_id, &span.span_id, &span.parent_span_id].map(|id| hex(id));
                self.spans.lock().push(Span {
                    name: span.name,
                    trace,
                    id,
                    parent,
                    attributes: attributes.collect(),
                });
            }
        }
        Ok(http::Response::default())
    }

    pub async fn span(&self, wanted: impl Fn(&Span) -> bool) -> Span {
        eventually(async || {
            let spans = self.spans.lock();
            spans
                .iter()
                .find(|span| wanted(span))
                .cloned()
                .ok_or_else(|| format!("no such span in {spans:#?}"))
        })
        .await
    }
}
