//! The operator's own Prometheus metrics.

use std::sync::LazyLock;

use prometheus::{Histogram, IntCounter, IntGauge, IntGaugeVec};

use crate::metrics::Registry;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub const PREFIX: &str = "mcp_operator";
const SECONDS: [f64; 8] = [0.001, 0.01, 0.05, 0.25, 1.0, 5.0, 20.0, 60.0];

pub struct Metrics {
    pub reconciles: IntCounter,
    pub reconcile_errors: IntCounter,
    pub reconcile_duration: Histogram,
    pub watch_failures: IntCounter,
    pub writes: IntCounter,
    pub leader: IntGauge,
    pub sign_in_installed: IntGauge,
    pub calls_in_flight: IntGaugeVec,
    pub registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        let all = Registry::new(PREFIX);
        Self {
            reconciles: all.counter("reconciles_total", "Passes over a server."),
            reconcile_errors: all
                .counter("reconcile_errors_total", "Passes that failed, and are tried again."),
            reconcile_duration: all
                .histograms("reconcile_duration_seconds", &[], &SECONDS, "How long passes took.")
                .with_label_values(&[""; 0]),
            watch_failures: all.counter("watch_failures_total", "Lists and watches that failed."),
            writes: all.counter("writes_total", "Writes sent to the API server, but for the Lease."),
            leader: all.gauge("leader", "Whether this replica is the one that writes."),
            sign_in_installed: all
                .gauge("sign_in_installed", "Whether the installation has a sign-in service."),
            calls_in_flight: all.gauges(
                "server_calls_in_flight",
                &["namespace", "server"],
                "The mean that targetCallsInFlight goes by.",
            ),
            registry: all,
        }
    }
}
