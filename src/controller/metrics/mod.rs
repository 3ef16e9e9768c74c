//! The operator's Prometheus metrics, and the port that serves them with its probes.

mod servers;

use std::convert::Infallible;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus::{Histogram, IntCounter, IntGauge};
pub use servers::follow_servers;
use tokio::net::TcpListener;

use crate::contract::{LIVE_PATH, METRICS_PATH, READY_PATH};
use crate::metrics::Registry;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const PREFIX: &str = "mcp_operator";
const SECONDS: [f64; 8] = [0.001, 0.01, 0.05, 0.25, 1.0, 5.0, 20.0, 60.0];
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Metrics {
    pub reconciles: IntCounter,
    pub reconcile_errors: IntCounter,
    pub reconcile_duration: Histogram,
    pub watch_failures: IntCounter,
    pub writes: IntCounter,
    pub leader: IntGauge,
    registry: Registry,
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
            registry: all,
        }
    }
}

pub async fn serve(listener: TcpListener) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(
                    http1::Builder::new()
                        .timer(TokioTimer::new())
                        .serve_connection(TokioIo::new(stream), service_fn(answer)),
                );
            }
            Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
        }
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (status, text) = match request.uri().path() {
        METRICS_PATH => (StatusCode::OK, METRICS.registry.text() + &servers::text()),
        LIVE_PATH => (StatusCode::OK, "alive\n".into()),
        READY_PATH if servers::are_listed() => (StatusCode::OK, "ready\n".into()),
        READY_PATH => (StatusCode::SERVICE_UNAVAILABLE, "the MCPServers have not been listed yet\n".into()),
        _ => (StatusCode::NOT_FOUND, format!("try {LIVE_PATH}, {READY_PATH} or {METRICS_PATH}\n")),
    };
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static(prometheus::TEXT_FORMAT));
    Ok(response)
}
