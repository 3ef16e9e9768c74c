//! The stand-in's Prometheus metrics. It answers for many servers, so each series names its own.

use std::sync::LazyLock;

use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec};

use crate::metrics::Registry;

pub static STAND_IN_METRICS: LazyLock<StandInMetrics> = LazyLock::new(StandInMetrics::new);

const SECONDS: [f64; 8] = [1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 60.0, 120.0];

pub struct StandInMetrics {
    pub held_calls: IntGaugeVec,
    pub wakes: HistogramVec,
    pub wake_timeouts: IntCounterVec,
    pub(super) requests: IntCounterVec,
    pub registry: Registry,
}

impl StandInMetrics {
    /// Has a server's count of requests exist from the start.
    pub fn start(&self, server: &str) {
        self.requests.with_label_values(&[server, "ok"]);
    }

    fn new() -> Self {
        let (all, server) = (Registry::new("mcp_adapter"), &["server"]);
        Self {
            held_calls: all.gauges("held_calls", server, "Calls that wait for a server to wake."),
            wakes: all.histograms(
                "wake_seconds",
                server,
                &SECONDS,
                "From the first call to a pod that takes it.",
            ),
            wake_timeouts: all.counters("wake_timeouts_total", server, "Calls for which no pod came."),
            requests: all.counters(
                "stand_in_requests_total",
                &["server", "outcome"],
                "Requests that ended at the stand-in.",
            ),
            registry: all,
        }
    }
}
