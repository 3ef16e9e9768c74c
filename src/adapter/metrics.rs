//! The adapter's Prometheus counters.

use std::sync::LazyLock;

use prometheus::{IntCounter, Registry, TextEncoder};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub requests: IntCounter,
    pub process_starts: IntCounter,
    pub stray_lines: IntCounter,
    registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        let registry = Registry::new();
        let counter = |name: &str, help: &str| {
            let counter = IntCounter::new(name, help).expect("the name is valid");
            registry.register(Box::new(counter.clone())).expect("the name is unique");
            counter
        };
        Self {
            requests: counter("mcp_adapter_requests_total", "Requests received from clients."),
            process_starts: counter(
                "mcp_adapter_process_starts_total",
                "Processes of a stdio server started.",
            ),
            stray_lines: counter(
                "mcp_adapter_stray_lines_total",
                "Lines on a stdio server's stdout that were not MCP.",
            ),
            registry,
        }
    }

    pub fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
