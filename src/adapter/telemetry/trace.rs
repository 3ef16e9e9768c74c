//! An OpenTelemetry span for each request, between the client's span and the server's.
//!
//! It is off until one of OpenTelemetry's variables names an endpoint, and the SDK reads the others.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result};
use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use super::audit;
use super::audit::short;
use super::end::End;
use super::metrics::Labels;
use super::resource::{self, is_set};
use crate::adapter::core::context::Sender;
use crate::protocol::headers;
use crate::protocol::message::{Id, Invocation};

/// The names are the same in `_meta` and as headers.
const FIELDS: [&str; 2] = ["traceparent", "tracestate"];
/// What W3C Trace Context obliges anyone to pass on.
const LONGEST_FIELD: usize = 512;
const LAST_EXPORT: Duration = Duration::from_secs(1);

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Exports spans in the background, and the last of them when it is dropped.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    pub fn from_environment() -> Result<Option<Self>> {
        if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            return Ok(None);
        }
        let exporter = SpanExporter::builder()
            .with_http()
            .build()
            .context("cannot export traces: check the OTEL_EXPORTER_OTLP_* variables")?;
        let provider =
            SdkTracerProvider::builder().with_resource(resource::own()).with_batch_exporter(exporter).build();
        TRACER.get_or_init(|| provider.tracer("mcp-adapter"));
        Ok(Some(Self(provider)))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}

pub(super) struct Span {
    inner: opentelemetry_sdk::trace::Span,
    began: SystemTime,
}

impl Span {
    /// Starts a span under the client's, and names it in `request` as the parent of the server's.
    pub fn begin(
        sender: Sender,
        headers: &HeaderMap,
        labels: &Labels,
        id: &Id,
        request: &mut Invocation,
    ) -> Option<Box<Self>> {
        let tracer = TRACER.get()?;
        let in_meta = || context(|field| request.meta.read(field));
        let in_headers = || context(|field| Some(headers.get(field)?.to_str().ok()?.to_owned()));
        // A client's header may be about the HTTP request alone. A sibling's is about this message.
        let parent = match sender {
            Sender::Client => in_meta().or_else(in_headers),
            _ => in_headers().or_else(in_meta),
        };
        let id = id.text().or(id.number().map(|number| number.to_string())).unwrap_or_default();
        let mut attributes = vec![
            KeyValue::new("mcp.method.name", labels.method),
            KeyValue::new("jsonrpc.request.id", short(&id).into_string()),
        ];
        let mut name = labels.method.to_owned();
        if let Some(tool) = &labels.tool {
            attributes.extend([
                KeyValue::new("gen_ai.operation.name", "execute_tool"),
                KeyValue::new("gen_ai.tool.name", tool.clone()),
            ]);
            name = format!("{name} {tool}");
        }
        let began = SystemTime::now();
        let builder = tracer
            .span_builder(name)
            .with_kind(SpanKind::Server)
            .with_start_time(began)
            .with_attributes(attributes);
        let span = Self { inner: builder.start_with_context(tracer, &parent.unwrap_or_default()), began };
        for (field, value) in span.fields() {
            request.meta.remove(field);
            if let Some(value) = value {
                request.meta.set(field, value.as_str());
            }
        }
        Some(Box::new(span))
    }

    fn fields(&self) -> [(&'static str, Option<String>); 2] {
        let mut written = HashMap::new();
        let own = Context::new().with_remote_span_context(self.inner.span_context().clone());
        TraceContextPropagator::new().inject_context(&own, &mut written);
        FIELDS.map(|field| (field, written.remove(field).filter(|value| !value.is_empty())))
    }

    pub fn write_to(&self, headers: &mut HeaderMap) {
        replace(headers, self.fields());
    }

    pub fn end(mut self, context: &audit::Context, end: &End) {
        self.inner.set_attribute(KeyValue::new("mcp_adapter.outcome", end.outcome));
        self.inner.set_attributes(
            context
                .protocol_version
                .clone()
                .map(|it| KeyValue::new("mcp.protocol.version", it.into_string())),
        );
        if !matches!(end.outcome, "ok" | "input_required" | End::CANCELLED) {
            self.inner.set_attribute(KeyValue::new("error.type", end.outcome));
            self.inner.set_status(Status::error(end.outcome));
        }
        self.inner.end_with_timestamp(self.began + end.duration);
    }

    /// The request went to another replica, whose span has the outcome.
    pub fn end_as_hop(mut self) {
        self.inner.update_name("forward");
    }
}

/// Gives an HTTP server the same context in its headers as in the message.
pub fn mirror(message: &Invocation, headers: &mut HeaderMap) {
    if TRACER.get().is_some() && message.meta.has(FIELDS[0]) {
        replace(headers, FIELDS.map(|field| (field, message.meta.read(field))));
    }
}

fn replace(sent: &mut HeaderMap, fields: [(&'static str, Option<String>); 2]) {
    for (field, value) in fields {
        sent.remove(field);
        if let Some(value) = value {
            sent.insert(field, headers::encode(&value));
        }
    }
}

fn context(read: impl Fn(&str) -> Option<String>) -> Option<Context> {
    let given =
        |field: &str| Some((field.to_owned(), read(field).filter(|value| value.len() <= LONGEST_FIELD)?));
    let fields: HashMap<_, _> = FIELDS.into_iter().filter_map(given).collect();
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
    context.has_active_span().then_some(context)
}
