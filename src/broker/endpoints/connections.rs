//! Accepting connections, and speaking HTTP on them.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::message::{Request, Response, whole};
use crate::broker::core::limits;

const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// For ever.
pub async fn accept<F: Future<Output = Option<()>> + Send + 'static>(
    listener: TcpListener,
    most: usize,
    serve: impl Fn(TcpStream) -> F,
) {
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let accepted = listener.accept().await;
        open.retain(|connection| !connection.is_finished());
        if accepted.is_err() || open.len() >= most {
            open.pop_front().inspect(JoinHandle::abort);
        }
        match accepted {
            Ok((stream, _)) => {
                _ = stream.set_nodelay(true);
                open.push_back(tokio::spawn(serve(stream)));
            }
            Err(_) => sleep(ACCEPT_RETRY).await,
        }
    }
}

/// Each request runs to its end as part of `work`, even if its client leaves: it may have used up a refresh token.
pub async fn serve_connection<F: Future<Output = Response> + Send + 'static>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    work: &TaskTracker,
    [leaving, closed]: [&CancellationToken; 2],
    handle: impl Fn(Request) -> F,
) -> Option<()> {
    let service = service_fn(|request: http::Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let mut response =
            match timeout(limits::RECEIVE_TIMEOUT, Limited::new(body, limits::REQUEST).collect()).await {
                Ok(Ok(body)) => work.spawn(handle(Request::from_parts(head, body.to_bytes()))).await?,
                _ => whole(StatusCode::PAYLOAD_TOO_LARGE, "text/plain", "Send at most 64 KiB, within 10 s\n"),
            };
        if leaving.is_cancelled() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        anyhow::Ok(response)
    });
    let (mut builder, _open) = (http1::Builder::new(), work.token());
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(limits::CONNECTION_IDLE)
        .max_buf_size(limits::REQUEST);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if let Some(ended) = closed.run_until_cancelled(connection.as_mut()).await {
        return ended.ok();
    }
    connection.as_mut().graceful_shutdown();
    connection.await.ok()
}
