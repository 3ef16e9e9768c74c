//! A copy of each audit line for an OpenTelemetry collector, so that it outlives its pod.
//!
//! Only the variable for logs turns it on: whoever has asked for traces has not asked to send callers' names.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use opentelemetry::logs::{LogRecord, Logger, LoggerProvider, Severity};
use opentelemetry_otlp::LogExporter;
use opentelemetry_sdk::logs::{BatchConfigBuilder, BatchLogProcessor, SdkLogger, SdkLoggerProvider};

use super::resource;
use crate::adapter::core::limits::AUDIT_EXPORT_QUEUE;
use crate::contract::AUDIT_ENDPOINT_VARIABLE;

const LAST_EXPORT: Duration = Duration::from_secs(2);

static LOGGER: OnceLock<SdkLogger> = OnceLock::new();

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
        let batches = BatchConfigBuilder::default().with_max_queue_size(AUDIT_EXPORT_QUEUE).build();
        let processor = BatchLogProcessor::builder(exporter).with_batch_config(batches).build();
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
    let mut record = logger.create_log_record();
    record.set_event_name("mcp.audit");
    record.set_timestamp(SystemTime::now());
    record.set_severity_number(Severity::Info);
    record.set_body(String::from_utf8_lossy(line).into_owned().into());
    logger.emit(record);
}
