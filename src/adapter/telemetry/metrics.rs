//! The adapter's Prometheus metrics. Alerts read only those that exist from the start.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounter, IntCounterVec};

use super::end::End;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::{limits, memory};
use crate::contract::Fault;
use crate::contract::outcome::REFUSALS;
use crate::metrics::Registry;
use crate::protocol::Era;
use crate::protocol::names::method;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const PREFIX: &str = "mcp_adapter";
/// Stands for every method and tool that a caller made up.
const OTHER: &str = "other";
const ERAS: [&str; 2] = ["modern", "legacy"];
const SECONDS: [f64; 13] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

/// A message's method and tool, from a set of values that no caller can add to.
#[derive(Default)]
pub(super) struct Labels {
    pub method: &'static str,
    pub tool: Option<Arc<str>>,
}

impl Labels {
    pub fn of(method: &str, tool: Option<&str>, is_listed: &dyn Fn(&str) -> bool) -> Self {
        let label = |tool| METRICS.tool_label(tool, || is_listed(tool));
        Self { method: method::known(method).unwrap_or(OTHER), tool: tool.map(label) }
    }
}

/// How things stand at the moment of a scrape.
pub struct Gauges {
    pub is_server_up: bool,
    pub is_disabled: bool,
    pub tools_hidden: usize,
    pub members: Vec<MemberGauges>,
    pub calls_in_flight: usize,
    pub calls_in_flight_limit: u32,
    pub open_streams: usize,
    pub open_streams_limit: usize,
}

/// The same for one member of a gateway. Its series end when it leaves.
pub struct MemberGauges {
    pub name: String,
    pub is_up: bool,
    /// By [`Self::RESULTS`].
    pub requests: [u64; 3],
}

impl MemberGauges {
    pub const RESULTS: [&str; 3] = ["answered", "refused", "failed"];
}

