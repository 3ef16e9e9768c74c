//! A copy of each audit line for an OpenTelemetry collector, so that it outlives its pod.
//!
//! Only the variable for logs turns it on: whoever has asked for traces has not asked to send callers' names.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use opentelemetry::logs::{AnyValue, LogRecord, Logger, LoggerProvider, Severity};
use opentelemetry_otlp::LogExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::logs::{
    self, BatchConfigBuilder, BatchLogProcessor, LogBatch, SdkLogger, SdkLoggerProvider,
};

use super::{METRICS, resource};
use crate::adapter::core::limits::AUDIT_EXPORT_BACKLOG;
use crate::contract::AUDIT_ENDPOINT_VARIABLE;

const LAST_EXPORT: Duration = Duration::from_secs(2);
/// About what a record takes beside its text.
const OVERHEAD: usize = 512;

static LOGGER: OnceLock<SdkLogger> = OnceLock::new();
/// The bytes that wait. The SDK bounds only the number of records.
static BACKLOG: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
struct Counted(LogExporter);

impl logs::LogExporter for Counted {
    async fn export(&self, batch: LogBatch<'_>) -> OTelSdkResult {
        let size = |body: Option<&AnyValue>| {
            OVERHEAD + if let Some(AnyValue::String(it)) = body { it.as_str().len() } else { 0 }
        };
        let (count, bytes) =
            (batch.iter().count(), batch.iter().map(|(record, _)| size(record.body())).sum());
        let sent = self.0.export(batch).await;
        BACKLOG.fetch_sub(bytes, Ordering::Relaxed);
        sent.inspect_err(|_| METRICS.unexported.inc_by(count as u64))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

/// Exports in the background, and the last lines when it is dropped.
pub struct AuditExporter(SdkLoggerProvider);

impl AuditExporter {
    pub fn from_environment() -> Result<Option<Self>> {
        if !resource::is_set(AUDIT_ENDPOINT_VARIABLE) {
            return Ok(None);
        }
        let exporter = LogExporter::builder().with_http().build();
        let exporter = exporter
            .with_context(|| format!("cannot export audit lines: check {AUDIT_ENDPOINT_VARIABLE}"))?;
        let batches =
            BatchConfigBuilder::default().with_max_queue_size(AUDIT_EXPORT_BACKLOG / OVERHEAD).build();
        let processor = BatchLogProcessor::builder(Counted(exporter)).with_batch_config(batches).build();
        let provider =
            SdkLoggerProvider::builder().with_resource(resource::own()).with_log_processor(processor).build();
        LOGGER.get_or_init(|| provider.logger("mcp-adapter"));
        Ok(Some(Self(provider)))
    }
}

impl Drop for AuditExporter {
    fn drop(&mut self) {
        _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}

pub(super) fn send(line: &[u8]) {
    let Some(logger) = LOGGER.get() else { return };
    let text = String::from_utf8_lossy(line).into_owned();
    let with_it = |backlog| Some(backlog + OVERHEAD + text.len()).filter(|it| *it <= AUDIT_EXPORT_BACKLOG);
    if BACKLOG.try_update(Ordering::Relaxed, Ordering::Relaxed, with_it).is_err() {
        return METRICS.unexported.inc();
    }
    let mut record = logger.create_log_record();
    record.set_event_name("mcp.audit");
    record.set_timestamp(SystemTime::now());
    record.set_severity_number(Severity::Info);
    record.set_body(text.into());
    logger.emit(record);
}
