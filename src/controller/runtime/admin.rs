//! The port for the kubelet's probes and for Prometheus.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use super::metrics::METRICS;
use super::server_metrics;
use crate::contract::{LIVE_PATH, METRICS_PATH, READY_PATH};

const ACCEPT_RETRY: Duration = Duration::from_millis(100);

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
        METRICS_PATH => (StatusCode::OK, server_metrics::text() + &METRICS.registry.text()),
        LIVE_PATH => (StatusCode::OK, "alive\n".into()),
        READY_PATH if server_metrics::are_listed() => (StatusCode::OK, "ready\n".into()),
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