pub struct Metrics {
    pub forwards: IntCounterVec,
    pub process_starts: IntCounter,
    pub server_failures: IntCounter,
    pub out_of_memory: IntCounter,
    pub evictions: IntCounter,
    pub unexported: IntCounter,
    pub stray_lines: IntCounter,
    pub stray_events: IntCounter,
    requests: IntCounterVec,
    calls: HistogramVec,
    tool_calls: HistogramVec,
    faults: IntCounterVec,
    refusals: IntCounterVec,
    cancellations: IntCounter,
    timeouts: IntCounter,
    process_exits: IntCounterVec,
    tools: Mutex<HashSet<Arc<str>>>,
    registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        let all = Registry::new(PREFIX);
        let calls = all.histograms(
            "call_duration_seconds",
            &["era"],
            &SECONDS,
            "How long admitted requests took, but for pings and streams.",
        );
        for era in ERAS {
            calls.with_label_values(&[era]);
        }
        Self {
            requests: all.counters(
                "requests_total",
                &["method", "tool", "era", "outcome"],
                "Requests that ended.",
            ),
            calls,
            tool_calls: all.histograms(
                "tool_duration_seconds",
                &["tool"],
                &SECONDS,
                "How long admitted tool calls took.",
            ),
            faults: all.counters_from_zero(
                "faults_total",
                "era",
                &ERAS,
                "Calls that failed through no mistake of the caller's.",
            ),
            refusals: all.counters_from_zero("refusals_total", "reason", &REFUSALS, "Requests turned away."),
            cancellations: all.counter("cancellations_total", "Calls that their clients gave up."),
            timeouts: all.counter("timeouts_total", "Calls that ran past limits.timeout."),
            forwards: all.counters_from_zero(
                "forwards_total",
                "result",
                &["answered", "gone", "failed"],
                "Requests sent on to the replica that they belong to.",
            ),
            process_starts: all.counter("process_starts_total", "Processes of a stdio server started."),
            process_exits: all.counters_from_zero(
                "process_exits_total",
                "code",
                &["stopped"],
                "Processes of a stdio server ended.",
            ),
            server_failures: all.counter(
                "server_failures_total",
                "Times that the server died, hung or could not be started.",
            ),
            out_of_memory: all
                .counter("out_of_memory_total", "Processes of a stdio server killed for lack of memory."),
            evictions: all.counter("evictions_total", "Callers' processes and sessions closed to make room."),
            unexported: all
                .counter("unexported_audit_lines_total", "Audit lines that did not reach the collector."),
            stray_lines: all
                .counter("stray_lines_total", "Lines on a stdio server's stdout that were not MCP."),
            stray_events: all.counter("stray_events_total", "Events from an HTTP server that were not MCP."),
            tools: Mutex::default(),
            registry: all,
        }
    }

    /// A server may make tools at a caller's wish, so even listed ones are bounded.
    fn tool_label(&self, tool: &str, is_listed: impl FnOnce() -> bool) -> Arc<str> {
        let mut tools = self.tools.lock();
        if !tools.contains(tool) && tools.len() < limits::TOOL_LABELS && is_listed() {
            tools.insert(tool.into());
        }
        tools.get(tool).cloned().unwrap_or_else(|| OTHER.into())
    }

    pub(super) fn count(&self, labels: &Labels, is_request: bool, era: Option<Era>, end: &End) {
        let (era, tool) =
            (era.map_or("", |era| ERAS[usize::from(era == Era::Legacy)]), labels.tool.as_deref());
        self.requests.with_label_values(&[labels.method, tool.unwrap_or_default(), era, end.outcome]).inc();
        if end.is_refusal {
            self.count_refusal(end.outcome);
        } else if is_request && !matches!(labels.method, method::LISTEN | method::PING) {
            let seconds = end.duration.as_secs_f64();
            self.calls.with_label_values(&[era]).observe(seconds);
            if let Some(tool) = tool {
                self.tool_calls.with_label_values(&[tool]).observe(seconds);
            }
            if end.is_fault {
                self.faults.with_label_values(&[era]).inc();
            }
            match end.outcome {
                End::CANCELLED => self.cancellations.inc(),
                Failure::TIMEOUT => self.timeouts.inc(),
                _ => {}
            }
        }
    }

    pub(super) fn count_refusal(&self, reason: &str) {
        self.refusals.with_label_values(&[reason]).inc();
    }

    pub fn count_exit(&self, fault: &Fault) {
        let code = match fault {
            Fault::Exited(code) => code.to_string(),
            Fault::Killed(signal) => format!("signal_{signal}"),
            Fault::OutOfMemory => {
                self.out_of_memory.inc();
                "signal_9".into()
            }
            Fault::Stopped => "stopped".into(),
            Fault::Hung => "hung".into(),
            _ => "unknown".into(),
        };
        self.process_exits.with_label_values(&[code]).inc();
        if *fault != Fault::Stopped {
            self.server_failures.inc();
        }
    }

    /// The counters, and how things stand just now.
    pub fn text(&self, gauges: &Gauges) -> String {
        let now = Registry::new(PREFIX);
        for (name, value, help) in [
            ("server_up", gauges.is_server_up.into(), "Whether the server answers."),
            ("disabled", gauges.is_disabled.into(), "Whether spec.disabled is in force."),
            ("tools_hidden", gauges.tools_hidden, "Tools that toolDrift hides until they are approved."),
            ("calls_in_flight", gauges.calls_in_flight, "Calls that are running."),
            ("calls_in_flight_limit", gauges.calls_in_flight_limit as usize, "How many calls may run."),
            ("open_streams", gauges.open_streams, "Listens and legacy streams that are open."),
            ("open_streams_limit", gauges.open_streams_limit, "How many streams may be open."),
            ("heap_bytes", memory::used(), "Memory that messages and connections hold."),
            ("heap_bytes_limit", memory::limit(), "The container's memory limit."),
        ] {
            now.gauge(name, help).set(value as i64);
        }
        let up = now.gauges("member_up", &["member"], "Whether a gateway can use a member.");
        let requests = now.counters(
            "member_requests_total",
            &["member", "result"],
            "Requests that a gateway made of a member.",
        );
        for member in &gauges.members {
            up.with_label_values(&[&member.name]).set(member.is_up.into());
            for (result, count) in MemberGauges::RESULTS.into_iter().zip(member.requests) {
                requests.with_label_values(&[&member.name, result]).inc_by(count);
            }
        }
        self.registry.text() + &now.text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_tools_become_labels_and_only_so_many() {
        let metrics = Metrics::new();
        assert_eq!(&*metrics.tool_label("made-up", || false), OTHER);
        let labels: HashSet<_> =
            (0..2 * limits::TOOL_LABELS).map(|n| metrics.tool_label(&n.to_string(), || true)).collect();
        assert_eq!(labels.len(), limits::TOOL_LABELS + 1);
        assert_eq!(&*metrics.tool_label("0", || false), "0");
    }
}
