//! A web server for a test's stand-ins.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

/// Answers each request with a status and a body, until the test ends.
pub fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    answer: impl Fn(&http::Request<Incoming>) -> (u16, Bytes) + Send + Sync + 'static,
) {
    let answer = Arc::new(answer);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, answer) = (tls.clone(), answer.clone());
            let service = hyper::service::service_fn(move |request| {
                let (status, body) = answer(&request);
                let kind = if body.starts_with(b"<") { "text/html" } else { "application/json" };
                let head = http::Response::builder().status(status).header("content-type", kind);
                std::future::ready(head.body(Full::new(body)))
            });
            tokio::spawn(async move {
                let stream = match tls {
                    Some(tls) => Either::Left(tls.accept(stream).await?),
                    None => Either::Right(stream),
                };
                anyhow::Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
            });
        }
    });
}
