//! Declaring Prometheus metrics.

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, TextEncoder,
};

/// The metrics that have one prefix.
pub struct Registry(prometheus::Registry);

impl Registry {
    pub fn new(prefix: &str) -> Self {
        Self(prometheus::Registry::new_custom(Some(prefix.into()), None).expect("the prefix is valid"))
    }

    pub fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.add(IntCounter::new(name, help))
    }

    pub fn counters(&self, name: &str, labels: &[&str], help: &str) -> IntCounterVec {
        self.add(IntCounterVec::new(Opts::new(name, help), labels))
    }

    /// Counters by one label that start at zero, since `rate` misses the first step of one that does not.
    pub fn counters_from_zero(&self, name: &str, label: &str, values: &[&str], help: &str) -> IntCounterVec {
        let counters = self.counters(name, &[label], help);
        for value in values {
            counters.with_label_values(&[value]);
        }
        counters
    }

    pub fn gauge(&self, name: &str, help: &str) -> IntGauge {
        self.add(IntGauge::new(name, help))
    }

    pub fn gauges(&self, name: &str, labels: &[&str], help: &str) -> IntGaugeVec {
        self.add(IntGaugeVec::new(Opts::new(name, help), labels))
    }

    pub fn histograms(&self, name: &str, labels: &[&str], buckets: &[f64], help: &str) -> HistogramVec {
        self.add(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), labels))
    }

    fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> M {
        let metric = metric.expect("the names are valid");
        self.0.register(Box::new(metric.clone())).expect("the name is unique");
        metric
    }

    pub fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0.gather()).unwrap_or_default()
    }
}
